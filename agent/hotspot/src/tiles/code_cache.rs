//! The code cache's heaps, block by block.

use super::off_heap::{OffHeap, Survey};
use crate::{Jvm, pools};
use anyhow::Result;
use model::{TileKind, text::Name};
use process::{Memory, PageCache};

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
        let memory = jvm.member(heap, "CodeHeap::_memory")?;
        let layout = CodeHeap {
            low: jvm.member(memory, "VirtualSpace::_low")?,
            high: jvm.member(memory, "VirtualSpace::_high")?,
            log2_segment: jvm
                .memory
                .number(jvm.member(heap, "CodeHeap::_log2_segment_size")?, 4)?
                .min(16),
            length_field: jvm.structs.field("HeapBlock::Header::_length")?,
            used_field: jvm.structs.field("HeapBlock::Header::_used")?,
        };
        let used = pools::code_heap_used(jvm, heap).ok();
        Ok(OffHeap::new(&name, TileKind::Code, used, move |memory| layout.survey(memory)))
    };
    pools::code_heaps(jvm)?.into_iter().map(space).collect()
}

impl CodeHeap {
    pub fn survey(&self, memory: &impl Memory) -> Survey {
        let mut survey = Survey::default();
        survey.is_torn = self.walk(&PageCache::new(memory), &mut survey).is_none();
        survey
    }

    fn walk(&self, memory: &impl Memory, survey: &mut Survey) -> Option<()> {
        let low = memory.word(self.low).ok()?;
        survey.length = memory.word(self.high).ok()?.checked_sub(low)?;
        survey.committed.push(0..survey.length);
        let mut offset = 0;
        for _ in 0..MAX_BLOCKS {
            let field =
                |field: u64, bytes| memory.number((low + offset).wrapping_add(field), bytes).ok();
            // Memory past the last block has never been written.
            let segments = if offset < survey.length { field(self.length_field, 4)? } else { 0 };
            if segments == 0 {
                return Some(());
            }
            let end = offset
                .checked_add(segments << self.log2_segment)
                .filter(|&it| it <= survey.length)?;
            if field(self.used_field, 1)? != 0 {
                survey.add_used(offset..end);
            }
            offset = end;
        }
        None
    }
}
