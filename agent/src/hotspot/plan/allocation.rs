//! The probes that count allocated bytes.

use super::planner::{Action::Count, Planner};
use crate::{
    hotspot::java_threads,
    probe::{Program, registers::argument},
};
use agent_ebpf::Operand;
use anyhow::Result;

// Before 8u262 these were not given the thread, so JDK 8's are taken only with these parameters.
const IN_NEW_TLAB: &str = "AllocTracer::send_allocation_in_new_tlab|\
    AllocTracer::send_allocation_in_new_tlab_event(11KlassHandleP8HeapWordmmP6Thread";
const OUTSIDE_TLAB: &str = "AllocTracer::send_allocation_outside_tlab|\
    AllocTracer::send_allocation_outside_tlab_event(11KlassHandleP8HeapWordmP6Thread";

pub fn plan(planner: &mut Planner) -> Result<()> {
    let jvm = planner.jvm;
    // Older JDKs pass whatever is in a register as the size, unless the VM itself allocates.
    let has_sizes = jvm.jdk >= 21;
    let size = |arguments: &[Operand]| {
        Some(vec![if has_sizes { *arguments.get(3)? } else { Operand::constant(0) }])
    };
    let by_object = |planner: &mut Planner| {
        planner.at_usdt("object__alloc", Count(Program::ObjectAllocated), size)
    };
    if jvm.flags.is_on("DTraceAllocProbes") && planner.attempt(by_object).is_ok() && has_sizes {
        return Ok(());
    }
    let thread = |index| java_threads::operands(jvm, argument(index));
    planner.at_method("ThreadService::remove_thread", Count(Program::ThreadEnds), thread(0)?)?;
    planner.at_method(OUTSIDE_TLAB, Count(Program::ThreadAllocates), thread(3)?)?;
    planner.at_method(IN_NEW_TLAB, Count(Program::ThreadAllocates), thread(4)?)
}
