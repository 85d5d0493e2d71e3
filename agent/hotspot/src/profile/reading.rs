//! Reads of the JVM's memory.

use crate::memory::Memory;
use agent_ebpf::Peek;
use bytemuck::Pod;
use std::{cell::RefCell, fs::File};

/// The JVM's memory, in the form that the code shared with the kernel reads.
#[derive(Clone, Copy)]
pub struct Remote<'a>(pub &'a File);

impl Peek for Remote<'_> {
    fn peek<T: Pod>(&self, address: u64) -> Option<T> {
        let mut value = T::zeroed();
        (self.0.read_some(address, bytemuck::bytes_of_mut(&mut value)) == size_of::<T>())
            .then_some(value)
    }
}

impl Remote<'_> {
    /// The caller bounds the length.
    pub fn bytes(self, address: u64, length: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        self.0.read(address, &mut bytes).ok().map(|()| bytes)
    }
}

/// For many small reads that lie close together, of what does not change meanwhile.
pub struct Blocks<'a> {
    pub remote: Remote<'a>,
    /// Each with its address.
    read: RefCell<Vec<(u64, [u8; BLOCK_BYTES])>>,
}

/// A divisor of any page size, so a block is mapped whole or not at all.
const BLOCK_BYTES: usize = 1024;
const MAX_BLOCKS: usize = 16;

impl<'a> Blocks<'a> {
    pub fn new(remote: Remote<'a>) -> Self {
        Self { remote, read: Vec::with_capacity(MAX_BLOCKS).into() }
    }
}

impl Peek for Blocks<'_> {
    fn peek<T: Pod>(&self, address: u64) -> Option<T> {
        let (offset, mut read) = (address % BLOCK_BYTES as u64, self.read.borrow_mut());
        let start = address - offset;
        if read.len() < MAX_BLOCKS && read.iter().all(|block| block.0 != start) {
            read.push((start, self.remote.peek(start)?));
        }
        let block = read.iter().find(|block| block.0 == start);
        block.and_then(|(_, bytes)| (&bytes[..]).peek(offset)).or_else(|| self.remote.peek(address))
    }
}
