//! The probes at ZGC's stalls, and at cycles that no memory manager books.

use crate::{plan::Planner, signal::Point};
use agent_ebpf::Operand;
use anyhow::Result;
use probe::argument;

pub fn early_cycles(planner: &mut Planner) -> Result<()> {
    planner.at_method("ZStatCycle::at_end", Point::CycleEnd, planner.with_heap_state(&[]))?;
    planner.at_method("ZStatCycle::at_start", Point::CycleBegin, planner.with_heap_state(&[]))
}

/// ZGC books each sort of wait through one method, with the clock readings that its log is made from.
pub fn stalls(planner: &mut Planner, generational: bool) -> Result<()> {
    let phase = |z| planner.jvm.symbol(&format!("_ZL29{z}CriticalPhaseAllocationStall"));
    // While a JDK has both ZGCs, the older one's names start with X.
    let z = if !generational && phase('X').is_ok() { 'X' } else { 'Z' };
    let (parameters, start) = if generational { ("P17ConcurrentGCTimerRK", 2) } else { ("RK", 1) };
    let operands = vec![
        argument(0),
        Operand::constant(phase(z)?),
        argument(start).load(0),
        argument(start + 1).load(0),
    ];
    let method = format!("{z}StatCriticalPhase::register_end({parameters}");
    planner.at_method(&method, Point::WaitEnded, operands)
}
