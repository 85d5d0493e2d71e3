//! The main job, however the agent was installed: its account of a JVM equals the JVM's own.

use crate::support::{Agent, Java, Jdk, list, log, number, wait_for};
use serde_json::Value;
use std::{thread, time::Duration};

const REGIONS: usize = 128;

pub fn jdk() -> &'static Jdk {
    Jdk::release(21)
}

pub fn java_flags() -> Vec<&'static str> {
    let heap = ["-XX:+UseG1GC", "-Xms128m", "-Xmx128m", "-XX:+PerfDisableSharedMem"];
    [log::flags(jdk().feature), &heap].concat()
}

/// Returns the JVM's entry in the API. It is the only JVM that the agent can see.
pub fn check(agent: &Agent, java: &mut Java) -> Value {
    let jvm = wait_for("the agent to attach", || {
        let is_ready = agent.get("/readyz").status == 200;
        agent.get_json("/api/v1/jvms")["jvms"].get(0).filter(|_| is_ready).cloned()
    });
    assert_eq!(jvm["main"], "Workload");
    let ask = |below: &str| {
        thread::sleep(Duration::from_millis(100));
        agent.get_json(&format!("/api/v1/jvms/{}/{below}", jvm["pid"]))
    };
    let allocated = || agent.jvm()["allocated_bytes"]["total"].as_u64();

    let before = java.allocated();
    for command in ["safepoints 1", "churn 500", "gc"] {
        java.ask(command);
    }
    let truth = (java.allocated() - before) as f64;
    let counted = wait_for("the bytes", || allocated().filter(|&sum| sum as f64 > truth * 0.98));
    assert!((counted as f64) < truth * 1.02, "{counted} bytes counted, {truth} allocated");

    let seen = wait_for("the pauses", || {
        let pauses = ask("pauses?limit=1000");
        marked(list(&pauses["pauses"]).iter().map(|pause| {
            (pause["operation"].as_str().unwrap().into(), number(&pause["duration_ns"]))
        }))
    });
    let logged = wait_for("the log", || {
        let logged = log::safepoints(&java.log()).into_iter();
        marked(logged.map(|pause| (pause.operation.unwrap(), pause.duration_ns)))
    });
    let operations = |pauses: &[Pause]| Vec::from_iter(pauses.iter().map(|it| it.0.clone()));
    assert_eq!(operations(&seen), operations(&logged));
    assert!(seen.len() > 10, "too few pauses to tell: {seen:?}");
    let mut errors = Vec::from_iter(seen.iter().zip(&logged).map(|(a, b)| a.1.abs_diff(b.1)));
    errors.sort_unstable();
    assert!(errors[errors.len() / 2] < 20_000, "durations are off by {errors:?} ns");

    let site = wait_for("a site", || ask("sites")["sites"][0]["site"].as_str().map(String::from));
    assert!(site.starts_with("Workload.lambda$churn"), "the top site is {site}");
    let heap = wait_for("a frame", || Some(ask("heap")).filter(|frame| frame["id"].is_u64()));
    assert_eq!(list(&heap["spaces"][0]["kinds"]).len(), REGIONS);
    wait_for("a hot method", || {
        java.ask("churn 20");
        ask("methods")["methods"].to_string().contains("Workload.lambda$churn").then_some(())
    });
    agent.jvm()
}

/// The operation and its duration.
type Pause = (String, u64);

/// Those from the search for deadlocks to the full collection, once both are there.
fn marked(pauses: impl Iterator<Item = Pause>) -> Option<Vec<Pause>> {
    let pauses = Vec::from_iter(pauses);
    let first = pauses.iter().position(|pause| pause.0 == "FindDeadlocks")?;
    let last = pauses.iter().rposition(|pause| pause.0 == "G1CollectFull")?;
    Some(pauses[first..=last].into())
}
