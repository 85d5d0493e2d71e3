//! Tells whether a thread's loop keeps step with its buffers.
//!
//! Each hit then follows from those before it. They come back to the same few objects of the loop,
//! so its witnesses are no fair draw.

use crate::metadata::mix;
use bytemuck::{Pod, Zeroable};

/// The bit of a phase that says that its own hit was foreseen.
pub const FORESEEN: u64 = 1;

const SLOTS: usize = 1024;
/// Of 64 hits. A collection throws a few out of step.
const LEAST_FORESEEN: u32 = 56;

/// What came next, by the hash of the hits before it. Threads race on it, which loses a guess.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Sequels([u8; SLOTS]);

/// One thread's.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Rhythm {
    /// An odd byte for each of the last eight hits.
    recent: u64,
    /// A bit for each of the last hits.
    foreseen: u64,
}

impl Rhythm {
    /// Some hits went by unseen.
    #[inline(always)]
    pub fn interrupt(&mut self) {
        self.recent = 0;
    }

    /// For a hit at `place`, after which the thread's buffer has this `capacity`.
    #[inline(always)]
    pub fn note(&mut self, sequels: &mut Sequels, place: u64, capacity: u64) {
        let beat = (mix(place, capacity) >> 32) as u8 | 1;
        if self.recent >> 56 != 0 {
            // Or the mask moves ahead of an exclusive or, after which Linux 6.1 knows no bound.
            let hash = core::hint::black_box(mix(0, self.recent) >> 32) as usize;
            // In two slots, as another part of the loop may have one of them too.
            let (one, other) = (hash % SLOTS, (hash >> 16) % SLOTS);
            let is_foreseen = (sequels.0[one] == beat) | (sequels.0[other] == beat);
            (sequels.0[one], sequels.0[other]) = (beat, beat);
            self.foreseen = self.foreseen << 1 | u64::from(is_foreseen);
        }
        self.recent = self.recent << 8 | u64::from(beat);
    }

    /// Tells where in its loop the thread is. 0 unless it keeps step.
    #[inline(always)]
    pub fn phase(&self) -> u64 {
        let phase = self.recent & !FORESEEN | self.foreseen & FORESEEN;
        if self.foreseen.count_ones() >= LEAST_FORESEEN { phase } else { 0 }
    }
}
