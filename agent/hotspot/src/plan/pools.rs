//! Which pools are read, inside probes and when sampling.

use super::Planner;
use crate::{
    collectors::{self, g1},
    formula::Formula,
    heap_state::HeapStateLayout,
    pools,
};
use model::{Collector, Figure};

pub fn plan(planner: &mut Planner) {
    let jvm = planner.jvm;
    let heap = planner.optional(Figure::HeapPools, |_| collectors::pools(jvm));
    let metaspace = planner.optional(Figure::NonHeapPools, |_| pools::metaspace(jvm));
    let code_cache = planner.optional(Figure::NonHeapPools, |_| pools::code_cache(jvm));
    let promotion = planner.optional(Figure::Promotion, |_| collectors::promotion_gauge(jvm));
    let old_regions = g1::old_region_count(jvm).ok().filter(|_| jvm.collector == Collector::G1);
    if jvm.collector == Collector::Parallel && !matches!(jvm.flags.is_on("UseNUMA"), Ok(false)) {
        planner.estimated(Figure::HeapPools, "with UseNUMA, eden's figure includes unused gaps")
    }

    let usual: Vec<_> = [heap, metaspace].into_iter().flatten().flatten().collect();
    let code_cache = code_cache.unwrap_or_default();
    planner.decoder.sampled_pools = [&usual[..], &code_cache].concat();
    let cause = jvm.perfdata.address("sun.gc.cause");
    planner.decoder.heap_state = HeapStateLayout::new(
        usual,
        cause,
        promotion.flatten(),
        old_regions.map(Formula::half_word),
    );
    planner.decoder.heap_state.add_optional(code_cache);
    // JDK 8 has no `GCIdMark`, and takes a number only in the midst of a collection.
    if let Ok(next_id) = jvm.symbol("_ZN8GCIdMark").and(jvm.symbol("_ZN4GCId8_next_idE")) {
        planner.decoder.heap_state.add_ids(next_id);
    }
}
