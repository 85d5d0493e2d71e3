//! Relates the probes' monotonic clock to the wall clock.

use jiff::{SignedDuration, Timestamp};
use rustix::time::{ClockId, clock_gettime};
use std::time::Duration;

/// A smaller change is noise in reading two clocks, and following it would reorder close events.
const STEP: SignedDuration = SignedDuration::from_millis(1);

#[derive(Default)]
pub struct Clock {
    zero: Timestamp,
}

fn monotonic() -> Duration {
    Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default()
}

/// The probes' clock.
pub fn monotonic_ns() -> u64 {
    monotonic().as_nanos() as u64
}

impl Clock {
    /// The time at which the probes' clock read zero. It moves only when the wall clock is set.
    pub fn zero(&mut self) -> Timestamp {
        let (before, wall, after) = (monotonic(), Timestamp::now(), monotonic());
        // The true value lies between these, however long this thread was held up in between.
        let (earliest, latest) = (wall - after, wall - before);
        if !(earliest - STEP..=latest + STEP).contains(&self.zero) {
            self.zero = earliest;
        }
        self.zero
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_zero_holds_still() {
        let mut clock = super::Clock::default();
        // The first reading may have been held up; the second then corrects it.
        let (_, zero) = (clock.zero(), clock.zero());
        assert!(zero > jiff::Timestamp::UNIX_EPOCH && (0..1000).all(|_| clock.zero() == zero));
    }
}

/// Spaces out work that grows with a JVM's threads, so that it takes the same part of the time for any number.
#[derive(Default)]
pub struct Pace {
    due_ns: u64,
}

impl Pace {
    pub fn is_due(&self) -> bool {
        monotonic_ns() >= self.due_ns
    }

    /// It has just been done.
    pub fn rest_after(&mut self, threads: usize) {
        self.due_ns = monotonic_ns() + threads as u64 * 1_000_000;
    }
}
