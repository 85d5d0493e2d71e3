use super::{BumpSpace, Jvm, PoolLayout};
use anyhow::Result;

pub fn pools(jvm: &Jvm) -> Result<Vec<PoolLayout>> {
    let young = jvm.static_word("ParallelScavengeHeap::_young_gen")?;
    let old = jvm.static_word("ParallelScavengeHeap::_old_gen")?;
    let field = |name| jvm.structs.field(&format!("MutableSpace::{name}|ImmutableSpace::{name}"));
    let space = BumpSpace { bottom: field("_bottom")?, top: field("_top")?, end: field("_end")? };

    let eden = jvm.member(young, "PSYoungGen::_eden_space")?;
    let from = jvm.member(young, "PSYoungGen::_from_space")?;
    let to = jvm.member(young, "PSYoungGen::_to_space")?;
    let eden_limit =
        jvm.word(young, "PSYoungGen::_max_gen_size")? - space.capacity(from) - space.capacity(to);
    let old_limit = jvm.word(old, "PSOldGen::_max_gen_size")?;
    Ok(vec![
        space.pool("PS Eden Space", eden, Some(eden_limit)),
        space.pool("PS Survivor Space", from, Some(space.capacity(from))),
        space.pool("PS Old Gen", jvm.member(old, "PSOldGen::_object_space")?, Some(old_limit)),
    ])
}
