//! How much of a JVM's time the allocation probes may take, and what is left of that.

use hotspot::Sampling;
use std::time::Duration;

const USUAL_SHARE: f64 = 0.0025;
/// What can be saved up, and is there at the attach: a short burst is seen whole.
const MOST_SAVED_NS: f64 = 20e6;
/// A JVM that idles earns as if it used this share of a core.
const LEAST_USE: f64 = 0.1;
/// The first samples tell the most, and someone may be waiting for them. So for this long, the
/// usual budget takes a JVM to use a whole core at the least.
const HEAD_START: Duration = Duration::from_secs(120);

/// What a JVM's allocation probes may take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget {
    share: Option<f64>,
    head_start: Duration,
}

impl Budget {
    /// A share of the JVM's CPU time, which holds from the attach on; `None` for no limit.
    pub fn of(share: Option<f64>) -> Self {
        Self { share, head_start: Duration::ZERO }
    }

    /// Whoever narrows the interval wants more samples than the usual budget pays for, and gets them.
    pub fn usual_for(sampling: Sampling) -> Self {
        let usual = Sampling::default().allocation_bytes;
        let is_narrowed = sampling.allocation_bytes.is_some() && sampling.allocation_bytes < usual;
        Self { share: (!is_narrowed).then_some(USUAL_SHARE), head_start: HEAD_START }
    }

    pub(in crate::observer) fn purse(self) -> Option<Purse> {
        let Self { share, head_start } = self;
        Some(Purse { share: share?, head_start, balance_ns: MOST_SAVED_NS, price: 1.0 })
    }
}

pub struct Purse {
    share: f64,
    /// What is left of it.
    head_start: Duration,
    balance_ns: f64,
    /// What a nanosecond with the probes on has cost lately.
    price: f64,
}

impl Purse {
    pub fn is_full(&self) -> bool {
        self.balance_ns >= MOST_SAVED_NS
    }

    pub fn is_in_debt(&self) -> bool {
        self.balance_ns < 0.0
    }

    /// The JVM has used `cpu` in `time`.
    pub fn earn(&mut self, cpu: Duration, time: Duration) {
        let early = time.min(self.head_start);
        self.head_start -= early;
        let used_ns = cpu.max(early + (time - early).mul_f64(LEAST_USE)).as_nanos() as f64;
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
        let mut purse = Budget::of(Some(0.01)).purse().unwrap();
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

    #[test]
    fn an_idle_jvm_earns_for_a_whole_core_only_at_first_and_only_under_the_usual_budget() {
        let earnings_us = |budget: Budget| {
            let mut purse = budget.purse().unwrap();
            Vec::from_iter((0..200).map(|_| {
                purse.balance_ns = 0.0;
                purse.earn(Duration::ZERO, SECOND);
                (purse.balance_ns / 1e3).round()
            }))
        };
        let usual = earnings_us(Budget::usual_for(Sampling::default()));
        assert_eq!(usual, [&[2500.0; 120][..], &[250.0; 80]].concat());
        assert_eq!(earnings_us(Budget::of(Some(USUAL_SHARE))), [250.0; 200]);
    }
}
