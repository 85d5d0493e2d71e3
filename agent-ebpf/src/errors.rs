//! Tells an `OutOfMemoryError` from other exceptions, and finds the thread that meets it.

use crate::{Peek, shape::ClassBits};
use bytemuck::{Pod, Zeroable};

/// A search may take `ROUNDS * STEPS_PER_ROUND` steps, one for each thread.
pub const ROUNDS: u32 = crate::MAX_THREADS / STEPS_PER_ROUND;
pub const STEPS_PER_ROUND: u32 = 256;

/// What stands for the message at other calls whose Java stack is wanted. No text lies so low.
pub mod call {
    pub const EXPLICIT_GC: u64 = 1;
    pub const FATAL_ERROR: u64 = 2;
}

/// The order of a probe's operands.
pub mod operand {
    /// The target whose profile is to be used. These probes come and go as targets of their own.
    pub const TARGET: usize = 0;
    pub const STACK_POINTER: usize = 1;
    /// The VM's message for an error of its own, or else 0.
    pub const MESSAGE: usize = 2;
    /// Where there is no message: an exception of any class that Java code is making.
    pub const EXCEPTION: usize = 3;
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct ErrorLayout {
    pub header: ClassBits,
    /// The class `OutOfMemoryError`, and the field in which it and its subclasses name it.
    pub class: u64,
    pub ancestor: u64,
    pub threads: Threads,
    // Fields of a thread.
    pub stack_base: u64,
    pub stack_size: u64,
}

/// Where the VM lists its Java threads.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Threads {
    /// The address of a pointer: to a list, or to the first thread.
    pub root: u64,
    // Fields of a list.
    pub length: u64,
    pub entries: u64,
    /// If not 0, there is no list, and this is a field of each thread.
    pub next: u64,
}

/// For the thread whose stack an address is in.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Search {
    address: u64,
    /// Of the pointer to the next thread, and of the list's end.
    link: u64,
    end: u64,
    /// 0 until it is found.
    pub thread: u64,
}

impl ErrorLayout {
    /// The exception's class, if it is an `OutOfMemoryError`.
    #[inline(always)]
    pub fn error_class(&self, memory: &impl Peek, exception: u64) -> Option<u64> {
        let class = self.header.of(memory, exception)?;
        (memory.at(class, self.ancestor) == Some(self.class)).then_some(class)
    }

    #[inline(always)]
    pub fn search(&self, memory: &impl Peek, address: u64) -> Option<Search> {
        let Threads { root, length, entries, next } = self.threads;
        if next != 0 {
            return Some(Search { address, link: root, end: u64::MAX, thread: 0 });
        }
        let list = memory.peek(root)?;
        let (link, length): (u64, u32) = (memory.at(list, entries)?, memory.at(list, length)?);
        Some(Search { address, link, end: link.wrapping_add(8 * u64::from(length)), thread: 0 })
    }
}

impl Search {
    /// Only one round's worth of the newest threads, which come last in a list and first in a chain.
    #[inline(always)]
    pub fn among_newest(mut self) -> Self {
        if self.end != u64::MAX {
            self.link = self.link.max(self.end.saturating_sub(8 * u64::from(STEPS_PER_ROUND)));
        }
        self
    }

    /// Looks at one thread. `None` once the search is over.
    #[inline(always)]
    pub fn step(&mut self, vm: &ErrorLayout, memory: &impl Peek) -> Option<()> {
        (self.link < self.end).then_some(())?;
        let thread: u64 = memory.peek(self.link)?;
        let depth = memory.at::<u64>(thread, vm.stack_base)?.wrapping_sub(self.address);
        if depth < memory.at(thread, vm.stack_size)? {
            self.thread = thread;
            return None;
        }
        self.link = match vm.threads.next {
            0 => self.link.wrapping_add(8),
            next => thread.wrapping_add(next),
        };
        Some(())
    }
}
