//! The probes that tell which generation one of Shenandoah's cycles collects.

use crate::{names::vtable_pointer, plan::Planner, signal::Point};
use agent_ebpf::Operand;
use anyhow::Result;
use model::Figure;
use probe::argument;
use process::Memory;

pub fn plan(planner: &mut Planner) {
    let jvm = planner.jvm;
    let class = jvm.static_word("Universe::_collectedHeap").and_then(|heap| jvm.memory.word(heap));
    let generational = vtable_pointer(jvm, "ShenandoahGenerationalHeap");
    if class.is_ok_and(|class| generational.is_ok_and(|it| it == class))
        && let Err(why) = planner.attempt(sessions)
    {
        planner.estimated(Figure::Cycles, &format!("young and old ones are called major: {why}"));
    }
}

/// One MXBean books all cycles, each from inside a session that is made for a generation.
fn sessions(planner: &mut Planner) -> Result<()> {
    let class = |name| vtable_pointer(planner.jvm, name).map(Operand::constant);
    let (young, old) = (class("ShenandoahYoungGeneration")?, class("ShenandoahOldGeneration")?);
    planner.at_method("ShenandoahFullGC::op_full", Point::CycleTurnedFull, vec![])?;
    planner.at_method(
        "ShenandoahGCSession::new(N7GCCause5CauseEP20ShenandoahGeneration",
        Point::GenerationChosen,
        vec![argument(2).load(0), young, old],
    )
}
