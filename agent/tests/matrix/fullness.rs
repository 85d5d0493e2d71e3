//! How full the heap is after collection, against the log.

use crate::support::{
    Agent, Java,
    cells::{RECENT, cells, check_each},
    metrics::metric,
    wait_for,
};
use regex::Regex;
use std::{thread, time::Duration};

const HEAP_MIB: f64 = 128.0;
const OLD_MIB: f64 = 96.0;

/// The ratio, once it is that of the last line which tells the MiB left of `limit`.
fn agrees(java: &Java, agent: &Agent, lines: &str, limit: f64) -> f64 {
    let (lines, mut tries) = (Regex::new(lines).unwrap(), 0);
    wait_for("the ratio", || {
        thread::sleep(Duration::from_millis(100));
        let ours = metric(&agent.get("/metrics").body, "jvm_heap_used_after_gc_ratio", &[]);
        let log = java.log();
        let logged: f64 = lines.captures_iter(&log).last()?[1].parse().unwrap();
        // The log rounds down to MiB.
        let ratio = ours.filter(|ours| (0.0..1.0).contains(&(ours * limit - logged)));
        tries += 1;
        assert!(ratio.is_some() || tries < 100, "{ours:?}, but {logged} of {limit} MiB in\n{log}");
        ratio
    })
}

#[test]
fn the_ratio_is_what_the_last_collection_left_in_all_generations() {
    // The log's size of a cycle is from a moment before its end, and only at rest is nothing
    // allocated in between. So cycles go on each second.
    let all = [
        cells(&[11, 25, 26, 27], &["-XX:+UseG1GC"]),
        cells(&[17], &["-XX:+UseZGC -XX:ZCollectionInterval=1"]),
        cells(RECENT, &["-XX:+UseZGC -XX:ZCollectionIntervalMinor=1"]),
        cells(&[17, 25, 26, 27], &["-XX:+UseShenandoahGC -XX:ShenandoahGuaranteedGCInterval=1000"]),
        cells(
            RECENT,
            &["-XX:+UseShenandoahGC -XX:ShenandoahGCMode=generational \
               -XX:ShenandoahGuaranteedYoungGCInterval=1000"],
        ),
    ];
    let usual = ["-Xmx128m", "-Xlog:gc", "-XX:+UnlockExperimentalVMOptions"];
    check_each(all.into_iter().flatten(), |cell| {
        let mut java = cell.jdk.start(&[&usual, &cell.flags[..]].concat());
        let agent = Agent::attach(java.pid());
        // What is kept last is still young.
        let ratios = [&["retain 30", "gc"][..], &["retain 40"]].map(|commands| {
            commands.iter().for_each(|command| _ = java.ask(command));
            agrees(&java, &agent, r"(?:Collection|Pause [YFD]|cleanup).*->(\d+)M", HEAP_MIB)
        });
        assert!(ratios[0] > 30.0 / HEAP_MIB && ratios[1] > ratios[0], "{ratios:?}");
        format!("{ratios:.3?}")
    });
}

#[test]
fn an_old_generation_of_a_fixed_size_is_judged_by_full_collections_alone() {
    check_each(cells(&[21], &["-XX:+UseSerialGC", "-XX:+UseParallelGC"]), |cell| {
        let sizes = ["-Xms128m", "-Xmx128m", "-Xmn32m", "-Xlog:gc"];
        let mut java = cell.jdk.start(&[&sizes, &cell.flags[..]].concat());
        let agent = Agent::attach(java.pid());
        for command in ["retain 30", "gc", "churn 40"] {
            java.ask(command);
        }
        // A full collection leaves nothing young here.
        format!("{:.3}", agrees(&java, &agent, r"Pause Full.*->(\d+)M", OLD_MIB))
    });
}
