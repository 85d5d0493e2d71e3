//! Reads each collector's record of its latest collection, which its MXBean calls `LastGcInfo`.

use crate::{
    Jvm,
    heap_state::HeapState,
    managers::{cycle_kind, pool_role},
    search::is_allocated,
    service::MemoryService,
};
use model::{Collector, Pool, Usage, text::Name};
use process::Memory;

/// Of a `MemoryUsage`: the initial, used, committed and largest size.
const USAGE_WORDS: usize = 4;

pub struct Manager {
    pub name: Name,
    /// Where it points at the record of the last collection, and at that of the one in progress.
    slots: [u64; 2],
}

/// Times are on the clock of the MXBeans.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Record {
    /// The first collection has 1.
    pub number: u64,
    pub begin_ns: u64,
    pub end_ns: u64,
    sizes: [u64; 2],
}

impl Manager {
    /// Those of the collector. A record is known by having room for just the VM's pools.
    pub fn all(jvm: &Jvm, service: &MemoryService) -> Vec<Self> {
        let is_record = |address: u64| {
            let words = || jvm.memory.first_words::<6>(address);
            is_allocated(address)
                && matches!(words(), [.., before, after, pools]
                    if is_allocated(before) && is_allocated(after)
                        && pools as u32 as usize == service.pools.len())
        };
        let collectors = service.managers.iter().filter(|(name, _)| !name.ends_with("Manager"));
        let found = collectors.filter_map(|(name, manager)| {
            // A lock lies between the two.
            let words = jvm.memory.first_words::<32>(*manager);
            let at = words.array_windows().position(|&[a, _, b]| is_record(a) && is_record(b))?;
            let slots = [at, at + 2].map(|at| manager.wrapping_add(8 * at as u64));
            Some(Self { name: name.clone(), slots })
        });
        let mut found = Vec::from_iter(found);
        // Before JDK 17, ZGC's one record runs from a cycle's first pause to its last.
        if matches!(jvm.collector, Collector::Z { .. }) && !found.iter().any(Self::books_cycles) {
            found.clear();
        }
        found
    }

    pub fn books_cycles(&self) -> bool {
        cycle_kind(&self.name).is_some()
    }

    /// The last that has ended, and the one in progress.
    pub fn records(&self, memory: &impl Memory) -> Option<(Record, Option<Record>)> {
        let [last, current] = self.slots.map(|slot| {
            let mut words = [0u64; 5];
            memory.read(memory.word(slot).ok()?, bytemuck::cast_slice_mut(&mut words)).ok()?;
            let [number, begin_ns, end_ns, before, after] = words;
            Some(Record { number, begin_ns, end_ns, sizes: [before, after] })
        });
        let last = last?;
        Some((last, Some(current?).filter(|it| it.number > last.number && it.begin_ns != 0)))
    }
}

impl Record {
    /// The pools before and after.
    pub fn states(&self, memory: &impl Memory, pools: &[Name]) -> [HeapState; 2] {
        self.sizes.map(|address| {
            let mut sizes = vec![[0u64; USAGE_WORDS]; pools.len()];
            if memory.read(address, bytemuck::cast_slice_mut(&mut sizes)).is_err() {
                return HeapState::default();
            }
            let pools =
                pools.iter().zip(sizes).map(|(name, [_, used_bytes, committed_bytes, _])| {
                    let usage = Usage { used_bytes, committed_bytes };
                    Pool { name: name.clone(), role: pool_role(name), usage, limit_bytes: None }
                });
            let pools = Vec::from_iter(pools);
            // Some managers of short pauses take no sizes.
            let is_taken = pools.iter().any(|it| it.usage.committed_bytes > 0)
                // No table has their order, but the VM holds each to this.
                && pools.iter().all(|it| it.usage.used_bytes <= it.usage.committed_bytes);
            HeapState { pools: if is_taken { pools } else { Vec::new() }, ..HeapState::default() }
        })
    }
}
