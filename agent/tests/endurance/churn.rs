//! Classes and threads with names that never repeat.

use super::{
    footprint::{Footprint, Series},
    rig::{Target, size},
};
use crate::support::{Jdk, list, number};

const MAX_SITES: usize = 14_000;
const STEPS: u64 = 12;
/// Small TLABs, so that most copies are sampled; and unloading without a full collection.
const FLAGS: &str =
    "-Xmx128m -XX:+UseG1GC -XX:TLABSize=32k -XX:-ResizeTLAB -XX:MaxMetaspaceSize=64m";

#[test]
fn memory_stays_bounded_and_a_latecomer_is_still_named() {
    let mut java = Jdk::release(21).start_main("Endure", &Vec::from_iter(FLAGS.split(' ')));
    let agent = Target::One(java.pid()).attach(&["--json", "--alloc-interval", "32k"]);
    let (each, mut series) = (size(6_000, 300_000) / STEPS, Series::default());
    for step in 1..=STEPS {
        java.ask(&format!("classes {each} 1000"));
        java.ask(&format!("threads {}", each / 4));
        assert_eq!(agent.get("/metrics").status, 200);
        series.0.push(Footprint::of(&agent));
        println!("after {} classes: {}", step * each, series.0[step as usize - 1]);
    }
    // The quick form ends while the tables are still filling.
    series.assert_memory_grows_by_at_most(if STEPS * each >= 300_000 { 4.0 } else { 24.0 });

    java.ask("start latecomer");
    agent.until("sites?limit=3", |report| {
        let has = |ranking, key, name| {
            list(&report[ranking]).iter().any(|row| row[key].as_str().unwrap().starts_with(name))
        };
        has("sites", "site", "Endure.latecomer:") && has("threads", "name", "latecomer")
    });
    java.ask("stop");

    let report = agent.get_json(&agent.route("sites?limit=20000"));
    let (sites, mut copies) = (list(&report["sites"]), 0);
    for row in sites {
        let (site, class) = (row["site"].as_str().unwrap(), row["class"].as_str().unwrap());
        if let Some(copy) = class.strip_suffix("[]").filter(|it| it.starts_with("Endure$Copy")) {
            assert!(site == "[unknown]" || site.starts_with(&format!("{copy}.run:")), "{row}");
            copies += u64::from(site != "[unknown]");
        }
    }
    println!("{} sites, of which {copies} are copies, each under its own name", sites.len());
    assert!(copies > 20 && sites.len() <= MAX_SITES + 1);
    for ranking in ["sites", "threads"] {
        let sum: u64 = list(&report[ranking]).iter().map(|row| number(&row["bytes"])).sum();
        assert_eq!(sum, number(&report["sampled_bytes"]), "{ranking}");
    }
    agent.interrupt();
}
