//! Safepoints by the thousand. The truth is the JVM's own log.

use super::rig::{
    Target, assert_no_pause_is_lost, await_pauses, freeze, is_full, logged_pauses, quiet_jvm,
    replayed, seen_pauses, size,
};
use crate::support::{isolated, metrics::metric, number, wait_for};
use regex::Regex;
use rustix::process::Signal;
use tempfile::TempDir;

const PROMISED_RATE: u64 = 5000;
/// A little more, so that the JVM's last delay does not take it below the promise.
const RATE: u64 = 5200;
/// Few enough for the ring, however long the agent is kept from running.
const BURST: u64 = 250;

#[test]
fn every_output_has_every_pause() {
    // A line is one pause, or says how many short ones it sums.
    let lines = Regex::new(r"(?m)^\S+  (?:safepoint|young) +\S+ ms +(?:in all  (\d+))?").unwrap();
    for feature in [17, 21] {
        let (mut java, folder) = (quiet_jvm(feature, "-XX:+UseG1GC"), TempDir::new().unwrap());
        let (file, before) = (folder.path().join("run.gcr"), logged_pauses(&java));
        let agent = Target::One(java.pid()).attach(&["--record", file.to_str().unwrap()]);
        if is_full() {
            let count = size(RATE, 60 * RATE);
            let ns: u64 = java.ask(&format!("safepoints {count} {RATE}"))[0].parse().unwrap();
            let rate = count * 1_000_000_000 / ns;
            println!("JDK {feature}: {count} safepoints at {rate} a second");
            assert!(rate >= PROMISED_RATE, "CANNOT RUN: the JVM is too slow on this machine");
        } else {
            for _ in 0..10 {
                java.ask(&format!("safepoints {BURST} {RATE}"));
                await_pauses(&agent, logged_pauses(&java) - before);
            }
        }
        let truth = logged_pauses(&java) - before;
        await_pauses(&agent, truth);
        assert_no_pause_is_lost(&agent.jvm());
        assert_eq!(seen_pauses(&agent.jvm()), truth);
        wait_for("the metrics to have them all", || {
            metric(&agent.get("/metrics").body, "jvm_safepoint_sync_seconds_count", &[])
                .filter(|&count| count == truth as f64)
        });
        agent.process.signal(Signal::INT);
        let text = agent.finish_text();
        let counts = lines.captures_iter(&text).map(|it| it.get(1).map_or("1", |it| it.as_str()));
        assert_eq!(counts.map(|it| it.parse::<u64>().unwrap()).sum::<u64>(), truth);
        assert_eq!(seen_pauses(&replayed(&file)), truth);
        println!(
            "JDK {feature}: all {truth} are in the text, the API, the metrics and the recording"
        );
    }
}

#[test]
fn past_what_the_ring_holds_seen_and_lost_add_up_to_the_jvms_count() {
    isolated(|| {
        overflow(17, Target::One);
        overflow(21, Target::All);
    });
}

fn overflow(feature: u32, target: fn(u32) -> Target) {
    let mut java = quiet_jvm(feature, "-XX:+UseSerialGC");
    let (before, target) = (logged_pauses(&java), target(java.pid()));
    let agent = target.attach(&["--json"]);
    wait_for("the attach", || (!agent.jvm().is_null()).then_some(()));
    for _ in 0..size(1, 20) {
        freeze(&agent.process);
        java.ask("safepoints 10000");
        // The agent wakes in the midst of these, so that hits are lost from inside pauses.
        java.ask("start gc");
        java.send("safepoints 1000");
        agent.process.signal(Signal::CONT);
        java.answer();
        java.ask("stop");
        await_pauses(&agent, logged_pauses(&java) - before);
    }
    wait_for("the loss to show in the metrics", || {
        metric(&agent.get("/metrics").body, "agent_events_lost_total", &[r#"stage="ring""#])
            .filter(|&lost| lost > 0.0)
    });
    // No hit follows this last gap, to bring word of it.
    freeze(&agent.process);
    java.ask("safepoints 10000");
    let truth = logged_pauses(&java) - before;
    drop(java);
    agent.process.signal(Signal::CONT);
    let report = if matches!(target, Target::All(_)) { agent.interrupt() } else { agent.finish() };

    let (summary, lost) = (report.summary(), &report.summary()["lost"]);
    println!("JDK {feature}: {} seen of {truth}; lost: {lost}", seen_pauses(summary));
    assert!(number(&lost["pauses"]) > 0);
    // A handler's count is of events of any kind. Unless it is starved, it is 0.
    let counted = seen_pauses(summary) + number(&lost["pauses"]);
    assert!((counted..=counted + number(&lost["handlers"]["analysis"])).contains(&truth));
    for pause in report.of_type("pause") {
        assert_eq!(pause["operation"] == "FindDeadlocks", pause["cause"].is_null(), "{pause}");
    }
}
