//! Keeps the sampling of page faults within the budget. Every process on the host pays for it.

use super::Budget;
use std::time::{Duration, Instant};

/// Measured in a JVM that does nothing but fault, its samples included.
const FAULT_COST: Duration = Duration::from_nanos(400);
/// The budget of this time can be spent at once, on a burst.
const SAVING: Duration = Duration::from_secs(60);

/// One for the whole host.
#[derive(Default)]
pub struct FaultAccount {
    paid_by: Option<Instant>,
    /// The host's count of faults, as last seen.
    counted: u64,
}

impl FaultAccount {
    /// Charges the faults since the last call if they were sampled. Returns whether the next may be.
    pub fn allows(
        &mut self,
        now: Instant,
        faults: u64,
        were_sampled: bool,
        budget: Budget,
        cpus: usize,
    ) -> bool {
        let Some(share) = budget.0 else { return true };
        let since = faults.saturating_sub(std::mem::replace(&mut self.counted, faults));
        let cost = if were_sampled { FAULT_COST.mul_f64(since as f64) } else { Duration::ZERO };
        let owed = cost.div_f64(share * cpus.max(1) as f64);
        *self.paid_by.insert(self.paid_by.unwrap_or(now).max(now) + owed) <= now + SAVING
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds of an hour in which faults are sampled, on two CPUs.
    fn sampled_seconds(faults_a_second: u64) -> usize {
        let (mut account, start, mut is_on) = (FaultAccount::default(), Instant::now(), false);
        let mut next = |second| {
            let now = start + Duration::from_secs(second);
            is_on = account.allows(now, second * faults_a_second, is_on, Budget::USUAL, 2);
            is_on
        };
        (0..3600).filter(|&second| next(second)).count()
    }

    #[test]
    fn a_calm_host_is_always_sampled_and_a_storm_only_for_the_budgets_worth() {
        assert_eq!(sampled_seconds(10_000), 3600);
        // Each second then costs 0.2 s, and 0.35% of two CPUs come to 25.6 s with the saving.
        assert!((126..=130).contains(&sampled_seconds(500_000)));
    }
}
