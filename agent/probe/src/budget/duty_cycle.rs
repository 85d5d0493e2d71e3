//! Keeps the allocation probes within a budget, by taking them off for most of the time.
//!
//! A probe costs its trap even if its program returns at once, so nothing less would do.

use super::{
    Budget, Target,
    meter::{Refill, SWITCH_NS, cost_ns},
    priority::PriorityBoost,
    resume,
    token_bucket::TokenBucket,
    total::{ThreadCounts, Total},
};
use crate::monotonic_ns;
use agent_ebpf::{Counters, metadata::mix};
use anyhow::Result;
use std::{sync::Once, time::Duration};

/// Gaps differ in length, so that they keep step with no timer of the application's.
const SHORTEST_GAP_NS: u64 = 500_000_000;
const GAP_SPREAD_NS: u64 = 1_000_000_000;
const LONGEST_GAP_NS: u64 = 10_000_000_000;
const SHORTEST_WINDOW: Duration = Duration::from_millis(2);
/// A drain on a busy machine can take this long, and the probes cannot come off meanwhile.
const LEAST_EXTENSION: Duration = Duration::from_millis(30);
/// A window that is to end sooner than this is ended at a raised priority.
const SOON: Duration = Duration::from_secs(1);

const NOW_PART_TIME: &str = "to stay within --overhead-budget, allocation is now sampled only part \
    of the time; raise it to see rare sites sooner";

pub struct DutyCycle {
    bucket: TokenBucket,
    total: Total,
    /// The counters when the probes were last paid for, and that time.
    paid: (Counters, u64),
    refill: Refill,
    gap: Option<Gap>,
    boost: Option<PriorityBoost>,
    is_first: bool,
    first_gap: Once,
}

struct Gap {
    began_ns: u64,
    earliest_end_ns: u64,
}

impl DutyCycle {
    /// `None` if there is no limit, or no probe that it applies to. `threads` matters only if there is.
    pub fn new<T: ThreadCounts + 'static>(
        budget: Budget,
        jvm: &Target,
        threads: Result<T>,
    ) -> Result<Option<Self>> {
        let Some(bucket) = budget.bucket().filter(|_| jvm.attachment.can_suspend()) else {
            return Ok(None);
        };
        Ok(Some(Self {
            bucket,
            total: Total::new(Box::new(threads?)),
            paid: (Counters::default(), monotonic_ns()),
            refill: Refill::new(jvm.process),
            gap: None,
            boost: PriorityBoost::begin(),
            is_first: true,
            first_gap: Once::new(),
        }))
    }

    /// To be called before each drain: may take the probes off.
    pub fn settle(&mut self, jvm: &mut Target) -> Result<()> {
        self.refill.top_up(&mut self.bucket, jvm.process);
        if self.gap.is_some() {
            return Ok(());
        }
        let (cost_ns, ns) = self.advance(jvm)?;
        self.bucket.charge_over(cost_ns, ns);
        if self.bucket.time_left() < LEAST_EXTENSION {
            jvm.attachment.suspend();
            // They may have stayed on for a while yet.
            let (cost_ns, _) = self.advance(jvm)?;
            self.bucket.charge(cost_ns);
            self.boost = None;
            self.first_gap.call_once(|| log::info!("JVM {}: {NOW_PART_TIME}", jvm.process.pid()));
            let began_ns = self.paid.1;
            let earliest_end_ns = began_ns + SHORTEST_GAP_NS + mix(0, began_ns) % GAP_SPREAD_NS;
            self.gap = Some(Gap { began_ns, earliest_end_ns });
        }
        // On a crowded machine the attach itself is slow. That is no reason for a long first gap.
        if std::mem::take(&mut self.is_first) {
            self.bucket.clear_deficit();
        }
        Ok(())
    }

    /// To be called after each drain: may put the probes on. Returns when to settle, at the latest.
    pub fn plan(&mut self, jvm: &mut Target) -> Duration {
        let now = monotonic_ns();
        if let Some(gap) = &mut self.gap {
            if now >= gap.began_ns + LONGEST_GAP_NS {
                self.bucket.clear_deficit();
            } else if now < gap.earliest_end_ns || !self.bucket.pays_for(SHORTEST_WINDOW) {
                return Duration::MAX;
            }
            let boost = PriorityBoost::begin();
            if resume(&jvm.kernel, &mut jvm.attachment, jvm.process, &jvm.image) {
                // From before they went on, or the hits meanwhile would seem to have come in no time.
                (self.gap, self.paid.1, self.boost) = (None, now, boost);
            } else {
                gap.earliest_end_ns = now + GAP_SPREAD_NS;
            }
            self.bucket.charge(SWITCH_NS);
        }
        let window = self.bucket.time_left().max(SHORTEST_WINDOW);
        self.boost =
            (window < SOON).then(|| self.boost.take().or_else(PriorityBoost::begin)).flatten();
        window
    }

    /// Whether it has to be settled even if no record has come.
    pub fn is_restless(&self) -> bool {
        self.gap.is_some() || self.bucket.time_left() < SOON
    }

    /// Since the attach. `None` if that is not known just now: the threads are too many to read
    /// each time, unless one `insists`.
    pub fn allocated_bytes(&mut self, jvm: &Target, insists: bool) -> Result<Option<u64>> {
        if !self.first_gap.is_completed() {
            return Ok(Some(jvm.kernel.counters(&jvm.attachment)?.allocated_bytes));
        }
        self.total.read(jvm, self.gap.is_none(), insists)
    }

    /// Returns the cost of the hits since the last call, and the time.
    fn advance(&mut self, jvm: &Target) -> Result<(u64, u64)> {
        let (counters, now) = (jvm.kernel.counters(&jvm.attachment)?, monotonic_ns());
        let (before, then) = std::mem::replace(&mut self.paid, (counters, now));
        Ok((cost_ns(&before, &counters), now.saturating_sub(then)))
    }
}
