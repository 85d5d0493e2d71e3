//! Spares a system call for each of many small reads that lie close together.

use crate::memory::Memory;
use std::cell::RefCell;

const PAGE: usize = 4096;
const SLOTS: usize = 16;

/// For one short walk: it never sees a change to a page that it holds.
pub struct PageCache<'a, M> {
    memory: &'a M,
    /// The one used last comes first.
    pages: RefCell<Vec<(u64, Box<[u8; PAGE]>)>>,
}

impl<'a, M: Memory> PageCache<'a, M> {
    pub fn new(memory: &'a M) -> Self {
        Self { memory, pages: RefCell::default() }
    }
}

impl<M: Memory> Memory for PageCache<'_, M> {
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
