//! Pages of the JVM, kept for as long as nothing in it moves.

use super::{Miss, motion::Signs};
use process::Memory;
use std::cell::RefCell;

pub const PAGE: u64 = 4096;
const METADATA_SLOTS: usize = 1024;
const BUCKETS: usize = 4096;
/// At most so many are read ahead of a walk that goes from page to page.
const STRIDE: u64 = 16;
const NO_PAGE: u64 = u64::MAX;

pub struct Pages<'a> {
    memory: &'a dyn Memory,
    bytes: Vec<u8>,
    /// The page in each slot. They are reused in turn.
    slots: Vec<u64>,
    next_slot: usize,
    /// How many can be asked for at once, and leave room for what those lead to.
    pub batch: usize,
    buckets: Box<[(u64, usize); BUCKETS]>,
    /// If set, a page counts only if these still hold once it has been read.
    pub signs: Option<Signs>,
    /// The size of each of ZGC's views of its heap, where it has several.
    pub view_bytes: Option<u64>,
}

/// For what never moves, such as classes.
pub struct Metadata<'a>(RefCell<Pages<'a>>);

fn bucket(page: u64) -> usize {
    (page ^ page >> 12) as usize % BUCKETS
}

impl<'a> Pages<'a> {
    pub fn new(memory: &'a dyn Memory, slots: usize) -> Self {
        Self {
            batch: slots / 4,
            memory,
            bytes: vec![0; slots * PAGE as usize],
            slots: vec![NO_PAGE; slots],
            next_slot: 0,
            buckets: vec![(NO_PAGE, 0); BUCKETS].try_into().expect("it has that length"),
            signs: None,
            view_bytes: None,
        }
    }

    #[inline(always)]
    pub fn has(&self, address: u64) -> bool {
        self.buckets[bucket(address / PAGE)].0 == address / PAGE
    }

    pub fn forget(&mut self, address: u64) {
        if self.has(address) {
            self.buckets[bucket(address / PAGE)].0 = NO_PAGE;
        }
    }

    pub fn clear(&mut self) {
        for page in &mut self.slots {
            self.buckets[bucket(std::mem::replace(page, NO_PAGE))].0 = NO_PAGE;
        }
    }

    /// From the address to the end of its page.
    #[inline(always)]
    pub fn rest(&mut self, address: u64) -> Result<&[u8], Miss> {
        if !self.has(address) {
            self.read_around(address)?;
        }
        self.at_hand(address).ok_or(Miss::Unreadable)
    }

    /// The same, if that takes no reading.
    #[inline(always)]
    pub fn at_hand(&self, address: u64) -> Option<&[u8]> {
        let (page, slot) = self.buckets[bucket(address / PAGE)];
        let whole = self
            .bytes
            .as_chunks::<{ PAGE as usize }>()
            .0
            .get(slot)
            .filter(|_| page == address / PAGE)?;
        Some(&whole[(address % PAGE) as usize..])
    }

    #[inline(always)]
    pub fn word(&mut self, address: u64) -> Result<u64, Miss> {
        self.rest(address)?.first_chunk().map(|&it| u64::from_le_bytes(it)).ok_or(Miss::Invalid)
    }

    #[inline(always)]
    pub fn half_word(&mut self, address: u64) -> Result<u32, Miss> {
        self.rest(address)?.first_chunk().map(|&it| u32::from_le_bytes(it)).ok_or(Miss::Invalid)
    }

    /// Returns how much was copied, and why not more.
    pub fn copy(&mut self, address: u64, buffer: &mut [u8]) -> Result<(), (usize, Miss)> {
        let mut done = 0;
        while done < buffer.len() {
            let rest = self.rest(address.wrapping_add(done as u64)).map_err(|why| (done, why))?;
            let length = rest.len().min(buffer.len() - done);
            buffer[done..][..length].copy_from_slice(&rest[..length]);
            done += length;
        }
        Ok(())
    }

