//! The comparisons that each cell makes.

use crate::support::{
    Agent, Java, Jdk, Report, list,
    log::{self, Safepoint},
    number, output_of, wait_for,
};
use regex::Regex;
use serde_json::Value;
use std::{collections::BTreeMap, fs, time::Duration};

type Pairs<'a> = [(&'a Value, &'a Safepoint)];

/// Returns the median errors of duration and of time to safepoint, in µs.
pub fn times(jdk: &Jdk, pairs: &Pairs) -> [f64; 2] {
    for (pause, logged) in pairs {
        let operation = logged.operation.as_deref();
        assert!(
            operation.is_none_or(|name| pause["operation"] == name),
            "{pause} is logged as {logged:?}"
        );
    }
    let median = |field: &str, truth: fn(&Safepoint) -> u64| {
        let error = |(pause, logged): &(&Value, &Safepoint)| {
            number(&pause[field]) as i64 - truth(logged) as i64
        };
        let mut errors = Vec::from_iter(pairs.iter().map(error));
        errors.sort_unstable_by_key(|ns| ns.abs());
        let percentile = |rank: usize| errors[(errors.len() - 1) * rank / 100].abs();
        let holds = if jdk.feature >= 17 {
            // The agent reads the clock readings that the log is made from.
            percentile(100) == 0
        } else {
            // The last probe comes just before the JVM's reading, which the log rounds. Whenever the
            // thread is preempted in between, the agent is short by as long as that lasts.
            percentile(95) < 20_000 && errors.iter().all(|&ns| ns < 1_000)
        };
        assert!(holds, "the errors of {field}, in ns: {errors:?}");
        percentile(50) as f64 / 1e3
    };
    [
        median("duration_ns", |logged| logged.duration_ns),
        median("time_to_safepoint_ns", |logged| logged.to_safepoint_ns),
    ]
}

fn used(pause: &Value, when: &str, roles: &[&str]) -> u64 {
    let pools =
        list(&pause["pools"]).iter().filter(|pool| roles.iter().any(|&role| pool["role"] == role));
    pools.map(|pool| number(&pool[when]["used_bytes"])).sum()
}

const HEAP: &[&str] = &["eden", "survivor", "young", "old", "heap"];

/// Returns how many figures were equal, and how many were compared.
pub fn sizes(pairs: &Pairs, collector: &str) -> (usize, usize) {
    let (mut compared, mut padded) = (0, 0);
    for (pause, logged) in pairs {
        let is_collection = matches!(pause["kind"].as_str(), Some("young" | "mixed" | "full"));
        for (index, when) in ["before", "after"].into_iter().enumerate() {
            let size = |roles, unit: u64| used(pause, when, roles) / unit;
            let kib = [&logged.before_kib, &logged.after_kib][index].clone();
            let (ours, truth) = match (collector, logged.headline) {
                // The figures for G1's remark and cleanup include a region that no pool does.
                ("G1", _) if pause["kind"] == "phase" => continue,
                // In KiB, G1 logs the heap before a collection without the regions being filled.
                ("G1" | "Shenandoah", Some(headline)) if when == "before" || kib.is_empty() => {
                    let (units, unit) = headline[index];
                    (vec![size(HEAP, unit)], vec![units])
                }
                ("Shenandoah", _) => continue,
                _ if !is_collection => (vec![], kib),
                ("G1", _) => (vec![size(HEAP, 1024)], kib),
                _ => (vec![size(&["eden", "survivor"], 1024), size(&["old"], 1024)], kib),
            };
            // In retiring two part-filled regions, G1 may pad one. A region is 1 MiB here.
            let may_pad = collector == "G1" && when == "before" && logged.operation.is_some();
            if may_pad && is_collection && ours[0] == truth[0] + 1 {
                padded += 1;
            } else {
                assert_eq!(ours, truth, "{when} {logged:?} {pause}");
            }
            compared += ours.len();
        }
    }
    assert!(compared >= 4, "only {compared} sizes were compared");
    assert!(padded <= 4, "{padded} sizes are a region too large");
    (compared - padded, compared)
}

