//! Our log beside the JVM's own, and in a parser that is not ours.

use crate::support::{Report, list, log, number, output_of, setting};
use jiff::Timestamp;
use regex::Regex;
use serde_json::Value;
use std::{path::Path, process::Command};

/// The line that ends a collection, a phase or a cycle.
#[derive(Debug)]
struct Line {
    id: u32,
    title: String,
    time_ms: f64,
    uptime_ms: f64,
    /// MiB before and after, and committed.
    sizes: [Option<u64>; 3],
    duration_ms: Option<f64>,
}

fn lines(log: &str, has_own_mixed: bool) -> Vec<Line> {
    let line = Regex::new(
        r"(?mx)^\[([^\]]+)\]\[([\d.]+)s\]\[info\]\[gc(?:,phases)?\ *\]\ GC\((\d+)\)
          \ ((?:[yYO]:\ )?Pause\ .*?|Concurrent\ (?:Mark\ |Undo\ )?Cycle|\w+\ Collection\ \(.*?\))
          (?:\ (\d+)M(?:\(\d+%\))?->(\d+)M(?:\(\d+%\)|\((\d+)M\)))?(?:\ ([\d.]+)(m?)s)?$",
    );
    // What docs/tools.md says that our titles lack.
    let unobserved = Regex::new(
        r"(?x)\ \((Normal|Prepare\ Mixed|Evacuation\ Failure.*|unload\ classes|process\ weakrefs
          |Outside\ of\ Cycle|Roots|Mark|Evacuation|Update\ Refs)\)|(?:Mark|Undo)\ (?<cycle>Cycle)",
    );
    let (line, unobserved) = (line.unwrap(), unobserved.unwrap());
    let found = line.captures_iter(log).map(|it| {
        let number = |group| it.get(group).map(|it| it.as_str().parse::<f64>().unwrap());
        let title = unobserved.replace_all(&it[4], "$cycle");
        Line {
            id: it[3].parse().unwrap(),
            title: if has_own_mixed { title.into() } else { title.replace(" (Mixed)", "") },
            time_ms: it[1].parse::<Timestamp>().unwrap().as_millisecond() as f64,
            uptime_ms: 1e3 * number(2).unwrap(),
            sizes: [5, 6, 7].map(|group| number(group).map(|it| it as u64)),
            duration_ms: number(8).map(|time| if it[9].is_empty() { 1e3 * time } else { time }),
        }
    });
    let mut lines =
        Vec::from_iter(found.filter(|it| it.duration_ms.is_some() || it.sizes[0].is_some()));
    lines.sort_by_key(|line| line.id);
    lines
}

/// Returns what it measured.
pub fn compare(log: &str, real_log: &str, jdk: u32) -> String {
    // From JDK 22 on, "young" collections also take the old regions that failed to be evacuated.
    let has_own_mixed = !real_log.contains("Evacuation Failure");
    let [mut ours, mut real] = [log, real_log].map(|it| lines(it, has_own_mixed));
    let collector = |log: &str| log.split("] Using ").nth(1)?.lines().next().map(String::from);
    assert_eq!(collector(log).unwrap(), collector(real_log).unwrap());
    if log.contains("Using Shenandoah") {
        ours.retain(|line| line.title != "Concurrent Cycle");
    }
    // From the first of the run's three calls to the last, no cycle is cut short.
    let is_called = |it: &&Line| it.title.contains("System.gc()") || it.title == "Pause Full";
    let called = Vec::from_iter(real.iter().filter(is_called).map(|it| it.id));
    let whole = called[0]..=called[called.len() - 1];
    [&mut ours, &mut real].into_iter().for_each(|all| all.retain(|it| whole.contains(&it.id)));
    let titles =
        |lines: &[Line]| Vec::from_iter(lines.iter().map(|it| format!("{} {}", it.id, it.title)));
    assert_eq!(titles(&ours), titles(&real));
    assert!(ours.len() >= 6, "{ours:?}");

    let (is_g1, is_serial) = (log.contains("Using G1"), log.contains("Using Serial"));
    let precedes_full =
        |index: usize| real.get(index + 1).is_some_and(|it| it.title.contains("Full"));
    let (mut compared, mut equal) = (0, 0);
    for (index, (ours, real)) in ours.iter().zip(&real).enumerate() {
        // JDK 11 runs waiting operations in one stop, and Serial's young line there encloses a full one.
        let is_phase = matches!(&*ours.title, "Pause Remark" | "Pause Cleanup");
        let is_shared = is_phase && ours.sizes[0].is_none() || is_serial && precedes_full(index);
        if jdk == 11 && is_shared {
            continue;
        }
        assert_eq!(
            ours.sizes.map(|it| it.is_some()),
            real.sizes.map(|it| it.is_some()),
            "{ours:?}"
        );
        let errors = ours.sizes.iter().zip(real.sizes).flat_map(|(a, b)| Some((*a)?.abs_diff(b?)));
        let slack = match &*ours.title {
            // They count two regions that are being filled, which no pool does. One is 1 MiB here.
            _ if is_phase => [2, 2, 0],
            // The application allocates between our reading and the log's. At rest that is only for
            // its notifications, and a page or two.
            title if title.contains(" Collection ") => {
                [if ours.id == *whole.end() { 4 } else { u64::MAX }; 3]
            }
            // G1 may pad a region, and Serial resizes its heap after it has booked a collection.
            _ => [is_g1.into(), 0, if is_serial { u64::MAX } else { 0 }],
        };
        for (error, slack) in errors.zip(slack) {
            assert!(error <= slack, "{ours:?} is logged as {real:?}");
            (compared, equal) = (compared + 1, equal + u32::from(error == 0));
        }
    }
    let median = |figure: fn(&Line) -> Option<f64>| {
        let errors =
            ours.iter().zip(&real).flat_map(|(a, b)| Some((figure(a)? - figure(b)?).abs()));
        let mut errors = Vec::from_iter(errors);
        errors.sort_by(f64::total_cmp);
        errors[errors.len() / 2]
    };
    let (duration, time) = (median(|it| it.duration_ms), median(|it| Some(it.time_ms)));
    // The VM notes the date of its start only once it has read its flags.
    let uptime = median(|it| Some(it.uptime_ms));
    let measured = format!(
        "{} lines; {equal} of {compared} sizes equal; median errors in ms: duration {duration:.3}, \
         time {time:.0}, uptime {uptime:.0}",
        ours.len()
    );
    assert!(3 * equal > compared && duration < 0.5 && time <= 2.0 && uptime < 1000.0, "{measured}");
    measured
}

