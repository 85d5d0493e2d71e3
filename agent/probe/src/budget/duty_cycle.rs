//! Keeps the allocation probes within a budget, by taking them off for most of the time.
//!
//! A probe costs its trap even if its program returns at once, so nothing less would do.

use super::{
    Budget, Target,
    extrapolation::{Extrapolator, Span, Weights},
    meter::{Refill, SWITCH_NS, cost_ns},
    priority::PriorityBoost,
    resume,
    token_bucket::TokenBucket,
    total::{ThreadCounts, Total},
};
use crate::monotonic_ns;
use agent_ebpf::{Counters, metadata::mix};
use anyhow::Result;
use std::{ops::RangeInclusive, sync::Once, time::Duration};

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

/// What makes up for a gap, in which the probes were off.
pub struct Correction {
    /// Bytes to be shared out among the last samples before it.
    pub for_earlier: u64,
    /// A factor for the weights of the samples in this window after it.
    pub scale: f64,
    pub window_ns: RangeInclusive<u64>,
}

pub struct DutyCycle {
    bucket: TokenBucket,
    extrapolator: Extrapolator,
    total: Total,
    /// The counters when the probes were last paid for, and that time.
    paid: (Counters, u64),
    refill: Refill,
    /// The one that is under way, or that the next samples are to stand for.
    gap: Option<Gap>,
    boost: Option<PriorityBoost>,
    is_first: bool,
    first_gap: Once,
}

struct Gap {
    before: Span,
    began_ns: u64,
    /// The earliest end, until it has ended.
    ends_ns: u64,
    has_ended: bool,
    unwatched_bytes_before: u64,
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
        let now = monotonic_ns();
        Ok(Some(Self {
            bucket,
            extrapolator: Extrapolator::default(),
            total: Total::new(Box::new(threads?)),
            paid: (Counters::default(), now),
            refill: Refill::new(jvm.process),
            gap: None,
            boost: PriorityBoost::begin(),
            is_first: true,
            first_gap: Once::new(),
        }))
    }

    /// To be called before each drain: may take the probes off. Tells how to weight a gap that is over.
    pub fn settle(&mut self, jvm: &mut Target, is_last: bool) -> Result<Option<Correction>> {
        self.refill.top_up(&mut self.bucket, jvm.process);
        if self.gap.as_ref().is_some_and(|gap| !gap.has_ended) {
            self.total.read_if_due(jvm, is_last)?;
            return Ok(is_last.then(|| self.weigh(monotonic_ns(), Span::default())).flatten());
        }
        let mut watched = self.pay(jvm, monotonic_ns())?;
        // On a crowded machine the attach itself is slow. That is no reason for a long first gap.
        if std::mem::take(&mut self.is_first) {
            self.bucket.clear_deficit();
        }
        let is_spent = !is_last && self.bucket.time_left() < LEAST_EXTENSION;
        if is_spent {
            jvm.attachment.suspend();
            // They may have stayed on for a while yet.
            let last_hit_ns = jvm.kernel.counters(&jvm.attachment)?.last_paid_hit_ns;
            let more = self.pay_late(jvm, last_hit_ns)?;
            watched =
                Span { ns: watched.ns + more.ns, bytes: watched.bytes.saturating_add(more.bytes) };
        }
        if is_spent || self.gap.is_some() || is_last && self.total.has_been_read() {
            self.total.read(jvm)?;
        }
        let correction = self.weigh(self.paid.1 - watched.ns, watched);
        if is_spent {
            self.boost = None;
            self.first_gap.call_once(|| log::info!("JVM {}: {NOW_PART_TIME}", jvm.process.pid()));
            let began_ns = self.paid.1;
            self.gap = Some(Gap {
                before: watched,
                began_ns,
                ends_ns: began_ns + SHORTEST_GAP_NS + mix(0, began_ns) % GAP_SPREAD_NS,
                has_ended: false,
                unwatched_bytes_before: self.unwatched_bytes(),
            });
        }
        Ok(correction)
    }

    /// To be called after each drain: may put the probes on. Returns when to settle, at the latest.
    pub fn plan(&mut self, jvm: &mut Target) -> Duration {
        let now = monotonic_ns();
        if let Some(gap) = self.gap.as_mut().filter(|gap| !gap.has_ended) {
            if now >= gap.began_ns + LONGEST_GAP_NS {
                self.bucket.clear_deficit();
            } else if now < gap.ends_ns || self.bucket.time_left() < SHORTEST_WINDOW {
                return Duration::MAX;
            }
            let boost = PriorityBoost::begin();
            if resume(&jvm.kernel, &mut jvm.attachment, jvm.process, &jvm.image) {
                (gap.has_ended, self.paid.1, self.boost) = (true, monotonic_ns(), boost);
            } else {
                // The gap goes on, and is weighted like any other.
                gap.ends_ns = now + GAP_SPREAD_NS;
            }
            self.bucket.charge(SWITCH_NS);
        }
        let window = self.bucket.time_left().max(SHORTEST_WINDOW);
        self.boost =
            (window < SOON).then(|| self.boost.take().or_else(PriorityBoost::begin)).flatten();
        window
    }

    /// Since the attach, as of the last look at the threads. The probes may have counted more.
    pub fn allocated_bytes(&self) -> u64 {
        self.total.bytes()
    }

    /// For the hits up to `now`. Returns the time and the bytes that they covered.
    fn pay(&mut self, jvm: &Target, now: u64) -> Result<Span> {
        let (cost_ns, span) = self.advance(jvm, now)?;
        self.bucket.charge_over(cost_ns, span.ns);
        Ok(span)
    }

    fn pay_late(&mut self, jvm: &Target, last_hit_ns: u64) -> Result<Span> {
        let (cost_ns, span) = self.advance(jvm, last_hit_ns.max(self.paid.1))?;
        self.bucket.charge(cost_ns);
        Ok(span)
    }

    fn advance(&mut self, jvm: &Target, now: u64) -> Result<(u64, Span)> {
        let counters = jvm.kernel.counters(&jvm.attachment)?;
        let (before, then) = std::mem::replace(&mut self.paid, (counters, now));
        let bytes = counters.watched_bytes.saturating_sub(before.watched_bytes);
        Ok((cost_ns(&before, &counters), Span { ns: now.saturating_sub(then), bytes }))
    }

    /// Closes the account of the gap, if there was one.
    fn weigh(&mut self, ended_ns: u64, after: Span) -> Option<Correction> {
        let gap = self.gap.take()?;
        let bytes = self.unwatched_bytes().saturating_sub(gap.unwatched_bytes_before);
        let span = Span { ns: ended_ns.saturating_sub(gap.began_ns), bytes };
        let weights @ Weights { for_earlier, scale } =
            self.extrapolator.weigh(gap.before, span, after);
        log::trace!("off for {span:?}, then on for {after:?}: {weights:?}");
        Some(Correction { for_earlier, scale, window_ns: gap.began_ns + 1..=ended_ns + after.ns })
    }

    fn unwatched_bytes(&self) -> u64 {
        self.total.bytes().saturating_sub(self.paid.0.watched_bytes)
    }
}
