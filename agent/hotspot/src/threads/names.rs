//! Reads a Java thread's name from the heap. The kernel has only its first 15 bytes, and on JDK 8 none.

use crate::{
    Classes, Jvm, ObjectLayout, References, Remote,
    metadata::{fields::FieldTables, layout::known_class},
};
use agent_ebpf::Peek;
use anyhow::{Context, Result};
use model::text::{Name, printable};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A longer name loses its middle, and gains a hash that keeps it apart from others.
const MAX_CHARACTERS: u64 = 200;
/// The hash covers a name's length, and so many bytes at each of its ends.
const HASHED_BYTES: u64 = 32 << 10;
/// The kernel has room for no more.
const KERNEL_BYTES: usize = 15;
/// From JDK 26 on, a longer name keeps so many bytes, and then two dots and its end.
const HEAD_BYTES: usize = 7;

pub struct ThreadNames {
    thread_object: u64,
    is_behind_handle: bool,
    name: u64,
    characters: u64,
    /// JDK 8 has only UTF-16.
    coder: Option<u64>,
    references: References,
    objects: ObjectLayout,
}

impl ThreadNames {
    pub fn new(jvm: &Jvm) -> Result<Self> {
        let references = References::new(jvm)?;
        let (tables, names) = (FieldTables::new(jvm)?, Classes::new(jvm)?);
        let offset = |class: &str, field: &str| {
            let class = known_class(jvm, class)?;
            let fields = tables.declared(Remote(&jvm.memory), &names, class).unwrap_or_default();
            let found = fields.into_iter().find(|it| &*it.name == field && !it.is_static);
            found.map(|it| u64::from(it.offset)).with_context(|| format!("no field {field}"))
        };
        Ok(Self {
            thread_object: jvm.structs.field("JavaThread::_threadObj")?,
            is_behind_handle: jvm.release.has_thread_handles(),
            name: offset("Thread", "name")?,
            characters: offset("String", "value")?,
            coder: offset("String", "coder").ok(),
            references,
            objects: ObjectLayout::new(jvm)?,
        })
    }

    /// A collection may move the objects under the reader, so two readings have to agree.
    pub fn name(&self, memory: Remote, thread: u64) -> Option<Name> {
        self.read(memory, thread).filter(|name| self.read(memory, thread).as_ref() == Some(name))
    }

    fn read(&self, memory: Remote, thread: u64) -> Option<Name> {
        let mut object = memory.at(thread, self.thread_object)?;
        if self.is_behind_handle {
            object = memory.peek(object)?;
        }
        let string = self.references.follow(memory, object, self.name)?;
        let array = self.references.follow(memory, string, self.characters)?;
        let (length, data) = self.objects.array(memory, array)?;
        let width = match self.coder {
            Some(coder) if memory.at::<u8>(string, coder)? == 0 => 1,
            _ => 2,
        };
        let bytes = u64::from(length) * if self.coder.is_some() { 1 } else { width };
        shown(width, bytes, |offset, length| memory.bytes(data.wrapping_add(offset), length))
    }
}

/// For a thread whose own name cannot be read. The kernel's may be cut, or be only the launcher's,
/// and then only the id tells the thread from others.
pub fn kernel_name(name: &[u8; 16], thread_id: u32) -> Name {
    match printable(name) {
        ref short if let Some((head, tail)) = ends(short) => {
            format!("{head}…{tail} (thread {thread_id})").into()
        }
        cut if !name[..KERNEL_BYTES].contains(&0) => format!("{cut}… (thread {thread_id})").into(),
        launcher if &*launcher == "java" => format!("java (thread {thread_id})").into(),
        whole => whole,
    }
}

/// Whether a thread that has this name in the kernel has one in the VM that starts so.
pub fn is_named(kernel_name: &str, start: &str) -> bool {
    // So little is left of a name that one with a number has to show that too.
    let fits = |(head, tail): (&str, &str)| {
        start.starts_with(head) && (!start.ends_with('#') || tail.contains('#'))
    };
    kernel_name.starts_with(start) || ends(kernel_name).is_some_and(fits)
}

/// Of a name that has lost its middle, such as `C2 Comp..hread0`.
fn ends(kernel_name: &str) -> Option<(&str, &str)> {
    let (head, rest) = kernel_name.split_at_checked(HEAD_BYTES)?;
    rest.strip_prefix("..").filter(|_| kernel_name.len() == KERNEL_BYTES).map(|tail| (head, tail))
}

/// Of a string of so many `bytes`, with `width` to a character. `read` takes an offset and a length.
pub fn shown(width: u64, bytes: u64, read: impl Fn(u64, u64) -> Option<Vec<u8>>) -> Option<Name> {
    let text = |bytes: &[u8]| {
        let units = bytes
            .chunks(width as usize)
            .map(|unit| u16::from_le_bytes([unit[0], *unit.get(1).unwrap_or(&0)]));
        printable(String::from_utf16_lossy(&Vec::from_iter(units)).as_bytes())
    };
    if bytes <= MAX_CHARACTERS * width {
        return Some(text(&read(0, bytes)?)).filter(|name| !name.is_empty());
    }
    let (hashed, kept) = (bytes.min(HASHED_BYTES), (MAX_CHARACTERS / 2 * width) as usize);
    let (head, tail) = (read(0, hashed)?, read(bytes - hashed, hashed)?);
    let hash = xxh3_64_with_seed(&tail, xxh3_64_with_seed(&head, bytes)) as u32;
    Some(format!("{}…{} #{hash:08x}", text(&head[..kept]), text(&tail[tail.len() - kept..])).into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    fn of(name: &str, width: u64) -> Name {
        let units = name.encode_utf16().map(u16::to_le_bytes);
        let bytes = Vec::from_iter(units.flat_map(|unit| unit.into_iter().take(width as usize)));
        let read = |offset, length| Some(bytes[offset as usize..][..length as usize].to_vec());
        shown(width, bytes.len() as u64, read).unwrap()
    }

    #[test]
    fn long_names_stay_apart_wherever_they_differ() {
        for width in [1, 2] {
            assert_eq!(*of(&"é".repeat(200), width), "é".repeat(200));
            let mut names = HashSet::new();
            for (before, after) in [(200, 0), (150, 150), (9000, 9000), (1 << 20, 0), (0, 1 << 20)]
            {
                for digit in 0..2 {
                    let whole = format!("<{}{digit}{}>", "x".repeat(before), "x".repeat(after));
                    let name = of(&whole, width);
                    assert!(name.starts_with('<') && name.contains("> #") && name.len() < 220);
                    assert!(names.insert(name));
                }
            }
        }
    }

    #[test]
    fn a_name_that_has_lost_its_middle_is_known_by_its_ends() {
        assert!(is_named("C2 Comp..hread0", "C2 Compiler"));
        assert!(is_named("Runtime..ker#10", "RuntimeWorker#"));
        assert!(!is_named("Runtime..n hook", "RuntimeWorker#"));
        assert!(!is_named("C2 Comp", "C2 Compiler"));
        assert_eq!(&*kernel_name(b"Shenand..eads#0\0", 7), "Shenand…eads#0 (thread 7)");
    }

    #[test]
    fn a_name_that_the_kernel_may_have_cut_has_its_threads_id() {
        let names = [b"ForkJoinPool-1-\0", b"java\0\0\0\0\0\0\0\0\0\0\0\0", b"pool-1-thread1\0\0"];
        let expected = ["ForkJoinPool-1-… (thread 7)", "java (thread 7)", "pool-1-thread1"];
        assert_eq!(names.map(|name| kernel_name(name, 7).to_string()), expected);
    }
}
