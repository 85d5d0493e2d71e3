//! Reads objects from a heap that a collector may rearrange at any moment.
//!
//! Every page is checked, once it has been read, against words that change before objects move. If
//! they have, the read misses, and the reader has the heap [settle](Heap::settle) before it goes on.

mod marking;
mod motion;
mod pages;
mod prints;
mod settling;
mod zones;

pub use pages::{Metadata, PAGE, Pages};
pub use zones::Zones;

use crate::{
    Jvm, ObjectLayout, References,
    collectors::{self, mem_region, z::pointers::Pointers},
    threads::{ThreadList, tlab_field},
    tiles::{Drawn, HeapMap, read_rows},
};
use agent_ebpf::{code::Span, shape::ClassBits};
use anyhow::{Context, Result};
use marking::Marking;
use model::Collector;
use motion::{Motion, Reading};

/// So many are kept. More would not stay in the processor's own cache.
const PAGES: usize = 256;

/// Why a read gave nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Miss {
    /// Objects may have moved. The same read can be tried again, once the heap has settled.
    Moved,
    /// The page is in swap.
    Unreadable,
    /// What is there is not what it should be.
    Invalid,
}

pub struct Heap<'a> {
    pub jvm: &'a Jvm,
    pub pages: Pages<'a>,
    pub zones: Zones,
    pub objects: ObjectLayout,
    /// Of a reference in an object.
    pub slot_bytes: u64,
    coding: Coding,
    z: Option<Pointers>,
    map: Box<dyn HeapMap>,
    motion: Motion,
    threads: ThreadList,
    /// The offsets in a thread of the bounds of its TLAB's empty part.
    tlab: [u64; 2],
    /// As at the latest settling.
    reading: Reading,
    marking: Marking,
}

/// Decodes an object whose bytes are at hand.
#[derive(Clone, Copy)]
pub struct Coding {
    class: ClassBits,
    array_length: usize,
    references: References,
}

impl Coding {
    #[inline(always)]
    pub fn class(self, object: &[u8]) -> Option<u64> {
        let ClassBits { offset, right, mask, left, base } = self.class;
        Some(
            ((u64::from_le_bytes(piece(object, offset as usize)?) >> right & mask) << left)
                .wrapping_add(base),
        )
    }

    #[inline(always)]
    pub fn array_length(self, array: &[u8]) -> u32 {
        piece(array, self.array_length).map_or(0, u32::from_le_bytes)
    }

    /// 0 if there is none.
    #[inline(always)]
    pub fn reference(self, object: &[u8], offset: usize) -> u64 {
        match self.references.bytes() {
            4 => piece(object, offset)
                .and_then(|it| self.references.widen(u32::from_le_bytes(it)))
                .unwrap_or(0),
            _ => piece(object, offset).map_or(0, u64::from_le_bytes),
        }
    }
}

#[inline(always)]
fn piece<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

impl<'a> Heap<'a> {
    /// It has to settle before it is read.
    pub fn new(jvm: &'a Jvm) -> Result<Self> {
        let heap = jvm.static_word("Universe::_collectedHeap")?;
        let mut map = collectors::heap_map(jvm, heap)?;
        let z = match jvm.collector {
            Collector::Z { generational } => {
                Some(Pointers::new(jvm, heap, generational, map.table().count.into())?)
            }
            _ => None,
        };
        let span = match &z {
            Some(z) => Span { start: z.base, length: u64::from(map.table().count) << 21 },
            None => mem_region(jvm, jvm.member(heap, "CollectedHeap::_reserved")?)?,
        };
        let spaces = (0..8).find_map(|_| draw(jvm, &mut *map));
        let spaces = spaces.context("the collector's table of the heap cannot be read")?;
        let mut pages = Pages::new(&jvm.memory, PAGES);
        pages.view_bytes = z.as_ref().filter(|z| !z.generational).map(|z| z.base);
        let (objects, references) = (ObjectLayout::new(jvm)?, References::uncoloured(jvm)?);
        let motion = Motion::new(jvm, heap, z.as_ref())?;
        let reading = motion.read(&jvm.memory, &[])?.0;
        Ok(Self {
            jvm,
            pages,
            zones: Zones::new(span, &spaces, !jvm.collector.has_fixed_generations())?,
            objects,
            slot_bytes: references.bytes(),
            coding: Coding {
                class: objects.class_bits(),
                array_length: objects.array_length as usize,
                references,
            },
            motion,
            z,
            map,
            threads: ThreadList::new(jvm)?,
            tlab: [tlab_field(jvm, "_top")?, tlab_field(jvm, "_end")?],
            reading,
            marking: Marking::new(reading),
        })
    }

    /// The bits of an address that the map places it by.
    pub fn address_mask(&self) -> u64 {
        self.z.as_ref().map_or(u64::MAX, |z| z.base - 1)
    }

    /// The address of an object's class, if there is an object.
    #[inline(always)]
    pub fn class(&mut self, object: u64) -> Result<u64, Miss> {
        let ClassBits { offset, .. } = self.coding.class;
        let header = Coding { class: ClassBits { offset: 0, ..self.coding.class }, ..self.coding };
        header.class(self.pages.rest(object.wrapping_add(offset))?).ok_or(Miss::Invalid)
    }

    /// `None` where a reference may have to be looked up.
    pub fn coding(&self) -> Option<Coding> {
        self.z.is_none().then_some(self.coding)
    }

    #[inline(always)]
    pub fn array_length(&mut self, array: u64) -> Result<u32, Miss> {
        self.pages.half_word(array.wrapping_add(self.objects.array_length))
    }

    /// The object that a field or an element points at; 0 if none.
    #[inline(always)]
    pub fn reference(&mut self, slot: u64) -> Result<u64, Miss> {
        if self.slot_bytes == 4 {
            self.pages.half_word(slot).map(|it| self.widen(it))
        } else {
            self.handle(slot)
        }
    }

    /// The same for a pointer outside the heap, which is never compressed.
    #[inline(always)]
    pub fn handle(&mut self, slot: u64) -> Result<u64, Miss> {
        let pointer = self.pages.word(slot)?;
        match &self.z {
            Some(z) => z.decode(pointer, |entry| self.pages.word(entry)),
            None => Ok(pointer),
        }
    }

    /// The same for a word on a stack.
    pub fn local(&mut self, word: u64) -> Result<u64, Miss> {
        match &self.z {
            Some(z) => z.decode_local(word, |entry| self.pages.word(entry)),
            None => Ok(word),
        }
    }

    /// 0 if references are not compressed.
    #[inline(always)]
    pub fn widen(&self, narrow: u32) -> u64 {
        self.coding.references.widen(narrow).unwrap_or(0)
    }

    /// Whether an object at this address may be newer than the page that is held for it.
    #[inline(always)]
    pub fn is_unsettled(&self, zone: usize, address: u64) -> bool {
        self.zones.offset(address) >= self.zones.all[zone].settled
    }

    /// Whether it is being read in the marking of a full collection.
    pub fn is_in_pause(&self) -> bool {
        self.reading.is_stopped
    }

    /// Before such an object is read.
    pub fn refresh(&mut self, object: u64) {
        self.pages.forget(object);
        self.pages.forget(object.wrapping_add(PAGE));
    }

    fn draw(&mut self) -> Option<Vec<Drawn>> {
        draw(self.jvm, &mut *self.map)
    }
}

fn draw(jvm: &Jvm, map: &mut dyn HeapMap) -> Option<Vec<Drawn>> {
    read_rows(&jvm.memory, &map.table()).map(|rows| map.draw(&rows, false))
}
