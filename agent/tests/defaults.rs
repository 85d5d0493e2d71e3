//! Sampled figures with the settings that users run, on programs that mislead a sampler.
//!
//! `TEST_ROUNDS` repeats each with the next collector and seed.

use crate::support::{
    Agent, Java,
    cells::{Cell, cells, check_each},
    list, number,
    sites::{folded, share_of, with_samples},
};
use serde_json::Value;
use std::{
    env,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread::sleep,
    time::{Duration, Instant},
};

const WATCH: Duration = Duration::from_secs(30);
const METHODS: [&str; 3] = ["Patterns.first:", "Patterns.second:", "Patterns.third:"];

/// Objects are followed under the first three, and the last three have virtual threads.
const COLLECTORS: [(u32, &str); 5] = [
    (17, "-XX:+UseSerialGC"),
    (11, "-XX:+UseParallelGC"),
    (21, "-XX:+UseG1GC"),
    (27, "-XX:+UseZGC"),
    (25, "-XX:+UseShenandoahGC"),
];

/// Starts the routine under an agent for each round, from the first of these collectors on.
fn each_round(
    routine: &str,
    collectors: &[usize],
    flags: &str,
    check: impl Fn(&mut Java, &Agent) -> String,
) {
    let rounds = env::var("TEST_ROUNDS").map_or(1, |it| it.parse().unwrap());
    let chosen = collectors.iter().cycle().take(rounds).map(|&index| COLLECTORS[index]);
    let seed = AtomicU64::new(1);
    check_each(chosen.flat_map(|(release, flag)| cells(&[release], &[flag])), |cell: &Cell| {
        let flags = Vec::from_iter(flags.split(' ').chain(cell.flags.iter().copied()));
        let mut java = cell.jdk.start_main("Patterns", &flags);
        let agent = Agent::attach(java.pid());
        java.ask(&format!("start {routine} {}", seed.fetch_add(1, Relaxed)));
        format!("{routine}: {}", check(&mut java, &agent))
    });
}

fn truth(java: &mut Java) -> Vec<f64> {
    java.ask("truth").iter().map(|bytes| bytes.parse().unwrap()).collect()
}

fn of_method<'a>(rows: &'a Value, key: &str, method: &str) -> Option<&'a Value> {
    rows.as_array()?.iter().find(|row| row[key].as_str().is_some_and(|it| it.starts_with(method)))
}

/// Whether the interval holds the truth. One in twenty should miss, but none by its own width.
fn holds(interval: &Value, truth: f64) -> bool {
    let [low, high] = [0, 1].map(|end| interval[end].as_f64().unwrap());
    assert!((2.0 * low - high..=2.0 * high - low).contains(&truth), "{truth} is not in {interval}");
    (low..=high).contains(&truth)
}

fn shares(java: &mut Java, agent: &Agent) -> String {
    shares_within(3.0, METHODS, java, agent)
}

fn shares_within(points: f64, methods: [&str; 3], java: &mut Java, agent: &Agent) -> String {
    sleep(WATCH);
    agent.catch_up();
    let (truth, report) = (truth(java), agent.get_json(&agent.route("sites?limit=20000")));
    let sum: u64 = list(&report["sites"]).iter().map(|row| number(&row["bytes"])).sum();
    let total: f64 = truth.iter().sum();
    // The sites are of the latest second's count, and some bytes may still wait for a witness.
    assert!((0.85..1.02).contains(&(sum as f64 / total)), "sites have {sum} of {total} bytes");
    let rows = methods.iter().zip(truth).filter(|it| it.1 > 0.0).map(|(method, bytes)| {
        let row = of_method(&report["sites"], "site", method).expect(method);
        let error = 100.0 * (row["share"].as_f64().unwrap() - bytes / total);
        assert!(error.abs() < points, "not {} of the bytes: {row}", bytes / total);
        let verdict = if holds(&row["share_interval"], bytes / total) { "in" } else { "out" };
        format!("{error:+.1} {verdict}")
    });
    Vec::from_iter(rows).join(", ")
}

fn leak(java: &mut Java, agent: &Agent) -> String {
    let began = Instant::now();
    sleep(2 * WATCH);
    let (leaked, report) = (truth(java)[2], agent.get_json(&agent.route("sites")));
    let rate = leaked / began.elapsed().as_secs_f64();
    // The list that keeps the objects grows too.
    let suspects =
        list(&report["suspects"]).iter().filter(|it| it["class"] != "java.util.LinkedList$Node");
    let [suspect] = Vec::from_iter(suspects)[..] else { panic!("not one suspect: {report}") };
    assert!(suspect["site"].as_str().unwrap().starts_with("Patterns.third"), "{suspect}");
    let figures = [
        ("live_bytes", "live_bytes_interval", leaked),
        ("growth_bytes_per_second", "growth_interval", rate),
    ];
    let errors = figures.map(|(figure, interval, truth)| {
        let error = 100.0 * (number(&suspect[figure]) as f64 / truth - 1.0);
        assert!(error.abs() < 20.0, "{figure} is not {truth}: {suspect}");
        format!("{error:+.0}% {}", if holds(&suspect[interval], truth) { "in" } else { "out" })
    });
    format!("{}, by {} samples", errors.join(", "), suspect["samples"])
}

