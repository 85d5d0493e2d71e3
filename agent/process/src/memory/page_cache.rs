//! Spares a system call for each of many small reads that lie close together.

use super::Memory;
use std::cell::RefCell;

const PAGE: usize = 4096;
const SLOTS: usize = 16;

/// For one short walk: it never sees a change to a page that it holds.
pub struct PageCache<'a> {
    memory: &'a dyn Memory,
    /// The one used last comes first.
    pages: RefCell<Vec<(u64, Box<[u8; PAGE]>)>>,
}

impl<'a> PageCache<'a> {
    pub fn new(memory: &'a dyn Memory) -> Self {
        Self { memory, pages: RefCell::default() }
    }
}

impl Memory for PageCache<'_> {
    fn read_some(&self, address: u64, buffer: &mut [u8]) -> usize {
        let offset = address as usize % PAGE;
        if offset + buffer.len() > PAGE {
            return self.memory.read_some(address, buffer);
        }
        let (start, mut pages) = (address - offset as u64, self.pages.borrow_mut());
        if let Some(slot) = pages.iter().position(|(known, _)| *known == start) {
            pages[..=slot].rotate_right(1);
        } else {
            let spare = if pages.len() == SLOTS { pages.pop() } else { None };
            let mut page = spare.map_or_else(|| Box::new([0; PAGE]), |(_, page)| page);
            if self.memory.read(start, &mut page[..]).is_err() {
                return self.memory.read_some(address, buffer);
            }
            pages.insert(0, (start, page));
        }
        buffer.copy_from_slice(&pages[0].1[offset..][..buffer.len()]);
        buffer.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn it_reads_what_the_memory_holds(reads in prop::collection::vec((0..42 * PAGE as u64, 0..600usize), 200)) {
            // More pages than slots, and a last one that is cut short.
            let bytes = Vec::from_iter((0..40 * PAGE + 999).map(|at| (at % 251) as u8));
            let memory = &bytes[..];
            let cache = PageCache::new(&memory);
            for (address, length) in reads {
                let read = |memory: &dyn Memory| {
                    let mut buffer = vec![0; length];
                    (memory.read_some(address, &mut buffer), buffer)
                };
                prop_assert_eq!(read(&cache), read(&memory));
            }
        }
    }
}
