//! What is left of a budget, in nanoseconds of the JVM's time.

use std::time::Duration;

/// It is full at the attach, so a short burst is seen whole.
const CAPACITY_NS: f64 = 20e6;
/// A JVM that idles refills it as if it used this share of a core.
const LEAST_USE: f64 = 0.1;

pub struct TokenBucket {
    share: f64,
    /// What is left of it.
    warm_up: Duration,
    balance_ns: f64,
    /// What a nanosecond with the probes on has cost lately.
    cost_rate: f64,
}

impl TokenBucket {
    /// For `warm_up`, the JVM is taken to use a whole core at the least.
    pub fn new(share: f64, warm_up: Duration) -> Self {
        Self { share, warm_up, balance_ns: CAPACITY_NS, cost_rate: 1.0 }
    }

    pub fn is_full(&self) -> bool {
        self.balance_ns >= CAPACITY_NS
    }

    pub fn is_overdrawn(&self) -> bool {
        self.balance_ns < 0.0
    }

    /// The JVM has used `cpu` in `time`.
    pub fn refill(&mut self, cpu: Duration, time: Duration) {
        let early = time.min(self.warm_up);
        self.warm_up -= early;
        let used_ns = cpu.max(early + (time - early).mul_f64(LEAST_USE)).as_nanos() as f64;
        self.balance_ns = CAPACITY_NS.min(self.balance_ns + self.share * used_ns);
    }

    /// The probes have cost this in `time_ns`.
    pub fn charge_over(&mut self, cost_ns: u64, time_ns: u64) {
        self.balance_ns -= cost_ns as f64;
        // It falls slowly, as a short window may have lain in a pause.
        self.cost_rate = (cost_ns as f64 / time_ns.max(1) as f64).max(self.cost_rate / 2.0);
    }

    /// For what costs the same however long the probes stay on.
    pub fn charge(&mut self, cost_ns: u64) {
        self.balance_ns -= cost_ns as f64;
    }

    pub fn clear_deficit(&mut self) {
        self.balance_ns = self.balance_ns.max(0.0);
    }

    /// For how long the probes can be on, at the latest rate.
    pub fn time_left(&self) -> Duration {
        Duration::from_nanos((self.balance_ns / self.cost_rate.max(f64::MIN_POSITIVE)) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Budget, Sampling, budget::USUAL_SHARE};

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn time_on_follows_the_jvms_cpu_use_and_the_bucket_is_capped() {
        let mut bucket = Budget::of(Some(0.01)).bucket().unwrap();
        (0..20).for_each(|_| bucket.charge_over(0, 100_000_000));
        assert!(bucket.time_left() > 1000 * SECOND);
        bucket.charge_over(30_000_000, 300_000_000);
        assert_eq!(bucket.time_left(), Duration::ZERO);
        // Two cores add 20 ms, to a deficit of 10 ms. The probes cost a tenth of their time.
        for (cpu, left_ms) in [(2 * SECOND, 100.0), (Duration::ZERO, 110.0), (99 * SECOND, 200.0)] {
            bucket.refill(cpu, SECOND);
            assert_eq!((bucket.time_left().as_secs_f64() * 1e3).round(), left_ms);
        }
    }

    #[test]
    fn an_idle_jvm_refills_for_a_whole_core_only_at_first_and_only_under_the_usual_budget() {
        let refills_us = |budget: Budget| {
            let mut bucket = budget.bucket().unwrap();
            Vec::from_iter((0..200).map(|_| {
                bucket.balance_ns = 0.0;
                bucket.refill(Duration::ZERO, SECOND);
                (bucket.balance_ns / 1e3).round()
            }))
        };
        let usual = refills_us(Budget::usual_for(Sampling::default()));
        assert_eq!(usual, [&[2500.0; 120][..], &[250.0; 80]].concat());
        assert_eq!(refills_us(Budget::of(Some(USUAL_SHARE))), [250.0; 200]);
    }
}
