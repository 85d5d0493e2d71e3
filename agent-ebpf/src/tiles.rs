//! Copies a few fields of each of the heap's regions, pages or spaces.
//!
//! A probe does it at each end of a collection, and the agent does it on its timer. A read costs far
//! more than its bytes do, so there is one for each group of pointers and one for each object.

mod budget;

pub use budget::Budget;

use crate::Peek;
use bytemuck::{Pod, Zeroable, bytes_of_mut};

/// Size of the ring that carries [`Part`]s to the agent.
pub const TILE_RING_BYTES: u32 = 2 << 20;
pub const ROWS_PER_PART: usize = 64;

/// A scan may take `ROUNDS * STEPS_PER_ROUND` steps.
pub const ROUNDS: u32 = 512;
pub const STEPS_PER_ROUND: u32 = 512;

/// The entries that are read at once, and those in a page of memory.
const GROUP: u32 = 32;
const PAGE: u32 = 512;
/// In a table that has a count of its free entries.
const MAX_GROUPS: usize = 2048;
const FOUND: u8 = 1;
const RECALLED: u8 = 2;

/// An object's fields have to lie within this many bytes.
const WINDOW_BYTES: u32 = 512;

/// The first operand of a probe. The second is its memory manager.
pub mod edge {
    pub const BEGIN: u32 = 0;
    pub const END: u32 = 1;
}

/// What becomes of both frames of a collection. It is settled as the collection begins.
pub mod fate {
    pub const UNWATCHED: u32 = 0;
    pub const TAKEN: u32 = 1;
    pub const SKIPPED: u32 = 2;
    pub const LOST: u32 = 3;
}

/// A table of pointers to the VM's objects, and the fields to copy from each.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Table {
    /// If 0, the pointers are at the addresses in `scattered`.
    pub entries: u64,
    pub scattered: [u64; 4],
    /// If not 0, a bitmap of the entries that count.
    pub present_bits: u64,
    /// If not 0, the address of a 32-bit count of the present entries whose tag is 0, which are free.
    /// Once all others have been found, the rest need not be read.
    pub free_count: u64,
    pub count: u32,
    /// Nonzero if pages of it that were never touched are to be taken as null.
    pub is_sparse: u32,
    pub fields: Fields,
}

/// The part of an object that is read, and where in that its tag and words are.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Fields {
    start: u32,
    length: u32,
    tag: u32,
    words: [u32; 3],
}

/// A scan's place in a table.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Cursor {
    /// What is left of the group that is being read, and the entries whose groups are still to come.
    group: Span,
    rest: Span,
    /// The entries whose bits are still to be added to `in_use`.
    uncounted: Span,
    /// The entries whose groups are still to be read ahead of the rest, if they were lately in use.
    unrecalled: Span,
    /// How many entries that are not free are still to be found. `u32::MAX` if that is not known.
    in_use: u32,
    /// A bit for each of `pointers` that counts.
    present: u32,
    /// Nonzero if groups are being taken from the high end, and if the last had only free entries.
    is_descending: u32,
    was_fruitless: u32,
    /// For each group: whether the latest scan to reach it `FOUND` it in use, and whether this one
    /// has `RECALLED` it.
    marks: [u8; MAX_GROUPS],
    pointers: [u64; GROUP as usize],
    window: [u32; WINDOW_BYTES as usize / 4],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Span {
    start: u32,
    end: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Row {
    pub index: u32,
    pub tag: u32,
    pub words: [u64; 3],
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct PartHeader {
    pub target: u32,
    /// Counts from 0 in each scan.
    pub number: u32,
    pub began_ns: u64,
    /// 0 in all but a scan's last part.
    pub ended_ns: u64,
    pub edge: u32,
    /// Nonzero if another collection was under way.
    pub overlaps: u32,
    /// How many frames had been skipped before this one.
    pub skipped_frames: u64,
}

/// Only the rows in use go into the ring.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Part {
    pub header: PartHeader,
    pub rows: [Row; ROWS_PER_PART],
}

/// All that the kernel keeps for one JVM.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Scan {
    pub table: Table,
    /// The memory managers whose collections get frames.
    pub managers: [u64; 4],
    /// The address of the 32-bit cause of the collection under way.
    pub cause: u64,
    pub lost_frames: u64,
    /// What the scans that gave no frame took.
    pub lost_ns: u64,
    pub skipped_frames: u64,
    /// For each of `managers`: the kind of its latest collection, and a [`fate`].
    pub kinds: [u32; 4],
    pub fates: [u32; 4],
    /// A bit for each of `managers` that is collecting.
    pub collecting: u32,
    pub row_count: u32,
    pub has_failed: u64,
    pub budget: Budget,
    pub cursor: Cursor,
    pub part: Part,
}

