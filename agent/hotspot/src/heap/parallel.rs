use super::{BumpHeap, BumpSpace, Jvm, PoolLayout};
use anyhow::Result;

/// The young one, and the old.
fn generations(jvm: &Jvm) -> Result<[u64; 2]> {
    let generation = |name| jvm.static_word(&format!("ParallelScavengeHeap::{name}"));
    Ok([generation("_young_gen")?, generation("_old_gen")?])
}

pub fn spaces(jvm: &Jvm) -> Result<BumpHeap> {
    let [young, old] = generations(jvm)?;
    let field = |name| jvm.structs.field(&format!("MutableSpace::{name}|ImmutableSpace::{name}"));
    Ok(BumpHeap {
        space: BumpSpace { bottom: field("_bottom")?, top: field("_top")?, end: field("_end")? },
        eden: jvm.member(young, "PSYoungGen::_eden_space")?,
        from: jvm.member(young, "PSYoungGen::_from_space")?,
        to: jvm.member(young, "PSYoungGen::_to_space")?,
        old: jvm.member(old, "PSOldGen::_object_space")?,
    })
}

pub fn pools(jvm: &Jvm) -> Result<Vec<PoolLayout>> {
    let BumpHeap { space, eden, from, to, old } = spaces(jvm)?;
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
