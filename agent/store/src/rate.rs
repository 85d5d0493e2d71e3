//! A growing total, and how fast it grows.

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use std::collections::VecDeque;

const WINDOW: SignedDuration = SignedDuration::from_secs(10);
/// A JVM gives one a second, but a recording could hold any number.
const MAX_SAMPLES: usize = 64;

/// The samples of the last [`WINDOW`].
#[derive(Clone, Default)]
pub struct Rate {
    samples: VecDeque<(Timestamp, u64)>,
    is_interrupted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Total {
    pub total: u64,
    /// Over the last ten seconds; `None` until there are two samples.
    pub per_second: Option<f64>,
}

impl Rate {
    pub fn add(&mut self, time: Timestamp, total: u64) {
        if std::mem::take(&mut self.is_interrupted) {
            self.samples.clear();
        }
        // The wall clock can be set back, and then the earlier samples are of no use.
        self.samples
            .retain(|&(earlier, _)| earlier < time && time.duration_since(earlier) <= WINDOW);
        self.samples.drain(..self.samples.len().saturating_sub(MAX_SAMPLES));
        self.samples.push_back((time, total));
    }

    /// The next sample begins a new window.
    pub fn interrupt(&mut self) {
        self.is_interrupted = true;
    }

    /// `None` if it was never sampled.
    pub fn latest(&self) -> Option<Total> {
        let (&(since, first), &(until, total)) = (self.samples.front()?, self.samples.back()?);
        let seconds = until.duration_since(since).as_secs_f64();
        Some(Total {
            total,
            per_second: (seconds > 0.0).then(|| total.saturating_sub(first) as f64 / seconds),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_is_unknown_at_first_and_then_forgets_the_distant_past() {
        let mut rate = Rate::default();
        assert_eq!(rate.latest(), None);
        rate.add(Timestamp::UNIX_EPOCH, 0);
        assert_eq!(rate.latest(), Some(Total { total: 0, per_second: None }));
        for second in 1..=20 {
            rate.add(Timestamp::from_second(second).unwrap(), 1_000_000 + 7 * second as u64);
        }
        assert_eq!(rate.latest(), Some(Total { total: 1_000_140, per_second: Some(7.0) }));
    }
}
