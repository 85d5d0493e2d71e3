//! Reads of the JVM's memory, and a cache for what they find.

use crate::hotspot::memory::Memory;
use agent_ebpf::Peek;
use bytemuck::Pod;
use std::{collections::HashMap, fs::File, hash::Hash};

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

/// Starts afresh when it is full, so that classes and code that come and go cannot make it grow.
pub struct Cache<K, V> {
    entries: HashMap<K, V>,
    bytes: usize,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self { entries: HashMap::new(), bytes: 0 }
    }
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    const MAX_BYTES: usize = 3 << 20;
    const ENTRY_BYTES: usize = 96;

    pub fn get(&self, key: K) -> Option<V> {
        self.entries.get(&key).cloned()
    }

    /// `bytes` is the part of the value's size that the JVM can choose.
    pub fn put(&mut self, key: K, value: V, bytes: usize) -> V {
        if self.bytes > Self::MAX_BYTES {
            *self = Self::default();
        }
        self.bytes += Self::ENTRY_BYTES + bytes;
        self.entries.insert(key, value.clone());
        value
    }
}
