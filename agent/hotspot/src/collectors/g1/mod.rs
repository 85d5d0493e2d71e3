//! G1's pools and regions.

mod marks;
pub mod probes;
pub mod promotion;
pub mod promotion_probes;
pub mod tiles;
mod type_field;

pub use marks::movement;

use crate::{
    Jvm,
    formula::Formula,
    pools::{PoolLayout, flag_limit},
};
use anyhow::Result;

/// G1 brings these figures up to date whenever it retires a region, and after each collection.
pub fn pools(jvm: &Jvm, heap: u64) -> Result<Vec<PoolLayout>> {
    let monitor = monitor(jvm, heap)?;
    let pool = |name, new: &str, old: &str, limit| {
        let size = |what| {
            jvm.word(
                monitor,
                &format!("G1MonitoringSupport::{new}_{what}|G1MonitoringSupport::{old}_{what}"),
            )
        };
        Ok(PoolLayout::new(name, size("used")?, size("committed")?, limit))
    };
    [
        pool("G1 Eden Space", "_eden_space", "_eden", None),
        pool("G1 Survivor Space", "_survivor_space", "_survivor", None),
        pool("G1 Old Gen", "_old_gen", "_old", flag_limit(jvm, "MaxHeapSize")),
    ]
    .into_iter()
    .collect()
}

fn monitor(jvm: &Jvm, heap: u64) -> Result<u64> {
    jvm.follow(heap, "G1CollectedHeap::_monitoring_support|G1CollectedHeap::_g1mm")
}

/// What the old regions hold. Unlike the old pool, it leaves out humongous objects, whose death
/// in a young collection would hide what that collection promoted.
pub fn tenured_bytes(jvm: &Jvm) -> Result<Formula> {
    let whole = |set| anyhow::Ok(Formula::half_word(region_count(jvm, set)?) * region_bytes(jvm)?);
    if !jvm.release.g1_has_exact_old_pool() {
        return whole("_old_set");
    }
    let monitor = monitor(jvm, jvm.static_word("Universe::_collectedHeap")?)?;
    Ok(jvm.word(monitor, "G1MonitoringSupport::_old_gen_used")? - whole("_humongous_set")?)
}

pub fn region_bytes(jvm: &Jvm) -> Result<u64> {
    jvm.static_word("G1HeapRegion::GrainBytes|HeapRegion::GrainBytes")
}

/// The address of the regions' manager, and that of its table.
fn region_table(jvm: &Jvm, heap: u64) -> Result<(u64, u64)> {
    let manager = jvm.member(heap, "G1CollectedHeap::_hrm")?;
    Ok((manager, jvm.member(manager, "G1HeapRegionManager::_regions|HeapRegionManager::_regions")?))
}

/// The offset of a region's type.
fn region_type(jvm: &Jvm) -> Result<u64> {
    let exported = jvm.structs.field("G1HeapRegion::_type|HeapRegion::_type");
    exported.or_else(|_| match jvm.symbols.has_internal {
        true => marks::region_type_field(jvm),
        false => type_field::by_values(jvm),
    })
}

/// The names of a constant for the types of regions.
fn type_constant(name: &str) -> String {
    format!("G1HeapRegionType::{name}|HeapRegionType::{name}")
}

/// The bits of a type that the probes and their decoders have built in.
fn confirm_types(jvm: &Jvm) -> Result<()> {
    let bits = [("FreeTag", 0), ("YoungMask", 2), ("HumongousMask", 4)];
    bits.into_iter().try_for_each(|(name, value)| jvm.confirm(&[(&type_constant(name), value)]))
}

/// The address of a 32-bit count.
pub fn old_region_count(jvm: &Jvm) -> Result<u64> {
    region_count(jvm, "_old_set")
}

fn region_count(jvm: &Jvm, set: &str) -> Result<u64> {
    let heap = jvm.static_word("Universe::_collectedHeap")?;
    let regions = jvm.member(heap, &format!("G1CollectedHeap::{set}"))?;
    // JDK 8 keeps the length one object further in.
    let count = jvm.member(regions, "HeapRegionSetBase::_count").unwrap_or(regions);
    jvm.member(
        count,
        "G1HeapRegionSetBase::_length|HeapRegionSetBase::_length|HeapRegionSetCount::_length\
         |G1HeapRegionSetBase::_num_regions",
    )
}

/// The address of the bytes in use in all retired regions.
fn retired_bytes(jvm: &Jvm) -> Result<u64> {
    let heap = jvm.static_word("Universe::_collectedHeap")?;
    let owner = jvm.follow(heap, "G1CollectedHeap::_allocator").unwrap_or(heap);
    jvm.member(owner, "G1Allocator::_summary_bytes_used|G1CollectedHeap::_summary_bytes_used")
}
