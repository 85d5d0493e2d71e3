//! `agent replay --otlp`.

use super::{
    INTERVAL, agent, assert_add_up_to,
    decoded::{Export, attributes, items, points, value, whole},
    log_of,
    receiver::Receiver,
    sample, send, total,
};
use crate::{
    recording::events::{run, time},
    support::{Agent, metrics::metric, number, recordings::history_of},
};
use jiff::Timestamp;
use regex::Regex;
use std::{
    collections::{BTreeMap, HashSet},
    fs,
    path::PathBuf,
};
use store::{
    Window,
    recording::{Limits, Writer},
};
use tempfile::TempDir;

type Series = BTreeMap<(String, BTreeMap<String, String>), f64>;

fn ns(time: Timestamp) -> u64 {
    time.as_nanosecond() as u64
}

/// By the rules of OpenTelemetry's specification.
fn as_prometheus(export: &Export) -> Series {
    let mut series = Series::new();
    for metric in &export.metrics {
        let unit = match metric["unit"].as_str().unwrap_or_default() {
            "By" => "_bytes",
            "By/s" => "_bytes_per_second",
            "s" => "_seconds",
            "1" => "_ratio",
            _ => "",
        };
        let total = if metric["sum"]["isMonotonic"] == true { "_total" } else { "" };
        let name = metric["name"].as_str().unwrap().replace('.', "_") + unit + total;
        for point in points(metric) {
            let labels = attributes(point).into_iter().map(|(key, it)| (key.replace('.', "_"), it));
            let labels = BTreeMap::from_iter(labels);
            let mut add = |end: &str, bound: Option<String>, value| {
                let mut labels = labels.clone();
                labels.extend(bound.map(|it| ("le".into(), it)));
                assert_eq!(series.insert((name.clone() + end, labels), value), None);
            };
            if metric["histogram"].is_null() {
                add("", None, value(point));
                continue;
            }
            add("_count", None, value(point));
            add("_sum", None, point["sum"].as_f64().unwrap());
            let bounds = items(&point["explicitBounds"]).iter().map(|it| it.as_f64().unwrap());
            let (counts, mut sum) = (items(&point["bucketCounts"]), 0);
            for (bound, count) in bounds.map(|it| it.to_string()).chain(["+Inf".into()]).zip(counts)
            {
                sum += whole(count);
                add("_bucket", Some(bound), sum as f64);
            }
        }
    }
    series
}

/// The JVM's series, without the pid and the labels that are empty.
fn scraped(text: &str) -> Series {
    let label = Regex::new(r#"(\w+)="([^"]*)""#).unwrap();
    let series = text.lines().filter(|line| line.contains("pid=\"")).map(|line| {
        let (name, rest) = line.split_once('{').unwrap();
        let labels = label.captures_iter(rest).filter(|it| &it[1] != "pid" && !it[2].is_empty());
        let labels = labels.map(|it| (it[1].into(), it[2].into())).collect();
        ((name.into(), labels), line.rsplit(' ').next().unwrap().parse().unwrap())
    });
    series.collect()
}

#[test]
fn a_real_recording_arrives_with_its_own_times_and_the_figures_of_every_other_output() {
    let receiver = Receiver::start();
    let mut command = agent();
    command.arg("replay").arg(sample()).args(["--listen=0", "--otlp", &receiver.url]);
    let agent = Agent::run(command.env(INTERVAL, "1000"), 0);
    let (summary, text) = (agent.jvm(), agent.get("/metrics").body);
    let (exports, profiles) = (receiver.exports(), receiver.profiles());
    let last = exports.last().unwrap();
    let (ours, theirs) = (as_prometheus(last), scraped(&text));
    assert_eq!(Vec::from_iter(ours.keys()), Vec::from_iter(theirs.keys()));
    for (series, value) in ours {
        // serde_json can misread the last bit.
        assert!((value - theirs[&series]).abs() <= value * 1e-15, "{series:?}");
    }
    let sent = metric(&text, "agent_otlp_requests_total", &["metrics", "sent"]);
    assert_eq!(sent, Some(exports.len() as f64));

    // As in the semantic conventions.
    for (name, unit, is_monotonic) in [
        ("jvm.memory.used", "By", false),
        ("jvm.memory.committed", "By", false),
        ("jvm.memory.limit", "By", false),
        ("jvm.memory.used_after_last_gc", "By", false),
        ("jvm.thread.count", "{thread}", false),
        ("jvm.class.count", "{class}", false),
        ("jvm.class.loaded", "{class}", true),
        ("jvm.class.unloaded", "{class}", true),
    ] {
        let metric = last.metric(name).unwrap_or_else(|| panic!("no {name}"));
        assert_eq!(metric["unit"], unit);
        assert_eq!(metric["sum"]["aggregationTemporality"], "AGGREGATION_TEMPORALITY_CUMULATIVE");
        assert_eq!(metric["sum"]["isMonotonic"] == true, is_monotonic, "{name}");
    }
    let old = [("jvm.memory.pool.name", "G1 Old Gen"), ("jvm.memory.type", "heap")];
    assert!(last.sum("jvm.memory.used", &old) > Some(0.0));
    let full = [("jvm.gc.name", "G1 Old Generation"), ("jvm.gc.action", "end of major GC")];
    assert!(last.sum("jvm.gc.duration", &full) >= Some(1.0));

    let since = ns(summary["attached_at"].as_str().unwrap().parse().unwrap());
    let until = since + number(&summary["observed_ns"]);
    assert!(exports.len() > 1 && exports.is_sorted_by(|a, b| a.time < b.time));
    assert!(exports[0].time > since && last.time.abs_diff(until) <= 1_000_000);
    let start = |name| whole(&points(last.metric(name).unwrap())[0]["startTimeUnixNano"]);
    assert_eq!(start("jvm.gc.duration"), since);
    assert_eq!(start("jvm.class.loaded"), since - number(&summary["before_attach"]["uptime_ns"]));
    assert_eq!(last.resource["process.pid"], summary["pid"].to_string());
    assert_eq!(last.resource.get("host.name"), None, "the replaying host is not the JVM's");

    assert_add_up_to(&profiles, &summary);
    assert!(profiles.iter().all(|it| since <= it.since && it.until <= last.time));
    assert!(profiles.iter().all(|it| it.resource == last.resource));
    assert_eq!(HashSet::<_>::from_iter(profiles.iter().map(|it| &it.id)).len(), profiles.len());
    let site = &summary["allocation"]["sites"][0];
    let sum = |kind: &str| {
        let samples = profiles.iter().filter(|it| it.kind == kind).flat_map(|it| &it.samples);
        let its = samples.filter(|it| site["site"] == it.frames[0]);
        its.filter(|it| site["class"] == it.attributes["class"]).map(|it| it.value).sum::<u64>()
    };
    assert_eq!(sum("alloc_space/bytes"), number(&site["bytes"]));
    // Each interval's count is rounded.
    assert!(sum("alloc_objects/count").abs_diff(number(&site["objects"])) <= profiles.len() as u64);
}

/// Each second has one collection, allocates 1,000 bytes, and has 10 ns of CPU time.
fn made_up(seconds: u64) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("r");
    let mut writer = Writer::create(&file, Limits { file_bytes: 24 << 10, files: 100 }).unwrap();
    run(seconds).chunk_by(|a, b| a.time == b.time).for_each(|it| writer.write(it).unwrap());
    writer.finish().unwrap();
    (folder, file)
}

