//! ZGC's pools, with generations or without.

pub mod pointers;
pub mod probes;
pub mod tiles;

use crate::{
    Jvm,
    formula::Formula,
    pools::{PoolLayout, flag_limit},
};
use anyhow::{Result, ensure};
use process::Memory;

/// ZGC lays out its per-node values one page apart (`ZValueStorage::Offset`).
const PER_NODE_STRIDE: u64 = 4096;
/// Each node costs a probe two words.
const MAX_NODES: u64 = 8;

/// The first letter of its classes, and its address.
fn heap(jvm: &Jvm, collected_heap: u64, generational: bool) -> Result<(char, u64)> {
    // While a JDK has both ZGCs, the older one's classes start with X.
    let z =
        if !generational && jvm.structs.field("XCollectedHeap::_heap").is_ok() { 'X' } else { 'Z' };
    Ok((z, jvm.member(collected_heap, &format!("{z}CollectedHeap::_heap"))?))
}

pub fn pools(jvm: &Jvm, collected_heap: u64, generational: bool) -> Result<Vec<PoolLayout>> {
    let (z, heap) = heap(jvm, collected_heap, generational)?;
    let (used, committed) =
        totals(jvm, z, jvm.member(heap, &format!("{z}Heap::_page_allocator"))?)?;
    let pool = |name, used, committed| {
        PoolLayout::new(name, used, committed, flag_limit(jvm, "MaxHeapSize"))
    };

    let generation = |name, getter| match jvm.symbols.has_internal {
        true => jvm.getter(getter, heap),
        false => jvm.service()?.used(jvm, name),
    };
    let (young, old) = ("ZGC Young Generation", "ZGC Old Generation");
    Ok(match generational.then(|| generation(old, "_ZNK5ZHeap8used_oldEv")) {
        // As in the MXBeans, all free memory counts as the young generation's.
        Some(Ok(in_old)) => vec![
            pool(young, generation(young, "_ZNK5ZHeap10used_youngEv")?, committed - in_old.clone()),
            pool(old, in_old.clone(), in_old),
        ],
        _ => vec![pool("ZHeap", used, committed)],
    })
}

/// Used and committed bytes.
fn totals(jvm: &Jvm, z: char, allocator: u64) -> Result<(Formula, Formula)> {
    if let Ok(partitions) = jvm.member(allocator, "ZPageAllocator::_partitions") {
        let first = jvm.follow(partitions, "ZPerNUMAZPartition::_addr")?;
        let nodes = jvm.memory.number(jvm.structs.field("ZNUMA::_count")?, 4)?;
        ensure!(nodes <= MAX_NODES, "ZGC's heap is read on at most {MAX_NODES} NUMA nodes");
        if nodes > 1 {
            jvm.release.vouch_for("where each NUMA node's share of the heap is counted")?;
        }
        let sum = |field| {
            let mut partitions = (0..nodes).map(|node| first.wrapping_add(node * PER_NODE_STRIDE));
            partitions
                .try_fold(Formula::default(), |sum, at| anyhow::Ok(sum + jvm.word(at, field)?))
        };
        return Ok((sum("ZPartition::_used")?, sum("ZPartition::_capacity")?));
    }
    let committed = match jvm.member(allocator, "ZPageAllocator::_physical") {
        Ok(physical) => jvm.word(physical, "ZPhysicalMemoryManager::_capacity")?,
        Err(_) => jvm.word(allocator, &format!("{z}PageAllocator::_capacity"))?,
    };
    Ok((jvm.word(allocator, &format!("{z}PageAllocator::_used"))?, committed))
}

/// Generational ZGC's own count, which it clears inside the stop that starts a young collection.
pub fn promoted_by_last_cycle(jvm: &Jvm) -> Result<Formula> {
    let young = jvm.memory.word(jvm.symbol("_ZN11ZGeneration6_youngE")?)?;
    jvm.getter("_ZNK11ZGeneration8promotedEv", young)
}