pub fn zgc_sizes(report: &Report, log: &str, generational: bool) -> (usize, usize) {
    let pauses = report.of_type("pause");
    let named = |pause: &&Value| pause["operation"].as_str().unwrap().contains("MarkStart");
    let mut starts: Vec<_> = pauses.iter().copied().filter(named).collect();
    if starts.is_empty() {
        // JDK 11 has one name for all of a cycle's stops.
        let time =
            |event: &Value| event["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        // Its first may join a stop that is already under way.
        let end = |pause: &Value| time(pause) + Duration::from_nanos(number(&pause["duration_ns"]));
        let first_in = |cycle| {
            pauses
                .iter()
                .copied()
                .find(|pause| pause["kind"] == "phase" && end(pause) >= time(cycle))
        };
        starts = report.of_type("cycle").into_iter().filter_map(first_in).collect();
    }
    let ours: Vec<_> = starts.into_iter().map(|pause| used(pause, "before", HEAP) >> 20).collect();
    let truth = log::zgc_mark_starts(log);
    // A collection that the JVM's exit cut short has a start, but no table in the log.
    let aligned = truth.len() >= 4 && (truth.len()..=truth.len() + 1).contains(&ours.len());
    // The old generation's workers may take or free a page in the midst of the young one's stop.
    let errors: Vec<_> =
        ours.iter().zip(&truth).map(|(a, b)| a.abs_diff(*b)).filter(|&mib| mib > 0).collect();
    let races = if generational { 1 + truth.len() / 10 } else { 0 };
    assert!(
        aligned && errors.len() <= races && errors.iter().all(|&mib| mib <= 8),
        "{ours:?}, logged {truth:?}"
    );
    (truth.len() - errors.len(), truth.len())
}

/// Each MXBean's collections, in order and with their causes.
pub fn collections(report: &Report, notified: &[String]) {
    let mut truth: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (collector, cause) in notified.iter().map(|line| line.split_once('|').unwrap()) {
        truth.entry(collector).or_default().push(cause);
    }
    assert!(!truth.is_empty());
    let in_pauses: Vec<_> =
        report.of_type("pause").into_iter().flat_map(|pause| list(&pause["collections"])).collect();
    for (mut collector, mut causes) in truth {
        if collector == "ZGC" {
            // JDK 11's one MXBean counts a cycle at its last stop, so the latest may never end.
            collector = "ZGC Cycles";
            causes.pop();
        }
        let is_concurrent = collector.ends_with("Cycles");
        let (right, wrong) = match is_concurrent {
            true => (report.of_type("cycle"), in_pauses.clone()),
            false => (in_pauses.clone(), report.of_type("cycle")),
        };
        assert!(
            wrong.iter().all(|event| event["collector"] != collector),
            "{collector} is of the wrong type"
        );
        let ours = right.iter().filter(|event| event["collector"] == collector);
        let ours: Vec<_> = ours.map(|event| event["cause"].as_str().unwrap_or("No GC")).collect();
        // One more cycle, with its stops, may slip in between the JVM's answer and its exit.
        let slack = if is_concurrent {
            3
        } else if collector.ends_with("Pauses") {
            8
        } else {
            0
        };
        assert!(
            ours.starts_with(&causes) && ours.len() <= causes.len() + slack,
            "{collector}: {ours:?}, notified {causes:?}"
        );
    }
}

pub fn g1_cycles(report: &Report, log: &str) {
    let mixed =
        Regex::new(r"Pause Young \(Mixed\)|GC pause .*\(mixed\)").unwrap().find_iter(log).count();
    let collections =
        report.of_type("pause").into_iter().flat_map(|pause| list(&pause["collections"]));
    let ours = collections.filter(|collection| collection["kind"] == "mixed").count();
    // From JDK 22 on, "young" collections also take the old regions that failed to be evacuated.
    assert!(
        ours == mixed || (ours > mixed && log.contains("Evacuation Failure")),
        "{ours} mixed, logged {mixed}"
    );

    let started = Regex::new(r"(?m)concurrent-mark-start|Concurrent (Mark |Undo )?Cycle$").unwrap();
    let (ours, truth) = (report.of_type("cycle").len(), started.find_iter(log).count());
    assert!(truth > 0 && ours == truth, "{ours} marking cycles, logged {truth}");
}

/// The sampled pools against the MXBeans', once the JVM is idle.
pub fn pools_at_rest(java: &mut Java, agent: &Agent) {
    let mut tries = 0;
    wait_for("the pools to equal the MXBeans'", || {
        let mut truth = java.ask("pools");
        std::thread::sleep(Duration::from_millis(1200));
        let later = java.ask("pools");
        let jvm = agent.jvm();
        let pools = list(&jvm["pools"]);
        // The JVM goes on allocating and compiling a little, so the sample lies between two looks.
        let agrees = pools.len() == truth.len()
            && truth.iter().zip(&later).all(|(first, second)| {
                let [first, second] =
                    [first, second].map(|line| line.split('|').collect::<Vec<_>>());
                let Some(pool) = pools.iter().find(|pool| pool["name"] == first[0]) else {
                    return false;
                };
                ["used_bytes", "committed_bytes", "limit_bytes"].iter().zip(1..).all(
                    |(field, column)| {
                        let [a, b] =
                            [&first, &second].map(|row| row[column].parse::<i64>().unwrap());
                        (a.min(b)..=a.max(b)).contains(&pool[field].as_i64().unwrap_or(-1))
                    },
                )
            });
        tries += 1;
        truth.extend(later);
        assert!(agrees || tries < 10, "{}, but the MXBeans say {truth:?}", jvm["pools"]);
        agrees.then_some(())
    });
}

/// The CPU time of the threads that the JVM's thread dump lists as the collector's, and how many.
pub fn gc_threads_cpu_ns(jdk: &Jdk, java: &Java) -> (u64, u64) {
    let dump = output_of(jdk.tool("jcmd").args([&java.pid().to_string(), "Thread.print"]));
    // Java threads have a number after their name.
    let own = Regex::new(r#"(?m)^"([^"]+)" os_prio=.* nid=(0x)?([0-9a-f]+)"#).unwrap();
    let threads = own.captures_iter(&dump).filter(|thread| !thread[1].starts_with("VM "));
    threads.fold((0, 0), |(total, count), thread| {
        let tid =
            u32::from_str_radix(&thread[3], if thread.get(2).is_some() { 16 } else { 10 }).unwrap();
        let schedstat =
            fs::read_to_string(format!("/proc/{}/task/{tid}/schedstat", java.pid())).unwrap();
        (total + schedstat.split(' ').next().unwrap().parse::<u64>().unwrap(), count + 1)
    })
}

pub fn gc_cpu(jdk: &Jdk, java: &Java, agent: &Agent, before: (u64, u64)) {
    let (total, threads) = gc_threads_cpu_ns(jdk, java);
    let jvm = agent.jvm();
    let (ours, truth) = (number(&jvm["gc_threads_cpu_ns"]["total"]), total - before.0);
    // Emulated, the attach takes so long that the collector's work during it shows.
    let slack = truth / if cfg!(target_arch = "aarch64") { 5 } else { 20 };
    // The kernel reports each thread's user and system time in hundredths of a second.
    assert!(
        ours.abs_diff(truth) <= threads * 20_000_000 + slack,
        "GC CPU is {ours} ns, not {truth}"
    );
    assert!(ours + number(&jvm["vm_thread_cpu_ns"]["total"]) > 0);
}
