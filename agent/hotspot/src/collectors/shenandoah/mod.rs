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
    let used = match jvm.follow(heap, "ShenandoahHeap::_global_generation") {
        Ok(generation) => jvm.word(generation, "ShenandoahGeneration::_used")?,
        Err(_) => jvm.word(heap, "ShenandoahHeap::_used")?,
    };
    let committed = jvm.word(heap, "ShenandoahHeap::_committed")?;
    Ok(vec![PoolLayout::new("Shenandoah", used, committed, flag_limit(jvm, "MaxHeapSize"))])
}

pub fn region_bytes(jvm: &Jvm) -> Result<u64> {
    jvm.static_word("ShenandoahHeapRegion::RegionSizeBytes")
}
