//! The probes at failed evacuations and stalled allocations. A healthy JVM hardly ever hits them.

use super::Planner;
use crate::{collectors::z, signal::Point};
use agent_ebpf::Operand;
use model::{Collector, Figure};

pub fn plan(planner: &mut Planner) {
    if planner.jvm.collector.has_gc_locker(planner.vm.feature_release()) {
        planner.optional(Figure::GcLocker, gc_locker);
    }
    let method = match planner.jvm.collector {
        Collector::G1 => "G1NewTracer::report_evacuation_failed",
        Collector::Serial | Collector::Parallel | Collector::Cms => {
            "YoungGCTracer::report_promotion_failed"
        }
        Collector::Z { generational } => {
            planner.optional(Figure::AllocationStalls, |it| z::probes::stalls(it, generational));
            return;
        }
        // Shenandoah's pauses tell of its failures by their names.
        Collector::Shenandoah | Collector::Epsilon | Collector::Unknown => return,
    };
    planner.optional(Figure::EvacuationFailures, |planner| {
        planner.at_method(method, Point::EvacuationFailed, vec![])
    });
}

/// From JDK 25 on there is no count of the threads that lock collections out, and each one passes here.
fn gc_locker(planner: &mut Planner) -> anyhow::Result<()> {
    let counts = "_ZN8GCLocker15_jni_lock_countE|_ZN9GC_locker15_jni_lock_countE";
    let holders = planner.jvm.symbol(counts).map(|it| Operand::word(it).narrow(4));
    let methods = "GCLocker::stall_until_clear|GC_locker::stall_until_clear|GCLocker::block";
    planner.at_method(methods, Point::LockedOut, vec![holders.unwrap_or(Operand::constant(1))])
}
