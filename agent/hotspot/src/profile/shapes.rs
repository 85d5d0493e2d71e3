//! Reads objects' classes and sizes from their headers.

use super::Remote;
use crate::{Jvm, java_threads::tlab_field};
use agent_ebpf::{Peek, errors::ClassBits};
use anyhow::Result;

/// All that the heap itself tells of where an object came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub class: u64,
    pub size: u64,
}

#[derive(Clone, Copy)]
pub struct Headers {
    pub array_length: u64,
    /// Of an array of bytes or characters.
    pub array_data: u64,
    is_compact: bool,
    classes: Option<Compression>,
    size_rule: u64,
    alignment: u64,
    buffer_start: u64,
    buffer_top: u64,
}

/// How 32 bits stand for an address.
#[derive(Clone, Copy)]
pub struct Compression {
    base: u64,
    shift: u64,
}

impl Compression {
    /// `owner` holds the two settings today. Older JDKs have them in a struct named `older`.
    pub fn read(jvm: &Jvm, owner: &str, older: &str) -> Result<Self> {
        let setting = |part| {
            jvm.static_word(&format!(
                "{owner}::{part}|{owner}::{older}.{part}|Universe::{older}.{part}"
            ))
        };
        Ok(Self { base: setting("_base")?, shift: setting("_shift")? & 31 })
    }

    pub fn address(self, narrow: u32) -> Option<u64> {
        (narrow != 0).then(|| self.base.wrapping_add(u64::from(narrow) << self.shift))
    }
}

impl Headers {
    pub fn new(jvm: &Jvm) -> Result<Self> {
        let is_compact = jvm.flags.is_on("UseCompactObjectHeaders");
        let is_compressed = jvm.flags.is_on("UseCompressedClassPointers");
        let (array_length, array_data) = match (is_compact, is_compressed) {
            (true, _) => (8, 12),
            (_, true) => (12, 16),
            _ => (16, if jvm.jdk >= 23 { 20 } else { 24 }),
        };
        let classes = is_compressed
            .then(|| Compression::read(jvm, "CompressedKlassPointers", "_narrow_klass"));

        Ok(Self {
            array_length,
            array_data,
            is_compact,
            classes: classes.transpose()?,
            size_rule: jvm.structs.field("Klass::_layout_helper")?,
            alignment: jvm.flags.small_number("ObjectAlignmentInBytes").unwrap_or(8).into(),
            buffer_start: tlab_field(jvm, "_start")?,
            buffer_top: tlab_field(jvm, "_top")?,
        })
    }

    /// For the kernel.
    pub fn class_bits(self) -> ClassBits {
        let (offset, right) = if self.is_compact { (0, 42) } else { (8, 0) };
        match self.classes {
            Some(Compression { base, shift }) => {
                ClassBits { offset, right, mask: u32::MAX.into(), left: shift, base }
            }
            None => ClassBits { offset, mask: u64::MAX, ..ClassBits::default() },
        }
    }

    /// The objects in a thread's TLAB, in the order of their allocation, as far as they can be read.
    pub fn in_buffer(self, memory: Remote, thread: u64) -> impl Iterator<Item = Shape> {
        let [mut next, top] = [self.buffer_start, self.buffer_top]
            .map(|field| memory.at(thread, field).unwrap_or(0u64));
        std::iter::from_fn(move || {
            let shape = self.shape(memory, next)?;
            // The last may not have its header yet.
            next = next.checked_add(shape.size).filter(|&end| end < top)?;
            Some(shape)
        })
    }

    fn shape(self, memory: Remote, object: u64) -> Option<Shape> {
        let header: [u32; 6] = memory.peek(object)?;
        let class = match self.classes {
            Some(classes) => {
                classes.address(if self.is_compact { header[1] >> 10 } else { header[2] })?
            }
            None => u64::from(header[3]) << 32 | u64::from(header[2]),
        };
        // An instance's size; or, if negative, an array's header size and its elements' shift.
        let rule: i32 = memory.at(class, self.size_rule)?;
        let [shift, _, header_size, _] = rule.to_le_bytes();
        let size = match u64::try_from(rule) {
            Ok(size) => size & !7,
            Err(_) => {
                u64::from(header_size)
                    + (u64::from(header[self.array_length as usize / 4]) << (shift & 3))
            }
        };
        Some(Shape {
            class,
            size: size.checked_next_multiple_of(self.alignment).filter(|&size| size > 0)?,
        })
    }
}
