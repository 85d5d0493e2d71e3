//! Sums what threads allocate, from their own lifetime totals. So a gap in the hits loses no byte.

use crate::kernel::{self, Hit, THREADS};
use agent_ebpf::{ThreadBytes, ThreadKey, thread_operand, weigh::since_refill};
use aya_ebpf::{bindings::BPF_NOEXIST, programs::ProbeContext};
use aya_log_ebpf::warn;

/// `claim` is given the time and the thread's unclaimed bytes, and returns those that it leaves.
#[inline(always)]
pub fn allocation(ctx: &ProbeContext, claim: impl FnOnce(&Hit, u64, u64) -> u64) {
    let now_ns = kernel::now_ns();
    let Some(hit) = Hit::new(ctx) else { return };
    let watched_bytes = count(&hit, |unclaimed| claim(&hit, now_ns, unclaimed));
    if watched_bytes.is_none() && hit.count_lost_allocation() == 0 {
        warn!(ctx, "a thread's allocation could not be followed; see the lost events");
    }
    hit.count_paid_hit(now_ns, watched_bytes.unwrap_or(0));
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
    let (key, total, _) = read_thread(hit)?;
    let counted = kernel::thread_bytes(&key).map_or(0, |bytes| bytes.counted);
    let _ = THREADS.remove(key);
    hit.count_allocation(total.saturating_sub(counted));
    Some(())
}

/// Returns the bytes that this hit adds to those that samples are drawn from.
#[inline(always)]
fn count(hit: &Hit, claim: impl FnOnce(u64) -> u64) -> Option<u64> {
    let (key, total, buffer_used) = read_thread(hit)?;
    let bytes = kernel::thread_bytes(&key).or_else(|| {
        THREADS.insert(key, ThreadBytes::default(), BPF_NOEXIST.into()).ok()?;
        kernel::thread_bytes(&key)
    })?;
    let mut fresh = total.saturating_sub(bytes.counted);
    bytes.counted = total;
    hit.count_allocation(fresh);

    let window = hit.fetch(thread_operand::WINDOW)?;
    if bytes.window != window {
        // The agent weights the whole window for the gap before it.
        let (size, new_buffer) =
            (hit.fetch(thread_operand::SIZE)?, hit.fetch(thread_operand::NEW_BUFFER_BYTES)?);
        fresh = fresh.min(since_refill(size, buffer_used, new_buffer));
        (bytes.window, bytes.unclaimed) = (window, 0);
    }
    bytes.unclaimed = claim(bytes.unclaimed.wrapping_add(fresh));
    Some(fresh)
}

/// The thread's key, its lifetime total, and the part of that which is in its buffer.
#[inline(always)]
fn read_thread(hit: &Hit) -> Option<(ThreadKey, u64, u64)> {
    let thread = hit.fetch(thread_operand::IDENTITY)?;
    let retired = hit.fetch(thread_operand::RETIRED_BYTES)?;
    let total = agent_ebpf::thread_total(
        retired,
        hit.fetch(thread_operand::BUFFER_START)?,
        hit.fetch(thread_operand::BUFFER_TOP)?,
    );
    Some((
        ThreadKey { target: hit.cookie.target.into(), thread },
        total,
        total.wrapping_sub(retired),
    ))
}
