//! The probes at which the kernel looks up the sampled objects, and the one at the VM's age table.

use super::planner::{Action::Count, Planner};
use crate::{
    collectors::{self, g1},
    managers::YOUNG_MANAGERS,
    names,
    signal::Point,
};
use agent_ebpf::{
    Operand,
    follow::{Follower, moment},
};
use anyhow::{Context, Result, ensure};
use model::Collector;
use probe::{Program, argument};

const FULL_MANAGERS: &[&str] = &["MarkSweepCompact", "PS MarkSweep", "G1 Old Generation"];

/// These call JDK 25's `PreservedMarks::adjust_during_full_gc`, whose first branch is in a loop.
const SERIAL_FULL: &[&str] = &["SerialFullGC::invoke_at_safepoint", "SerialFullGC::adjust_marks"];

/// A header has room for ages up to this.
const OLDEST_AGE: u64 = 15;

pub fn plan(planner: &mut Planner) -> Result<Follower> {
    let jvm = planner.jvm;
    let movement = collectors::movement(jvm)?;
    let managers = names::managers(jvm)?;
    let manager = |names: &[&str]| {
        let found = managers.iter().find(|(_, name)| names.contains(&&***name));
        found.map(|(&address, _)| address).context("the JVM's memory managers are not known")
    };
    let mut follower = Follower::default();
    follower.heap = movement.layout;
    follower.young_manager = manager(YOUNG_MANAGERS)?;
    follower.full_manager = manager(FULL_MANAGERS)?;
    follower.full_marks_in_headers = movement.full_marks_in_headers.into();

    let mut at = |names: &str, moment, value| {
        let callers = if moment == moment::DESTINATIONS_KNOWN { SERIAL_FULL } else { &[] };
        let operands = vec![Operand::constant(moment), value];
        planner.at_method_or_call(names, callers, Count(Program::FollowObjects), operands)
    };
    let nothing = Operand::constant(0);
    at("GCMemoryManager::gc_end", moment::COLLECTION_ENDS, nothing)?;
    at(movement.destinations_known, moment::DESTINATIONS_KNOWN, nothing)?;
    at("GCTracer::report_gc_reference_stats", moment::REFERENCES_PROCESSED, movement.bitmap)?;
    if jvm.collector == Collector::G1 {
        let old_regions = Operand::word(g1::old_region_count(jvm)?).narrow(4);
        let chosen = "G1Allocator::init_gc_alloc_regions|G1DefaultAllocator::init_gc_alloc_regions";
        at(chosen, moment::REGIONS_CHOSEN, old_regions)?;
        at("GCMemoryManager::gc_begin", moment::REGIONS_COUNTED, old_regions)?;
    }
    at("GCMemoryManager::gc_begin", moment::COLLECTION_BEGINS, argument(0))?;
    Ok(follower)
}

pub fn ages(planner: &mut Planner) -> Result<()> {
    let collector = planner.jvm.collector;
    ensure!(
        matches!(collector, Collector::Serial | Collector::G1),
        "only Serial's and G1's are read"
    );
    let sizes = planner.jvm.structs.field("AgeTable::sizes|ageTable::sizes")?;
    let words = (1..=OLDEST_AGE).map(|age| argument(0).load(sizes.wrapping_add(8 * age)));
    // Whichever prints the table when the VM's log asks for it.
    let printers = "AgeTable::print_age_table|ageTable::compute_tenuring_threshold";
    planner.at_method(printers, Point::Ages, words.collect())
}
