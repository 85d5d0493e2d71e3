//! What the analysis has concluded. It is asked at each scrape, so these never differ from the
//! other outputs.

use super::{families::label, samples::labels};
use parking_lot::Mutex;
use prometheus::{
    IntGaugeVec, Opts, Registry, Result,
    core::{Collector, Desc},
    proto::MetricFamily,
};
use std::{collections::BTreeSet, sync::Arc};
use store::{History, Observatory, Site, largest};

const MAX_LIVE_SERIES: usize = 50;
/// Of holders, and of classes.
const MAX_CENSUS_SERIES: usize = 10;

#[derive(Clone)]
pub struct AnalysisMetrics {
    observatory: Observatory,
    pids: Arc<Mutex<BTreeSet<u32>>>,
    findings: IntGaugeVec,
    live: IntGaugeVec,
    growth: IntGaugeVec,
    census_time: IntGaugeVec,
    reachable: IntGaugeVec,
    holders: IntGaugeVec,
    classes: IntGaugeVec,
    exit: IntGaugeVec,
    previous_exit: IntGaugeVec,
}

impl AnalysisMetrics {
    pub fn new(registry: &Registry, observatory: &Observatory) -> Result<Self> {
        let gauge = |name, labels: &[_], help| IntGaugeVec::new(Opts::new(name, help), labels);
        let metrics = Self {
            observatory: observatory.clone(),
            pids: Arc::default(),
            findings: gauge(
                "agent_finding",
                &["pid", "kind", "severity"],
                "1 while a finding is active, and 0 afterwards.",
            )?,
            live: gauge(
                "jvm_allocation_site_live_bytes",
                &["pid", "site", "caller", "class"],
                "Estimate of the bytes that have survived a collection, and are not yet found dead.",
            )?,
            growth: gauge(
                "jvm_leak_suspect_growth_bytes_per_second",
                &["pid", "site", "caller", "class", "confirmed"],
                "Estimate of how fast a suspect's live bytes grow.",
            )?,
            census_time: gauge(
                "agent_census_timestamp_seconds",
                &["pid"],
                "When the latest census of the heap ended.",
            )?,
            reachable: gauge(
                "jvm_heap_reachable_bytes",
                &["pid"],
                "What the latest census found reachable.",
            )?,
            holders: gauge(
                "jvm_heap_holder_retained_bytes",
                &["pid", "holder", "kind"],
                "What each of the largest holders kept, at the latest census.",
            )?,
            classes: gauge(
                "jvm_heap_class_bytes",
                &["pid", "class"],
                "The reachable bytes of the largest classes, at the latest census.",
            )?,
            exit: gauge(
                "jvm_exit_timestamp_seconds",
                &["pid", "how", "status", "signal"],
                "When the JVM ended, and how.",
            )?,
            previous_exit: gauge(
                "jvm_previous_exit_timestamp_seconds",
                &["pid", "how", "status", "signal"],
                "When the JVM that ran in its container before it ended, and how.",
            )?,
        };
        registry.register(Box::new(metrics.clone())).map(|()| metrics)
    }

    pub fn include(&self, pid: u32) {
        self.pids.lock().insert(pid);
    }

    fn gauges(&self) -> [&IntGaugeVec; 9] {
        [
            &self.findings,
            &self.live,
            &self.growth,
            &self.census_time,
            &self.reachable,
            &self.holders,
            &self.classes,
            &self.exit,
            &self.previous_exit,
        ]
    }

    fn read(&self, history: &History) {
        // Sites on one line share a series.
        let add = |gauge: &IntGaugeVec, labels: &[String], value: u64| {
            let series = gauge.with_label_values(&[&[history.pid().to_string()], labels].concat());
            series.set(series.get().saturating_add_unsigned(value));
        };
        for it in &history.findings().findings {
            add(&self.findings, &[label(it.kind), label(it.severity)], it.is_active.into());
        }
        let ends = [
            (&self.exit, history.exit().map(|exit| (history.latest(), exit))),
            (&self.previous_exit, history.previous().map(|it| (it.time, it.exit))),
        ];
        for (gauge, end) in ends {
            let Some((time, exit)) = end else { continue };
            let [status, signal] =
                [exit.status, exit.signal].map(|it| it.map_or(String::new(), |it| it.to_string()));
            add(
                gauge,
                &[label(exit.how), status, signal],
                time.as_second().try_into().unwrap_or(0),
            );
        }
        let (survival, other) = (history.survival(), Site::other());
        let live = largest(&survival.live_bytes, usize::MAX, |(_, bytes)| bytes.value);
        for (rank, (site, bytes)) in live.into_iter().enumerate() {
            add(
                &self.live,
                &labels(if rank < MAX_LIVE_SERIES { site } else { &other }),
                bytes.value,
            );
        }
        for it in history.suspects() {
            let [site, caller, class] = labels(&it.site);
            add(
                &self.growth,
                &[site, caller, class, it.is_confirmed.to_string()],
                it.growth_bytes_per_second,
            );
        }
        let Some(kept) = history.censuses().latest() else { return };
        add(&self.census_time, &[], kept.time.as_second().try_into().unwrap_or(0));
        add(&self.reachable, &[], kept.census.bytes);
        for it in kept.census.holders.iter().take(MAX_CENSUS_SERIES) {
            add(&self.holders, &[it.name.to_string(), label(it.kind)], it.retained_bytes);
        }
        for it in kept.census.classes.iter().take(MAX_CENSUS_SERIES) {
            add(&self.classes, &[it.class.to_string()], it.bytes);
        }
    }
}

impl Collector for AnalysisMetrics {
    fn desc(&self) -> Vec<&Desc> {
        self.gauges().into_iter().flat_map(Collector::desc).collect()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        // Held to the end, as scrapes share the gauges.
        let pids = self.pids.lock();
        self.gauges().iter().for_each(|gauge| gauge.reset());
        pids.iter().filter_map(|&pid| self.observatory.history(pid)).for_each(|it| self.read(&it));
        self.gauges().into_iter().flat_map(Collector::collect).collect()
    }
}
