//! Pause statistics in bounded memory.

use hdrhistogram::Histogram;
use model::{Event, Pause, text::Name};
use serde::Serialize;
use std::collections::{BTreeMap, VecDeque};

/// How many of the latest pauses are kept whole.
pub const RECENT_PAUSES: usize = 1000;

const DAY_NS: u64 = 86_400_000_000_000;

#[derive(Default)]
pub struct Pauses {
    pub all: Durations,
    pub gc: Durations,
    pub other: Durations,
    pub time_to_safepoint: Durations,
    pub groups: BTreeMap<(Name, Option<Name>), Group>,
    pub recent: VecDeque<Event>,
}

/// The pauses or cycles that have one name and cause.
#[derive(Clone, Debug, Serialize)]
pub struct Group {
    pub name: Name,
    pub cause: Option<Name>,
    pub count: u64,
    pub total_ns: u64,
    pub max_ns: u64,
}

/// The percentiles are within 1%; the rest is exact.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Percentiles {
    pub count: u64,
    pub total_ns: u64,
    pub p50_ns: u64,
    pub p90_ns: u64,
    pub p99_ns: u64,
    pub p999_ns: u64,
    pub max_ns: u64,
}

impl Pauses {
    pub fn add(&mut self, event: &Event, pause: &Pause) {
        self.all.add(pause.duration_ns);
        if pause.kind.is_some() { &mut self.gc } else { &mut self.other }.add(pause.duration_ns);
        if let Some(ns) = pause.time_to_safepoint_ns {
            self.time_to_safepoint.add(ns);
        }
        add_to_group(&mut self.groups, &pause.operation, &pause.cause, pause.duration_ns);
        if self.recent.len() == RECENT_PAUSES {
            self.recent.pop_front();
        }
        self.recent.push_back(event.clone());
    }
}

pub fn add_to_group(
    groups: &mut BTreeMap<(Name, Option<Name>), Group>,
    name: &Name,
    cause: &Option<Name>,
    ns: u64,
) {
    let empty =
        || Group { name: name.clone(), cause: cause.clone(), count: 0, total_ns: 0, max_ns: 0 };
    let group = groups.entry((name.clone(), cause.clone())).or_insert_with(empty);
    group.count += 1;
    group.total_ns = group.total_ns.saturating_add(ns);
    group.max_ns = group.max_ns.max(ns);
}

pub struct Durations {
    histogram: Histogram<u64>,
    total_ns: u64,
    max_ns: u64,
}

impl Default for Durations {
    fn default() -> Self {
        let histogram = Histogram::new_with_max(DAY_NS, 2).expect("the bounds are valid");
        Self { histogram, total_ns: 0, max_ns: 0 }
    }
}

impl Durations {
    fn add(&mut self, ns: u64) {
        self.histogram.saturating_record(ns);
        self.total_ns = self.total_ns.saturating_add(ns);
        self.max_ns = self.max_ns.max(ns);
    }

    pub fn count(&self) -> u64 {
        self.histogram.len()
    }

    /// `None` if there were none.
    pub fn percentiles(&self) -> Option<Percentiles> {
        let at = |quantile| self.histogram.value_at_quantile(quantile).min(self.max_ns);
        (!self.histogram.is_empty()).then(|| Percentiles {
            count: self.count(),
            total_ns: self.total_ns,
            p50_ns: at(0.5),
            p90_ns: at(0.9),
            p99_ns: at(0.99),
            p999_ns: at(0.999),
            max_ns: self.max_ns,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_within_one_percent_and_totals_exact() {
        let mut durations = Durations::default();
        assert_eq!(durations.percentiles(), None);
        (1..=1000).for_each(|ms| durations.add(ms * 1_000_000));
        let got = durations.percentiles().unwrap();
        assert_eq!((got.count, got.total_ns, got.max_ns), (1000, 500_500_000_000, 1_000_000_000));
        for (ns, ms) in
            [(got.p50_ns, 500), (got.p90_ns, 900), (got.p99_ns, 990), (got.p999_ns, 999)]
        {
            assert!(ns.abs_diff(ms * 1_000_000) <= ms * 10_000, "{ns} for {ms} ms");
        }
    }
}
