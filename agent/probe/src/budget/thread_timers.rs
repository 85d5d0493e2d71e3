//! Timers on a few of a JVM's threads, which together tick no more often than the budget allows.

use super::{Budget, Target};
use crate::{monotonic_ns, programs::Timer};
use anyhow::Result;
use std::{collections::HashMap, time::Duration};

/// What a tick costs its thread in a virtual machine.
const TICK_SECONDS: f64 = 20e-6;
const MOST_TICKS_PER_SECOND: f64 = 1000.0;
/// A shorter one would slow a thread much, if that grew busy while the agent is stopped.
const SHORTEST: Duration = Duration::from_micros(251);
const LONGEST: Duration = Duration::from_millis(500);
/// A new interval takes new timers, so it has to differ by this much.
const LEAST_CHANGE: f64 = 1.3;
/// Fewer ticks, in less time, tell no rate.
const LEAST_TICKS: u64 = 64;
const LEAST_NS: u64 = 1_000_000_000;

pub struct ThreadTimers {
    ticks_per_second: f64,
    interval: Duration,
    /// `None` for a thread that has ended.
    timers: HashMap<u32, Option<Timer>>,
    /// The ticks so far, and when they were counted.
    counted: (u64, u64),
}

impl ThreadTimers {
    pub fn new(Budget(share): Budget) -> Self {
        let ticks = share.map_or(f64::MAX, |share| share / TICK_SECONDS);
        Self {
            ticks_per_second: ticks.min(MOST_TICKS_PER_SECOND),
            interval: SHORTEST,
            timers: HashMap::new(),
            counted: (0, 0),
        }
    }

    /// Has these threads ticking, and no others.
    pub fn set(&mut self, jvm: &Target, threads: &[u32]) -> Result<()> {
        self.timers.retain(|thread, _| threads.contains(thread));
        if threads.is_empty() {
            return Ok(());
        }
        let total = jvm.kernel.samplers.profile(&jvm.attachment)?.thread_ticks;
        if self.timers.is_empty() {
            self.counted = (total, monotonic_ns());
        } else {
            self.adjust(total);
        }
        for &thread in threads {
            self.timers.entry(thread).or_insert_with(|| {
                let timer = jvm.kernel.start_thread_timer(thread, self.interval);
                timer.inspect_err(|why| log::debug!("no timer on thread {thread}: {why:#}")).ok()
            });
        }
        Ok(())
    }

    fn adjust(&mut self, total: u64) {
        let now_ns = monotonic_ns();
        let (ticks, ns) = (total - self.counted.0, now_ns - self.counted.1);
        if ticks < LEAST_TICKS && ns < LEAST_NS {
            return;
        }
        self.counted = (total, now_ns);
        let excess = ticks as f64 * 1e9 / ns.max(1) as f64 / self.ticks_per_second;
        let fitting = self.interval.mul_f64(excess.clamp(0.5, 1000.0)).clamp(SHORTEST, LONGEST);
        if !(1.0 / LEAST_CHANGE..LEAST_CHANGE).contains(&fitting.div_duration_f64(self.interval)) {
            self.interval = fitting;
            self.timers.clear();
        }
    }
}
