//! The figures of a JVM as a whole.

use super::{
    Batched,
    chance::{LEAST_BATCHES, Ratio, are_apart, differ, freedom},
};
use crate::{
    Percentiles, Period,
    row::{Detail, Topic},
};
use model::{Figure, ThreadRole};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Quantity {
    PausesPerSecond,
    StoppedShare,
    PauseP50Ns,
    PauseP99Ns,
    PauseMaxNs,
    AllocatedBytesPerSecond,
    /// An estimate: the least that a collection left in the heap.
    LiveSetBytes,
    /// An estimate: the CPU time of the application's threads, over the time.
    ApplicationCores,
}

#[derive(Serialize)]
pub struct FigureChange {
    pub figure: Quantity,
    pub before: Option<f64>,
    pub after: Option<f64>,
    /// `None` if that cannot be told.
    pub is_changed: Option<bool>,
}

/// Each with the least change that counts, as a factor and as a difference. Two runs of one
/// program differ by less, and yet by more than the seconds of one run do.
const THRESHOLDS: [(Quantity, Option<(f64, f64)>); 8] = [
    (Quantity::PausesPerSecond, Some((1.25, 0.05))),
    (Quantity::StoppedShare, Some((1.5, 0.002))),
    (Quantity::PauseP50Ns, Some((1.5, 1e6))),
    (Quantity::PauseP99Ns, Some((1.5, 1e6))),
    // One pause is no sample.
    (Quantity::PauseMaxNs, None),
    (Quantity::AllocatedBytesPerSecond, Some((1.25, (1 << 20) as f64))),
    (Quantity::LiveSetBytes, Some((1.25, (4 << 20) as f64))),
    (Quantity::ApplicationCores, Some((1.5, 0.05))),
];

/// What one period or batch adds up to.
struct Reading {
    seconds: f64,
    pauses: Option<Percentiles>,
    allocated_bytes: Option<u64>,
    floor_bytes: Option<u64>,
    application_ns: Option<f64>,
}

pub fn compare(sides: &[Batched; 2], unchecked: &mut Vec<String>) -> Vec<FigureChange> {
    let wholes = sides.each_ref().map(|side| Reading::of(&side.all, side.seconds()));
    let batches = sides.each_ref().map(|side| {
        Vec::from_iter(side.batches.iter().map(|(batch, seconds)| Reading::of(batch, *seconds)))
    });
    let changes = THRESHOLDS.map(|(figure, threshold)| {
        let [before, after] = wholes.each_ref().map(|it| it.get(figure).map(|(value, _)| value));
        let ratios = batches.each_ref().map(|readings| {
            let values = readings.iter().filter_map(|reading| reading.get(figure));
            Ratio::of(values.map(|(value, weight)| (value * weight, weight)))
        });
        let is_changed = before.zip(after).zip(threshold).and_then(|(values, (factor, least))| {
            if !are_apart(values.into(), factor) || (values.0 - values.1).abs() < least {
                return Some(false);
            }
            let can_tell = ratios.iter().all(|ratio| ratio.batches >= LEAST_BATCHES);
            can_tell.then(|| differ(ratios, freedom(ratios), THRESHOLDS.len()))
        });
        FigureChange { figure, before, after, is_changed }
    });
    let is_open = |(it, (_, threshold)): (&FigureChange, (_, Option<_>))| {
        it.is_changed.is_none() && threshold.is_some() && it.before.and(it.after).is_some()
    };
    if changes.iter().zip(THRESHOLDS).any(is_open) {
        unchecked.push(
            "Some figures differ, and there is too little of them to tell that from chance; \
             choose longer windows."
                .into(),
        );
    }
    changes.into()
}

impl Reading {
    fn of(period: &Period, seconds: f64) -> Self {
        let has_allocation = !period.history.vm.unavailable.contains_key(&Figure::Allocation);
        let application_ns = || {
            let rows = period.rows(Topic::Cpu);
            let own = rows.filter(|row| row.detail == Detail::Running(ThreadRole::Application));
            own.fold(0.0, |sum, row| sum + row.sum.weight as f64)
        };
        Self {
            seconds,
            pauses: period.statistics().pauses,
            allocated_bytes: has_allocation.then(|| period.counts().allocated_bytes),
            floor_bytes: period.floor_bytes(),
            application_ns: period.is_sampled(Figure::Methods).then(application_ns),
        }
    }

    /// The figure, and how much this reading weighs in a mean of such.
    fn get(&self, figure: Quantity) -> Option<(f64, f64)> {
        let rate =
            |amount: f64| (self.seconds > 0.0).then(|| (amount / self.seconds, self.seconds));
        let length =
            |ns: fn(Percentiles) -> u64| self.pauses.map(|it| (ns(it) as f64, it.count as f64));
        match figure {
            Quantity::PausesPerSecond => rate(self.pauses.map_or(0, |it| it.count) as f64),
            Quantity::StoppedShare => rate(self.pauses.map_or(0, |it| it.total_ns) as f64 / 1e9),
            Quantity::PauseP50Ns => length(|it| it.p50_ns),
            Quantity::PauseP99Ns => length(|it| it.p99_ns),
            Quantity::PauseMaxNs => length(|it| it.max_ns),
            Quantity::AllocatedBytesPerSecond => rate(self.allocated_bytes? as f64),
            Quantity::LiveSetBytes => Some((self.floor_bytes? as f64, 1.0)),
            Quantity::ApplicationCores => rate(self.application_ns? / 1e9),
        }
    }
}
