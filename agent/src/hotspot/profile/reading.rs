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
pub struct Cache<K, V>(HashMap<K, V>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    const CAPACITY: usize = 28_000;

    pub fn get(&self, key: K) -> Option<V> {
        self.0.get(&key).cloned()
    }

    pub fn put(&mut self, key: K, value: V) -> V {
        if self.0.len() >= Self::CAPACITY {
            self.0.clear();
        }
        self.0.insert(key, value.clone());
        value
    }
}
