//! What is left of a budget, in nanoseconds of the JVM's time.

use std::time::Duration;

/// It is full at the attach, so a short burst is seen whole.
const CAPACITY_NS: f64 = 20e6;

pub struct TokenBucket {
    share: f64,
    balance_ns: f64,
    /// What a nanosecond with the probes on has cost lately.
    cost_rate: f64,
}

impl TokenBucket {
    pub fn new(share: f64) -> Self {
        Self { share, balance_ns: CAPACITY_NS, cost_rate: 1.0 }
    }

    pub fn is_full(&self) -> bool {
        self.balance_ns >= CAPACITY_NS
    }

    pub fn is_overdrawn(&self) -> bool {
        self.balance_ns < 0.0
    }

    /// The JVM has used `cpu` in `time`. One that idles counts as using a core: it takes as many
    /// samples to know its sites as any other's.
    pub fn refill(&mut self, cpu: Duration, time: Duration) {
        let used_ns = cpu.max(time).as_nanos() as f64;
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

    /// Or has all that it can ever have for it.
    pub fn pays_for(&self, window: Duration) -> bool {
        self.is_full() || self.time_left() >= window
    }

    /// For how long the probes can be on, at the latest rate.
    pub fn time_left(&self) -> Duration {
        Duration::from_nanos((self.balance_ns / self.cost_rate.max(f64::MIN_POSITIVE)) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_full_bucket_pays_for_a_window_however_many_threads_hit_the_probes() {
        let (mut bucket, window) = (TokenBucket::new(0.01), SECOND / 500);
        bucket.charge_over(30_000_000, 1_000_000);
        bucket.refill(2 * SECOND, SECOND);
        assert!(!bucket.pays_for(window));
        bucket.refill(SECOND, SECOND);
        assert!(bucket.pays_for(window) && bucket.time_left() < window);
    }

    #[test]
    fn time_on_follows_the_jvms_cpu_use_and_the_bucket_is_capped() {
        let mut bucket = TokenBucket::new(0.01);
        (0..20).for_each(|_| bucket.charge_over(0, 100_000_000));
        assert!(bucket.time_left() > 1000 * SECOND);
        bucket.charge_over(30_000_000, 300_000_000);
        assert_eq!(bucket.time_left(), Duration::ZERO);
        // Two cores add 20 ms, to a deficit of 10 ms. The probes cost a tenth of their time.
        for (cpu, left_ms) in [(2 * SECOND, 100.0), (Duration::ZERO, 150.0), (99 * SECOND, 200.0)] {
            bucket.refill(cpu, SECOND / 2);
            assert_eq!((bucket.time_left().as_secs_f64() * 1e3).round(), left_ms);
        }
    }
}
