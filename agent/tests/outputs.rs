//! The terminal, the metrics and the API.

use crate::support;
use crate::support::{
    Agent, Jdk, list,
    metrics::{metric, promtool_accepts},
    number, output_of, wait_for,
};
use regex::Regex;
use tempfile::TempDir;

#[test]
fn metrics_and_api_tell_the_same_story_as_the_jvm() {
    let mut java = Jdk::release(17).start(&["-XX:+UseG1GC", "-Xmx256m"]);
    let agent = Agent::attach(java.pid());
    for command in ["churn 100", "safepoints 7", "gc", "gc"] {
        java.ask(command);
    }
    let young = java.ask("collections").iter().filter(|line| line.starts_with("G1 Young")).count();
    let full =
        [r#"jvm_gc_name="G1 Old Generation""#, r#"jvm_gc_cause="System.gc()""#, "end of major GC"];
    let metrics = wait_for("the metrics to catch up", || {
        let metrics = agent.get("/metrics").body;
        let allocated = metric(&metrics, "jvm_memory_allocated_bytes_total", &[])? > 200e6;
        (allocated && metric(&metrics, "jvm_gc_duration_seconds_count", &full)? == 2.0)
            .then_some(metrics)
    });
    promtool_accepts(&metrics);
    let value = |name, labels| metric(&metrics, name, labels);
    assert_eq!(
        value("jvm_gc_duration_seconds_count", &["G1 Young Generation"]),
        Some(young as f64)
    );
    assert_eq!(
        value("jvm_safepoint_duration_seconds_count", &[r#"operation="FindDeadlocks""#]),
        Some(7.0)
    );
    assert_eq!(
        value("jvm_memory_limit_bytes", &["G1 Old Gen", r#"jvm_memory_type="heap""#]),
        Some(268_435_456.0)
    );
    assert_eq!(value("jvm_memory_limit_bytes", &["G1 Eden Space"]), None);
    assert_eq!(value("agent_events_lost_total", &[]), Some(0.0));
    assert!(value("jvm_safepoint_sync_seconds_count", &[]) >= Some(9.0));
    assert!(value("jvm_memory_used_bytes", &["Metaspace", "non_heap"]) > Some(0.0));
    assert!(value("jvm_memory_committed_bytes", &["G1 Old Gen"]) > Some(0.0));
    assert!(value("jvm_gc_cpu_seconds_total", &[]).is_some());
    let old = java
        .ask("pools")
        .into_iter()
        .find_map(|line| line.strip_prefix("G1 Old Gen|")?.split('|').next()?.parse().ok());
    assert_eq!(value("jvm_memory_used_after_last_gc_bytes", &["G1 Old Gen"]), old);

    let route = format!("/api/v1/jvms/{}/pauses", java.pid());
    let answer = wait_for("the API to catch up", || {
        let answer = agent.get_json(&route);
        (list(&answer["pauses"]).iter().filter(|pause| pause["kind"] == "full").count() == 2)
            .then_some(answer)
    });
    assert_eq!(number(&answer["total"]), list(&answer["pauses"]).len() as u64);
    assert_eq!(list(&agent.get_json(&format!("{route}?limit=3"))["pauses"]).len(), 3);
    for (path, status) in
        [(&*format!("{route}?limit=x"), 400), ("/api/v1/jvms/0/pauses", 404), ("/nothing", 404)]
    {
        assert_eq!(agent.get(path).status, status);
        assert!(agent.get_json(path)["error"].is_string());
    }
    let jvm = agent.jvm();
    assert_eq!((number(&jvm["pid"]), jvm["main"].as_str()), (java.pid().into(), Some("Workload")));

    let everything = format!("{metrics}{jvm}{}", agent.stdout());
    assert!(!everything.contains("hunter2"), "the command line leaked");
    assert!(
        agent
            .interrupt()
            .of_type("pause")
            .starts_with(&list(&answer["pauses"]).iter().collect::<Vec<_>>())
    );
}

#[test]
fn cycles_are_not_pauses_and_what_is_unavailable_has_no_series() {
    let mut java = Jdk::release(17).start(&["-XX:+UseZGC"]);
    let agent = Agent::attach(java.pid());
    java.ask("gc");
    let metrics = wait_for("the cycle", || {
        let metrics = agent.get("/metrics").body;
        metric(&metrics, "jvm_gc_cycle_duration_seconds_count", &["ZGC Cycles", "System.gc()"])
            .map(|_| metrics)
    });
    promtool_accepts(&metrics);
    assert_eq!(metric(&metrics, "jvm_gc_duration_seconds_count", &["Cycles"]), None);
    assert!(metric(&metrics, "jvm_gc_duration_seconds_count", &["ZGC Pauses"]) >= Some(3.0));
    assert_eq!(metric(&metrics, "jvm_memory_promoted_bytes_total", &[]), None);
    assert_eq!(metric(&metrics, "agent_unavailable", &["promotion"]), Some(1.0));
}

#[test]
fn the_terminal_has_a_header_a_line_for_each_pause_that_matters_and_a_summary() {
    let mut java = Jdk::release(17).start(&["-XX:+UseSerialGC", "-Xmx256m"]);
    let agent = Agent::spawn(java.pid(), &[]).ready();
    java.ask("safepoints 50");
    java.ask("gc");
    java.exit();
    let text = agent.finish_text();
    let figures = |pattern: &str| {
        let lines =
            Regex::new(&format!(r"(?m)^\d\d:\d\d:\d\d\.\d{{3}}  safepoint +{pattern}")).unwrap();
        Vec::from_iter(lines.captures_iter(&text).map(|it| it[1].parse::<f64>().unwrap()))
    };
    let listed = figures(r"([\d.]+) ms +[\d.]+ ms  \w+$");
    let summed: f64 = figures(r"[\d.]+ ms +in all  (\d+) more, each under 1 ms").iter().sum();
    assert!(summed > 0.0 && listed.iter().all(|&ms| ms >= 1.0), "{text}");
    let others = format!(r"^other safepoints +{} ", summed as usize + listed.len());
    for (count, pattern) in [
        (1, r"^JVM \d+, Workload: JDK 17\S*, Serial, heap up to 256.0M$"),
        (1, r"^  USDT probes: safepoint__begin, "),
        (1, r"^  memory flags set: -XX:\+UseSerialGC -XX:MaxHeapSize=256m$"),
        (1, &others),
        (1, r"  the JVM exited with status 0$"),
        (1, r"^In all: resident \S+M"),
        (1, r" FULL .* MarkSweepCompact \(System\.gc\(\)\)  heap \S+→\S+ of \S+, eden \S+→0B"),
        (1, r" COUNT +TOTAL +P50 +P90 +P99 +P99\.9 +MAX$"),
        (1, r"^GC pauses +1 "),
        (1, r"^Lost +nothing$"),
    ] {
        assert_eq!(
            Regex::new(&format!("(?m){pattern}")).unwrap().find_iter(&text).count(),
            count,
            "{pattern} in\n{text}"
        );
    }
}

#[test]
fn a_hostile_name_stays_text() {
    let (jdk, classes, folder) =
        (Jdk::release(17), support::workload_classes(), TempDir::new().unwrap());
    let jar = folder.path().join("a\"}\\\n\x1b[2J <b>.jar");
    output_of(
        jdk.tool("jar").arg("cfe").arg(&jar).arg("Workload").arg("-C").arg(classes.path()).arg("."),
    );
    let java = support::Java::start(jdk.tool("java").arg("-jar").arg(jar));
    let agent = Agent::spawn(java.pid(), &[]).ready();
    assert_eq!(agent.jvm()["main"], "a\"}\\\u{fffd}\u{fffd}[2J <b>.jar");
    promtool_accepts(&wait_for("the JVM's series", || {
        Some(agent.get("/metrics").body).filter(|text| text.contains("<b>"))
    }));
    assert!(agent.stdout().contains("<b>") && !agent.stdout().contains('\x1b'));
}
