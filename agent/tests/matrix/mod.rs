//! Every JDK with every collector that it ships, against the JVM's own log, MXBeans and jcmd.
//!
//! `TEST_CELLS=17.0` runs only the cells whose name, such as `17.0.15 G1`, contains that text.

pub mod checks;
mod fullness;
mod generations;
mod promotion;

use crate::support::{
    Agent, Jdk,
    cells::{RECENT, chosen},
    list, log, number,
};
use std::panic;

const COLLECTORS: [(&str, &[&str]); 6] = [
    ("Serial", &["-XX:+UseSerialGC"]),
    ("Parallel", &["-XX:+UseParallelGC"]),
    (
        "G1",
        &[
            "-XX:+UseG1GC",
            "-XX:InitiatingHeapOccupancyPercent=10",
            "-XX:MaxTenuringThreshold=2",
            // Otherwise a heap that has just grown gets a "mixed" pause that takes no old region.
            "-XX:G1HeapWastePercent=0",
        ],
    ),
    ("ZGC", &["-XX:+UseZGC"]),
    ("Generational ZGC", &["-XX:+UseZGC", "-XX:+ZGenerational"]),
    // Its log gives sizes inside a pause only for a full collection.
    ("Shenandoah", &["-XX:+UseShenandoahGC", "-XX:-ExplicitGCInvokesConcurrent"]),
];

#[test]
fn the_agent_agrees_with_the_jvm() {
    let shipped = Jdk::all().iter().flat_map(|jdk| {
        COLLECTORS.into_iter().filter_map(move |(collector, flags)| {
            let mut flags =
                [&["-XX:+UnlockExperimentalVMOptions", "-Xms64m", "-Xmx256m"], flags].concat();
            // From JDK 23 on, ZGC is the generational one.
            let is_gone = collector == "ZGC" && jdk.feature >= 23;
            flags.retain(|&flag| flag != "-XX:+ZGenerational" || jdk.feature < 23);
            let is_shipped = !is_gone && jdk.accepts(&flags);
            assert!(
                is_shipped || is_gone || !RECENT.contains(&jdk.feature),
                "{} refuses {flags:?}",
                jdk.version
            );
            is_shipped.then_some((jdk, collector, flags))
        })
    });
    let (mut rows, mut failed) = (Vec::new(), Vec::new());
    for (name, (jdk, collector, flags)) in
        chosen(shipped, |(jdk, collector, _)| (jdk.version.clone(), collector.to_string()))
    {
        match panic::catch_unwind(|| run_cell(jdk, collector, &flags)) {
            Ok(row) => rows.push(format!("| {} | {collector} | {row} |", jdk.version)),
            Err(_) => failed.push(name),
        }
    }
    println!(
        "\n| JDK | Collector | Probes | Safepoints, all seen | Duration error, median (µs) \
         | Time to safepoint error, median (µs) | Sizes equal to the log's | Allocation error |\n\
         |---|---|---|--:|--:|--:|--:|--:|\n{}",
        rows.join("\n")
    );
    assert!(failed.is_empty(), "failed: {failed:?}");
    if std::env::var_os("TEST_CELLS").is_none() {
        let collectors = COLLECTORS.map(|(collector, _)| format!("| {collector} |"));
        let others =
            ["| 8u", "| 11.", "| 17.", "| 21.", "| 25.", "| 26", "| 27", "| USDT |", "| symbols |"];
        for required in collectors.iter().map(String::as_str).chain(others) {
            assert!(rows.iter().any(|row| row.contains(required)), "no cell has {required:?}");
        }
    }
}

fn run_cell(jdk: &Jdk, collector: &str, flags: &[&str]) -> String {
    eprintln!("JDK {} with {collector}", jdk.version);
    let mut java = jdk.start_logged(flags);
    let threads_before = checks::gc_threads_cpu_ns(jdk, &java);
    let allocated_before = java.allocated();
    let logged_before = log::safepoints(&java.log()).len();
    let agent = Agent::attach(java.pid());
    let logged_when_ready = log::safepoints(&java.log()).len();

    for command in ["churn 600", "threads 50", "gc", "safepoints 20", "churn 200", "gc"] {
        java.ask(command);
    }
    checks::pools_at_rest(&mut java, &agent);
    checks::gc_cpu(jdk, &java, &agent, threads_before);
    // As late as can be: each cycle in the meantime allocates its notifications.
    let allocated = java.allocated() - allocated_before;
    let notified = java.ask("collections");
    java.exit();
    let report = agent.finish();
    let summary = report.summary();
    assert_eq!(
        (&summary["jdk"], &summary["collector"]),
        (&jdk.version.as_str().into(), &collector.into())
    );
    assert_eq!(summary["ended"], "jvm_exited");
    let unavailable: Vec<_> = summary["unavailable"].as_object().unwrap().keys().collect();
    let expected: &[_] = match collector {
        // Its tables do not say how to follow a pointer.
        "ZGC" if jdk.feature < 17 => &[
            "ages",
            "buffers",
            "class_loaders",
            "finalizers",
            "heap_tiles",
            "lifetimes",
            "promotion",
        ],
        "Shenandoah" if jdk.feature < 17 => &["ages", "heap_tiles", "lifetimes", "promotion"],
        "ZGC" | "Shenandoah" => &["ages", "lifetimes", "promotion"],
        "Generational ZGC" => &["ages", "lifetimes"],
        "Parallel" => &["ages"],
        _ => &[],
    };
    assert_eq!(unavailable, expected, "{}", summary["unavailable"]);

    // Both lists end when the JVM does, and the agent's starts while it attaches.
    let (log, pauses) = (java.log(), report.of_type("pause"));
    let logged = log::safepoints(&log);
    let first = logged.len().checked_sub(pauses.len()).expect("more pauses than the log has");
    assert!(
        (logged_before..=logged_when_ready).contains(&first),
        "{} pauses; logged {}",
        pauses.len(),
        logged.len()
    );
    let pairs: Vec<_> = pauses.into_iter().zip(&logged[first..]).collect();

    let [duration_us, to_safepoint_us] = checks::times(jdk, &pairs);
    let (equal, compared) = match collector {
        "ZGC" | "Generational ZGC" => checks::zgc_sizes(&report, &log, collector != "ZGC"),
        _ => checks::sizes(&pairs, collector),
    };
    checks::collections(&report, &notified);
    if collector == "G1" {
        checks::g1_cycles(&report, &log);
    }
    let error =
        100.0 * (number(&summary["allocated_bytes"]["total"]) as f64 / allocated as f64 - 1.0);
    assert!(error.abs() < 1.0, "allocation is off by {error}%");

    let has_usdt = list(&summary["probes"]).contains(&"usdt:safepoint__begin".into());
    assert_eq!(has_usdt, jdk.has_usdt_notes());
    let probes = if has_usdt { "USDT" } else { "symbols" };
    format!(
        "{probes} | {} | {duration_us:.1} | {to_safepoint_us:.1} | {equal} of {compared} | {error:+.3}%",
        pairs.len()
    )
}
