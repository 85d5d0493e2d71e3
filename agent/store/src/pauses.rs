//! Pause statistics in bounded memory.

use hdrhistogram::Histogram;
use model::{Cycle, Pause, Tally, text::Name};
use serde::Serialize;
use std::{cmp::Reverse, collections::BTreeMap};

/// How many of the latest pauses are kept whole.
pub const RECENT_PAUSES: usize = 1000;

const DAY_NS: u64 = 86_400_000_000_000;

#[derive(Clone, Default)]
pub struct Pauses {
    pub all: Durations,
    pub gc: Durations,
    pub other: Durations,
    pub time_to_safepoint: Durations,
    pub operations: Groups,
    pub cycles: Groups,
}

/// The public JSON of some pauses and cycles.
#[derive(Serialize)]
pub struct PauseStatistics {
    pub pauses: Option<Percentiles>,
    pub gc_pauses: Option<Percentiles>,
    pub other_pauses: Option<Percentiles>,
    pub time_to_safepoint: Option<Percentiles>,
    /// Pauses by VM operation and cause, the costliest first.
    pub operations: Vec<Group>,
    /// Concurrent cycles by collector and cause.
    pub cycles: Vec<Group>,
}

#[derive(Clone, Default)]
pub struct Groups(BTreeMap<(Name, Option<Name>), Tally>);

/// The pauses or cycles that have one name and cause.
#[derive(Clone, Debug, Serialize)]
pub struct Group {
    pub name: Name,
    pub cause: Option<Name>,
    #[serde(flatten)]
    pub tally: Tally,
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
    pub fn add(&mut self, pause: &Pause) {
        self.all.add(pause.duration_ns);
        if pause.kind.is_some() { &mut self.gc } else { &mut self.other }.add(pause.duration_ns);
        if let Some(ns) = pause.time_to_safepoint_ns {
            self.time_to_safepoint.add(ns);
        }
        self.operations.add(Group::of_pause(pause));
    }

    pub fn add_cycle(&mut self, cycle: &Cycle) {
        self.cycles.add(Group::of_cycle(cycle));
    }

    pub fn statistics(&self) -> PauseStatistics {
        PauseStatistics {
            pauses: self.all.percentiles(),
            gc_pauses: self.gc.percentiles(),
            other_pauses: self.other.percentiles(),
            time_to_safepoint: self.time_to_safepoint.percentiles(),
            operations: self.operations.costliest_first(),
            cycles: self.cycles.costliest_first(),
        }
    }
}

impl Group {
    pub(crate) fn of_pause(Pause { operation, cause, duration_ns, .. }: &Pause) -> Self {
        Self { name: operation.clone(), cause: cause.clone(), tally: Tally::one(*duration_ns) }
    }

    pub(crate) fn of_cycle(Cycle { collector, cause, duration_ns, .. }: &Cycle) -> Self {
        Self { name: collector.clone(), cause: cause.clone(), tally: Tally::one(*duration_ns) }
    }
}

impl Groups {
    pub fn add(&mut self, Group { name, cause, tally }: Group) {
        self.0.entry((name, cause)).or_default().add(tally);
    }

    fn costliest_first(&self) -> Vec<Group> {
        let groups = self.0.clone().into_iter();
        let mut groups =
            Vec::from_iter(groups.map(|((name, cause), tally)| Group { name, cause, tally }));
        groups.sort_by_key(|group| Reverse(group.tally.total_ns));
        groups
    }
}

#[derive(Clone)]
pub struct Durations {
    histogram: Histogram<u64>,
    tally: Tally,
}

impl Default for Durations {
    fn default() -> Self {
        let histogram = Histogram::new_with_max(DAY_NS, 2).expect("the bounds are valid");
        Self { histogram, tally: Tally::default() }
    }
}

impl Durations {
    fn add(&mut self, ns: u64) {
        self.add_many([(ns, 1)], Tally::one(ns));
    }

    /// `values` are each with its count, and may be rounded. `tally` is exact.
    pub fn add_many(&mut self, values: impl IntoIterator<Item = (u64, u64)>, tally: Tally) {
        values.into_iter().for_each(|(ns, count)| self.histogram.saturating_record_n(ns, count));
        self.tally.add(tally);
    }

    /// `None` if there were none.
    pub fn percentiles(&self) -> Option<Percentiles> {
        let Tally { count, total_ns, max_ns } = self.tally;
        let at = |quantile| self.histogram.value_at_quantile(quantile).min(max_ns);
        (!self.histogram.is_empty()).then(|| Percentiles {
            count,
            total_ns,
            p50_ns: at(0.5),
            p90_ns: at(0.9),
            p99_ns: at(0.99),
            p999_ns: at(0.999),
            max_ns,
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
