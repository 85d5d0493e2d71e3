//! Sums what threads allocate, from their own lifetime totals. So a gap in the hits loses no byte.

use crate::{
    allocating,
    kernel::{self, Hit, THREADS},
};
use agent_ebpf::{ThreadBytes, ThreadKey, thread_operand, weigh::LONGEST_HIT_NS};
use aya_ebpf::{bindings::BPF_NOEXIST, programs::ProbeContext};
use aya_log_ebpf::warn;

pub struct Counted {
    pub identity: u64,
    pub thread: &'static mut ThreadBytes,
    /// What it has allocated since its last hit.
    pub fresh: u64,
}

/// `sample` is also given the time.
#[inline(always)]
pub fn allocation(ctx: &ProbeContext, sample: impl FnOnce(&Hit, u64, Counted)) {
    let now_ns = kernel::now_ns();
    let Some(hit) = Hit::new(ctx) else { return };
    if let Some(counted) = count(&hit) {
        sample(&hit, now_ns, counted);
    } else if hit.count_lost_allocation() == 0 {
        warn!(ctx, "a thread's allocation could not be followed; see the lost events");
    }
    hit.count_paid_hit(now_ns, LONGEST_HIT_NS);
}

/// Counts a thread's last bytes, and forgets it before its address is used again.
#[inline(always)]
pub fn thread_ends(hit: &Hit) {
    if end(hit).is_none() {
        hit.count_lost_allocation();
    }
}

/// Counts one object, whose size is the only operand.
#[inline(always)]
pub fn object(hit: &Hit) {
    if let Some(bytes) = hit.fetch(0) {
        hit.count_allocation(bytes);
        hit.count_object();
    } else {
        hit.count_lost_allocation();
    }
}

#[inline(always)]
fn end(hit: &Hit) -> Option<()> {
    hit.count_ended_thread();
    let (key, total) = read_thread(hit)?;
    let mut thread = kernel::thread_bytes(&key).copied().unwrap_or_default();
    let _ = THREADS.remove(key);
    let fresh = total.saturating_sub(thread.counted);
    hit.count_allocation(fresh);
    allocating::last_buffer(hit.cookie.target, &mut thread, fresh);
    Some(())
}

#[inline(always)]
fn count(hit: &Hit) -> Option<Counted> {
    let (key, total) = read_thread(hit)?;
    let thread = kernel::thread_bytes(&key).or_else(|| {
        add_thread(&key).then_some(())?;
        kernel::thread_bytes(&key)
    })?;
    let fresh = total.saturating_sub(thread.counted);
    thread.counted = total;
    hit.count_allocation(fresh);
    Some(Counted { identity: key.thread, thread, fresh })
}

/// Not inlined, so that the new entry is off the stack during the sampling. Linux 6.1 needs the room.
#[inline(never)]
fn add_thread(key: &ThreadKey) -> bool {
    THREADS.insert(key, ThreadBytes::default(), BPF_NOEXIST.into()).is_ok()
}

/// The thread's key, and its lifetime total.
#[inline(always)]
fn read_thread(hit: &Hit) -> Option<(ThreadKey, u64)> {
    let thread = hit.fetch(thread_operand::IDENTITY)?;
    let total = agent_ebpf::thread_total(
        hit.fetch(thread_operand::RETIRED_BYTES)?,
        hit.fetch(thread_operand::BUFFER_START)?,
        hit.fetch(thread_operand::BUFFER_TOP)?,
    );
    Some((ThreadKey { target: hit.cookie.target.into(), thread }, total))
}
