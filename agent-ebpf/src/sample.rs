//! What the samplers keep for one JVM, and the records that they send.

use crate::{
    errors::ErrorLayout,
    faults::Faults,
    follow::{Fate, Follower},
    rhythm::Sequels,
    shape::{Shape, ShapeLayout},
    stretch::Reach,
    walk::{StackLayout, Walk},
    weigh::Throttle,
};
use bytemuck::{Pod, Zeroable};

/// The most JVMs that are sampled at once.
pub const MAX_PROFILES: u32 = 128;

/// Samples have a ring of their own, so that they never crowd out a pause.
pub const SAMPLE_RING_BYTES: u32 = 1 << 20;

/// The kernel and the agent both remember the last stack whose hash fell in each of these slots.
/// A sample of such a stack leaves out its frames.
pub const STACK_SLOTS: u32 = 4096;

/// Slots for the addresses of Java threads, by [`thread_slot`].
pub const THREAD_SLOTS: u32 = 16_384;

pub const FATES_PER_RECORD: usize = 128;

#[inline(always)]
pub const fn stack_slot(hash: u64) -> u32 {
    (hash >> 32) as u32 % STACK_SLOTS
}

/// Threads may share a slot, so what is found there has to be checked.
#[inline(always)]
pub const fn thread_slot(target: u32, thread_id: u32) -> u32 {
    thread_id.wrapping_add(target.wrapping_mul(1237)) % THREAD_SLOTS
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Profile {
    pub stack: StackLayout,
    pub errors: ErrorLayout,
    pub shapes: ShapeLayout,
    pub hits: u64,
    pub throttle: Throttle,
    pub reach: Reach,
    pub sequels: Sequels,
    pub follower: Follower,
    /// The record that is being filled.
    pub fates: Fates,
    pub lost_samples: u64,
    /// Of the timers on single threads.
    pub thread_ticks: u64,
    pub faults: Faults,
    pub exit: ExitNote,
}

/// How a process's threads have ended. Each word is only ever overwritten whole.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct ExitNote {
    /// The kernel's `task_struct.exit_code` and `.signal`, and `signal_struct.oom_mm`.
    pub code_field: u64,
    pub signal_field: u64,
    pub victim_field: u64,
    pub has_ended_thread: u64,
    pub code: u32,
    pub is_oom_victim: u32,
}

/// A process that the timer samples. The first whose `pid` is 0 ends the list.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Timed {
    /// Its innermost pid namespace, and its pid there.
    pub namespace_device: u64,
    pub namespace_inode: u64,
    pub pid: u32,
    pub target: u32,
}

pub mod record_kind {
    pub const ALLOCATION: u32 = 0;
    pub const TIMER: u32 = 1;
    /// A thread that throws an `OutOfMemoryError`, or makes another [call](crate::errors::call).
    pub const CALL: u32 = 2;
    pub const FATES: u32 = 3;
    pub const POINT: u32 = 4;
    /// Only a stamp. It wakes the agent, to look at the budget.
    pub const ALARM: u32 = 5;
    /// An object that a thread may have been making when its timer ticked.
    pub const GLIMPSE: u32 = 6;
    /// A page that is touched for the first time: its `object`, with the level as its `size`.
    pub const FAULT: u32 = 7;
}

/// How every record starts.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Stamp {
    pub kind: u32,
    pub target: u32,
    /// `CLOCK_MONOTONIC`.
    pub time_ns: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct SampleHeader {
    pub stamp: Stamp,
    /// The `JavaThread`, or 0.
    pub thread: u64,
    /// In the JVM's own pid namespace.
    pub thread_id: u32,
    /// [`Fates::resets`] when it was taken.
    pub resets: u32,
    pub thread_name: [u8; 16],
    // The rest are for allocations. An error has its class, or the VM's message as its `object`.
    pub object: u64,
    pub size: u64,
    pub weight: u64,
    pub class: u64,
    pub class_stamp: u32,
    /// 0 if the object is not followed.
    pub id: u32,
    pub followed_weight: u64,
    /// From [`crate::rhythm::Rhythm::phase`].
    pub phase: u64,
}

/// The object at a byte that was drawn, or a run of like ones after it. Its stamp has no time.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Point {
    pub stamp: Stamp,
    pub shape: Shape,
    pub weight: u64,
    pub class_stamp: u64,
}

/// It is cut off after the last frame, or before the first if the agent knows the stack.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Sample {
    pub header: SampleHeader,
    pub walk: Walk,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Fates {
    pub stamp: Stamp,
    /// How often all objects were let go, because a record of their fates found the ring full.
    pub resets: u32,
    pub count: u32,
    pub old_threshold: u64,
    pub fates: [Fate; FATES_PER_RECORD],
}