    #[cold]
    fn read_around(&mut self, address: u64) -> Result<(), Miss> {
        let page = address / PAGE;
        // A walk is expected to go on for as far as it has come.
        let come = |step: u64| {
            let behind = (1..=STRIDE).map(|it| page.wrapping_add(it.wrapping_mul(step)));
            behind.take_while(|it| self.has(it.wrapping_mul(PAGE))).count() as u64
        };
        let wanted = match (come(u64::MAX), come(1)) {
            (up @ 1.., 0) => page..page + up,
            (0, down @ 1..) => page.saturating_sub(down - 1)..page + 1,
            _ => page..page + 1,
        };
        let addresses = wanted.filter_map(|it| it.checked_mul(PAGE));
        self.fetch(&mut Vec::from_iter(addresses.filter(|&it| !self.has(it))))?;
        // A neighbour can have taken its bucket.
        if !self.has(address) {
            self.fetch(&mut [page * PAGE])?;
        }
        if self.has(address) { Ok(()) } else { Err(Miss::Unreadable) }
    }

    /// Reads the pages that start at these addresses, which are at most a `batch`.
    pub fn fetch(&mut self, addresses: &mut [u64]) -> Result<(), Miss> {
        if addresses.is_empty() {
            return Ok(());
        }
        let first =
            if self.next_slot + addresses.len() > self.slots.len() { 0 } else { self.next_slot };
        let slots = first..first + addresses.len();
        for (slot, address) in slots.clone().zip(&mut *addresses) {
            let evicted = std::mem::replace(&mut self.slots[slot], *address / PAGE);
            if self.buckets[bucket(evicted)] == (evicted, slot) {
                self.buckets[bucket(evicted)].0 = NO_PAGE;
            }
            *address = self.resident(*address);
        }
        self.next_slot = slots.end;
        let room = &mut self.bytes[first * PAGE as usize..slots.end * PAGE as usize];
        for failed in self.memory.gather(addresses, PAGE as usize, room) {
            self.slots[first + failed] = NO_PAGE;
        }
        self.check()?;
        for slot in slots.filter(|&slot| self.slots[slot] != NO_PAGE) {
            self.buckets[bucket(self.slots[slot])] = (self.slots[slot], slot);
        }
        Ok(())
    }

    /// The address in whichever view has this page.
    pub fn resident(&self, address: u64) -> u64 {
        match self.view_bytes {
            Some(view) if address / view == 1 => {
                self.memory.resident_alias([3, 0, 1].map(|it| address + it * view))
            }
            _ => address,
        }
    }

    pub fn check(&self) -> Result<(), Miss> {
        match &self.signs {
            Some(signs) if !signs.hold(self.memory) => Err(Miss::Moved),
            _ => Ok(()),
        }
    }
}

impl<'a> Metadata<'a> {
    pub fn new(memory: &'a dyn Memory) -> Self {
        Self(Pages::new(memory, METADATA_SLOTS).into())
    }

    /// Before a look at what may have been made since the last.
    pub fn refresh(&self) {
        self.0.borrow_mut().clear();
    }
}

impl Memory for Metadata<'_> {
    fn read_some(&self, address: u64, buffer: &mut [u8]) -> usize {
        let length = buffer.len();
        self.0.borrow_mut().copy(address, buffer).map_or_else(|(done, _)| done, |()| length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn it_reads_what_the_memory_holds(reads in prop::collection::vec((0..3010 * PAGE, 0..20_000usize), 1000)) {
            let words = Vec::from_iter(0..3000 * PAGE / 8);
            let memory: &[u8] = bytemuck::cast_slice(&words);
            let cache = Metadata::new(&memory);
            for (address, length) in reads {
                let read = |memory: &dyn Memory| {
                    let mut buffer = vec![0; length];
                    (memory.read_some(address, &mut buffer), buffer)
                };
                prop_assert!(read(&cache) == read(&memory));
            }
        }
    }
}