#[test]
fn deltas_follow_one_another_and_add_up_to_the_totals() {
    let ((_folder, file), receiver) = (made_up(150), Receiver::start());
    let temporality = "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE";
    log_of(send(&file, &receiver.url).env(temporality, "Delta"));
    let exports = receiver.exports();
    let ends = [60, 120, 150].map(|it| ns(time(it)));
    assert_eq!(Vec::from_iter(exports.iter().map(|it| it.time)), ends);
    for (name, kind, total) in
        [("jvm.gc.duration", "histogram", 150.0), ("jvm.memory.allocated", "sum", 150_000.0)]
    {
        let mut since = ns(time(0));
        for export in &exports {
            let metric = export.metric(name).unwrap();
            assert_eq!(metric[kind]["aggregationTemporality"], "AGGREGATION_TEMPORALITY_DELTA");
            assert_eq!(whole(&points(metric)[0]["startTimeUnixNano"]), since);
            since = export.time;
        }
        assert_eq!(exports.iter().flat_map(|it| it.sum(name, &[])).sum::<f64>(), total);
    }
    assert_eq!(exports[2].sum("jvm.memory.used", &[]), Some(150_000.0));
    let profiles = receiver.profiles();
    let cpu = profiles.iter().filter(|it| it.kind == "cpu/nanoseconds");
    let expected = [(ns(time(0)), ends[0]), (ends[0], ends[1]), (ends[1], ends[2])];
    assert_eq!(Vec::from_iter(cpu.map(|it| (it.since, it.until))), expected);
    assert_eq!(total(&profiles, "cpu/nanoseconds"), 1500);
}

#[test]
fn no_profile_spans_a_gap() {
    let ((folder, file), receiver) = (made_up(160), Receiver::start());
    fs::remove_file(folder.path().join("r.2")).unwrap();
    log_of(&mut send(&file, &receiver.url));
    let history = history_of(&file, Window::WHOLE);
    let (gap, profiles) = (history.summary().gaps[0], receiver.profiles());
    let (since, until) = (ns(gap.since), ns(gap.until.unwrap()));
    assert!(since < until && profiles.iter().all(|it| it.until <= since || until <= it.since));
    let cpu = profiles.iter().filter(|it| it.kind == "cpu/nanoseconds");
    assert_eq!(cpu.map(|it| it.until - it.since).sum::<u64>(), history.observed_ns());
    assert_eq!(receiver.exports().last().unwrap().sum("agent.recording.gaps", &[]), Some(1.0));
}
