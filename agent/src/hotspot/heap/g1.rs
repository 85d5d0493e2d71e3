use super::{Jvm, PoolLayout, flag_limit};
use anyhow::Result;

/// G1 brings these figures up to date whenever it retires a region, and after each collection.
pub fn pools(jvm: &Jvm, heap: u64) -> Result<Vec<PoolLayout>> {
    let monitor =
        jvm.follow(heap, "G1CollectedHeap::_monitoring_support|G1CollectedHeap::_g1mm")?;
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
