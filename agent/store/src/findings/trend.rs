//! Tells a steady rise from a step, a burst or a saw's teeth, in bounded memory.

use super::words::{SECOND, between};
use jiff::Timestamp;

pub const LEAST_NS: u64 = 10 * SECOND;
const LEAST_POINTS: usize = 12;
const MAX_POINTS: usize = 128;

#[derive(Default)]
pub struct Trend<T = ()> {
    /// Each is the lowest of `2^halvings` readings, except that the last may have had fewer.
    floors: Vec<Floor<T>>,
    halvings: u32,
    readings: u64,
}

#[derive(Clone, Copy)]
pub struct Floor<T = ()> {
    pub time: Timestamp,
    pub value: u64,
    /// What else was read at that time.
    pub with: T,
}

#[derive(Clone, Copy)]
pub struct Rise<T = ()> {
    pub first: Floor<T>,
    pub last: Floor<T>,
}

impl<T: Copy> Trend<T> {
    pub fn add(&mut self, time: Timestamp, value: u64, with: T) {
        let floor = Floor { time, value, with };
        if self.readings.trailing_zeros() >= self.halvings {
            if self.floors.len() == MAX_POINTS {
                self.floors = self.floors.chunks(2).filter_map(lowest).collect();
                self.halvings += 1;
            }
            self.floors.push(floor);
        } else if let Some(last) = self.floors.last_mut().filter(|last| value < last.value) {
            *last = floor;
        }
        self.readings += 1;
    }

    /// Growth may have begun at any time, so ever shorter ends of the series are tried.
    pub fn rise(&self, least: u64) -> Option<Rise<T>> {
        let lengths = (0..4).map(|halvings| self.floors.len() >> halvings);
        lengths.filter(|&length| length >= LEAST_POINTS).find_map(|length| {
            // What waits to be freed only ever adds, so the lowest reading is the truest.
            let quarters = self.floors.rchunks(length / 4).take(4).rev().filter_map(lowest);
            let lows = Vec::from_iter(quarters);
            let rise = Rise { first: *lows.first()?, last: *lows.last()? };
            let is_step =
                |pair: &[Floor<T>]| pair[1].value.saturating_sub(pair[0].value) > rise.amount() / 6;
            (lows.windows(2).all(is_step) && rise.amount() >= least && rise.ns() >= LEAST_NS)
                .then_some(rise)
        })
    }

    /// For readings by the clock, among which each tooth of a saw is a rise: only a new height counts.
    pub fn rise_past_peak(&self, least: u64) -> Option<Rise<T>> {
        let rise = self.rise(least)?;
        let earlier = self.floors.iter().filter(|it| it.time < rise.first.time);
        let peak = earlier.map(|it| it.value).max().unwrap_or(0);
        (rise.last.value.saturating_sub(peak) >= least / 2).then_some(rise)
    }
}

impl<T> Rise<T> {
    pub fn amount(&self) -> u64 {
        self.last.value.saturating_sub(self.first.value)
    }

    pub fn ns(&self) -> u64 {
        between(self.first.time, self.last.time)
    }

    pub fn per_second(&self) -> f64 {
        self.amount() as f64 * 1e9 / self.ns().max(1) as f64
    }
}

fn lowest<T: Copy>(floors: &[Floor<T>]) -> Option<Floor<T>> {
    floors.iter().copied().min_by_key(|floor| floor.value)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a rise of 100 is found at any second of an hour, from `from` on.
    fn is_ever_found(from: i64, value: impl Fn(i64) -> i64) -> bool {
        let mut trend = Trend::default();
        (0..3600).any(|second| {
            trend.add(Timestamp::from_second(second).unwrap(), value(second) as u64, ());
            second >= from && trend.rise_past_peak(100).is_some()
        })
    }

    #[test]
    fn a_leak_is_found_beneath_teeth_and_after_a_calm_and_neither_steps_nor_teeth_are() {
        assert!(is_ever_found(600, |it| it + it % 60 * 10));
        assert!(is_ever_found(0, |it| (it - 2000).max(0)));
        assert!(!is_ever_found(0, |it| if it < 100 { 0 } else { 5000 }));
        for period in [7, 60, 300] {
            assert!(!is_ever_found(2 * period, |it| it % period * 10), "{period}");
        }
    }
}
