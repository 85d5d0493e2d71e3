//! Registers metrics whose first label is the pid.

use prometheus::{
    CounterVec, HistogramOpts, HistogramVec, IntGaugeVec, Opts, Registry, Result, core::Collector,
};

/// From a quick time to safepoint up to a full collection of a large heap. They include the
/// OpenTelemetry conventions' 0.01, 0.1, 1 and 10.
const BUCKETS: [f64; 19] = [
    0.00001, 0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
    0.5, 1.0, 2.5, 5.0, 10.0, 60.0,
];

pub fn gauge(registry: &Registry, name: &str, labels: &[&str], help: &str) -> Result<IntGaugeVec> {
    register(registry, IntGaugeVec::new(Opts::new(name, help), &with_pid(labels))?)
}

pub fn counter(registry: &Registry, name: &str, labels: &[&str], help: &str) -> Result<CounterVec> {
    register(registry, CounterVec::new(Opts::new(name, help), &with_pid(labels))?)
}

pub fn histogram(
    registry: &Registry,
    name: &str,
    labels: &[&str],
    help: &str,
) -> Result<HistogramVec> {
    let options = HistogramOpts::new(name, help).buckets(BUCKETS.into());
    register(registry, HistogramVec::new(options, &with_pid(labels))?)
}

pub fn set(gauge: &IntGaugeVec, labels: &[&str], value: u64) {
    gauge.with_label_values(labels).set(value.try_into().unwrap_or(i64::MAX));
}

fn with_pid<'a>(labels: &[&'a str]) -> Vec<&'a str> {
    [&["pid"], labels].concat()
}

fn register<C: Collector + Clone + 'static>(registry: &Registry, metric: C) -> Result<C> {
    registry.register(Box::new(metric.clone())).map(|()| metric)
}

/// As it is spelled in JSON.
pub fn label(variant: impl serde::Serialize) -> String {
    serde_json::to_value(variant).unwrap_or_default().as_str().unwrap_or_default().into()
}
