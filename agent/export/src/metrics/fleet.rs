//! The metrics of `--all`. Each JVM has a registry of its own, so that its series can go with it.

use super::Metrics;
use model::text::Name;
use parking_lot::Mutex;
use prometheus::{
    Histogram, HistogramOpts, IntCounter, IntGauge, IntGaugeVec, Opts, Registry, Result,
    core::{Collector, Desc},
    proto::{LabelPair, MetricFamily},
};
use std::{collections::BTreeMap, sync::Arc, time::Duration};
use store::{Entry, Observatory, State};

const ATTACH_BUCKETS: [f64; 8] = [0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 5.0, 30.0];

/// Whether the watch of pods is in touch with the API server.
pub type InTouch = Arc<dyn Fn() -> bool + Send + Sync>;

#[derive(Clone)]
pub struct FleetMetrics {
    observatory: Observatory,
    jvms: Arc<Mutex<BTreeMap<u32, Registry>>>,
    node: Name,
    pods: Option<InTouch>,
    failures: IntCounter,
    attach: Histogram,
}

impl FleetMetrics {
    pub fn new(
        registry: &Registry,
        observatory: &Observatory,
        node: &Name,
        pods: Option<InTouch>,
    ) -> Result<Self> {
        let help = "From the start of a JVM until its probes are on.";
        let attach =
            HistogramOpts::new("agent_attach_seconds", help).buckets(ATTACH_BUCKETS.into());
        let help = "Tries to attach to a JVM, or to go on observing it, that failed.";
        let metrics = Self {
            observatory: observatory.clone(),
            jvms: Arc::default(),
            node: node.clone(),
            pods,
            failures: IntCounter::new("agent_attach_failures_total", help)?,
            attach: Histogram::with_opts(attach)?,
        };
        registry.register(Box::new(metrics.clone())).map(|()| metrics)
    }

    /// The handler for one JVM's events.
    pub fn add(&self, pid: u32) -> Result<Metrics> {
        let registry = Registry::new();
        self.jvms.lock().insert(pid, registry.clone());
        Metrics::new(&registry, &self.observatory)
    }

    pub fn remove(&self, pid: u32) {
        self.jvms.lock().remove(&pid);
    }

    pub fn attached_after(&self, delay: Duration) {
        self.attach.observe(delay.as_secs_f64());
    }

    pub fn failed(&self) {
        self.failures.inc();
    }

    fn of_node(&self, entries: &[Entry]) -> Result<Vec<MetricFamily>> {
        let help = "The JVMs that were found, by what became of them.";
        let states = IntGaugeVec::new(Opts::new("agent_jvms", help), &["state"])?;
        for state in State::ALL {
            let count = entries.iter().filter(|entry| entry.state == state).count();
            states.with_label_values(&[state.name()]).set(count as i64);
        }
        let mut families =
            [states.collect(), self.failures.collect(), self.attach.collect()].concat();
        if let Some(pods) = &self.pods {
            let help = "1 while the watch of pods is in touch with the API server.";
            let is_up = IntGauge::new("agent_kubernetes_up", help)?;
            is_up.set(pods().into());
            families.extend(is_up.collect());
        }
        Ok(labelled(families, &[("node", &self.node)]))
    }

    /// Labels are added only now, as a pod's name can become known after the attach.
    fn of_jvm(&self, entry: &Entry) -> Result<Vec<MetricFamily>> {
        let registry = self.jvms.lock().get(&entry.pid).cloned();
        let mut families = registry.map(|registry| registry.gather()).unwrap_or_default();
        if entry.state == State::Failed {
            let help = "1 for each JVM that cannot be observed. The log and the API say why.";
            let options =
                Opts::new("agent_jvm_failed", help).const_label("pid", entry.pid.to_string());
            let failed = IntGauge::with_opts(options)?;
            failed.set(1);
            families.extend(failed.collect());
        }
        let main = entry.main.iter().map(|main| ("main", main));
        Ok(labelled(families, &Vec::from_iter(main.chain(entry.labels.known()))))
    }
}

impl Collector for FleetMetrics {
    fn desc(&self) -> Vec<&Desc> {
        self.failures.desc()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let entries = Vec::from_iter(self.observatory.roster().jvms.values().cloned());
        let of_jvms = entries.iter().map(|entry| self.of_jvm(entry));
        // Only a bad name, and these are fixed, can make one fail.
        of_jvms.chain([self.of_node(&entries)]).flatten().flatten().collect()
    }
}

fn labelled(mut families: Vec<MetricFamily>, labels: &[(&str, &Name)]) -> Vec<MetricFamily> {
    for metric in families.iter_mut().flat_map(|family| family.mut_metric()) {
        let mut pairs = metric.take_label();
        for (name, value) in labels {
            if pairs.iter().all(|pair| pair.name() != *name) {
                let mut pair = LabelPair::default();
                pair.set_name(name.to_string());
                pair.set_value(value.to_string());
                pairs.push(pair);
            }
        }
        pairs.sort();
        metric.set_label(pairs);
    }
    families
}
