//! The samplers' maps, and safe forms of the helpers that only they use.
//!
//! Map values outlive a program's run, and any bytes are valid in them. Several CPUs may hold one
//! at once; each type says why that does no harm.
#![allow(unsafe_code)]

use crate::{
    atomics,
    kernel::{self, CAPACITY, ON_DEMAND},
    pointing::Reading,
};
use agent_ebpf::{
    follow::{Chunk, ChunkKey, OLD_CHUNKS, YOUNG_CHUNKS},
    known::{KNOWN_FRAMES, KnownFrame},
    sample::{MAX_PROFILES, Profile, SAMPLE_RING_BYTES, STACK_SLOTS, Sample, THREAD_SLOTS, Timed},
    shape::Block,
};
use aya_ebpf::{
    bindings::bpf_pidns_info,
    helpers::generated::{bpf_get_current_task, bpf_get_ns_current_pid_tgid, bpf_get_prandom_u32},
    macros::map,
    maps::{Array, HashMap, PerCpuArray, RingBuf},
    programs::PerfEventContext,
};

#[repr(C)]
pub struct Scratch<T> {
    is_taken: u64,
    pub value: T,
}

#[map]
static SAMPLES: RingBuf = RingBuf::with_byte_size(SAMPLE_RING_BYTES, 0);
#[map]
static PROFILES: HashMap<u32, Profile> = HashMap::with_max_entries(CAPACITY.profiles, 0);
/// The targets whose allocation probes are going on or coming off.
#[map]
pub static SWITCHING: HashMap<u32, u8> = HashMap::with_max_entries(MAX_PROFILES, 0);
#[map]
pub static TIMED: Array<Timed> = Array::with_max_entries(MAX_PROFILES, 0);
#[map]
static STACKS: Array<u64> = Array::with_max_entries(STACK_SLOTS, 0);
#[map]
static JAVA_THREADS: Array<u64> = Array::with_max_entries(THREAD_SLOTS, 0);
#[map]
static FRAMES: Array<KnownFrame> = Array::with_max_entries(KNOWN_FRAMES, 0);
/// One for each kind of sample.
#[map]
pub static SCRATCH: PerCpuArray<Scratch<Sample>> = PerCpuArray::with_max_entries(3, 0);
#[map]
pub static READINGS: PerCpuArray<Scratch<Reading>> = PerCpuArray::with_max_entries(1, 0);
#[map]
static BLOCKS: PerCpuArray<Block> = PerCpuArray::with_max_entries(1, 0);
#[map]
static FOLLOWED: HashMap<ChunkKey, Chunk> =
    HashMap::with_max_entries(CAPACITY.profiles * (YOUNG_CHUNKS + OLD_CHUNKS), ON_DEMAND);

#[inline(always)]
pub fn profile(target: u32) -> Option<&'static mut Profile> {
    // SAFETY: see the module's comment.
    PROFILES.get_ptr_mut(target).map(|profile| unsafe { &mut *profile })
}

#[inline(always)]
pub fn chunk(target: u32, index: u32) -> Option<&'static mut Chunk> {
    // SAFETY: see the module's comment.
    FOLLOWED.get_ptr_mut(ChunkKey { target, index }).map(|chunk| unsafe { &mut *chunk })
}

#[inline(always)]
pub fn known_stack(slot: u32) -> Option<&'static mut u64> {
    // SAFETY: see the module's comment.
    STACKS.get_ptr_mut(slot).map(|hash| unsafe { &mut *hash })
}

#[inline(always)]
pub fn known_frame(pc: u64) -> Option<&'static mut KnownFrame> {
    // SAFETY: see the module's comment.
    FRAMES.get_ptr_mut(KnownFrame::slot(pc)).map(|frame| unsafe { &mut *frame })
}

#[inline(always)]
pub fn block() -> Option<&'static mut Block> {
    // SAFETY: see the module's comment.
    BLOCKS.get_ptr_mut(0).map(|block| unsafe { &mut *block })
}

#[inline(always)]
pub fn java_thread(slot: u32) -> Option<&'static mut u64> {
    // SAFETY: see the module's comment.
    JAVA_THREADS.get_ptr_mut(slot).map(|thread| unsafe { &mut *thread })
}

/// A sample does not fit the eBPF stack. `None` if a preempted program is using this CPU's.
#[inline(always)]
pub fn with_scratch(kind: u32, fill: impl FnOnce(&mut Sample) -> Option<()>) -> Option<()> {
    take(&SCRATCH, kind, fill)
}

/// The same, for what a point is read with.
#[inline(always)]
pub fn with_reading(read: impl FnOnce(&mut Reading) -> Option<()>) -> Option<()> {
    take(&READINGS, 0, read)
}

#[inline(always)]
pub fn take<T>(
    map: &PerCpuArray<Scratch<T>>,
    index: u32,
    fill: impl FnOnce(&mut T) -> Option<()>,
) -> Option<()> {
    let scratch = map.get_ptr_mut(index)?;
    // SAFETY: the word is aligned, and whoever has locked it has the value alone.
    unsafe {
        if !atomics::try_lock(&raw mut (*scratch).is_taken) {
            return None;
        }
        let outcome = fill(&mut (*scratch).value);
        atomics::unlock(&raw mut (*scratch).is_taken);
        outcome
    }
}

/// Sends the first `length` bytes. `None` if the ring is full.
#[inline(always)]
pub fn send(record: &impl bytemuck::Pod, length: usize) -> Option<()> {
    kernel::send(&SAMPLES, SAMPLE_RING_BYTES / 4, record, length)
}

/// As [`send`], and wakes the agent at once.
#[inline(always)]
pub fn send_now(record: &impl bytemuck::Pod, length: usize) -> Option<()> {
    kernel::send_waking(&SAMPLES, true, record, length)
}

#[inline(always)]
pub fn random() -> u32 {
    // SAFETY: the helper takes no arguments and cannot fail.
    unsafe { bpf_get_prandom_u32() }
}

#[inline(always)]
pub fn fault_address(ctx: &PerfEventContext) -> u64 {
    // SAFETY: the context is the running program's own, and the verifier checks the load.
    unsafe { (*ctx.ctx).addr }
}

/// The address of the running thread's `task_struct`.
#[inline(always)]
pub fn own_task() -> u64 {
    // SAFETY: the helper takes no arguments and cannot fail.
    unsafe { bpf_get_current_task() }
}

#[inline(always)]
pub fn read_kernel(address: u64) -> Option<u64> {
    // SAFETY: the helper checks the address, and fails instead of faulting.
    unsafe { aya_ebpf::helpers::bpf_probe_read_kernel(address as *const u64) }.ok()
}

/// The running thread's id, if it belongs to this process.
#[inline(always)]
pub fn thread_id_in(process: &Timed) -> Option<u32> {
    let mut ids = bpf_pidns_info { pid: 0, tgid: 0 };
    let (device, inode) = (process.namespace_device, process.namespace_inode);
    // SAFETY: the helper writes only `ids`, whose size it is given.
    let failure = unsafe {
        bpf_get_ns_current_pid_tgid(device, inode, &raw mut ids, size_of_val(&ids) as u32)
    };
    (failure == 0 && ids.tgid == process.pid).then_some(ids.pid)
}
