//! A heap whose marks do not fit in the agent's memory. Nearly all of it is never touched.

use super::{Census, heap};
use crate::support::{Jdk, number};

#[test]
fn marks_go_to_disk_and_without_one_the_census_says_what_it_covered() {
    const LINKS: u64 = 440;
    let flags = "-XX:+UseSerialGC -XX:+UseCompactObjectHeaders -Xmx1000g -Xms16g -Xmn15g \
                 -XX:SurvivorRatio=1000 -XX:TLABSize=32m -XX:-ResizeTLAB";
    let mut java = Jdk::release(25).start_main("Leaks", &Vec::from_iter(flags.split_whitespace()));
    java.ask(&format!("scatter {LINKS}"));

    let census = Census::of(&java);
    assert_eq!((census.class("Leaks$Link")[0], &census.0["coverage"]), (LINKS, &1.0.into()));
    let holder = census.holder("static Leaks.RECENT");
    assert_eq!(holder["kind"], "static");
    assert!((1000 * LINKS..1200 * LINKS).contains(&number(&holder["retained_bytes"])), "{holder}");

    let mut command = heap(&java);
    command.env("TMPDIR", "/proc");
    let Census(partial) = Census::from(command);
    assert!(partial["coverage"].as_f64().unwrap() < 1.0);
    assert!(partial["notes"][0].as_str().unwrap().contains("/var/tmp"), "{}", partial["notes"]);
}
