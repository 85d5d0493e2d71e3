//! Remembers the compiled frames that walks have been through.
//!
//! Finding a frame's code and size takes eight reads, most of them cache misses. Checking what was
//! found before takes one.

use crate::{Peek, code::CodeLayout, metadata::mix};
use bytemuck::{Pod, Zeroable};

pub const KNOWN_FRAMES: u32 = 4096;
/// The bits of a seal that tell most other frames from this one without a read.
const QUICK: u64 = 0xffff;

/// By return address. CPUs may write one at once; the seal then fits neither's figures.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct KnownFrame {
    seal: u64,
    /// From its code's blob to the return address.
    pub distance: u32,
    pub words: u32,
}

impl KnownFrame {
    #[inline(always)]
    pub fn slot(pc: u64) -> u32 {
        (mix(0, pc) >> 32) as u32 % KNOWN_FRAMES
    }

    /// `salt` tells one JVM from another, and a while from the next: freed code may keep its header.
    #[inline(always)]
    pub fn new(salt: u64, pc: u64, compile_id: u32, distance: u32, words: u32) -> Self {
        let place = mix(salt, pc);
        let all = mix(mix(place, compile_id.into()), u64::from(distance) << 32 | u64::from(words));
        Self { seal: all & !QUICK | place & QUICK, distance, words }
    }

    /// Its compilation's id, if it is the frame that returns to `pc` and that code is still there.
    #[inline(always)]
    pub fn check(self, vm: &CodeLayout, memory: &impl Peek, salt: u64, pc: u64) -> Option<u32> {
        ((mix(salt, pc) ^ self.seal) & QUICK == 0).then_some(())?;
        let compile_id = memory.at(pc.wrapping_sub(self.distance.into()), vm.compile_id)?;
        (Self::new(salt, pc, compile_id, self.distance, self.words).seal == self.seal)
            .then_some(compile_id)
    }
}
