//! Parallel's generations and pools, and the tables of its full collections.

use super::{
    contiguous::{ContiguousHeap, SpaceFields},
    movement::{Movement, mem_region},
};
use crate::{Jvm, names::mangled, pools::PoolLayout};
use agent_ebpf::{
    Operand,
    heap::{Summary, forwarding},
};
use anyhow::{Result, ensure};
use process::Memory;

/// The young one, and the old.
fn generations(jvm: &Jvm) -> Result<[u64; 2]> {
    let generation = |name| match format!("ParallelScavengeHeap::{name}") {
        field if jvm.structs.is_static(&field) => jvm.static_word(&field),
        field => jvm.follow(jvm.static_word("Universe::_collectedHeap")?, &field),
    };
    Ok([generation("_young_gen")?, generation("_old_gen")?])
}

pub fn spaces(jvm: &Jvm) -> Result<ContiguousHeap> {
    let [young, old] = generations(jvm)?;
    let field = |name| jvm.structs.field(&format!("MutableSpace::{name}|ImmutableSpace::{name}"));
    Ok(ContiguousHeap {
        space: SpaceFields { bottom: field("_bottom")?, top: field("_top")?, end: field("_end")? },
        eden: jvm.member(young, "PSYoungGen::_eden_space")?,
        from: jvm.member(young, "PSYoungGen::_from_space")?,
        to: jvm.member(young, "PSYoungGen::_to_space")?,
        old: jvm.member(old, "PSOldGen::_object_space")?,
    })
}

pub fn pools(jvm: &Jvm) -> Result<Vec<PoolLayout>> {
    let ContiguousHeap { space, eden, from, to, old } = spaces(jvm)?;
    let [young_generation, old_generation] = generations(jvm)?;
    let eden_limit = jvm.word(young_generation, "PSYoungGen::_max_gen_size")?
        - space.capacity(from)
        - space.capacity(to);
    let old_limit = jvm.word(old_generation, "PSOldGen::_max_gen_size")?;
    Ok(vec![
        space.pool("PS Eden Space", eden, Some(eden_limit)),
        space.pool("PS Survivor Space", from, Some(space.capacity(from))),
        space.pool("PS Old Gen", old, Some(old_limit)),
    ])
}

pub fn movement(jvm: &Jvm, movement: &mut Movement) -> Result<()> {
    ensure!(
        !jvm.flags.is_on("UseAdaptiveGCBoundary")?,
        "UseAdaptiveGCBoundary moves the generations"
    );
    let [young, _] = generations(jvm)?;
    let layout = &mut movement.layout;
    layout.young = mem_region(jvm, jvm.member(young, "PSYoungGen::_reserved")?)?;
    if !jvm.flags.is_on("UseParallelOldGC")? {
        return Ok(());
    }
    // vmStructs has neither of these, so their sizes are checked against the heap's.
    let table = |name| -> Result<[u64; 8]> {
        let mut words = [0; 8];
        let address = jvm.symbol(&mangled(&format!("PSParallelCompact::{name}")))?;
        jvm.memory.read(address, bytemuck::cast_slice_mut(&mut words)).map(|()| words)
    };
    let (heap, unknown) =
        (layout.whole, "this build's tables for full collections are not understood");
    let bitmap = table("_mark_bitmap")?;
    let skipped = jvm.release.words_before_bits();
    let [start, marks, bits] = [0, 2 + skipped, 3 + skipped].map(|at| bitmap[at]);
    ensure!(start == heap.start && bits == heap.length >> layout.log2_alignment, unknown);
    movement.bitmap = Operand::constant(marks);
    if jvm.release.parallel_forwards_in_headers() {
        movement.destinations_known = "PSParallelCompact::adjust_pointers";
        return Ok(());
    }
    ensure!(
        layout.log2_alignment == 3,
        "Parallel is followed only with objects aligned to 8 bytes"
    );
    let [start, _, _, regions, region_count, _, blocks, block_count] = table("_summary_data")?;
    let counts = [Summary::LOG2_REGION, Summary::LOG2_BLOCK].map(|log2| heap.length >> log2);
    ensure!(start == heap.start && [region_count, block_count] == counts, unknown);
    layout.forwarding = forwarding::SUMMARY;
    layout.summary =
        Summary { regions, blocks, first_words: marks, last_words: marks.wrapping_add(bits / 8) };
    // The table of blocks is filled in as it is needed, and so is whole only at the end.
    movement.destinations_known = "PSParallelCompact::post_compact";
    Ok(())
}
