//! The probes at collections and concurrent cycles.

use super::Planner;
use crate::{collector::cycle_kind, heap, names, signal::Point};
use agent_ebpf::Operand;
use anyhow::{Result, anyhow};
use model::{Collector, Figure};
use probe::registers::argument;

const POOLS: [Figure; 2] = [Figure::HeapPools, Figure::NonHeapPools];

pub fn plan(planner: &mut Planner, wants_pauses: bool, wants_cycles: bool) {
    let collector = planner.jvm.collector;
    let managers = planner.attempt(managers);
    let books_cycles = planner.decoder.managers.values().any(|name| cycle_kind(name).is_some());
    match (collector, &managers) {
        (Collector::G1, _) if wants_cycles => _ = planner.optional(Figure::Cycles, g1_marking),
        (Collector::Z { .. } | Collector::Shenandoah, Err(why)) => {
            planner.unavailable(Figure::Cycles, why)
        }
        (Collector::Z { .. }, Ok(())) if wants_cycles && !books_cycles => {
            _ = planner.optional(Figure::Cycles, early_zgc_cycles)
        }
        (Collector::Cms, _) => {
            planner.unavailable(Figure::Cycles, &anyhow!("those of CMS are not followed"))
        }
        _ => {}
    }
    if wants_pauses {
        // These are hit some 20 times in a collection, so they stand in only for what is missing.
        let lacks_pools = planner.vm.unavailable.keys().any(|figure| POOLS.contains(figure));
        if managers.is_err() || lacks_pools {
            let usdt = planner.attempt(|planner| usdt(planner, managers.is_ok()));
            if let (Err(why), Err(_)) = (&managers, usdt) {
                planner.unavailable(Figure::HeapPools, why);
            }
        }
        if collector == Collector::G1
            && let Err(why) = planner.attempt(g1_retired_regions)
        {
            planner.estimated(
                Figure::HeapPools,
                &format!("eden lacks the regions still being filled: {why}"),
            );
        }
    }

    // The performance counters have the cause as text, except under generational ZGC.
    let has_text =
        planner.decoder.snapshot.has_cause() && collector != Collector::Z { generational: true };
    match managers.and_then(|()| names::causes(planner.jvm)) {
        Ok(causes) => planner.decoder.causes = causes,
        Err(why) if !has_text => planner.unavailable(Figure::Cause, &why),
        Err(_) => {}
    }
}

/// No USDT probe gives a cause, or the bounds of a concurrent cycle. These two do.
fn managers(planner: &mut Planner) -> Result<()> {
    planner.decoder.managers = names::managers(planner.jvm)?;
    let operands = planner.with_all_pools(&[argument(0), argument(5).narrow(4)]);
    planner.at_method(
        "GCMemoryManager::gc_end(bbbbN7GCCause5CauseE",
        Point::ManagerEnd,
        operands,
    )?;
    planner.at_method(
        "GCMemoryManager::gc_begin",
        Point::ManagerBegin,
        planner.with_all_pools(&[argument(0)]),
    )
}

fn usdt(planner: &mut Planner, has_managers: bool) -> Result<()> {
    let snapshot = if has_managers { vec![] } else { planner.with_snapshot(&[]) };
    let pool = |arguments: &[Operand]| {
        let &[manager, _, pool, _, _, used, committed, _] = arguments else { return None };
        Some([&[manager, pool, used, committed], &snapshot[..]].concat())
    };
    planner.at_usdt("mem__pool__gc__end", Point::PoolAfter, pool)?;
    planner.at_usdt("mem__pool__gc__begin", Point::PoolBefore, pool)?;
    planner.at_usdt("gc__end", Point::GcEnd, |_| Some(vec![]))?;
    planner.at_usdt("gc__begin", Point::GcBegin, |_| Some(vec![]))
}

fn g1_marking(planner: &mut Planner) -> Result<()> {
    for (edge, point) in [("end", Point::CycleEnd), ("start", Point::CycleBegin)] {
        let names = format!(
            "G1ConcurrentMark::concurrent_cycle_{edge}|G1CollectedHeap::register_concurrent_cycle_{edge}"
        );
        planner.at_method(&names, point, vec![])?;
    }
    Ok(())
}

fn early_zgc_cycles(planner: &mut Planner) -> Result<()> {
    planner.at_method("ZStatCycle::at_end", Point::CycleEnd, planner.with_snapshot(&[]))?;
    planner.at_method("ZStatCycle::at_start", Point::CycleBegin, planner.with_snapshot(&[]))
}

/// G1's pools leave out the regions that threads are still filling, but its log does not.
/// Young and full collections each call one of these just after retiring those regions, and
/// after choosing the regions to collect.
fn g1_retired_regions(planner: &mut Planner) -> Result<()> {
    let total = Operand::word(heap::g1_retired_bytes(planner.jvm)?);
    let names = |method| format!("G1Allocator::{method}|G1DefaultAllocator::{method}");
    let (point, operands) = (Point::RegionsRetired, planner.with_snapshot(&[total]));
    planner.at_method(&names("init_gc_alloc_regions"), point, operands.clone())?;
    let callers = ["G1CollectedHeap::prepare_heap_for_full_collection"];
    planner.at_method_or_call(&names("abandon_gc_alloc_regions"), &callers, point, operands)
}
