//! The probes at G1's own counts of what it moves.

use super::{promotion::Count, tiles};
use crate::{
    Jvm,
    instructions::{Effect, effects},
    names::method_symbols,
    plan::Planner,
    signal::Point,
};
use agent_ebpf::Operand;
use anyhow::{Context, Result};
use model::Figure;
use probe::argument;
use process::{Arch, Memory};

/// `G1EvacSummary` is in no table. These are `_wasted`, `_undo_wasted`, `_unused` and
/// `_region_end_waste`; the fields that follow them move, even between updates of JDK 17.
const WASTE_FIELDS: [u64; 4] = [8, 16, 24, 40];
/// More than the state of a worker, or of all workers, has.
const STATE_BYTES: u64 = 4096;

pub fn plan(planner: &mut Planner) {
    let why = match planner.attempt(|it| into_old(it).and(from_old(it)).and(failed_regions(it))) {
        Ok(()) if planner.jvm.release.g1_has_evacuation_summary() => return,
        Ok(()) => "on JDK 8 it includes the unused ends of old regions".into(),
        Err(why) => format!(
            "it is the growth of the old regions, which is too low in mixed collections and too \
             high in failed ones: {why}"
        ),
    };
    planner.estimated(Figure::Promotion, &why);
}

fn at(planner: &mut Planner, method: &str, count: Count, operands: Vec<Operand>) -> Result<()> {
    planner.at_method(method, Point::Moved(count), operands)
}

/// Of the region that is passed as this argument.
fn region_type(jvm: &Jvm, index: usize) -> Result<Operand> {
    Ok(argument(index).load(super::region_type(jvm)?).narrow(4))
}

fn into_old(planner: &mut Planner) -> Result<()> {
    planner.jvm.release.vouch_for("G1's counts of what it moves")?;
    super::confirm_types(planner.jvm)?;
    let operands = vec![region_type(planner.jvm, 1)?, argument(2)];
    at(planner, "G1CollectedHeap::retire_gc_alloc_region", Count::FilledRegion, operands)?;
    if !planner.jvm.release.g1_has_evacuation_summary() {
        // `_wasted` and `_unused`: first of the survivors' buffers, and then of the old ones.
        let waste = [8, 16].map(|offset| argument(0).load(offset));
        return at(planner, "PLABStats::adjust_desired_plab_sz", Count::Waste, waste.into());
    }
    let waste = WASTE_FIELDS.map(|offset| argument(2).load(offset));
    at(planner, "G1NewTracer::report_evacuation_statistics", Count::Waste, waste.into())
}

/// Workers count the words that survive in each young region. A first entry has all other regions.
fn from_old(planner: &mut Planner) -> Result<()> {
    let jvm = planner.jvm;
    let (destructor, counts) = match jvm.release.g1_has_evacuation_summary() {
        false => ("G1ParScanThreadState::delete", counts_of_worker(jvm)?),
        true => ("G1ParScanThreadStateSet::delete", counts_of_all(jvm)?),
    };
    let first = Operand { loads: 2, ..argument(0).load(counts) };
    at(planner, destructor, Count::FromOld, vec![first])
}

/// The offset of the pointer to the counts, which has a getter.
fn counts_of_all(jvm: &Jvm) -> Result<u64> {
    // The real object lasts only for a collection, and any memory can stand in for it.
    let object = jvm.static_word("Universe::_collectedHeap")?;
    let getter = method_symbols("G1ParScanThreadStateSet::surviving_young_words", "");
    let field = jvm.getter(&getter, object)?.words().next();
    let offset = field.map(|word| word.constant.wrapping_sub(object));
    offset.filter(|&it| it < STATE_BYTES).context("G1's counts of survivors were not found")
}

/// On JDK 8 it follows the last field that the destructor reads, which is the memory to free.
fn counts_of_worker(jvm: &Jvm) -> Result<u64> {
    let mut code = [0; 256];
    jvm.memory.read(jvm.symbol(&method_symbols("G1ParScanThreadState::delete", ""))?, &mut code)?;
    let effects = effects(Arch::NATIVE, &code, 0).into_iter().map(|(_, effect)| effect);
    let body = effects.take_while(|effect| !matches!(effect, Effect::Returns | Effect::Jumps(_)));
    let fields = body.filter_map(|effect| match effect {
        Effect::Loads { offset: offset @ ..STATE_BYTES, .. } => Some(offset),
        _ => None,
    });
    Ok(fields.max().context("G1's counts of survivors were not found")? + 8)
}

/// Each is made old where it is. At these places it still has its earlier type.
fn failed_regions(planner: &mut Planner) -> Result<()> {
    let jvm = planner.jvm;
    let region_type = region_type(jvm, 0)?;
    if let Some(live) = jvm.release.g1_failed_live_argument().map(argument) {
        let method = "HeapRegion::note_self_forwarding_removal_end";
        let caller = "RemoveSelfForwardPtrHRClosure::do_heap_region";
        let point = Point::Moved(Count::FailedRegion);
        return planner.at_method_or_call(method, &[caller], point, vec![region_type, live]);
    }
    let field = |name| jvm.structs.field(&format!("G1HeapRegion::{name}|HeapRegion::{name}"));
    let (top, bottom) = (field("_top")?, field("_bottom")?);
    let garbage = tiles::live_fields(jvm, top)?;
    let fields = [top, bottom].into_iter().chain(garbage).map(|offset| argument(0).load(offset));
    let method = "G1HeapRegion::handle_evacuation_failure|HeapRegion::handle_evacuation_failure";
    at(planner, method, Count::FailedRegion, [region_type].into_iter().chain(fields).collect())
}
