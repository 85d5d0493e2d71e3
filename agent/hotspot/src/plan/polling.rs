//! What is read on a timer, where no probe can be put.

use super::Planner;
use crate::{PolledAllocation, Poller};
use anyhow::{Context, Error, Result, anyhow};
use model::{Collector, Figure};

/// `why` is what bars the probes at safepoints.
pub fn pauses(planner: &mut Planner, why: &Error, wants_cycles: bool) -> Result<Poller> {
    let poller = Poller::new(planner.jvm).with_context(|| format!("{why:#}, and polling fails"))?;
    let (vm, collector) = (&mut planner.vm, planner.jvm.collector);
    vm.estimated.insert(Figure::Pauses, format!("polled from the JVM's own records: {why:#}"));
    if collector == Collector::G1 {
        let (pools, promotion) = (
            "polled, so eden lacks the regions still being filled, and a mixed collection that leaves no fewer old regions shows as young",
            "polled, as the old generation's growth in young collections",
        );
        vm.estimated
            .extend([(Figure::HeapPools, pools.into()), (Figure::Promotion, promotion.into())]);
    }
    let no_counters = || anyhow!("the JVM lacks its counters, as under -XX:-UsePerfData: {why:#}");
    if !poller.has_counters() {
        planner.unavailable(Figure::TimeToSafepoint, &no_counters());
    }
    if !poller.has_causes() && !planner.jvm.release.logs_causes() {
        planner.unavailable(Figure::Cause, &no_counters());
    }
    if collector == (Collector::Z { generational: true }) {
        planner.unavailable(Figure::Promotion, why);
    }
    let has_cycles =
        collector.is_concurrent() || matches!(collector, Collector::G1 | Collector::Cms);
    if wants_cycles && has_cycles && !poller.has_cycles() {
        planner.unavailable(Figure::Cycles, why);
    }
    Ok(poller)
}

pub fn allocation(planner: &mut Planner, why: &Error) -> Result<PolledAllocation> {
    let polled = PolledAllocation::new(planner.jvm)?;
    let lacks = "polled from the threads' own counts, which lack the last bytes of one that ends";
    planner.estimated(Figure::Allocation, &format!("{lacks}: {why:#}"));
    Ok(polled)
}
