//! Finds the object that a byte of a filled buffer belongs to, and tells its class and size.
//!
//! Walking there from the buffer's start would take thousands of reads. So it looks back from the
//! byte for a header: a new object's mark, and beside it the address of a real class.

use crate::{Peek, metadata::mix};
use bytemuck::{Pod, Zeroable};

/// A header is looked for this far back. Larger objects are not told apart.
pub const MAX_SIZE: u64 = 16 << 10;

/// A register that points further below the buffer's top is not worth a read.
const MAX_BUFFER_BYTES: u64 = 32 << 20;

const BLOCK_WORDS: usize = 16;
const BLOCK_BYTES: u64 = 8 * BLOCK_WORDS as u64;
/// Words that look like a mark and are none each cost a read that may fail, which is slow.
const MAX_FALSE_MARKS: u32 = 8;
pub const MAX_STEPS: u32 = (MAX_SIZE / BLOCK_BYTES) as u32 + MAX_FALSE_MARKS + 2;

const UNLOCKED: u64 = 1;
/// Of an instance's layout: its class does not tell its whole size, or has a finalizer.
const IRREGULAR: u64 = 1;

/// An object's class is at `base + ((word >> right & mask) << left)`, by the word at `offset`.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct ClassBits {
    pub offset: u64,
    pub right: u64,
    pub mask: u64,
    pub left: u64,
    pub base: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct ShapeLayout {
    pub class: ClassBits,
    /// The bits of a mark that are the same in every new object that is not locked.
    pub fixed_mark_bits: u64,
    pub array_length: u64,
    pub alignment: u64,
    /// Fields of a class. The first ancestor of each is `Object`.
    pub layout_helper: u64,
    pub first_ancestor: u64,
    /// The field of a thread that has the end of its newest object.
    pub buffer_top: u64,
}

/// All that an object's header tells of it.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct Shape {
    pub class: u64,
    pub size: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Hunt {
    buffer: u64,
    byte: u64,
    /// The highest word that is still to be looked at.
    cursor: u64,
    pub(crate) object_class: u64,
    false_marks: u64,
    /// Its size is 0 until it is found.
    pub found: Shape,
    /// From the byte to that object's end. 0 if the end is not known.
    pub(crate) rest: u64,
}

/// If another hunt overwrites it, a point can be lost: each header is read again before it counts.
pub type Block = [u64; BLOCK_WORDS];

impl ClassBits {
    #[inline(always)]
    pub fn of(&self, memory: &impl Peek, object: u64) -> Option<u64> {
        let word: u64 = memory.at(object, self.offset)?;
        let bits = word >> (self.right & 63) & self.mask;
        (bits != 0).then_some(self.base.wrapping_add(bits << (self.left & 63)))
    }
}

impl Shape {
    /// Any object of over [`MAX_SIZE`].
    pub const LARGE: Self = Self { class: 0, size: MAX_SIZE + 1 };

    /// The same for objects of one class whose sizes agree in their four leading bits.
    #[inline(always)]
    pub fn rounded(self) -> Self {
        if self.size > MAX_SIZE {
            return Self::LARGE;
        }
        let mut dropped = self.size >> 4;
        dropped |= dropped >> 1;
        dropped |= dropped >> 2;
        dropped |= dropped >> 4;
        dropped |= dropped >> 8;
        Self { size: self.size & !dropped, ..self }
    }

    #[inline(always)]
    pub fn hash(self) -> u64 {
        mix(mix(0, self.class), self.size) >> 32
    }
}

impl ShapeLayout {
    /// For the byte at `offset` in a buffer whose first object is of `first_class`.
    #[inline(always)]
    pub fn hunt(
        &self,
        memory: &impl Peek,
        buffer: u64,
        first_class: u64,
        offset: u64,
    ) -> Option<Hunt> {
        // A collection may have freed the buffer since.
        (self.class.of(memory, buffer)? == first_class).then_some(())?;
        let (byte, object_class) =
            (buffer.wrapping_add(offset), memory.at(first_class, self.first_ancestor)?);
        Some(Hunt { buffer, byte, cursor: byte & !7, object_class, ..Hunt::default() })
    }

    /// The object at this address, if it is a new one that ends at `top`.
    #[inline(always)]
    pub fn newest(&self, memory: &impl Peek, object: u64, top: u64) -> Option<Shape> {
        let size = top.wrapping_sub(object);
        (size <= MAX_BUFFER_BYTES && object.is_multiple_of(8)).then_some(())?;
        (memory.peek::<u64>(object)? & self.fixed_mark_bits == UNLOCKED).then_some(())?;
        let class = self.class.of(memory, object)?;
        (self.size(memory, object, class)?.0 == size).then_some(Shape { class, size })
    }

    /// With the object's padding; and whether it may be larger still.
    #[inline(always)]
    pub fn size(&self, memory: &impl Peek, object: u64, class: u64) -> Option<(u64, bool)> {
        self.size_by(memory, class, || memory.at(object, self.array_length))
    }

    /// Likewise, for an object that is an array of `length` if its class is an array's.
    #[inline(always)]
    pub fn size_by(
        &self,
        memory: &impl Peek,
        class: u64,
        length: impl FnOnce() -> Option<u32>,
    ) -> Option<(u64, bool)> {
        // An instance's size; or, if negative, an array's header size and its elements' shift.
        let helper = u64::from(memory.at::<u32>(class, self.layout_helper)?);
        let (size, is_open) = if helper >> 31 == 0 {
            (helper & !7, helper & IRREGULAR != 0)
        } else {
            ((helper >> 16 & 0xff) + (u64::from(length()?) << (helper & 3)), false)
        };
        let padding = self.alignment.wrapping_sub(1);
        Some((size.wrapping_add(padding) & !padding, is_open))
    }
}

impl Hunt {
    /// Reads one block into `words`, and looks at it. `None` once the hunt is over.
    #[inline(always)]
    pub fn step(&mut self, vm: &ShapeLayout, memory: &impl Peek, words: &mut Block) -> Option<()> {
        (self.cursor >= self.buffer).then_some(())?;
        if self.byte.wrapping_sub(self.cursor) >= MAX_SIZE {
            self.found = Shape::LARGE;
            return None;
        }
        let block = self.cursor & !(BLOCK_BYTES - 1);
        memory.copy(block, bytemuck::bytes_of_mut(words))?;
        let last = (self.cursor % BLOCK_BYTES / 8) as usize;
        let is_mark =
            |&index: &usize| index <= last && words[index] & vm.fixed_mark_bits == UNLOCKED;
        let Some(index) = (0..BLOCK_WORDS).rev().find(is_mark) else {
            self.cursor = block.checked_sub(8)?;
            return Some(());
        };
        let object = block + 8 * index as u64;
        self.cursor = object.checked_sub(8).filter(|_| object >= self.buffer)?;
        // A lone 1 among zeros costs no second read, and so is not counted.
        let Some(class) = vm.class.of(memory, object) else { return Some(()) };
        if memory.at(class, vm.first_ancestor) != Some(self.object_class) {
            self.false_marks += 1;
            return (self.false_marks <= MAX_FALSE_MARKS.into()).then_some(());
        }
        let (size, is_open) = vm.size(memory, object, class)?;
        // Else the byte's own object is locked, or has been moved.
        let rest = size.saturating_sub(self.byte.wrapping_sub(object));
        if is_open || rest > 0 {
            (self.found, self.rest) = (Shape { class, size }, if is_open { 0 } else { rest });
        }
        None
    }
}
