//! How much of a JVM's time the allocation probes may take, and what is left of that.

use crate::hotspot::Sampling;
use std::time::Duration;

const USUAL_SHARE: f64 = 0.0025;
/// What can be saved up, and is there at the attach: a short burst is seen whole.
const MOST_SAVED_NS: f64 = 20e6;
/// A JVM that idles earns as if it used this share of a core.
const LEAST_USE: f64 = 0.1;

/// The share of a JVM's CPU time that its allocation probes may take; `None` for no limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget(pub Option<f64>);

impl Budget {
    /// Whoever narrows the interval wants more samples than the usual budget pays for, and gets them.
    pub fn usual_for(sampling: Sampling) -> Self {
        let usual = Sampling::default().allocation_bytes;
        let is_narrowed = sampling.allocation_bytes.is_some() && sampling.allocation_bytes < usual;
        Self((!is_narrowed).then_some(USUAL_SHARE))
    }
}

pub struct Purse {
    share: f64,
    balance_ns: f64,
    /// What a nanosecond with the probes on has cost lately.
    price: f64,
}

impl Purse {
    pub fn new(share: f64) -> Self {
        Self { share, balance_ns: MOST_SAVED_NS, price: 1.0 }
    }

    pub fn is_full(&self) -> bool {
        self.balance_ns >= MOST_SAVED_NS
    }

    /// The JVM has used `cpu` in `time`.
    pub fn earn(&mut self, cpu: Duration, time: Duration) {
        let used_ns = cpu.max(time.mul_f64(LEAST_USE)).as_nanos() as f64;
        self.balance_ns = MOST_SAVED_NS.min(self.balance_ns + self.share * used_ns);
    }

    /// The probes have cost this in `time_ns`.
    pub fn spend(&mut self, cost_ns: u64, time_ns: u64) {
        self.balance_ns -= cost_ns as f64;
        // It falls slowly, as a short window may have lain in a pause.
        self.price = (cost_ns as f64 / time_ns.max(1) as f64).max(self.price / 2.0);
    }

    /// For what costs the same however long the probes stay on.
    pub fn pay(&mut self, cost_ns: u64) {
        self.balance_ns -= cost_ns as f64;
    }

    pub fn forgive_debt(&mut self) {
        self.balance_ns = self.balance_ns.max(0.0);
    }

    /// For how long the probes can be on, at the latest price.
    pub fn affords(&self) -> Duration {
        Duration::from_nanos((self.balance_ns / self.price.max(f64::MIN_POSITIVE)) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn time_on_follows_the_jvms_cpu_use_and_savings_are_capped() {
        let mut purse = Purse::new(0.01);
        (0..20).for_each(|_| purse.spend(0, 100_000_000));
        assert!(purse.affords() > 1000 * SECOND);
        purse.spend(30_000_000, 300_000_000);
        assert_eq!(purse.affords(), Duration::ZERO);
        // Two cores earn 20 ms, of which 10 ms are owed. The probes cost a tenth of their time.
        for (cpu, affords_ms) in
            [(2 * SECOND, 100.0), (Duration::ZERO, 110.0), (99 * SECOND, 200.0)]
        {
            purse.earn(cpu, SECOND);
            assert_eq!((purse.affords().as_secs_f64() * 1e3).round(), affords_ms);
        }
    }
}
