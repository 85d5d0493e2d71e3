//! The labels of `jvm_gc_duration_seconds`, which OpenTelemetry takes from the JVM's notifications.

use crate::support::{Agent, metrics::metric};
use std::collections::BTreeMap;

/// Returns how many different ones there were.
pub fn check(agent: &Agent, notified: &[String]) -> usize {
    let mut counts = BTreeMap::<_, f64>::new();
    for line in notified {
        let [name, action, cause] = Vec::from_iter(line.split('|'))[..] else { panic!("{line}") };
        // Cycles have a metric of their own, and JDK 11's ZGC tells of nothing else.
        if !name.ends_with("Cycles") && name != "ZGC" {
            *counts.entry([("name", name), ("action", action), ("cause", cause)]).or_default() +=
                1.0;
        }
    }
    assert!(!notified.is_empty());
    let is_missing = |metrics: &str, (labels, count): (&[(&str, &str); 3], &f64)| {
        let labels = labels.map(|(label, value)| format!("jvm_gc_{label}=\"{value}\""));
        metric(metrics, "jvm_gc_duration_seconds_count", &labels.each_ref().map(|it| &**it))
            < Some(*count)
    };
    for tries in 0.. {
        let metrics = agent.get("/metrics").body;
        let Some(missing) = counts.iter().find(|&it| is_missing(&metrics, it)) else { break };
        let ours = metrics.lines().filter(|it| it.starts_with("jvm_gc_duration_seconds_count"));
        assert!(tries < 5, "no {missing:?} in {:#?}", Vec::from_iter(ours));
        agent.catch_up();
    }
    counts.len()
}
