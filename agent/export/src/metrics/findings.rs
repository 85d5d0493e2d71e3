//! The metrics of findings, and of the troubles that no pause shows.

use super::{families::counter, seconds};
use model::{Event, Figure, Shortage, Trouble, Vm, What};
use parking_lot::Mutex;
use prometheus::{
    CounterVec, IntGaugeVec, Opts, Registry, Result,
    core::{Collector, Desc},
    proto::MetricFamily,
};
use serde::Serialize;
use std::{collections::BTreeSet, sync::Arc};
use store::{History, Observatory};

pub struct FindingMetrics {
    findings: AtScrape,
    stalled: CounterVec,
    errors: CounterVec,
}

/// Asks the analysis at each scrape, so that the metrics never differ from the other outputs.
#[derive(Clone)]
struct AtScrape {
    observatory: Observatory,
    pids: Arc<Mutex<BTreeSet<u32>>>,
    gauge: IntGaugeVec,
}

impl FindingMetrics {
    pub fn new(registry: &Registry, observatory: &Observatory) -> Result<Self> {
        let options = Opts::new("agent_finding", "1 while a finding is active, and 0 afterwards.");
        let gauge = IntGaugeVec::new(options, &["pid", "kind", "severity"])?;
        let findings = AtScrape { observatory: observatory.clone(), pids: Arc::default(), gauge };
        registry.register(Box::new(findings.clone()))?;
        Ok(Self {
            findings,
            stalled: counter(
                registry,
                "jvm_allocation_stall_seconds_total",
                &[],
                "Time that threads waited for ZGC to free memory, summed over the threads.",
            )?,
            errors: counter(
                registry,
                "jvm_out_of_memory_errors_total",
                &["kind"],
                "OutOfMemoryErrors since attach, caught or not.",
            )?,
        })
    }

    pub fn handle(&self, pid: &str, event: &Event) {
        match &event.what {
            What::Attached(vm) => {
                self.findings.pids.lock().insert(event.pid);
                self.begin_at_zero(pid, vm);
            }
            What::Trouble(Trouble::AllocationStalls { stalls, .. }) => {
                self.stalled.with_label_values(&[pid]).inc_by(seconds(stalls.total_ns))
            }
            What::Trouble(Trouble::OutOfMemory(errors)) => self
                .errors
                .with_label_values(&[pid, &label(errors.kind)])
                .inc_by(errors.count as f64),
            _ => {}
        }
    }

    /// `increase()` misses the event that begins a series.
    fn begin_at_zero(&self, pid: &str, vm: &Vm) {
        if vm.collector.ends_with("ZGC") && !vm.unavailable.contains_key(&Figure::AllocationStalls)
        {
            self.stalled.with_label_values(&[pid]);
        }
        if vm.earlier_out_of_memory_errors.is_some() {
            Shortage::ALL
                .iter()
                .for_each(|it| _ = self.errors.with_label_values(&[pid, &label(it)]));
        }
    }
}

impl Collector for AtScrape {
    fn desc(&self) -> Vec<&Desc> {
        self.gauge.desc()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        // Held to the end, as scrapes share the gauge.
        let pids = self.pids.lock();
        self.gauge.reset();
        for pid in pids.iter() {
            let all = self.observatory.jvms().get(pid).map(History::findings).unwrap_or_default();
            for it in all.findings {
                let labels = [pid.to_string(), label(it.kind), label(it.severity)];
                self.gauge.with_label_values(&labels).set(it.is_active.into());
            }
        }
        self.gauge.collect()
    }
}

/// As it is spelled in JSON.
pub fn label(variant: impl Serialize) -> String {
    serde_json::to_value(variant).unwrap_or_default().as_str().unwrap_or_default().into()
}
