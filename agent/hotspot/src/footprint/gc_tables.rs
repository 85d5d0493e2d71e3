//! Finds the collector's card tables, offset tables and bitmaps.
//!
//! vmStructs has few of them. Each is a reservation of whole pages that has a byte or a bit for so
//! many bytes of the heap, and whose bounds lie in an object that the collector points at.

use crate::Jvm;
use process::{Memory, PageCache};
use std::{collections::HashSet, ops::Range};

/// From the heap's own object, which is large: to a generation, its offset table, and that one's space.
const WORDS_BY_DEPTH: [usize; 4] = [512, 64, 32, 16];
const MAX_OBJECTS: usize = 4096;
const PAGE: u64 = 4096;
/// What a table's size can be rounded up by.
const ROUNDING: u64 = 64 << 10;
/// The bytes of heap for each byte of a bitmap, and of a card table.
const RATIOS: [u64; 2] = [64, 512];

pub fn find(jvm: &Jvm, heap: &Range<u64>) -> Vec<Range<u64>> {
    let memory = PageCache::new(&jvm.memory);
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
            tables.extend(words[..read].array_windows().filter_map(|&pair| table(pair, heap)));
            // What malloc gives is never at the start of a page, and reading elsewhere could touch one.
            let is_object = |it: &&u64| it.is_multiple_of(16) && !it.is_multiple_of(PAGE);
            let pointers = words[..read].iter().filter(is_object);
            next.extend(
                pointers.filter(|it| (1 << 20..1 << 48).contains(*it) && !heap.contains(it)),
            );
        }
        objects = std::mem::take(&mut next);
    }
    tables
}

/// Two words that are a table's bounds, or its start and its size in bytes or words.
fn table([first, second]: [u64; 2], heap: &Range<u64>) -> Option<Range<u64>> {
    let heap_bytes = heap.end - heap.start;
    let is_page = |it: u64| it.is_multiple_of(PAGE) && (1 << 32..1 << 48).contains(&it);
    let fits = |bytes: &u64| {
        RATIOS.iter().any(|ratio| bytes.wrapping_sub(heap_bytes / ratio) <= ROUNDING) && *bytes > 0
    };
    let sized = |start: u64, size: u64| {
        let bytes = [size, size.saturating_mul(8)].into_iter().find(fits)?;
        is_page(start).then(|| start..start + bytes)
    };
    // One for a single generation has a size of its own.
    let sizes = (heap_bytes / 4096).max(1)..=heap_bytes / 16;
    let bounded = is_page(first) && is_page(second) && sizes.contains(&second.wrapping_sub(first));
    let found = bounded.then_some(first..second).or(sized(first, second)).or(sized(second, first));
    found.filter(|it| it.end <= heap.start || it.start >= heap.end)
}
