//! Reads on from a point, so that it tells of the next objects too.
//!
//! The next header costs a small part of what a hunt does. So where most objects are alike, a rare
//! class among them is met many times as often. Each byte is as likely as any other to be in a stretch:
//! its length is fixed before it is drawn, it goes round the buffer's end, and what is not reached gets
//! a point of its own.

use crate::{
    Peek,
    shape::{Hunt, Shape, ShapeLayout},
    weigh::Filled,
};
use bytemuck::{Pod, Zeroable};

pub const MAX_OBJECTS: u64 = 16;
/// Each is a record for the agent.
pub const MAX_RUNS: u64 = 4;
/// A shorter stretch tells too little more than one byte does.
const SHORTEST: u64 = 256;
const LONGEST: u64 = 64 << 10;

/// A length at which about nine stretches in ten are read to their end.
///
/// Threads race on it. Any length is fair.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Reach(u64);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Stretch {
    buffer: u64,
    buffer_bytes: u64,
    /// Of the first byte that has not been told, and how many are left from there.
    offset: u64,
    pub left: u64,
    /// The object at that byte, and its bytes from there on: 0 if it has not been read.
    pub shape: Shape,
    rest: u64,
    unread_objects: u64,
    object_class: u64,
}

impl Reach {
    #[inline(always)]
    pub fn bytes(self) -> u64 {
        if self.0 < SHORTEST { 1 } else { self.0 }
    }

    #[inline(always)]
    pub fn note(&mut self, ended: &Stretch) {
        let next = if ended.left == 0 { self.0 + self.0 / 32 } else { self.0 - self.0 / 4 };
        self.0 = next.clamp(SHORTEST * 3 / 4, LONGEST);
    }
}

impl Stretch {
    /// From the byte at `offset`, whose object the hunt has found.
    #[inline(always)]
    pub fn new(filled: &Filled, offset: u64, bytes: u64, hunt: &Hunt) -> Self {
        Self {
            buffer: filled.start,
            buffer_bytes: filled.bytes,
            offset,
            left: bytes,
            shape: hunt.found,
            rest: hunt.rest.max(1),
            unread_objects: if hunt.rest == 0 { 0 } else { MAX_OBJECTS - 1 },
            object_class: hunt.object_class,
        }
    }

    /// Returns how many of the next bytes are in objects like `shape`, and leaves it at the next kind.
    /// 0 if no more can be told.
    #[inline(always)]
    pub fn run(&mut self, vm: &ShapeLayout, memory: &impl Peek) -> u64 {
        let (kind, before) = (self.shape.rounded(), self.left);
        for _ in 0..MAX_OBJECTS {
            if self.step(vm, memory).is_none() || self.shape.rounded() != kind {
                break;
            }
        }
        before.wrapping_sub(self.left)
    }

    /// The offset of any one of the bytes that are left.
    #[inline(always)]
    pub fn draw(&self, random: u32) -> u64 {
        self.offset.wrapping_add(u64::from(random) % self.left.max(1)) % self.buffer_bytes.max(1)
    }

    /// Passes one object, and reads the next.
    #[inline(always)]
    fn step(&mut self, vm: &ShapeLayout, memory: &impl Peek) -> Option<()> {
        let to_end = self.buffer_bytes.saturating_sub(self.offset);
        let passed = core::mem::take(&mut self.rest).min(self.left).min(to_end);
        self.left -= passed;
        self.offset = if passed == to_end { 0 } else { self.offset + passed };
        (passed != 0 && self.left != 0).then_some(())?;
        self.unread_objects = self.unread_objects.checked_sub(1)?;

        let object = self.buffer.wrapping_add(self.offset);
        let class = vm.class.of(memory, object)?;
        // A collection may have written over it.
        if class != self.shape.class {
            (memory.at(class, vm.first_ancestor) == Some(self.object_class)).then_some(())?;
        }
        let (size, is_open) = vm.size(memory, object, class)?;
        (!is_open).then(|| (self.shape, self.rest) = (Shape { class, size }, size))
    }
}
