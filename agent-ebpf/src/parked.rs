//! The outer frames of a virtual thread, which stay in the heap until it returns to them.
//!
//! They lie in a chain of chunks, laid out as on a stack. Only the interpreter's links differ: they
//! count words, as a chunk can move.

use crate::{IS_AARCH64, Peek};
use bytemuck::{Pod, Zeroable};

// Of a continuation's entry on the carrier's stack: after the platform's part and a link, and then a chunk.
const CONTINUATION: u64 = 16;
const FLAGS_AND_ARGUMENTS: u64 = 32;
const IS_VIRTUAL: u32 = 1;
/// Of the words of arguments that a compiled method takes on the stack.
const MAX_PAIRS: u32 = 6;

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct ParkedLayout {
    /// Where a frame returns to if its caller is parked; 0 without virtual threads.
    pub return_barrier: u64,
    /// The address of where the outermost returns to, which the VM sets for its first virtual thread.
    pub entry_return: u64,
    /// A field of a continuation.
    pub tail: u64,
    // Fields of a chunk. `sp` and `bottom` count words from `frames`.
    pub parent: u64,
    pub pc: u64,
    pub sp: u64,
    pub bottom: u64,
    pub frames: u64,
    pub references: ReferenceBits,
}

/// A reference is `base + ((word & mask) << left)`, once any colour is shifted out of it.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct ReferenceBits {
    pub mask: u64,
    pub left: u64,
    pub base: u64,
    pub has_low_colour: u64,
}

pub struct Chunk {
    pub pc: u64,
    pub sp: u64,
    pub end: u64,
    /// 0 if it is the outermost.
    pub parent: u64,
}

impl ReferenceBits {
    /// 0 for null.
    #[inline(always)]
    fn follow(&self, memory: &impl Peek, object: u64, field: u64) -> Option<u64> {
        let mut word = memory.at::<u64>(object, field)? & self.mask;
        if self.has_low_colour != 0 {
            // On x86-64 the address starts right above the one of four colour bits that is set.
            let colour = word >> 12 & 0xf;
            word >>= if IS_AARCH64 { 16 } else { 13 + (colour >> 1) - (colour >> 3) };
        }
        Some(if word == 0 { 0 } else { self.base.wrapping_add(word << (self.left & 63)) })
    }
}

impl ParkedLayout {
    /// The continuation's entry, which lies above the arguments at `sp`; and its innermost chunk.
    #[inline(always)]
    pub fn begin(&self, memory: &impl Peek, sp: u64) -> Option<(u64, u64)> {
        let entry = (0..=MAX_PAIRS).find_map(|pairs| {
            let entry = sp.wrapping_add(16 * u64::from(pairs));
            let [flags, words]: [u32; 2] = memory.at(entry, FLAGS_AND_ARGUMENTS)?;
            (flags == IS_VIRTUAL && words.div_ceil(2) == pairs).then_some(entry)
        })?;
        Some((entry, self.references.follow(memory, memory.at(entry, CONTINUATION)?, self.tail)?))
    }

    #[inline(always)]
    pub fn chunk(&self, memory: &impl Peek, chunk: u64) -> Option<Chunk> {
        let place = |field| {
            let words: u32 = memory.at(chunk, field)?;
            Some(chunk.wrapping_add(self.frames).wrapping_add(8 * u64::from(words)))
        };
        Some(Chunk {
            pc: memory.at(chunk, self.pc)?,
            sp: place(self.sp)?,
            end: place(self.bottom)?,
            parent: self.references.follow(memory, chunk, self.parent)?,
        })
    }
}
