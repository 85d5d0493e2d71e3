//! The probes at failed evacuations and stalled allocations. A healthy JVM hardly ever hits them.

use super::Planner;
use crate::signal::Point;
use agent_ebpf::Operand;
use anyhow::Result;
use model::{Collector, Figure};
use probe::registers::argument;

pub fn plan(planner: &mut Planner) {
    let method = match planner.jvm.collector {
        Collector::G1 => "G1NewTracer::report_evacuation_failed",
        Collector::Serial | Collector::Parallel | Collector::Cms => {
            "YoungGCTracer::report_promotion_failed"
        }
        Collector::Z { generational } => {
            planner.optional(Figure::AllocationStalls, |it| zgc_stalls(it, generational));
            return;
        }
        // Shenandoah's pauses tell of its failures by their names.
        Collector::Shenandoah | Collector::Epsilon | Collector::Unknown => return,
    };
    planner.optional(Figure::EvacuationFailures, |planner| {
        planner.at_method(method, Point::EvacuationFailed, vec![])
    });
}

/// ZGC books each sort of wait through one method, with the clock readings that its log is made from.
fn zgc_stalls(planner: &mut Planner, generational: bool) -> Result<()> {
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
