//! Shenandoah's pool and regions.

pub mod probes;
pub mod tiles;

use crate::{
    Jvm,
    pools::{PoolLayout, flag_limit},
};
use anyhow::Result;

/// One pool, in generational mode too.
pub fn pools(jvm: &Jvm, heap: u64) -> Result<Vec<PoolLayout>> {
    let part = |part, field| jvm.word(jvm.follow(heap, part)?, field);
    let used = part("ShenandoahHeap::_free_set", "ShenandoahFreeSet::_total_global_used")
        .or_else(|_| part("ShenandoahHeap::_global_generation", "ShenandoahGeneration::_used"))
        .or_else(|_| jvm.word(heap, "ShenandoahHeap::_used"))?;
    let committed = jvm.word(heap, "ShenandoahHeap::_committed")?;
    Ok(vec![PoolLayout::new("Shenandoah", used, committed, flag_limit(jvm, "MaxHeapSize"))])
}

pub fn region_bytes(jvm: &Jvm) -> Result<u64> {
    jvm.static_word("ShenandoahHeapRegion::RegionSizeBytes")
}
