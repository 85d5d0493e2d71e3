//! The probes at collections and concurrent cycles.

use super::Planner;
use crate::{
    collectors::{g1, z},
    managers::cycle_kind,
    names,
    signal::Point,
};
use agent_ebpf::Operand;
use anyhow::{Result, anyhow};
use model::{Collector, Figure};
use probe::argument;

const POOLS: [Figure; 2] = [Figure::HeapPools, Figure::NonHeapPools];

pub fn plan(planner: &mut Planner, wants_pauses: bool, wants_cycles: bool) {
    let collector = planner.jvm.collector;
    let managers = planner.attempt(managers);
    let books_cycles = planner.decoder.managers.values().any(|name| cycle_kind(name).is_some());
    match (collector, &managers) {
        (Collector::G1, _) if wants_cycles => {
            _ = planner.optional(Figure::Cycles, g1::probes::marking)
        }
        (Collector::Z { .. } | Collector::Shenandoah, Err(why)) => {
            planner.unavailable(Figure::Cycles, why)
        }
        (Collector::Z { .. }, Ok(())) if wants_cycles && !books_cycles => {
            _ = planner.optional(Figure::Cycles, z::probes::early_cycles)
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
            && let Err(why) = planner.attempt(g1::probes::retired_regions)
        {
            planner.estimated(
                Figure::HeapPools,
                &format!("eden lacks the regions still being filled: {why}"),
            );
        }
    }

    // The performance counters have the cause as text, except under generational ZGC.
    let has_text =
        planner.decoder.heap_state.has_cause() && collector != Collector::Z { generational: true };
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
    let heap_state = if has_managers { vec![] } else { planner.with_heap_state(&[]) };
    let pool = |arguments: &[Operand]| {
        let &[manager, _, pool, _, _, used, committed, _] = arguments else { return None };
        Some([&[manager, pool, used, committed], &heap_state[..]].concat())
    };
    planner.at_usdt("mem__pool__gc__end", Point::PoolAfter, pool)?;
    planner.at_usdt("mem__pool__gc__begin", Point::PoolBefore, pool)?;
    planner.at_usdt("gc__end", Point::GcEnd, |_| Some(vec![]))?;
    planner.at_usdt("gc__begin", Point::GcBegin, |_| Some(vec![]))
}
