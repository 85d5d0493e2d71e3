//! What a collector leaves behind about one object: its space, its mark, and where it is going.

use crate::{Peek, code::Span};
use bytemuck::{Pod, Zeroable};

const LOCK_BITS: u64 = 3;

// The bits of a G1 region's type.
const YOUNG_REGION: u32 = 2;
const HUMONGOUS_REGION: u32 = 4;

/// How a full collection says where an object is going.
pub mod forwarding {
    /// An address in the header.
    pub const PLAIN: u64 = 0;
    /// In the header, as words from the heap's start.
    pub const RELATIVE: u64 = 1;
    /// Parallel before JDK 23: to be summed from its tables.
    pub const SUMMARY: u64 = 2;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Space {
    Young,
    Old,
    /// Never copied by a young collection, but any of them may free it.
    Humongous,
    Free,
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct HeapLayout {
    pub whole: Span,
    /// The young generation, where it has a fixed place.
    pub young: Span,
    /// Else the table of regions, indexed by `address >> log2_region`, and a region's type field.
    pub regions: u64,
    pub log2_region: u64,
    pub region_type: u64,
    /// G1's tops at mark start: a table that is indexed likewise, or else a region's field.
    pub mark_tops: u64,
    pub mark_top_field: u64,
    pub log2_alignment: u64,
    /// A header bit for an object that could not be copied. Before JDK 24 there is none.
    pub self_forwarded: u64,
    /// Where an object's class is: the offset of 32 bits, and the mask of those that hold it.
    pub class_field: u64,
    pub class_mask: u64,
    pub forwarding: u64,
    /// The header bits of a relative forwarding, and the address that it counts from.
    pub relative_mask: u64,
    pub relative_base: u64,
    pub summary: Summary,
}

/// Parallel's tables: a record for each 512 KiB, a count of live words for each 1 KiB block, and
/// bitmaps of the first and last words of live objects.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Summary {
    pub regions: u64,
    pub blocks: u64,
    pub first_words: u64,
    pub last_words: u64,
}

impl Summary {
    pub const LOG2_REGION: u64 = 19;
    pub const LOG2_BLOCK: u64 = 10;
    pub const RECORD_BYTES: u64 = 40;
}

impl HeapLayout {
    #[inline(always)]
    pub fn space(&self, memory: &impl Peek, object: u64) -> Option<Space> {
        if !self.whole.contains(object) {
            return None;
        }
        if self.regions == 0 {
            return Some(if self.young.contains(object) { Space::Young } else { Space::Old });
        }
        let region = self.region_entry(memory, self.regions, object)?;
        Some(match memory.at::<u32>(region, self.region_type)? {
            0 => Space::Free,
            tag if tag & HUMONGOUS_REGION != 0 => Space::Humongous,
            tag if tag & YOUNG_REGION != 0 => Space::Young,
            _ => Space::Old,
        })
    }

    /// G1 marks only below this address of the object's region, and takes all the rest to be live:
    /// what is newer than the marking, and from JDK 22 on the regions that it means to evacuate.
    #[inline(always)]
    pub fn top_at_mark_start(&self, memory: &impl Peek, object: u64) -> Option<u64> {
        if self.mark_tops != 0 {
            return self.region_entry(memory, self.mark_tops, object);
        }
        memory.at(self.region_entry(memory, self.regions, object)?, self.mark_top_field)
    }

    #[inline(always)]
    fn region_entry(&self, memory: &impl Peek, table: u64, object: u64) -> Option<u64> {
        memory.at(table, (object >> (self.log2_region & 63)) << 3)
    }

    #[inline(always)]
    pub fn class(&self, memory: &impl Peek, object: u64) -> Option<u32> {
        Some(memory.at::<u32>(object, self.class_field)? & self.class_mask as u32)
    }

    /// Where an evacuation has put the object with this header; `None` if it did not reach it.
    #[inline(always)]
    pub fn copy(&self, object: u64, header: u64) -> Option<u64> {
        if header & self.self_forwarded != 0 {
            return Some(object);
        }
        (header & LOCK_BITS == LOCK_BITS).then_some(header & !LOCK_BITS)
    }

    /// With no `bitmap`, the mark is in the header.
    #[inline(always)]
    pub fn is_marked(&self, memory: &impl Peek, object: u64, bitmap: u64) -> Option<bool> {
        if bitmap == 0 {
            return Some(memory.peek::<u64>(object)? & LOCK_BITS == LOCK_BITS);
        }
        let bit = object.wrapping_sub(self.whole.start) >> (self.log2_alignment & 63);
        // A page in which nothing was ever marked is not resident, and so cannot be read.
        Some(memory.at::<u8>(bitmap, bit >> 3).unwrap_or(0) >> (bit & 7) & 1 == 1)
    }

    /// Where a full collection puts a live object.
    #[inline(always)]
    pub fn destination(&self, memory: &impl Peek, object: u64) -> Option<u64> {
        if self.forwarding == forwarding::SUMMARY {
            return self.summed_destination(memory, object);
        }
        let header: u64 = memory.peek(object)?;
        Some(match self.forwarding {
            _ if header & LOCK_BITS != LOCK_BITS => object,
            forwarding::PLAIN => header & !LOCK_BITS,
            _ => self.relative_base.wrapping_add((header & self.relative_mask) >> 2 << 3),
        })
    }

    #[inline(always)]
    fn summed_destination(&self, memory: &impl Peek, object: u64) -> Option<u64> {
        let (tables, offset) = (&self.summary, object.wrapping_sub(self.whole.start));
        let record = (offset >> Summary::LOG2_REGION) * Summary::RECORD_BYTES;
        let [destination, _, _, sizes]: [u64; 4] = memory.at(tables.regions, record)?;
        // The rest of an object that began earlier, and those that begin here.
        let live_words = (sizes & 0xffff_ffff) + (sizes >> 32 & 0x7ff_ffff);
        if live_words << 3 == 1 << Summary::LOG2_REGION {
            return Some(destination.wrapping_add(offset % (1 << Summary::LOG2_REGION)));
        }
        let block = offset >> Summary::LOG2_BLOCK;
        let before_block: u16 = memory.at(tables.blocks, block * 2)?;
        let in_block = live_words_before(
            memory.at(tables.first_words, block * 16)?,
            memory.at(tables.last_words, block * 16).unwrap_or_default(),
            offset >> 3 & 127,
        );
        Some(destination.wrapping_add((u64::from(before_block) + in_block) << 3))
    }
}

/// The words of the objects that lie wholly in a block of 128 words, below word number `limit`.
#[inline(always)]
pub fn live_words_before(firsts: [u64; 2], lasts: [u64; 2], limit: u64) -> u64 {
    let below = (1u64 << (limit & 63)) - 1;
    let [low_mask, high_mask] = if limit < 64 { [below, 0] } else { [u64::MAX, below] };
    let [first_low, first_high] = [firsts[0] & low_mask, firsts[1] & high_mask];
    // A last word below the lowest first word ends an object from an earlier block.
    let from_lowest = |bits: u64| bits | bits.wrapping_neg();
    let last_low = lasts[0] & low_mask & from_lowest(first_low);
    let last_high =
        lasts[1] & high_mask & if first_low == 0 { from_lowest(first_high) } else { u64::MAX };
    // Each `2 * last - first` sets one object's bits.
    let (low, borrow) = (last_low << 1).overflowing_sub(first_low);
    let high =
        (last_high << 1 | last_low >> 63).wrapping_sub(first_high).wrapping_sub(borrow.into());
    u64::from(low.count_ones() + high.count_ones())
}
