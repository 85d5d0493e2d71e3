//! What probes have cost a JVM, and what its running adds to their budget.

use super::token_bucket::TokenBucket;
use crate::monotonic_ns;
use agent_ebpf::Counters;
use process::Process;
use std::time::Duration;

/// What a hit costs beside its program's run, which is measured. See docs/overhead.md.
const TRAP_NS: u64 = if cfg!(target_arch = "x86_64") { 1500 } else { 4000 };
/// The copy of a page of code, and the TLB flushes, as the probes go off and on.
pub const SWITCH_NS: u64 = 100_000;
const REFILL_INTERVAL_NS: u64 = 400_000_000;

/// The JVM's CPU time at the last refill, and that time.
pub struct Refill {
    cpu: Duration,
    time_ns: u64,
}

impl Refill {
    pub fn new(process: &Process) -> Self {
        Self { cpu: process.cpu_time().unwrap_or_default(), time_ns: monotonic_ns() }
    }

    pub fn top_up(&mut self, bucket: &mut TokenBucket, process: &Process) {
        let now = monotonic_ns();
        if !bucket.is_full() && now - self.time_ns >= REFILL_INTERVAL_NS {
            let cpu = process.cpu_time().unwrap_or(self.cpu);
            bucket.refill(cpu.saturating_sub(self.cpu), Duration::from_nanos(now - self.time_ns));
            *self = Self { cpu, time_ns: now };
        }
    }
}

/// Of the hits between two readings.
pub fn cost_ns(before: &Counters, after: &Counters) -> u64 {
    // A program that runs slowly has found the caches cold, and so has its trap.
    after.paid_hits.saturating_sub(before.paid_hits) * TRAP_NS
        + after.paid_run_ns.saturating_sub(before.paid_run_ns) * 5 / 4
}