#[test]
fn sites_in_strict_turns_have_their_shares() {
    each_round("turns", &[3, 4, 0, 1, 2], "-Xmx256m", shares);
}

/// Witnesses alone are 17 points off under ZGC, with a range of 3. Timers are slow to do better.
#[test]
fn twins_in_strict_turns_have_ranges_that_hold() {
    let methods = ["Patterns.first:", "Patterns.secondLikeFirst:", "Patterns.thirdLikeFirst:"];
    each_round("twins", &[3, 4, 0, 1, 2], "-Xmx256m", |java, agent| {
        shares_within(12.0, methods, java, agent)
    });
}

#[test]
fn tiny_twins_in_strict_turns_have_ranges_that_hold() {
    let methods = ["Patterns.firstLink:", "Patterns.secondLink:", "Patterns.thirdLink:"];
    each_round("tiny", &[4, 0, 1, 2, 3], "-Xmx256m", |java, agent| {
        shares_within(12.0, methods, java, agent)
    });
}

#[test]
fn threads_that_never_fill_a_tlab_have_their_share() {
    each_round("visitors", &[1, 2, 3, 4, 0], "-Xms900m -Xmx900m", shares);
}

#[test]
fn a_crowd_of_slow_threads_has_its_shares() {
    each_round("crowd", &[4, 0, 1, 2, 3], "-Xmx512m", shares);
}

#[test]
fn a_site_that_allocates_in_bursts_has_its_share() {
    each_round("bursts", &[3, 4, 0, 1, 2], "-Xmx256m", shares);
}

#[test]
fn virtual_threads_have_the_callers_that_are_parked_in_the_heap() {
    each_round("parked", &[2, 3, 4], "-Xmx256m", |_, agent| {
        // Only witnesses tell callers apart, so chance needs this many to stay within the bound.
        with_samples(agent, 2500);
        let stacks = folded(agent, "allocation");
        let share = |caller| {
            share_of(&stacks, |it| it.contains(caller) && it.contains(METHODS[0]))
                / share_of(&stacks, |it| it.contains(METHODS[0]))
        };
        let [large, small] = ["Patterns.largeRequest", "Patterns.smallRequest"].map(share);
        assert!(large + small > 0.99 && (large - 0.75).abs() < 0.03, "{large} and {small}");
        format!("{:.1} and {:.1}%", 100.0 * large, 100.0 * small)
    });
}

#[test]
fn a_leak_of_one_percent_in_like_requests_has_its_size_and_rate() {
    each_round("requests", &[0, 1, 2], "-Xmx256m", leak);
}

/// Censuses find it. Its size is that of the latest one, so it is read as soon as it is found.
#[test]
fn a_leak_of_one_percent_has_its_rate_where_objects_are_not_followed() {
    each_round("requests", &[3, 4], "-Xmx256m", |java, agent| {
        let began = Instant::now();
        let report = agent
            .until("sites", |report| of_method(&report["suspects"], "site", METHODS[2]).is_some());
        let (leaked, time) = (truth(java)[2], began.elapsed());
        let [suspect] = list(&report["suspects"]) else { panic!("{}", report["suspects"]) };
        let [size, rate] = ["live_bytes", "growth_bytes_per_second"]
            .map(|figure| number(&suspect[figure]) as f64 / leaked);
        let errors = [size, rate * time.as_secs_f64()].map(|ratio| 100.0 * (ratio - 1.0));
        assert!(errors.iter().all(|error| error.abs() < 20.0), "{leaked} in {time:?}: {suspect}");
        format!("{:+.0}%, {:+.0}%, found in {time:.0?}", errors[0], errors[1])
    });
}

#[test]
fn a_leak_of_one_percent_that_looks_like_the_garbage_has_its_size_and_rate() {
    each_round("lookalike", &[1, 2, 0], "-Xms512m -Xmx512m -Xmn24m", leak);
}

#[test]
fn leaks_through_one_method_of_the_jdk_are_told_apart_by_their_callers() {
    each_round("shared", &[2, 0, 1], "-Xmx512m -Xmn16m", |_, agent| {
        let began = Instant::now();
        let leaks = ["Patterns.audit:", "Patterns.history:"];
        let report = agent.until("sites", |report| {
            leaks.iter().all(|it| of_method(&report["suspects"], "caller", it).is_some())
        });
        assert_eq!(list(&report["suspects"]).len(), 2, "{report}");
        let innocent = of_method(&report["sites"], "caller", "Patterns.render:").unwrap();
        assert!(innocent["site"].as_str().unwrap().starts_with("java.lang."), "{innocent}");
        let metrics = agent.get("/metrics").body;
        assert!(leaks.iter().all(|it| metrics.contains(&format!("caller=\"{it}"))), "{metrics}");
        format!("both found in {:.0?}", began.elapsed())
    });
}
