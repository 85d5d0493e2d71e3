//! What is polled, against the JVM's own log and MXBeans.

use super::check_stripped;
use crate::{
    matrix::checks,
    support::{
        Agent, Java, Jdk, Report,
        cells::{RELEASES, cells},
        list,
        log::{self, Safepoint},
        number, wait_for,
    },
};
use serde_json::Value;
use std::collections::BTreeMap;

#[test]
fn polling_agrees_with_the_jvm() {
    let modern = &RELEASES[2..];
    let all = [
        cells(RELEASES, &["-XX:+UseSerialGC", "-XX:+UseParallelGC", "-XX:+UseG1GC"]),
        cells(modern, &["-XX:+UseZGC", "-XX:+UseShenandoahGC -XX:-ExplicitGCInvokesConcurrent"]),
    ];
    check_stripped(all.into_iter().flatten(), |jdk, flags| {
        let java = jdk.start_logged(&[&["-Xms128m", "-Xmx256m"], flags].concat());
        agrees(jdk, java, Agent::attach)
    });
}

#[test]
fn a_mixed_collection_that_frees_old_regions_is_told_from_a_young_one() {
    let flags = "-XX:+UseG1GC -Xms256m -Xmx256m -XX:InitiatingHeapOccupancyPercent=10 -XX:MaxTenuringThreshold=1";
    check_stripped(cells(&[8, 17], &[flags]), |jdk, flags| {
        let mut java = jdk.start_main("Sites", &[log::flags(jdk.feature), flags].concat());
        let agent = Agent::attach(java.pid());
        let mixed =
            |printed: &str| printed.lines().filter(|it| it.contains(r#""kind":"mixed""#)).count();
        wait_for("a mixed collection", || {
            // Half of each old region dies.
            for command in ["keep 20", "gc", "drop", "garbage 1000"] {
                java.ask(command);
            }
            agent.catch_up();
            (mixed(&agent.stdout()) > 0).then_some(())
        });
        let ours =
            mixed(&agent.interrupt().0.iter().map(|it| format!("{it}\n")).collect::<String>());
        let logged = java.log().to_lowercase().matches("(mixed)").count();
        assert!(ours <= logged, "{ours} mixed, logged {logged}");
        format!("{ours} of {logged}")
    });
}

/// Returns what it measured.
pub fn agrees(jdk: &Jdk, mut java: Java, attach: impl FnOnce(u32) -> Agent) -> String {
    // The first notice of a collection takes memory in a thread that the MXBean leaves out.
    java.ask("gc");
    let notified_before = java.ask("collections").len();
    let threads_before = checks::gc_threads_cpu_ns(jdk, &java);
    let allocated_before = java.allocated();
    let logged_before = log::safepoints(&java.log()).len();
    let agent = attach(java.pid());
    let logged_when_ready = log::safepoints(&java.log()).len();
    // While no thread ends, their counts are whole.
    java.ask("retain 20");
    let error_since = |java: &mut Java| {
        let allocated = java.allocated() - allocated_before;
        agent.catch_up();
        agent.catch_up();
        100.0 * (number(&agent.jvm()["allocated_bytes"]["total"]) as f64 / allocated as f64 - 1.0)
    };
    let error = error_since(&mut java);
    assert!(error.abs() < 1.0, "allocation is off by {error}%");
    for command in ["churn 400", "gc", "safepoints 3", "churn 200", "gc"] {
        java.ask(command);
    }
    let ended_error = error_since(&mut java);
    checks::pools_at_rest(&mut java, &agent);
    checks::gc_cpu(jdk, &java, &agent, threads_before);
    let notified = java.ask("collections").split_off(notified_before);
    let logged_by_then = log::safepoints(&java.log()).len();
    agent.catch_up();
    let report = agent.interrupt();
    let (summary, logged) = (report.summary(), log::safepoints(&java.log()));
    for figure in ["pauses", "allocation"] {
        assert!(summary["estimated"][figure].to_string().contains("polled"), "{summary}");
    }
    for figure in ["cause", "heap_pools", "non_heap_pools", "heap_tiles", "time_to_safepoint"] {
        assert!(summary["unavailable"][figure].is_null(), "{}", summary["unavailable"]);
    }

    // Each is seen, or counted as lost.
    let (pauses, lost) = (report.of_type("pause"), number(&summary["lost"]["pauses"]) as usize);
    let counts = logged_by_then - logged_when_ready..=logged.len() - logged_before;
    assert!(
        counts.contains(&(pauses.len() + lost)),
        "{} and {lost} lost, not {counts:?}: {:?}",
        pauses.len(),
        Vec::from_iter(pauses.iter().map(|it| it["operation"].as_str().unwrap()))
    );
    let pairs = pair(&pauses, &logged[logged_before..]);
    let mut errors = Vec::from_iter(pairs.iter().map(|(pause, logged)| error_ns(pause, logged)));
    errors.sort_unstable();
    assert!(errors[errors.len() / 2] < 100_000, "the errors of durations, in ns: {errors:?}");

    let (sized, collections) = sizes(&pairs, summary["collector"].as_str().unwrap());
    assert!(report.of_type("cycle").iter().all(|it| !list(&it["pools"]).is_empty()));
    let caused = causes(&report, &notified, lost);
    // These threads have ended unseen. Under a concurrent collector, the heap does not tell their bytes.
    assert!(
        !report.of_type("cycle").is_empty() || ended_error.abs() < 10.0,
        "off by {ended_error}%"
    );
    format!(
        "{} pauses and {lost} lost; median error {} µs; sizes for {sized} of {collections}; \
         causes for {caused} of {}; allocation {error:+.2}%, and {ended_error:+.1}% with threads that end",
        pauses.len(),
        errors[errors.len() / 2] / 1000,
        notified.len()
    )
}

fn error_ns(pause: &Value, logged: &Safepoint) -> u64 {
    number(&pause["duration_ns"]).abs_diff(logged.duration_ns)
}

/// Each pause with the logged one that it is, in order, for the least error. Stops with no
/// operation are left out, as they are told of late.
fn pair<'a>(pauses: &[&'a Value], logged: &'a [Safepoint]) -> Vec<(&'a Value, &'a Safepoint)> {
    let mut best = vec![Some((0, Vec::new())); logged.len() + 1];
    for &pause in pauses.iter().filter(|it| it["operation"] != "Cleanup") {
        let mut next = vec![None];
        for (before, logged) in best.into_iter().zip(logged) {
            let is_named =
                |name: &str| pause["operation"] == name || pause["operation"] == "unknown";
            let is_collection = matches!(pause["kind"].as_str(), Some("young" | "mixed" | "full"));
            let fits = logged.operation.as_deref().is_none_or(is_named)
                && (!is_collection || logged.headline.is_some() || !logged.before_kib.is_empty());
            let joined = before.filter(|_| fits).map(|(sum, pairs): (u64, Vec<_>)| {
                (sum + error_ns(pause, logged), [pairs, vec![(pause, logged)]].concat())
            });
            let choices = [next.last().cloned().flatten(), joined];
            next.push(choices.into_iter().flatten().min_by_key(|it| it.0));
        }
        best = next;
        assert!(best[logged.len()].is_some(), "the log has no {pause} there: {logged:?}");
    }
    best.pop().flatten().unwrap().1
}

