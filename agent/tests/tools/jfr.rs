//! What the JDK's own reader finds in our JFR files.

use crate::support::{Jdk, Report, list, number, output_of, setting};
use jiff::Timestamp;
use serde_json::Value;
use std::{collections::BTreeMap, path::Path};

/// What tests/java/Flight.java prints.
#[derive(Debug, PartialEq)]
pub struct Totals(pub BTreeMap<String, u64>);

impl Totals {
    pub fn of(jdk: &Jdk, file: &Path) -> Self {
        let mut java = jdk.tool("java");
        java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp"])
            .arg(setting("TEST_CLASSES"));
        let printed = output_of(java.arg("Flight").arg(file));
        let totals = printed.lines().map(|line| line.rsplit_once('\t').unwrap());
        Self(totals.map(|(name, total)| (name.into(), total.parse().unwrap())).collect())
    }

    pub fn get(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    /// The sum of all whose names start and end so.
    pub fn sum(&self, start: &str, end: &str) -> u64 {
        self.0
            .iter()
            .filter(|it| it.0.starts_with(start) && it.0.ends_with(end))
            .map(|it| it.1)
            .sum()
    }
}

pub fn check_against_summary(totals: &Totals, summary: &Value) {
    let own = |path| number(summary.pointer(path).unwrap());
    assert_eq!(totals.get("jdk.SafepointBegin"), own("/pauses/count"));
    assert_eq!(totals.get("jdk.SafepointBegin ns"), own("/time_to_safepoint/total_ns"));
    let stopped = totals.get("jdk.SafepointBegin ns") + totals.get("jdk.ExecuteVMOperation ns");
    assert_eq!(stopped, own("/pauses/total_ns"));

    assert!(totals.get("bytes") > 0);
    assert_eq!(totals.get("bytes"), own("/allocation/sampled_bytes"));
    for thread in list(&summary["allocation"]["threads"]) {
        let name = thread["name"].as_str().unwrap();
        assert_eq!(totals.get(&format!("bytes by {name}")), number(&thread["bytes"]), "{name}");
    }
    let arrays = list(&summary["allocation"]["classes"]).iter().find(|it| it["name"] == "byte[]");
    assert_eq!(totals.get("bytes of [B"), number(&arrays.unwrap()["bytes"]));
    let top = &summary["allocation"]["sites"][0];
    assert!(totals.sum("bytes at ", top["site"].as_str().unwrap()) >= number(&top["bytes"]));

    let threads = summary["cpu"]["threads_ns"].as_object().unwrap();
    let tick_ns = threads.values().map(number).sum::<u64>().checked_div(own("/cpu/samples"));
    let application_ns = threads.get("application").map_or(0, number);
    assert_eq!(totals.get("jdk.ExecutionSample") * tick_ns.unwrap_or(0), application_ns);
}

pub fn check_against_events(totals: &Totals, report: &Report) {
    check_against_summary(totals, report.summary());
    let (pauses, cycles) = (report.of_type("pause"), report.of_type("cycle"));
    let time = |it: &&Value| it["time"].as_str().unwrap().parse::<Timestamp>().unwrap();
    let begins: i64 = pauses.iter().map(|it| time(it).as_millisecond()).sum();
    assert_eq!(totals.get("safepoint ms"), begins as u64);

    let steps = Vec::from_iter(pauses.iter().flat_map(|it| list(&it["collections"])));
    let sum = |all: &[&Value], field: &str| all.iter().map(|it| number(&it[field])).sum::<u64>();
    assert_eq!(totals.get("jdk.GCPhasePause"), steps.len() as u64);
    assert_eq!(totals.get("jdk.GCPhasePause ns"), sum(&steps, "duration_ns"));

    // Shenandoah books a cycle around its full collections too.
    let is_whole = |it: &&Value| it["kind"] != "phase" && it["collector"] != "Shenandoah Pauses";
    let wholes = Vec::from_iter(steps.iter().copied().filter(is_whole).chain(cycles));
    assert_eq!(totals.get("jdk.GarbageCollection"), wholes.len() as u64);
    assert_eq!(totals.get("jdk.GarbageCollection ns"), sum(&wholes, "duration_ns"));
    let called = wholes.iter().filter(|it| it["cause"] == "System.gc()").count();
    assert!(called >= 3 && totals.get("cause System.gc()") == called as u64);
    if wholes.iter().all(|it| it["id"].is_number()) {
        assert_eq!(totals.get("ids"), sum(&wholes, "id"));
        let is_of_one = |step: &&Value| wholes.iter().any(|it| it["id"] == step["id"]);
        let steps = Vec::from_iter(steps.iter().copied().filter(is_of_one));
        assert_eq!(totals.get("sum of pauses"), sum(&steps, "duration_ns"));
    }
    for (when, name) in [("before", "Before GC"), ("after", "After GC")] {
        let pools = wholes.iter().flat_map(|it| list(&it["pools"]));
        let heap = pools.filter(|pool| pool["role"] != "non_heap").map(|pool| &pool[when]);
        assert_eq!(totals.get(name), sum(&Vec::from_iter(heap), "used_bytes"));
    }
}
