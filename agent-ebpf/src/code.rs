//! The VM's generated code: which blob holds an address, and how far a frame is built.

use crate::{IS_AARCH64, Peek, aarch64};
use bytemuck::{Pod, Zeroable};

pub const MAX_CODE_HEAPS: usize = 4;

/// Each hop goes back by up to 254 segments of 64 bytes or more.
const MAX_HOPS: usize = 32;
const FREE_SEGMENT: u8 = 0xff;

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Span {
    pub start: u64,
    pub length: u64,
}

impl Span {
    #[inline(always)]
    pub const fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.length
    }
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct CodeHeap {
    pub span: Span,
    /// A byte for each segment: how many segments further back its block goes on.
    pub segment_map: u64,
}

/// A field of a blob that names a place. JDKs differ in how.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Place {
    pub field: u64,
    /// 8 for a pointer; 2 or 4 for a distance.
    pub bytes: u64,
}

impl Place {
    /// A distance counts from `origin`.
    #[inline(always)]
    pub fn find(&self, memory: &impl Peek, blob: u64, origin: u64) -> Option<u64> {
        let word: u64 = memory.at(blob, self.field)?;
        Some(match self.bytes {
            2 => origin.wrapping_add(word & 0xffff),
            4 => origin.wrapping_add(word & 0xffff_ffff),
            _ => word,
        })
    }
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct CodeLayout {
    pub interpreter: Span,
    pub heaps: [CodeHeap; MAX_CODE_HEAPS],
    pub log2_segment: u64,
    pub block_header_bytes: u64,
    /// A blob whose header has this size is a compiled method.
    pub nmethod_bytes: u64,
    // The rest are fields of a blob.
    pub header_size: u64,
    pub frame_words: u64,
    pub frame_complete: u64,
    pub compile_id: u64,
    pub stubs: u64,
    pub original_pc: u64,
    pub code: Place,
    pub verified_entry: Place,
}

/// How much of its frame a method has on the stack.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Built {
    /// On aarch64 that is still in its register, until the frame pointer is saved.
    ReturnAddress,
    /// The caller's frame pointer too.
    FramePointer,
    /// All the room, but the caller's frame pointer may still be only in its register.
    Room,
    Whole,
}

impl CodeLayout {
    #[inline(always)]
    pub fn heap_of(&self, pc: u64) -> Option<&CodeHeap> {
        self.heaps.iter().find(|heap| heap.span.contains(pc))
    }

    #[inline(always)]
    pub fn blob_at(&self, memory: &impl Peek, pc: u64) -> Option<u64> {
        let heap = self.heap_of(pc)?;
        let shift = self.log2_segment & 63;
        let mut segment = pc.wrapping_sub(heap.span.start) >> shift;
        for _ in 0..MAX_HOPS {
            match memory.at::<u8>(heap.segment_map, segment)? {
                0 => {
                    let block = heap.span.start.wrapping_add(segment << shift);
                    return Some(block.wrapping_add(self.block_header_bytes));
                }
                FREE_SEGMENT => return None,
                back => segment = segment.wrapping_sub(back.into()),
            }
        }
        None
    }

    /// For a compiled method that was interrupted at `pc`.
    #[inline(always)]
    pub fn built(&self, memory: &impl Peek, blob: u64, pc: u64) -> Option<Built> {
        let code = self.code.find(memory, blob, blob)?;
        let complete: i16 = memory.at(blob, self.frame_complete)?;
        let is_past_prologue = pc.wrapping_sub(code) as i64 >= complete.into();
        if IS_AARCH64 && is_past_prologue {
            return Some(aarch64::in_body(&memory.peek(pc)?));
        } else if IS_AARCH64 {
            let entry = self.verified_entry.find(memory, blob, code)?;
            return aarch64::in_prologue(&memory.peek(entry)?, pc.saturating_sub(entry) / 4);
        }
        let [before, next, later]: [u64; 3] = memory.peek(pc.wrapping_sub(8))?;
        Some(if is_past_prologue {
            in_body(next, later)
        } else if pc <= self.verified_entry.find(memory, blob, code)? {
            Built::ReturnAddress
        } else {
            in_prologue((before >> 56) as u8, next)
        })
    }

    /// Whether `pc` is where a call from generated code returns to.
    #[inline(always)]
    pub fn is_return_address(&self, memory: &impl Peek, pc: u64) -> bool {
        let follows_call = |before: u64| match IS_AARCH64 {
            true => aarch64::is_call((before >> 32) as u32),
            // `call rel32`, or `call r10`
            false => (before >> 24) as u8 == 0xe8 || before >> 40 == 0xd2_ff41,
        };
        // The interpreter makes its return addresses itself.
        self.interpreter.contains(pc)
            || self.heap_of(pc).is_some()
                && memory.peek(pc.wrapping_sub(8)).is_some_and(follows_call)
    }
}

/// `next` holds the next eight bytes of code, the first lowest.
#[inline(always)]
fn in_prologue(last_byte: u8, next: u64) -> Built {
    const PUSH_RBP: u8 = 0x55;
    match next & 0xff_ffff {
        // `mov [rsp - n], eax`, which tries the stack
        0x24_8489 => Built::ReturnAddress,
        _ if next as u8 == PUSH_RBP => Built::ReturnAddress,
        // `mov rbp, rsp`
        0xec_8b48 => Built::FramePointer,
        // `sub rsp, n`, after `push rbp` or that `mov`
        0xec_8348 | 0xec_8148 if matches!(last_byte, PUSH_RBP | 0xec) => Built::FramePointer,
        0xec_8348 | 0xec_8148 => Built::ReturnAddress,
        _ => Built::Room,
    }
}

/// A method ends with `pop rbp`, a poll for a safepoint, and `ret`.
#[inline(always)]
fn in_body(next: u64, later: u64) -> Built {
    const RET: u8 = 0xc3;
    /// `test [r10], eax` and `ret`
    const TEST_R10_RET: u32 = 0xc302_8541;
    let has_left = next as u8 == RET
        // `cmp rsp, [r15 + n]`, and the `ja` after it
        || matches!(next & 0xff_ffff, 0xa7_3b49 | 0x67_3b49)
        // That `ja`, or `test [rip + n], eax`
        || matches!(next as u16, 0x870f | 0x0585) && (next >> 48) as u8 == RET
        || next as u32 == TEST_R10_RET
        // `mov r10, [r15 + n]`, or `mov r10, n`, before that test
        || next & 0xff_ffff == 0x97_8b4d && (next >> 56 | later << 8) as u32 == TEST_R10_RET
        || next as u16 == 0xba49 && (later >> 16) as u32 == TEST_R10_RET;
    match next as u8 {
        0x5d => Built::FramePointer,
        _ if has_left => Built::ReturnAddress,
        _ => Built::Whole,
    }
}
