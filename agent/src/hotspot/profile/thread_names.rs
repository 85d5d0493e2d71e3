//! Reads a Java thread's name from the heap. The kernel has only its first 15 bytes, and on JDK 8 none.

use super::{
    Remote,
    shapes::{Compression, Headers},
};
use crate::{
    hotspot::{Jvm, collector::Collector, memory::Memory, names::mangled},
    text::{Name, printable},
};
use agent_ebpf::Peek;
use anyhow::{Result, ensure};

/// Longer names are cut.
const MAX_CHARACTERS: u32 = 128;

pub struct ThreadNames {
    thread_object: u64,
    is_behind_handle: bool,
    name: u64,
    characters: u64,
    /// JDK 8 has only UTF-16.
    coder: Option<u64>,
    references: Option<Compression>,
    headers: Headers,
}

impl ThreadNames {
    pub fn new(jvm: &Jvm, headers: Headers) -> Result<Self> {
        ensure!(!matches!(jvm.collector, Collector::Z { .. }), "ZGC's references may be stale");
        let offset = |class: &str, field: &str| {
            let symbol = |under| mangled(&format!("java_lang_{class}::{under}{field}_offset"));
            jvm.memory.number(jvm.symbol(&format!("{}|{}", symbol("_"), symbol("")))?, 4)
        };
        let references = jvm
            .flags
            .is_on("UseCompressedOops")
            .then(|| Compression::read(jvm, "CompressedOops", "_narrow_oop"));
        Ok(Self {
            thread_object: jvm.structs.field("JavaThread::_threadObj")?,
            is_behind_handle: jvm.jdk >= 16,
            name: offset("Thread", "name")?,
            characters: offset("String", "value")?,
            coder: offset("String", "coder").ok(),
            references: references.transpose()?,
            headers,
        })
    }

    /// A collection may move the objects under the reader, so two readings have to agree.
    pub fn name(&self, memory: Remote, thread: u64) -> Option<Name> {
        self.read(memory, thread).filter(|name| self.read(memory, thread).as_ref() == Some(name))
    }

    fn read(&self, memory: Remote, thread: u64) -> Option<Name> {
        let reference = |object, field| match self.references {
            Some(compression) => compression.address(memory.at(object, field)?),
            None => memory.at(object, field),
        };
        let mut object = memory.at(thread, self.thread_object)?;
        if self.is_behind_handle {
            object = memory.peek(object)?;
        }
        let string = reference(object, self.name)?;
        let array = reference(string, self.characters)?;
        let length: u32 = memory.at(array, self.headers.array_length)?;
        let (width, characters) = match self.coder {
            None => (2, length),
            Some(coder) if memory.at::<u8>(string, coder)? == 0 => (1, length),
            Some(_) => (2, length / 2),
        };
        let bytes = (width * characters.min(MAX_CHARACTERS)).into();
        let bytes = memory.bytes(array.wrapping_add(self.headers.array_data), bytes)?;
        let units = bytes
            .chunks(width as usize)
            .map(|unit| u16::from_le_bytes([unit[0], *unit.get(1).unwrap_or(&0)]));
        let name = printable(String::from_utf16_lossy(&units.collect::<Vec<_>>()).as_bytes());
        (!name.is_empty()).then_some(name)
    }
}
