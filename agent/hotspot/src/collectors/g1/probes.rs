//! The probes at G1's marking, and at its last regions.

use crate::{plan::Planner, signal::Point};
use agent_ebpf::Operand;
use anyhow::Result;

pub fn marking(planner: &mut Planner) -> Result<()> {
    for (edge, point) in [("end", Point::CycleEnd), ("start", Point::CycleBegin)] {
        let names = format!(
            "G1ConcurrentMark::concurrent_cycle_{edge}|G1CollectedHeap::register_concurrent_cycle_{edge}"
        );
        planner.at_method(&names, point, planner.decoder.heap_state.id_words().into())?;
    }
    let names = "G1ConcurrentMark::pre_concurrent_start|G1ConcurrentMark::pre_initial_mark\
                 |ConcurrentMark::checkpointRootsInitialPre";
    // Without it the cycles are still whole.
    _ = planner.at_method(names, Point::ConcurrentStart, vec![]);
    Ok(())
}

/// G1's pools leave out the regions that threads are still filling, but its log does not.
/// Young and full collections each call one of these just after retiring those regions, and
/// after choosing the regions to collect.
pub fn retired_regions(planner: &mut Planner) -> Result<()> {
    let total = Operand::word(super::retired_bytes(planner.jvm)?);
    let names = |method| format!("G1Allocator::{method}|G1DefaultAllocator::{method}");
    let (point, operands) = (Point::RegionsRetired, planner.with_heap_state(&[total]));
    planner.at_method(&names("init_gc_alloc_regions"), point, operands.clone())?;
    let callers = ["G1CollectedHeap::prepare_heap_for_full_collection"];
    planner.at_method_or_call(&names("abandon_gc_alloc_regions"), &callers, point, operands)
}
