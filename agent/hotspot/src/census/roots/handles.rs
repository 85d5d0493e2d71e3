//! The VM's lists of handles: words outside the heap that point at objects.

use crate::{Jvm, Remote, names::mangled};
use agent_ebpf::Peek;
use anyhow::{Context, Result};

const MAX_HANDLES: usize = 1 << 20;

pub fn jni_globals(jvm: &Jvm) -> Result<Vec<u64>> {
    let list = jvm.static_word("JNIHandles::_global_handles")?;
    match jvm.structs.size_of("OopStorage") {
        Ok(_) => {
            stored(Remote(&jvm.memory), list).context("the JVM's JNI references cannot be read")
        }
        Err(_) => Ok(Chain::new(jvm)?.handles(Remote(&jvm.memory), list)),
    }
}

/// Such as the errors that it keeps ready. Only a symbol tells where they are.
pub fn vm_globals(jvm: &Jvm) -> Vec<u64> {
    let (memory, storage) = (Remote(&jvm.memory), jvm.symbol(&mangled("Universe::_vm_global")));
    storage.ok().and_then(|at| stored(memory, memory.peek(at)?)).unwrap_or_default()
}

/// An `OopStorage` has its name, and then its list of blocks. The list has its size, its length and
/// a count of users before them. A block has 64 handles, and then a bit for each that is in use.
fn stored(memory: Remote, storage: u64) -> Option<Vec<u64>> {
    let [name, list]: [u64; 2] = memory.peek(storage)?;
    memory.0.string(name).ok().filter(|name| name.ends_with(" Global"))?;
    let [size, length]: [u64; 2] = memory.peek(list)?;
    (length <= size && size < 1 << 32).then_some(())?;
    let length = length.min(MAX_HANDLES as u64 / 64);
    let mut handles = Vec::new();
    for index in 0..length {
        let block: u64 = memory.at(list, 24 + 8 * index)?;
        let used: u64 = memory.at(block, 8 * 64)?;
        handles.extend(
            (0..64).filter(|bit| used >> bit & 1 != 0).map(|bit| block.wrapping_add(8 * bit)),
        );
    }
    Some(handles)
}

/// `JNIHandleBlock`s, in which a thread has its local references, and JDK 8 the global ones.
pub struct Chain {
    top: u64,
    next: u64,
    per_block: u32,
}

impl Chain {
    pub fn new(jvm: &Jvm) -> Result<Self> {
        Ok(Self {
            top: jvm.structs.field("JNIHandleBlock::_top")?,
            next: jvm.structs.field("JNIHandleBlock::_next")?,
            per_block: jvm.constant("JNIHandleBlock::block_size_in_oops", 32)?.clamp(1, 1024)
                as u32,
        })
    }

    pub fn handles(&self, memory: Remote, mut block: u64) -> Vec<u64> {
        let mut handles = Vec::new();
        while let Some(used) = memory.at::<u32>(block, self.top).filter(|_| block != 0) {
            handles.extend(
                (0..used.min(self.per_block)).map(|it| block.wrapping_add(8 * u64::from(it))),
            );
            if used < self.per_block || handles.len() >= MAX_HANDLES {
                break;
            }
            block = memory.at(block, self.next).unwrap_or(0);
        }
        handles
    }
}
