//! How full the heap is after collection, as one figure that is true of one moment.
//!
//! The pools' own figures cannot give it: each is of the last collection that took that pool, and
//! generations that share the heap each have all of it as their limit.

use model::{CollectionKind, CycleKind, Event, PoolChange, Role, What};
use prometheus::{GaugeVec, Opts, Registry, Result};
use std::collections::HashMap;

pub struct FullnessMetrics {
    ratio: GaugeVec,
    heaps: HashMap<u32, Heap>,
}

/// In bytes.
#[derive(Default)]
struct Heap {
    limit: Option<u64>,
    /// Of the old generation, or of the only pool.
    old_limit: Option<u64>,
    after_any: Option<u64>,
    old_after_full: Option<u64>,
}

impl FullnessMetrics {
    pub fn new(registry: &Registry) -> Result<Self> {
        let help = "The share of the heap that the last collection left in use. \
                    Under Serial and Parallel, of the old generation after the last full one.";
        let ratio = GaugeVec::new(Opts::new("jvm_heap_used_after_gc_ratio", help), &["pid"])?;
        registry.register(Box::new(ratio.clone()))?;
        Ok(Self { ratio, heaps: HashMap::new() })
    }

    pub fn handle(&mut self, pid: &str, event: &Event) {
        let heap = self.heaps.entry(event.pid).or_default();
        match &event.what {
            What::Attached(vm) => heap.limit = vm.max_heap_bytes,
            What::Pools { pools } => {
                let old = pools.iter().find(|pool| matches!(pool.role, Role::Old | Role::Heap));
                heap.old_limit = old.and_then(|pool| pool.limit_bytes).or(heap.old_limit);
            }
            What::Pause(pause) => match pause.kind {
                None | Some(CollectionKind::Phase) => return,
                Some(kind) => heap.collected(&pause.pools, kind == CollectionKind::Full),
            },
            What::Cycle(cycle) if cycle.kind != CycleKind::Mark => {
                heap.collected(&cycle.pools, false)
            }
            _ => return,
        }
        if let Some(ratio) = heap.ratio() {
            self.ratio.with_label_values(&[pid]).set(ratio);
        }
    }
}

impl Heap {
    fn collected(&mut self, pools: &[PoolChange], is_full: bool) {
        let used = |has: fn(Role) -> bool| {
            let pools = pools.iter().filter(|pool| has(pool.role));
            pools.map(|pool| pool.after.used_bytes).reduce(u64::saturating_add)
        };
        self.after_any = used(|role| role != Role::NonHeap).or(self.after_any);
        if is_full {
            self.old_after_full = used(|role| role == Role::Old).or(self.old_after_full);
        }
    }

    fn ratio(&self) -> Option<f64> {
        let limit = self.old_limit.filter(|&bytes| bytes > 0)?;
        // An old generation with a part of the heap to itself can be full while the rest is empty,
        // and it fills with garbage to the brim before each full collection.
        let used = if limit < self.limit? { self.old_after_full } else { self.after_any };
        Some(used? as f64 / limit as f64)
    }
}
