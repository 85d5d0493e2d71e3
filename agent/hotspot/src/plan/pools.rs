//! Which pools are read, inside probes and when sampling.

use super::Planner;
use crate::{formula::Formula, heap, snapshot::SnapshotLayout};
use model::{Collector, Figure};

pub fn plan(planner: &mut Planner) {
    let jvm = planner.jvm;
    let heap = planner.optional(Figure::HeapPools, |_| heap::heap(jvm));
    let metaspace = planner.optional(Figure::NonHeapPools, |_| heap::metaspace(jvm));
    let code_cache = planner.optional(Figure::NonHeapPools, |_| heap::code_cache(jvm));
    let promotion = planner.optional(Figure::Promotion, |_| heap::promotion_gauge(jvm));
    let old_regions =
        heap::g1_old_region_count(jvm).ok().filter(|_| jvm.collector == Collector::G1);
    if jvm.collector == Collector::Parallel && jvm.flags.is_on("UseNUMA") {
        planner.estimated(Figure::HeapPools, "with UseNUMA, eden's figure includes unused gaps")
    }

    let usual: Vec<_> = [heap, metaspace].into_iter().flatten().flatten().collect();
    let code_cache = code_cache.unwrap_or_default();
    planner.decoder.sampled_pools = [&usual[..], &code_cache].concat();
    let cause = jvm.perfdata.address("sun.gc.cause");
    planner.decoder.snapshot =
        SnapshotLayout::new(usual, cause, promotion.flatten(), old_regions.map(Formula::half_word));
    planner.decoder.snapshot.add_optional(code_cache);
}
