//! Finds the collector's card tables, offset tables and bitmaps.
//!
//! vmStructs has few of them. Each is a reservation of whole pages that has a byte or a bit for so
//! many bytes of the heap, and whose bounds lie in an object that the collector points at.

use crate::{Jvm, search::is_allocated};
use model::Collector;
use process::{Memory, PageCache, residency::Residency};
use std::{collections::HashSet, ops::Range};

/// From the heap's own object, which is large: to a generation, its offset table, and that one's space.
const WORDS_BY_DEPTH: [usize; 4] = [1024, 64, 32, 16];
const MAX_OBJECTS: usize = 4096;
const PAGE: u64 = 4096;
/// What a table's size can be rounded up by.
const ROUNDING: u64 = 2 * PAGE;
/// The bytes of heap for each byte of a card table, and of bitmaps with one and two bits for a word.
const CARD: u64 = 512;
const RATIOS: [u64; 3] = [CARD, 64, 32];

pub fn find(jvm: &Jvm, heap: &Range<u64>, residency: &mut Residency) -> Vec<Range<u64>> {
    if heap.is_empty() {
        return Vec::new();
    }
    let (memory, sizes) = (PageCache::new(&jvm.memory), sizes(jvm, heap.end - heap.start));
    let statics =
        ["_ZN17PSParallelCompact12_mark_bitmapE", "_ZN17PSParallelCompact13_summary_dataE"];
    let pointed = ["Universe::_collectedHeap", "BarrierSet::_barrier_set"];
    let mut objects = Vec::from_iter(pointed.iter().flat_map(|name| jvm.static_word(name)));
    let mut next = Vec::from_iter(statics.iter().flat_map(|name| jvm.symbol(name)));
    let (mut seen, mut tables) = (HashSet::new(), Vec::new());
    for length in WORDS_BY_DEPTH {
        let mut words = vec![0u64; length];
        for object in objects.into_iter().filter(|&it| seen.len() < MAX_OBJECTS && seen.insert(it))
        {
            let read = memory.read_some(object, bytemuck::cast_slice_mut(&mut words)) / 8;
            tables.extend(words[..read].array_windows().filter_map(|&pair| table(pair, &sizes)));
            let pointers =
                words[..read].iter().copied().filter(|it| is_allocated(*it) && !heap.contains(it));
            // The start of a page is seldom malloc's, and reading a table there could touch it.
            let mut is_in_use = |it: u64| residency.count(it..it + PAGE).own_bytes > 0;
            next.extend(pointers.filter(|&it| !it.is_multiple_of(PAGE) || is_in_use(it)));
        }
        objects = std::mem::take(&mut next);
    }
    tables
}

/// In bytes, before they are rounded up.
fn sizes(jvm: &Jvm, heap_bytes: u64) -> Vec<u64> {
    let flag = |name| jvm.flags.with_origin(name).map(|it| it.0);
    let old_offsets = flag("MaxNewSize").map(|young| heap_bytes.saturating_sub(young) / CARD);
    let mark_stack = flag("MarkStackSize").filter(|_| jvm.collector == Collector::G1);
    let others = [old_offsets, mark_stack.map(|entries| entries.saturating_mul(8))];
    let all = RATIOS.iter().map(|ratio| heap_bytes / ratio).chain(others.into_iter().flatten());
    all.filter(|&bytes| bytes > PAGE).collect()
}

/// Two words that are a table's bounds, or its start and its size in bytes or words.
fn table([first, second]: [u64; 2], sizes: &[u64]) -> Option<Range<u64>> {
    let is_start = |it: u64| it.is_multiple_of(PAGE) && (1 << 32..1 << 48).contains(&it);
    let fits = |bytes: u64| sizes.iter().any(|&size| bytes.wrapping_sub(size) <= ROUNDING);
    let readings = [
        (first, second.wrapping_sub(first)),
        (first, second),
        (first, second.saturating_mul(8)),
        (second, first),
    ];
    let (start, bytes) =
        readings.into_iter().find(|&(start, bytes)| is_start(start) && fits(bytes))?;
    Some(start..start.checked_add(bytes)?)
}
