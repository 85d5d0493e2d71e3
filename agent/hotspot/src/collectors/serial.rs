//! Serial's generations and pools.

use super::contiguous::{ContiguousHeap, SpaceFields};
use crate::{
    Jvm,
    formula::Formula,
    pools::{PoolLayout, virtual_extent},
};
use anyhow::Result;
use process::Memory;

/// The young one, and the old.
pub fn generations(jvm: &Jvm, heap: u64) -> Result<[u64; 2]> {
    Ok(match jvm.member(heap, "GenCollectedHeap::_gens") {
        Ok(generations) => [jvm.memory.field(generations, 0)?, jvm.memory.field(generations, 8)?],
        Err(_) => [
            jvm.follow(heap, "SerialHeap::_young_gen|GenCollectedHeap::_young_gen")?,
            jvm.follow(heap, "SerialHeap::_old_gen|GenCollectedHeap::_old_gen")?,
        ],
    })
}

pub fn spaces(jvm: &Jvm, heap: u64) -> Result<ContiguousHeap> {
    let [young, old] = generations(jvm, heap)?;
    let field = |name| jvm.structs.field(&format!("ContiguousSpace::{name}|Space::{name}"));
    Ok(ContiguousHeap {
        space: SpaceFields { bottom: field("_bottom")?, top: field("_top")?, end: field("_end")? },
        eden: jvm.member(young, "DefNewGeneration::_eden_space")?,
        from: jvm.member(young, "DefNewGeneration::_from_space")?,
        to: jvm.member(young, "DefNewGeneration::_to_space")?,
        old: jvm.member(
            old,
            "TenuredGeneration::_the_space|OneContigSpaceCardGeneration::_the_space",
        )?,
    })
}

pub fn pools(jvm: &Jvm, heap: u64) -> Result<Vec<PoolLayout>> {
    let ContiguousHeap { space, eden, from, old, .. } = spaces(jvm, heap)?;
    let [_, old_generation] = generations(jvm, heap)?;
    let young_limit = |index| {
        let counter =
            jvm.perfdata.address(&format!("sun.gc.generation.0.space.{index}.maxCapacity"));
        jvm.memory.word(counter?).ok().map(Formula::constant)
    };
    let old_limit = virtual_extent(
        jvm,
        jvm.member(old_generation, "Generation::_virtual_space")?,
        "_boundary",
    )?;
    let prefix = if jvm.flags.is_on("UseParNewGC")? { "Par " } else { "" };
    Ok(vec![
        space.pool(&format!("{prefix}Eden Space"), eden, young_limit(0)),
        space.pool(&format!("{prefix}Survivor Space"), from, young_limit(1)),
        space.pool("Tenured Gen", old, Some(old_limit)),
    ])
}
