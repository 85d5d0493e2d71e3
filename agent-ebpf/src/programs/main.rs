//! The eBPF programs. They read the target and never write to it or make it wait.
#![no_std]
#![no_main]
#![feature(core_intrinsics)]
#![allow(internal_features)]

mod kernel;

use agent_ebpf::{
    Header, MAX_OPERANDS, RING_BYTES, Record, ThreadKey, thread_operand, thread_total,
};
use aya_ebpf::{
    bindings::{BPF_ANY, BPF_RB_AVAIL_DATA, BPF_RB_FORCE_WAKEUP, BPF_RB_NO_WAKEUP},
    helpers::bpf_get_current_pid_tgid,
    macros::uprobe,
    programs::ProbeContext,
};
use aya_log_ebpf::warn;
use kernel::{Hit, RECORDS, THREADS};

/// Sends the probe's values to the agent.
#[uprobe]
pub fn record(ctx: ProbeContext) -> u32 {
    let time_ns = kernel::now_ns();
    let Some(hit) = Hit::new(&ctx) else { return 0 };
    let mut record = Record {
        header: Header {
            cookie: hit.cookie,
            time_ns,
            thread: bpf_get_current_pid_tgid(),
            lost_records: hit.lost_records(),
            unreadable: 0,
        },
        values: [0; MAX_OPERANDS],
    };
    let count = (hit.spec.count as usize).min(MAX_OPERANDS);
    for index in 0..count {
        let (value, unreadable) = hit.fetch(index).map_or((0, 1), |value| (value, 0));
        record.values[index] = value;
        record.header.unreadable |= unreadable << index;
    }

    // A wake-up costs the JVM an interrupt, so the agent polls unless the ring is filling up.
    let filling = RECORDS.query(BPF_RB_AVAIL_DATA.into()) > u64::from(RING_BYTES / 4);
    let wake = if filling { BPF_RB_FORCE_WAKEUP } else { BPF_RB_NO_WAKEUP };
    let bytes = &bytemuck::bytes_of(&record)[..size_of::<Header>() + 8 * count];
    if RECORDS.output::<[u8]>(bytes, wake.into()).is_err() {
        hit.count_lost_record();
    }
    0
}

/// Counts what a thread allocated since its last hit.
#[uprobe]
pub fn thread_allocates(ctx: ProbeContext) -> u32 {
    let Some(hit) = Hit::new(&ctx) else { return 0 };
    match read_thread(&hit) {
        Some((key, total, fresh)) if THREADS.insert(key, total, BPF_ANY.into()).is_ok() => {
            hit.count_allocation(fresh);
        }
        _ => {
            if hit.count_lost_allocation() == 0 {
                warn!(&ctx, "a thread's allocation could not be followed; see the lost events");
            }
        }
    }
    0
}

/// Counts a thread's last bytes, and forgets it before its address is used again.
#[uprobe]
pub fn thread_ends(ctx: ProbeContext) -> u32 {
    let Some(hit) = Hit::new(&ctx) else { return 0 };
    if let Some((key, _, fresh)) = read_thread(&hit) {
        let _ = THREADS.remove(key);
        hit.count_allocation(fresh);
    } else {
        hit.count_lost_allocation();
    }
    0
}

/// Counts one object, whose size is the only operand.
#[uprobe]
pub fn object_allocated(ctx: ProbeContext) -> u32 {
    let Some(hit) = Hit::new(&ctx) else { return 0 };
    if let Some(bytes) = hit.fetch(0) {
        hit.count_allocation(bytes);
        hit.count_object();
    } else {
        hit.count_lost_allocation();
    }
    0
}

/// The thread's key, its lifetime total, and the part of that total not yet counted.
#[inline(always)]
fn read_thread(hit: &Hit) -> Option<(ThreadKey, u64, u64)> {
    let key = ThreadKey {
        target: hit.cookie.target.into(),
        thread: hit.fetch(thread_operand::IDENTITY)?,
    };
    let total = thread_total(
        hit.fetch(thread_operand::RETIRED_BYTES)?,
        hit.fetch(thread_operand::BUFFER_START)?,
        hit.fetch(thread_operand::BUFFER_TOP)?,
    );
    Some((key, total, total.saturating_sub(kernel::counted_bytes(&key))))
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // The verifier refuses any program that can reach this.
    loop {}
}
