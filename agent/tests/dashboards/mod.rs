//! The dashboards and rules, in a real Prometheus that scrapes the agent on real JVMs.

mod boards;
mod files;
pub mod pod;
mod prometheus;
mod selectors;

use crate::support;
use crate::support::{AGENT, Agent, Java, Jdk, metrics::promtool_accepts, output_of, wait_for};
use boards::{Choice, Query};
use pod::Pod;
use prometheus::{Prometheus, now};
use regex::Regex;
use rustix::process::Signal;
use std::{
    process::Command,
    thread,
    time::{Duration, Instant},
};
use tempfile::TempDir;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const SAMPLING: [&str; 2] = ["--alloc-interval", "32k"];
/// Only a guard against hanging.
const PATIENCE: Duration = Duration::from_secs(300);

#[test]
fn every_query_returns_data() {
    support::isolated(query_everything);
}

fn query_everything() {
    let pod = Pod::new();
    let mut command = Command::new(AGENT);
    command.args([
        "--all",
        "--kubernetes",
        "--node",
        "n1",
        "--listen",
        "0",
        "--metrics-listen",
        "0",
    ]);
    let fleet = Agent::run(pod.configure(command.args(SAMPLING)), 0);
    wait_for("/readyz", || (fleet.get("/readyz").status == 200).then_some(()));
    let instance = fleet.logged_after("serving metrics on http://");
    let prometheus = Prometheus::scraping(&instance);
    prometheus.first("up == 1");

    // Only the first two are given work. ZGC has cycles, and figures that are unavailable.
    let mut busy = [
        Jdk::release(17).start(&[
            "-XX:+UseG1GC",
            "-Xmx1g",
            "-Xmn16m",
            "-XX:MaxTenuringThreshold=2",
        ]),
        Jdk::release(21).start(&["-XX:+UseZGC", "-Xmx1g"]),
    ];
    let mut quiet = Jdk::release(8).start(&["-XX:+UseSerialGC", "-Xms256m"]);
    let folder = TempDir::new().unwrap();
    let stripped = Jdk::release(21).copy_into(folder.path());
    output_of(Command::new("strip").arg(stripped.libjvm()));
    let unprobeable = stripped.start(&["-XX:+UnlockDiagnosticVMOptions", "-XX:-LogEvents"]);
    busy.iter().for_each(|java| pod.take_in(java));
    pod.take_in(&unprobeable);

    let singles = busy.each_ref().map(|java| Agent::spawn(java.pid(), &SAMPLING).ready());
    let others = singles.each_ref().map(|agent| agent.logged_after("serving http://"));
    prometheus.scrape(&[&instance, &others[0], &others[1]]);
    a_single_full_collection_is_counted(&mut quiet, &prometheus, &instance);

    a_jvm_that_dies_at_once_fires_the_alert(&prometheus, &instance);
    let _successor = a_restart_after_a_bad_end_fires_one_alert(&pod, &prometheus, &instance);

    let watched = busy[0].pid();
    let mut work = || {
        for java in &mut busy {
            // Only a suspect inside the JDK has a `caller`.
            for command in ["retain 1", "hoard 1", "churn 10", "safepoints 3", "gc"] {
                java.ask(command);
            }
        }
        // An error that is caught, and leaves the heap as it was.
        busy[0].ask("overreach 2000");
        for agent in [&fleet, &singles[0]] {
            agent.get(&format!("/api/v1/jvms/{watched}/heap"));
        }
    };
    let (queries, rules) = (boards::queries(), rule_queries(&prometheus));
    let (all, pids) = (&[instance][..], &others[..]);
    let mut waiting: Vec<(String, Box<dyn Fn() -> bool>)> = Vec::new();
    let prometheus = &prometheus;
    for query in &queries {
        let is_whole = move || boards::answers(query, prometheus, all, &query.labels);
        waiting.push((format!("--all: {query:?}"), Box::new(is_whole)));
        if !query.needs_fleet {
            let has_data = move || boards::answers(query, prometheus, pids, &[]);
            waiting.push((format!("--pid: {query:?}"), Box::new(has_data)));
        }
    }
    for rule in &rules {
        waiting.push((rule.clone(), Box::new(|| !prometheus.at(rule, now()).is_empty())));
    }
    let (count, since) = (waiting.len(), Instant::now());
    while !waiting.is_empty() {
        let names = Vec::from_iter(waiting.iter().map(|(name, _)| name));
        assert!(since.elapsed() < PATIENCE, "no data for {names:#?}\n{}", fleet.stderr());
        work();
        thread::sleep(Duration::from_millis(500));
        waiting.retain(|(_, has_data)| !has_data());
    }
    println!(
        "{} queries of dashboards and {} of rules: {count} checks had data after {:.0?}",
        queries.len(),
        rules.len(),
        since.elapsed()
    );

    let failed = prometheus.first(r#"ALERTS{alertname="JvmNotObserved", pod!=""}"#);
    assert_eq!(failed.labels["pid"], unprobeable.pid().to_string());
    promtool_accepts(&fleet.get("/metrics").body);
}

/// The series of that collection begins with it, so a plain `increase` would show none.
fn a_single_full_collection_is_counted(java: &mut Java, prometheus: &Prometheus, instance: &str) {
    let (pid, boards) = (java.pid().to_string(), boards::queries());
    let own = format!(r#"{{instance="{instance}", pid="{pid}"}}"#);
    prometheus.first(&format!("agent_pauses_lost_total{own}"));
    java.ask("safepoints 1");
    let before =
        prometheus.first(&format!("timestamp(jvm_safepoint_sync_seconds_count{own})")).value;
    java.ask("gc");
    let full = java.ask("collections").iter().filter(|it| it.starts_with("MarkSweep")).count();
    assert_eq!(full, 1);
    prometheus.first(&format!("jvm:full_collections:total{own} == 1"));

    let seconds = (now() - before).ceil();
    let choice = Choice { instance: instance.into(), pid, namespace: ".*".into() };
    let ask = |query: &Query| {
        let expression = query.expression.replace("$__range", &format!("{seconds}s"));
        prometheus.at(&choice.fill(&expression), before + seconds + 0.001)
    };
    let counts = |panel: &str| {
        let is_it = |it: &&Query| it.panel == panel && it.expression.starts_with("round(");
        ask(boards.iter().find(is_it).unwrap())
    };
    let in_fleet = counts("JVMs").into_iter().find(|it| it.labels["pid"] == choice.pid);
    let mut in_jvm = counts("Collections").into_iter();
    let in_jvm = in_jvm.find(|it| it.labels["jvm_gc_action"] == "end of major GC");
    assert_eq!([in_fleet, in_jvm].map(|it| it.map(|it| it.value)), [Some(1.0); 2]);
}

fn a_jvm_that_dies_at_once_fires_the_alert(prometheus: &Prometheus, instance: &str) {
    let mut java = Jdk::release(21).start(&["-XX:+UseSerialGC", "-Xmx32m"]);
    let own = format!(r#"instance="{instance}", pid="{}""#, java.pid());
    prometheus.first(&format!("agent_pauses_lost_total{{{own}}}"));
    java.send("retain 100");
    assert!(!java.process.wait().success(), "it did not run out of memory");
    let alert = r#"alertname="JvmCriticalFinding", alertstate="firing", kind="out_of_memory""#;
    prometheus.first(&format!("ALERTS{{{alert}, {own}}}"));
}

/// Returns the JVM that has taken the place.
fn a_restart_after_a_bad_end_fires_one_alert(
    pod: &Pod,
    prometheus: &Prometheus,
    instance: &str,
) -> Java {
    let start = || Java::start(pod.java(Jdk::release(17)).arg("-Xmx32m"));
    let own = |java: &Java| format!(r#"instance="{instance}", pid="{}", pod!="""#, java.pid());
    let mut killed = start();
    prometheus.first(&format!("jvm_process_resident_bytes{{{}}}", own(&killed)));
    killed.process.signal(Signal::KILL);
    killed.process.wait();
    let alerts = r#"ALERTS{alertname="JvmEndedBadly", alertstate="firing", how="killed"}"#;
    assert_eq!(prometheus.first(alerts).labels["pid"], killed.pid().to_string());

    let successor = start();
    prometheus.first(&format!("jvm_previous_exit_timestamp_seconds{{{}}}", own(&successor)));
    let rule = prometheus.rules().into_iter().find(|it| it["name"] == "JvmEndedBadly").unwrap();
    let firing = prometheus.at(rule["query"].as_str().unwrap(), now());
    assert_eq!(firing.iter().filter(|it| it.labels["how"] == "killed").count(), 1);
    successor
}

/// Each recorded name; and of each alert, each selector and the expression before its threshold.
fn rule_queries(prometheus: &Prometheus) -> Vec<String> {
    let label_lists = Regex::new(r"\b(by|on|without|ignoring) \([^)]*\)").unwrap();
    let selectors = Regex::new(r"\b((jvm|agent)[_:][\w:]+|up\b)(\{[^}]*\})?").unwrap();
    let threshold = Regex::new(r"(?s)^(.+) (>|==) [\d.]+$").unwrap();
    let mut queries = Vec::new();
    for rule in prometheus.rules() {
        let [kind, name, query] = ["type", "name", "query"].map(|it| rule[it].as_str().unwrap());
        if kind == "recording" {
            queries.push(name.into());
        } else {
            queries.push(threshold.captures(query).expect(name)[1].into());
        }
        let query = label_lists.replace_all(query, "");
        let found = Vec::from_iter(selectors.find_iter(&query).map(|it| it.as_str().to_owned()));
        assert!(!found.is_empty(), "{name} selects nothing");
        queries.extend(found);
    }
    assert!(!queries.is_empty(), "no rules are loaded");
    queries.sort();
    queries.dedup();
    queries
}