impl Fields {
    /// From offsets in the object. A row's unused words repeat the first. `None` if they do not fit.
    pub fn new(tag: u64, words: &[u64]) -> Option<Self> {
        let (first, last) = (*words.iter().min()?, *words.iter().max()?);
        let (start, end) = (first.min(tag), last.saturating_add(8).max(tag.saturating_add(4)));
        let is_aligned = words.iter().chain([&tag]).all(|field| field.is_multiple_of(4));
        (is_aligned && words.len() <= 3 && end - start <= WINDOW_BYTES.into()).then_some(Self {
            start: start.try_into().ok()?,
            length: (end - start) as u32,
            tag: (tag - start) as u32,
            words: [0, 1, 2].map(|index| (words.get(index).unwrap_or(&words[0]) - start) as u32),
        })
    }
}

impl Row {
    /// The tag of a row that stands for free entries: those from its index on that have a bit in
    /// its first word.
    pub const ALL_FREE: u32 = u32::MAX;
}

impl Span {
    #[inline(always)]
    fn is_empty(self) -> bool {
        self.start >= self.end
    }

    #[inline(always)]
    fn take_first(&mut self) -> Self {
        let start = self.start;
        self.start = start.saturating_add(GROUP);
        Self { start, end: self.start.min(self.end) }
    }

    #[inline(always)]
    fn take_last(&mut self) -> Self {
        let end = self.end;
        self.end = end.saturating_sub(1) / GROUP * GROUP;
        Self { start: self.end, end }
    }
}

impl Cursor {
    #[inline(always)]
    pub fn begin(&mut self, table: &Table, memory: &impl Peek) {
        let (none, mut free) = (Span { start: 0, end: 0 }, 0u32);
        (self.group, self.rest) = (none, Span { start: 0, end: table.count });
        (self.is_descending, self.was_fruitless) = (0, 0);
        let is_counted = table.free_count != 0
            && memory.copy(table.free_count, bytes_of_mut(&mut free)).is_some();
        (self.uncounted, self.in_use) =
            if is_counted { (self.rest, free.wrapping_neg()) } else { (none, u32::MAX) };
        self.unrecalled = if table.free_count != 0 { self.rest } else { none };
    }

    #[inline(always)]
    pub fn is_over(&self) -> bool {
        self.group.is_empty() && self.rest.is_empty()
    }

    /// Moves on, and gives the row that it passed, if any. `None` if memory is unreadable.
    #[inline(always)]
    pub fn step(&mut self, table: &Table, memory: &impl Peek) -> Option<Option<Row>> {
        if !self.uncounted.is_empty() {
            let (address, mut bits) = (u64::from(self.uncounted.start / 8), 0u64);
            memory.copy(table.present_bits.wrapping_add(address), bytes_of_mut(&mut bits))?;
            self.in_use = self.in_use.wrapping_add(bits.count_ones());
            self.uncounted.start = self.uncounted.start.saturating_add(u64::BITS);
            return Some(None);
        }
        if self.group.is_empty() {
            return self.read_group(table, memory);
        }
        let index = self.group.start;
        self.group.start += 1;
        let object = self.pointers[(index % GROUP) as usize];
        if object == 0 || self.present >> (index % GROUP) & 1 == 0 {
            return Some(None);
        }
        let fields = &table.fields;
        let window = first_bytes(&mut self.window, fields.length);
        memory.copy(object.wrapping_add(fields.start.into()), window)?;
        let half = |offset: u32| self.window[(offset % WINDOW_BYTES / 4) as usize];
        let word =
            |offset: u32| u64::from(half(offset)) | u64::from(half(offset.wrapping_add(4))) << 32;
        let [first, second, third] = fields.words;
        let row =
            Row { index, tag: half(fields.tag), words: [word(first), word(second), word(third)] };
        if row.tag != 0 && table.free_count != 0 {
            (self.in_use, self.was_fruitless) = (self.in_use.wrapping_sub(1), 0);
            *self.mark(index) |= FOUND;
        }
        Some(Some(row))
    }

