//! The eBPF programs. They read the target and never write to it or make it wait.
#![no_std]
#![no_main]
#![feature(core_intrinsics)]
#![allow(internal_features)]

mod counting;
mod following;
mod kernel;
mod profile;
mod sampling;
mod scanning;
mod subprograms;

use agent_ebpf::{Header, MAX_OPERANDS, RING_BYTES, Record, runs};
use aya_ebpf::{
    helpers::bpf_get_current_pid_tgid,
    macros::{perf_event, uprobe},
    programs::{PerfEventContext, ProbeContext},
};
use kernel::{Hit, RECORDS};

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
        let operand = &hit.spec.operands[index];
        if operand.loads == runs::IN_RUN {
            continue;
        }
        let Some(register) = hit.register(operand) else {
            hit.count_lost_record();
            return 0;
        };
        subprograms::fetch_value(&mut record, index as u32, operand, register);
    }

    if kernel::send(&RECORDS, RING_BYTES / 4, &record, size_of::<Header>() + 8 * count).is_none() {
        hit.count_lost_record();
    }
    0
}

/// Counts what a thread allocated since its last hit.
#[uprobe]
pub fn thread_allocates(ctx: ProbeContext) -> u32 {
    counting::allocation(&ctx, |_, _, _| 0);
    0
}

/// As `thread_allocates`, and may sample the object.
#[uprobe]
pub fn thread_samples(ctx: ProbeContext) -> u32 {
    counting::allocation(&ctx, |hit, now_ns, unclaimed| {
        sampling::allocation(hit, now_ns, unclaimed).unwrap_or(unclaimed)
    });
    0
}

/// Visits the followed objects, if this moment of a collection tells anything of them.
#[uprobe]
pub fn follow_objects(ctx: ProbeContext) -> u32 {
    Hit::new(&ctx).and_then(|hit| following::reach(&hit));
    0
}

/// Samples the running thread, if it is a JVM's.
#[perf_event]
pub fn timer(_: PerfEventContext) -> u32 {
    sampling::tick();
    0
}

/// Counts a thread's last bytes, and forgets it before its address is used again.
#[uprobe]
pub fn thread_ends(ctx: ProbeContext) -> u32 {
    let Some(hit) = Hit::new(&ctx) else { return 0 };
    if counting::end(&hit).is_none() {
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

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // The verifier refuses any program that can reach this.
    loop {}
}
