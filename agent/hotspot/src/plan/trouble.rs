//! The probes at failed evacuations and stalled allocations. A healthy JVM hardly ever hits them.

use super::Planner;
use crate::{collectors::z, signal::Point};
use model::{Collector, Figure};

pub fn plan(planner: &mut Planner) {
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