    /// Where the search can end early, it begins with the groups that were in use at the last scan.
    /// `None` for a group that is read at another time.
    #[inline(always)]
    fn next_group(&mut self) -> Option<Span> {
        if self.unrecalled.is_empty() {
            let group = self.next_of_rest();
            return (*self.mark(group.start) & RECALLED == 0).then_some(group);
        }
        let group = self.unrecalled.take_first();
        let mark = self.mark(group.start);
        *mark = if *mark & FOUND != 0 { RECALLED } else { 0 };
        (*mark != 0).then_some(group)
    }

    #[inline(always)]
    fn mark(&mut self, index: u32) -> &mut u8 {
        &mut self.marks[(index / GROUP) as usize % MAX_GROUPS]
    }

    /// G1 takes young regions from the high end of its free ones, and all others from the low end.
    /// So the search keeps to one end for as long as it finds any there.
    #[inline(always)]
    fn next_of_rest(&mut self) -> Span {
        self.is_descending ^= core::mem::take(&mut self.was_fruitless);
        if self.is_descending != 0 { self.rest.take_last() } else { self.rest.take_first() }
    }

    /// Leaves the group empty if none of its entries need be read.
    #[inline(always)]
    fn read_group(&mut self, table: &Table, memory: &impl Peek) -> Option<Option<Row>> {
        let Some(group) = self.next_group() else { return Some(None) };
        let index = group.start;
        self.present = u32::MAX;
        if table.present_bits != 0 {
            let address = table.present_bits.wrapping_add((index / 8).into());
            memory.copy(address, bytes_of_mut(&mut self.present))?;
        }
        if self.present == 0 {
            return Some(None);
        }
        if self.in_use == 0 {
            return Some(Some(Row {
                index,
                tag: Row::ALL_FREE,
                words: [self.present.into(), 0, 0],
            }));
        }
        if table.entries == 0 {
            for (&address, pointer) in table.scattered.iter().zip(&mut self.pointers) {
                memory.copy(address, bytes_of_mut(pointer))?;
            }
            self.group = group;
            return Some(None);
        }
        let pointers =
            first_bytes(&mut self.pointers, group.end.wrapping_sub(index).wrapping_mul(8));
        if memory.copy(table.entries.wrapping_add(8 * u64::from(index)), pointers).is_none() {
            self.rest.start = (index | (PAGE - 1)).saturating_add(1);
            return (table.is_sparse != 0).then_some(None);
        }
        if self.pointers.iter().fold(0, |any, entry| any | entry) != 0 {
            (self.group, self.was_fruitless) = (group, (table.free_count != 0).into());
        }
        Some(None)
    }
}

impl Scan {
    pub fn is_over(&self) -> bool {
        self.has_failed != 0 || self.cursor.is_over()
    }
}

/// The length is bounded here, where an older verifier can still see it when the bytes are read.
#[inline(always)]
fn first_bytes<T: Pod>(buffer: &mut T, length: u32) -> &mut [u8] {
    &mut bytes_of_mut(buffer)[..core::hint::black_box(length as usize).min(size_of::<T>())]
}

#[cfg(test)]
mod tests;
