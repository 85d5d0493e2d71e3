//! The Java threads, and each one's own count of the bytes that it has allocated.

use crate::Jvm;
use agent_ebpf::{MAX_THREADS, Operand, thread_operand, thread_total};
use anyhow::{Result, ensure};
use probe::ThreadCounts;
use process::{AddressSpace, Memory, Process};
use std::collections::HashSet;

/// A thread's count lies just after its TLAB's fields.
const MAX_SPREAD: u64 = 512;

/// What a probe fetches to know the total of the `JavaThread` that `thread` points at.
pub fn operands(jvm: &Jvm, thread: Operand) -> Result<Vec<Operand>> {
    let [retired, start, top] = offsets(jvm)?;
    let mut operands = vec![thread; 4];
    operands[thread_operand::RETIRED_BYTES] = thread.load(retired);
    operands[thread_operand::BUFFER_START] = thread.load(start);
    operands[thread_operand::BUFFER_TOP] = thread.load(top);
    Ok(operands)
}

/// The probes that count take their arguments by position, which a symbol's spelling vouches for.
pub fn confirm_parameters(jvm: &Jvm) -> Result<()> {
    let symbols = [
        "_ZN11AllocTracer27send_allocation_in_new_tlabEP5KlassPP12HeapWordImplmmP10JavaThread",
        "_ZN11AllocTracer28send_allocation_outside_tlabEP5KlassPP12HeapWordImplmP10JavaThread",
        "_ZN13ThreadService13remove_threadEP10JavaThread",
    ];
    match symbols.iter().all(|symbol| jvm.symbol(symbol).is_ok()) {
        true => Ok(()),
        false => jvm.release.vouch_for("the parameters of its allocation hooks"),
    }
}

/// Each thread's address and lifetime total, from which the probes go on counting.
pub fn allocated_by_thread(jvm: &Jvm) -> Result<Vec<(u64, u64)>> {
    let totals = ThreadTotals::new(jvm)?;
    let total = |thread| Some((thread, totals.total(&jvm.memory, thread)?));
    // The list changes under the reader. One that is missed would have its whole past counted, so
    // read until two readings agree, and else take all that were seen.
    let mut threads = Vec::new();
    let (list, mut last) = (&totals.list, None);
    for _ in 0..8 {
        let Ok(reading) = list.read(&jvm.memory) else { continue };
        threads.extend(&reading);
        if last.replace(reading.clone()) == Some(reading) {
            break;
        }
    }
    if last.is_none() {
        threads = list.read(&jvm.memory)?;
    }
    threads.sort_unstable();
    threads.dedup();
    ensure!(threads.len() <= MAX_THREADS as usize, too_many());
    Ok(threads.into_iter().filter_map(total).collect())
}

/// Reads what the probes would fetch.
pub struct ThreadTotals {
    list: ThreadList,
    /// The part of a thread that has the three words, and their places in it.
    first: u64,
    spread: usize,
    offsets: [u64; 3],
}

impl ThreadTotals {
    pub fn new(jvm: &Jvm) -> Result<Self> {
        let offsets = offsets(jvm)?;
        let first = offsets.into_iter().fold(u64::MAX, u64::min);
        let offsets = offsets.map(|offset| offset - first);
        let last = offsets.into_iter().fold(0, u64::max);
        ensure!(last < MAX_SPREAD, "a thread's count of bytes lies far from its TLAB");
        Ok(Self { list: ThreadList::new(jvm)?, first, spread: last as usize + 8, offsets })
    }

    fn total(&self, memory: &AddressSpace, thread: u64) -> Option<u64> {
        let mut piece = vec![0; self.spread];
        memory.read(thread.wrapping_add(self.first), &mut piece).ok()?;
        self.total_in(&piece)
    }

    /// A refill during the read costs the count at most one TLAB of this thread.
    fn total_in(&self, piece: &[u8]) -> Option<u64> {
        let [retired, start, top] = self.offsets.map(|offset| piece.word(offset).ok());
        // A start of 0 is a TLAB in the middle of being replaced.
        Some(thread_total(retired?, start?, if start? == 0 { 0 } else { top? }))
    }
}

impl ThreadCounts for ThreadTotals {
    fn list(&self, memory: &AddressSpace) -> Vec<u64> {
        self.list.read(memory).unwrap_or_default()
    }

    fn totals(&self, process: &Process, memory: &AddressSpace, threads: &[u64]) -> Vec<(u64, u64)> {
        let places = Vec::from_iter(threads.iter().map(|it| it.wrapping_add(self.first)));
        let mut bytes = vec![0; threads.len() * self.spread];
        let read = process.read_pieces(&places, self.spread, &mut bytes);
        let pieces = threads.iter().zip(bytes.chunks(self.spread)).enumerate();
        let totals = pieces.filter_map(|(index, (&thread, piece))| {
            Some((
                thread,
                if index < read { self.total_in(piece) } else { self.total(memory, thread) }?,
            ))
        });
        totals.collect()
    }
}

/// The offset in a thread of one of its TLAB's fields.
pub fn tlab_field(jvm: &Jvm, name: &str) -> Result<u64> {
    jvm.member(jvm.structs.field("Thread::_tlab")?, &format!("ThreadLocalAllocBuffer::{name}"))
}

fn offsets(jvm: &Jvm) -> Result<[u64; 3]> {
    let start = tlab_field(jvm, "_start")?;
    // Without TLABs these fields are never initialised. Read one twice, and the buffer is empty.
    let top = if jvm.flags.is_on("UseTLAB")? { tlab_field(jvm, "_top")? } else { start };
    Ok([jvm.structs.field("Thread::_allocated_bytes")?, start, top])
}

fn too_many() -> String {
    format!("the JVM has more than {MAX_THREADS} threads")
}

/// Where the VM lists its Java threads. The list may change while it is read.
pub enum ThreadList {
    Array { list: u64, length: u64, threads: u64 },
    Linked { first: u64, next: u64 },
}

impl ThreadList {
    pub fn new(jvm: &Jvm) -> Result<Self> {
        let field = |names| jvm.structs.field(names);
        Ok(match field("ThreadsSMRSupport::_java_thread_list") {
            Ok(list) => Self::Array {
                list,
                length: field("ThreadsList::_length")?,
                threads: field("ThreadsList::_threads")?,
            },
            Err(_) => Self::Linked {
                first: field("Threads::_thread_list")?,
                next: field("JavaThread::_next")?,
            },
        })
    }

    pub fn read(&self, memory: &impl Memory) -> Result<Vec<u64>> {
        match *self {
            Self::Array { list, length, threads } => {
                let list = memory.word(list)?;
                let length = memory.number(list.wrapping_add(length), 4)?;
                ensure!(length <= MAX_THREADS.into(), too_many());
                let mut found = vec![0; length as usize];
                memory.read(memory.field(list, threads)?, bytemuck::cast_slice_mut(&mut found))?;
                Ok(found)
            }
            Self::Linked { first, next } => {
                let (mut found, mut thread) = (Vec::new(), memory.word(first)?);
                let mut seen = HashSet::new();
                while thread != 0 {
                    ensure!(found.len() < MAX_THREADS as usize, too_many());
                    ensure!(
                        seen.insert(thread),
                        "the JVM's list of threads leads back into itself"
                    );
                    found.push(thread);
                    thread = memory.field(thread, next)?;
                }
                Ok(found)
            }
        }
    }
}
