//! The probes that count allocated bytes, and sample the objects.

use super::planner::{Action::Count, Planner};
use crate::{
    Sampling,
    slow_paths::{self, SlowPath},
    threads,
};
use agent_ebpf::Operand;
use anyhow::{Result, anyhow, ensure};
use probe::{Program, argument};

// Before 8u262 these were not given the thread, so JDK 8's are taken only with these parameters.
const IN_NEW_TLAB: &str = "AllocTracer::send_allocation_in_new_tlab|\
    AllocTracer::send_allocation_in_new_tlab_event(11KlassHandleP8HeapWordmmP6Thread";
const OUTSIDE_TLAB: &str = "AllocTracer::send_allocation_outside_tlab|\
    AllocTracer::send_allocation_outside_tlab_event(11KlassHandleP8HeapWordmP6Thread";

/// Only counts.
pub fn plan(planner: &mut Planner, sampling: Sampling) -> Result<()> {
    let has_sizes = planner.jvm.release.reports_object_sizes();
    if by_object(planner, sampling, has_sizes) && has_sizes {
        return Ok(());
    }
    by_thread(planner, Program::ThreadAllocates)
}

/// Samples, and if there are symbols also counts.
pub fn plan_sampled(planner: &mut Planner, sampling: Sampling) -> Result<()> {
    by_object(planner, sampling, false);
    planner.attempt(|planner| by_thread(planner, Program::ThreadSamples)).or_else(|why| {
        if planner.jvm.symbols.has_internal {
            return Err(why);
        }
        at_slow_paths(planner).map_err(|also| anyhow!("{why:#}. Without them, {also:#}"))
    })
}

fn at_slow_paths(planner: &mut Planner) -> Result<()> {
    let jvm = planner.jvm;
    ensure!(jvm.flags.is_on("UseTLAB")?, "only TLABs are sampled");
    let (zero, usual_words) = (Operand::constant(0), threads::tlab_field(jvm, "_desired_size")?);
    for SlowPath { name, address, thread, class, length } in slow_paths::find(jvm)? {
        let length = length.map_or(zero, |it| argument(it).narrow(4));
        let asked = vec![argument(class), zero, length, argument(thread).load(usual_words), zero];
        let operands = [threads::operands(jvm, argument(thread))?, asked].concat();
        planner.at_entry(name, address, Count(Program::ThreadSamples), operands)?;
    }
    Ok(())
}

/// Returns whether each object is probed.
fn by_object(planner: &mut Planner, sampling: Sampling, counts_bytes: bool) -> bool {
    let size = |arguments: &[Operand]| {
        Some(vec![if counts_bytes { *arguments.get(3)? } else { Operand::constant(0) }])
    };
    let probe = |planner: &mut Planner| {
        planner.at_usdt("object__alloc", Count(Program::ObjectAllocated), size)
    };
    sampling.counts_objects
        && matches!(planner.jvm.flags.is_on("DTraceAllocProbes"), Ok(true))
        && planner.attempt(probe).is_ok()
}

fn by_thread(planner: &mut Planner, program: Program) -> Result<()> {
    let jvm = planner.jvm;
    threads::confirm_parameters(jvm)?;
    let thread = |index| threads::operands(jvm, argument(index));
    let zero = Operand::constant(0);
    let object = |size, buffer_end, new_buffer_bytes| {
        vec![argument(0), argument(1), argument(size), buffer_end, new_buffer_bytes]
    };
    let endless = Operand::constant(u64::MAX);
    let end = threads::tlab_field(jvm, "_end")?;
    let end = if jvm.flags.is_on("UseTLAB")? { argument(3).load(end) } else { endless };
    planner.at_method("ThreadService::remove_thread", Count(Program::ThreadEnds), thread(0)?)?;
    planner.at_method(OUTSIDE_TLAB, Count(program), [thread(3)?, object(2, end, zero)].concat())?;
    let in_new = [thread(4)?, object(3, endless, argument(2))].concat();
    planner.at_method(IN_NEW_TLAB, Count(program), in_new)
}
