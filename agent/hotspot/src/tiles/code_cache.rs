//! The code cache's heaps, block by block.

use super::off_heap::{OffHeap, Survey};
use crate::{Jvm, pools};
use anyhow::Result;
use model::{TileKind, text::Name};
use process::{Memory, PageCache};
use std::ops::Range;

/// The JVM allows a code cache of 2 GiB, and few blocks are under 1 KiB.
const MAX_BLOCKS: usize = 1 << 20;

pub struct CodeHeap {
    /// The addresses of the bounds of what is committed.
    pub low: u64,
    pub high: u64,
    pub log2_segment: u64,
    pub length_field: u64,
    pub used_field: u64,
}

pub(super) fn spaces(jvm: &Jvm) -> Result<Vec<OffHeap>> {
    let space = |(name, heap): (Name, u64)| {
        let (layout, used) = (CodeHeap::new(jvm, heap)?, pools::code_heap_used(jvm, heap).ok());
        Ok(OffHeap::new(&name, TileKind::Code, used, move |memory| layout.survey(memory)))
    };
    pools::code_heaps(jvm)?.into_iter().map(space).collect()
}

impl CodeHeap {
    pub(crate) fn new(jvm: &Jvm, heap: u64) -> Result<Self> {
        let (memory, log2_segment) = (
            jvm.member(heap, "CodeHeap::_memory")?,
            jvm.member(heap, "CodeHeap::_log2_segment_size")?,
        );
        Ok(Self {
            low: jvm.member(memory, "VirtualSpace::_low")?,
            high: jvm.member(memory, "VirtualSpace::_high")?,
            log2_segment: jvm.memory.number(log2_segment, 4)?.min(16),
            length_field: jvm.structs.field("HeapBlock::Header::_length")?,
            used_field: jvm.structs.field("HeapBlock::Header::_used")?,
        })
    }

    pub fn survey(&self, memory: &impl Memory) -> Survey {
        let (memory, mut survey) = (PageCache::new(memory), Survey::default());
        let walk = self.committed(&memory).and_then(|Range { start, end }| {
            survey.length = end - start;
            survey.committed.push(0..survey.length);
            self.walk(&memory, start..end, MAX_BLOCKS, |block| {
                survey.add_used(block.start - start..block.end - start);
                true
            })
        });
        survey.is_torn = walk.is_none();
        survey
    }

    pub(crate) fn committed(&self, memory: &impl Memory) -> Option<Range<u64>> {
        let (low, high) = (memory.word(self.low).ok()?, memory.word(self.high).ok()?);
        (low <= high).then_some(low..high)
    }

    /// Visits those of the first `most` blocks that are in use, while `visit` returns `true`.
    /// `None` unless it has come to the end.
    pub(crate) fn walk(
        &self,
        memory: &impl Memory,
        mut rest: Range<u64>,
        most: usize,
        mut visit: impl FnMut(Range<u64>) -> bool,
    ) -> Option<()> {
        for _ in 0..most {
            let field = |field, bytes| memory.number(rest.start.wrapping_add(field), bytes).ok();
            // Memory past the last block has never been written.
            let segments = if rest.is_empty() { 0 } else { field(self.length_field, 4)? };
            if segments == 0 {
                return Some(());
            }
            let end = rest
                .start
                .checked_add(segments << self.log2_segment)
                .filter(|&it| it <= rest.end)?;
            if field(self.used_field, 1)? != 0 && !visit(rest.start..end) {
                return None;
            }
            rest.start = end;
        }
        None
    }
}
