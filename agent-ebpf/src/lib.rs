//! What the eBPF programs and the agent share.
//!
//! The programs know no JVM's offsets. The agent gives each probe a [`Spec`], which lists the
//! values to fetch, and finds it again through the probe's attach [`Cookie`]. The samplers get a
//! [`sample::Profile`] too. Their logic is in this library, so that it can be tested on the host.
#![no_std]

pub mod aarch64;
pub mod code;
pub mod errors;
pub mod faults;
pub mod follow;
pub mod heap;
pub mod known;
pub mod metadata;
pub mod parked;
mod peek;
pub mod rhythm;
pub mod runs;
pub mod sample;
pub mod shape;
pub mod stretch;
pub mod tiles;
pub mod walk;
pub mod weigh;

pub use peek::Peek;

use bytemuck::{Pod, Zeroable};

/// Whether the JVMs run on aarch64, and not on x86-64.
const IS_AARCH64: bool = cfg!(any(target_arch = "aarch64", bpf_target_arch = "aarch64"));

/// The most values that one probe can fetch; a [`Record`] has to fit the eBPF stack.
pub const MAX_OPERANDS: usize = 40;

/// Size of the ring that carries [`Record`]s to the agent.
pub const RING_BYTES: u32 = 1 << 20;

/// The most Java threads, over all JVMs, whose allocation is followed.
pub const MAX_THREADS: u32 = 32_768;

/// Names one probe of one JVM.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
pub struct Cookie {
    pub probe: u32,
    pub target: u32,
}

/// One value to fetch: `constant + register`, followed through up to two pointers.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
pub struct Operand {
    pub constant: u64,
    /// Added to the first load's result to give the second load's address.
    pub second_offset: u32,
    /// Offset in the kernel's `pt_regs`, or [`Operand::NO_REGISTER`].
    pub register: u16,
    pub loads: u8,
    /// High bits to clear, for a value narrower than 64 bits.
    pub unused_bits: u8,
}

impl Operand {
    pub const NO_REGISTER: u16 = u16::MAX;

    pub const fn constant(constant: u64) -> Self {
        Self { constant, second_offset: 0, register: Self::NO_REGISTER, loads: 0, unused_bits: 0 }
    }

    pub const fn register(register: u16) -> Self {
        Self { register, ..Self::constant(0) }
    }

    /// The word at a fixed address.
    pub const fn word(address: u64) -> Self {
        Self::constant(address).load(0)
    }

    /// The word at `offset` from this constant or register.
    pub const fn load(self, offset: u64) -> Self {
        Self { constant: self.constant.wrapping_add(offset), loads: 1, ..self }
    }

    /// The value, given that of the register.
    #[inline(always)]
    pub fn follow(&self, memory: &impl Peek, register: u64) -> Option<u64> {
        let mut value = self.constant.wrapping_add(register);
        if self.loads > 0 {
            value = memory.peek(value)?;
        }
        if self.loads > 1 {
            value = memory.at(value, self.second_offset.into())?;
        }
        Some(value & (u64::MAX >> (self.unused_bits & 63)))
    }

    /// Only the low `bytes` (1 to 8) of this value.
    pub const fn narrow(self, bytes: u8) -> Self {
        Self { unused_bits: 64 - 8 * bytes, ..self }
    }
}

/// What one probe fetches.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Spec {
    pub count: u32,
    /// Nonzero if each hit stands for one whole pause, so that dropping it loses one.
    pub ends_pause: u32,
    pub operands: [Operand; MAX_OPERANDS],
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Header {
    pub cookie: Cookie,
    /// `CLOCK_MONOTONIC`.
    pub time_ns: u64,
    pub thread: u64,
    /// The target's [`Counters::lost_records`] at this hit. A rise marks a gap in the stream.
    pub lost_records: u64,
    /// Bit `i` is set if value `i` could not be read.
    pub unreadable: u64,
}

/// One hit of a probe. Only [`Spec::count`] of the values go into the ring.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Record {
    pub header: Header,
    pub values: [u64; MAX_OPERANDS],
}

/// What is summed in the kernel for one JVM.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Counters {
    pub allocated_bytes: u64,
    pub allocated_objects: u64,
    /// Allocation hits whose thread could not be read or remembered.
    pub lost_allocations: u64,
    pub lost_records: u64,
    pub lost_pauses: u64,
    /// Of the probes that a budget pays for: their hits.
    pub paid_hits: u64,
    /// The time that their programs ran, sampling included.
    pub paid_run_ns: u64,
    pub ended_threads: u64,
}

/// Key of the map of bytes that each thread had allocated at its last hit.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ThreadKey {
    pub target: u64,
    pub thread: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct ThreadBytes {
    /// The thread's lifetime total at its last hit, or at attach.
    pub counted: u64,
    /// The part of that which no witness has been weighted with yet.
    pub unclaimed: u64,
    /// The last buffer that it was seen to begin, with all that has gone into buffers since.
    pub buffer: weigh::Filled,
    pub capacity: u64,
    pub rhythm: rhythm::Rhythm,
}

/// The order of the operands of the programs that follow a thread's allocation.
pub mod thread_operand {
    /// Any value that identifies the thread.
    pub const IDENTITY: usize = 0;
    /// Bytes allocated outside the thread's current buffer.
    pub const RETIRED_BYTES: usize = 1;
    pub const BUFFER_START: usize = 2;
    pub const BUFFER_TOP: usize = 3;
    /// The rest are for the program that also samples.
    pub const CLASS: usize = 4;
    /// 0 if the VM has yet to make it. `SIZE` is then an array's length, and `BUFFER_END` the
    /// words that the thread's buffers usually have.
    pub const OBJECT: usize = 5;
    pub const SIZE: usize = 6;
    /// The end of the buffer that the object went around, or `u64::MAX` if it got a new one.
    pub const BUFFER_END: usize = 7;
    /// The size of the new buffer, or 0 if the object went around the old one.
    pub const NEW_BUFFER_BYTES: usize = 8;
}

/// All that a thread has allocated in its life.
pub const fn thread_total(retired_bytes: u64, buffer_start: u64, buffer_top: u64) -> u64 {
    retired_bytes.wrapping_add(buffer_top.saturating_sub(buffer_start))
}
