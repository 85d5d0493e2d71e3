//! Numbers for the frames and names that sealed rows use. Each goes with its last use.

use model::{Frame, Method, text::Name};
use std::{collections::HashMap, hash::Hash, sync::Arc};

/// What an entry takes in its list and its index, and what the allocator adds to a block.
const ENTRY_BYTES: usize = 64;
const BLOCK_BYTES: usize = 32;

#[derive(Clone, Default)]
pub struct Dictionary {
    frames: Counted<u64, Arc<Frame>>,
    /// A class that is read from the JVM again would otherwise be held twice.
    methods: Counted<u64, Arc<Method>>,
    names: Counted<Name, Name>,
}

#[derive(Clone)]
struct Counted<K, V> {
    /// With how often each is used.
    entries: Vec<Option<(V, usize)>>,
    free: Vec<u32>,
    numbers: HashMap<K, u32>,
    bytes: usize,
}

trait Entry<K>: Clone {
    fn key(&self) -> K;
    fn bytes(&self) -> usize;
}

impl Dictionary {
    pub fn hold_frame(&mut self, frame: &Arc<Frame>) -> u32 {
        self.frames.hold(&frame.id, || {
            let number = self.methods.hold(&frame.method.id, || frame.method.clone());
            match self.methods.get(number) {
                method if Arc::ptr_eq(method, &frame.method) => frame.clone(),
                method => Frame { method: method.clone(), ..**frame }.into(),
            }
        })
    }

    pub fn release_frame(&mut self, number: u32) {
        if let Some(frame) = self.frames.release(number) {
            self.methods.release(self.methods.numbers[&frame.method.id]);
        }
    }

    pub fn frame(&self, number: u32) -> &Arc<Frame> {
        self.frames.get(number)
    }

    pub fn hold_name(&mut self, name: &Name) -> u32 {
        self.names.hold(name, || name.clone())
    }

    pub fn release_name(&mut self, number: u32) {
        self.names.release(number);
    }

    pub fn name(&self, number: u32) -> &Name {
        self.names.get(number)
    }

    pub fn bytes(&self) -> usize {
        self.frames.bytes + self.methods.bytes + self.names.bytes
    }
}

impl<K, V> Default for Counted<K, V> {
    fn default() -> Self {
        Self { entries: Vec::new(), free: Vec::new(), numbers: HashMap::new(), bytes: 0 }
    }
}

impl<K: Hash + Eq, V: Entry<K>> Counted<K, V> {
    fn hold(&mut self, key: &K, make: impl FnOnce() -> V) -> u32 {
        let number = self.numbers.get(key).copied().unwrap_or_else(|| {
            let number = self.free.pop().unwrap_or_else(|| {
                self.entries.push(None);
                self.entries.len() as u32 - 1
            });
            let value = make();
            self.bytes += ENTRY_BYTES + value.bytes();
            self.numbers.insert(value.key(), number);
            self.entries[number as usize] = Some((value, 0));
            number
        });
        self.entries[number as usize].iter_mut().for_each(|(_, uses)| *uses += 1);
        number
    }

    /// Returns the entry if that was its last use.
    fn release(&mut self, number: u32) -> Option<V> {
        let (value, _) = self.entries[number as usize].take_if(|(_, uses)| {
            *uses -= 1;
            *uses == 0
        })?;
        self.bytes -= ENTRY_BYTES + value.bytes();
        self.numbers.remove(&value.key());
        self.free.push(number);
        Some(value)
    }

    fn get(&self, number: u32) -> &V {
        &self.entries[number as usize].as_ref().expect("a row holds each number that it has").0
    }
}

impl Entry<u64> for Arc<Frame> {
    fn key(&self) -> u64 {
        self.id
    }

    fn bytes(&self) -> usize {
        BLOCK_BYTES + size_of::<Frame>()
    }
}

impl Entry<u64> for Arc<Method> {
    fn key(&self) -> u64 {
        self.id
    }

    fn bytes(&self) -> usize {
        let texts = [&self.class, &self.name, &self.descriptor].into_iter();
        let texts = texts.chain(&self.source_file).map(Entry::bytes);
        BLOCK_BYTES + size_of::<Method>() + texts.sum::<usize>()
    }
}

impl Entry<Name> for Name {
    fn key(&self) -> Name {
        self.clone()
    }

    fn bytes(&self) -> usize {
        BLOCK_BYTES + self.len()
    }
}