/// Both logs end when the JVM does.
pub fn check_safepoints(log: &str, real_log: &str, report: &Report) {
    let (ours, real, pauses) =
        (log::safepoints(log), log::safepoints(real_log), report.of_type("pause"));
    assert_eq!(ours.len(), pauses.len());
    for ((ours, real), pause) in ours.iter().zip(&real[real.len() - ours.len()..]).zip(pauses) {
        assert!(real.operation.is_none() || real.operation == ours.operation, "{ours:?} {real:?}");
        // The matrix holds these to the JVM's.
        assert!(ours.duration_ns.abs_diff(number(&pause["duration_ns"])) <= 50);
        assert!(ours.to_safepoint_ns.abs_diff(number(&pause["time_to_safepoint_ns"])) <= 50);
    }
    let times = log.lines().map(|line| line.split(']').next().unwrap());
    assert!(times.is_sorted(), "{log}");
}

/// JVMind's parser must find the collector, and each collection with its sizes and duration.
pub fn check_with_other_parser(log: &Path, report: &Report) {
    let script = "import json, sys
sys.path.append(sys.argv[1])
from gc_analyzer import parse_gc_log
print(json.dumps(parse_gc_log(open(sys.argv[2]).read()), default=vars))";
    let mut python = Command::new("python3");
    let printed =
        output_of(python.args(["-IBc", script]).arg(setting("TEST_GC_LOG_PARSER")).arg(log));
    let (parsed, summary): (Value, _) = (serde_json::from_str(&printed).unwrap(), report.summary());
    let collector = summary["collector"].as_str().unwrap();
    assert_eq!(parsed["collector"], if collector.ends_with("ZGC") { "Z" } else { collector });
    assert_eq!(parsed["heap_max_mb"].as_f64(), Some(256.0));

    let collections = report.of_type("pause").into_iter().flat_map(|it| list(&it["collections"]));
    let events = list(&parsed["events"]);
    let mut found = 0;
    for collection in collections {
        let ms = number(&collection["duration_ns"]) as f64 / 1e6;
        let category = match collection["kind"].as_str().unwrap() {
            "young" => "Young",
            "mixed" => "Mixed",
            "full" => "Full",
            // It keeps one phase of a name for each cycle.
            _ => {
                let is_own = |it: &&Value| it["raw_type"].as_str().unwrap().contains("Pause");
                let mut own =
                    events.iter().filter(is_own).map(|it| it["duration_ms"].as_f64().unwrap());
                found += usize::from(own.any(|it| (it - ms).abs() < 0.001));
                continue;
            }
        };
        let heap = list(&collection["pools"]).iter().filter(|pool| pool["role"] != "non_heap");
        let left: u64 = heap.map(|pool| number(&pool["after"]["used_bytes"])).sum();
        let is_it = |it: &Value| {
            (it["category"] == category
                || it["raw_type"].as_str().unwrap().contains("Concurrent Start"))
                && (it["duration_ms"].as_f64().unwrap() - ms).abs() < 0.001
                && it["heap_after_mb"].as_f64() == Some((left >> 20) as f64)
        };
        assert!(events.iter().any(is_it), "it has not found {collection}");
        found += 1;
    }
    assert!(found >= 6, "{parsed}");
}