/// Sizes are right or left out. Returns how many collections have them, and how many there are.
fn sizes(pairs: &[(&Value, &Safepoint)], collector: &str) -> (usize, usize) {
    let stopping =
        pairs.iter().filter(|it| matches!(it.0["kind"].as_str(), Some("young" | "mixed" | "full")));
    let stopping = Vec::from_iter(stopping.copied());
    let sized =
        Vec::from_iter(stopping.iter().copied().filter(|it| !list(&it.0["pools"]).is_empty()));
    match collector {
        "Serial" | "Parallel" => drop(checks::sizes(&sized, collector)),
        // The MXBeans count some of G1's regions whole, and others not at all.
        "G1" => sized.iter().for_each(|(pause, logged)| {
            for (when, (units, unit)) in ["before", "after"].iter().zip(logged.headline.unwrap()) {
                let heap = list(&pause["pools"]).iter().filter(|it| it["role"] != "non_heap");
                let used: u64 = heap.map(|it| number(&it[when]["used_bytes"])).sum();
                assert!(used.abs_diff(units * unit) <= 3 << 20, "{pause} is logged as {logged:?}");
            }
        }),
        // A concurrent collector's sizes are in its cycles.
        _ => return (0, 0),
    }
    assert!(2 * sized.len() >= stopping.len(), "{} of {} have sizes", sized.len(), stopping.len());
    (sized.len(), stopping.len())
}

/// Each MXBean's collections, in order; a cause is right or left out. Returns how many have one.
fn causes(report: &Report, notified: &[String], lost: usize) -> usize {
    let mut truth = BTreeMap::<&str, Vec<&str>>::new();
    for (collector, cause) in notified.iter().map(|line| line.split_once('|').unwrap()) {
        truth.entry(collector).or_default().push(cause);
    }
    let in_pauses = report.of_type("pause").into_iter().flat_map(|it| list(&it["collections"]));
    let all = Vec::from_iter(in_pauses.chain(report.of_type("cycle")));
    let caused = truth.into_iter().map(|(collector, causes)| {
        let ours = all.iter().filter(|it| it["collector"] == collector);
        let ours = Vec::from_iter(ours.map(|it| it["cause"].as_str()));
        let told = format!("{collector}: {ours:?}, notified {causes:?}");
        // A concurrent collector may go on after the JVM's answer.
        let slack = if collector.ends_with("Pauses") {
            8
        } else {
            3 * usize::from(collector.ends_with("Cycles"))
        };
        assert!(
            (causes.len().saturating_sub(lost)..=causes.len() + slack).contains(&ours.len()),
            "{told}"
        );
        let mut left = causes.iter();
        let known = Vec::from_iter(ours.iter().take(causes.len()).flatten());
        assert!(known.iter().all(|&cause| left.any(|it| it == cause)), "{told}");
        known.len() + causes.iter().filter(|&&it| it == "No GC").count()
    });
    let caused = caused.sum();
    assert!(2 * caused >= notified.len(), "{caused} of {} have a cause", notified.len());
    caused
}
