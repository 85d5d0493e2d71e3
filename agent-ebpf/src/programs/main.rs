//! The eBPF programs. They read the target and never write to it or make it wait.
#![no_std]
#![no_main]
#![feature(core_intrinsics)]
#![cfg_attr(feature = "basic", feature(asm_experimental_arch))]
#![allow(internal_features)]

#[macro_use]
mod entry;

mod allocating;
mod atomics;
#[cfg(feature = "basic")]
mod basic;
mod counting;
mod exiting;
mod following;
mod glimpsing;
mod kernel;
mod pointing;
mod profile;
mod recording;
mod registers;
mod sampling;
mod scanning;
mod subprograms;

use aya_ebpf::{
    macros::{perf_event, raw_tracepoint},
    programs::{PerfEventContext, RawTracePointContext},
};
use kernel::Hit;

const LONGEST_SEARCH_NS: u64 = 5_000_000;

uprobe!(record, recording::record);

uprobe!(
    /// Counts what a thread allocated since its last hit.
    thread_allocates,
    |ctx| counting::allocation(ctx, |_, _, _| ())
);

uprobe!(
    /// As `thread_allocates`, and may sample the object.
    thread_samples,
    |ctx| counting::allocation(ctx, |hit, now_ns, counted| {
        allocating::object(hit, now_ns, counted);
    })
);

uprobe!(
    /// Visits the followed objects, if this moment of a collection tells anything of them.
    follow_objects,
    |ctx| following::reach(&Hit::new(ctx)?)
);

uprobe!(
    /// Samples the thread, if what it is about to throw is an `OutOfMemoryError`, or the probe has a message.
    caller,
    |ctx| {
        let began_ns = kernel::now_ns();
        let Some(hit) = Hit::new(ctx) else { return };
        sampling::caller(&hit);
        hit.count_paid_hit(began_ns, LONGEST_SEARCH_NS);
    }
);

uprobe!(thread_ends, |ctx| Hit::new(ctx).map(|hit| counting::thread_ends(&hit)));

uprobe!(object_allocated, |ctx| Hit::new(ctx).map(|hit| counting::object(&hit)));

/// Samples the running thread, if it is a JVM's. Nothing preempts an interrupt.
#[perf_event]
pub fn timer(_: PerfEventContext) -> u32 {
    sampling::tick();
    0
}

/// On one thread's own timer: samples the object that it is making.
#[perf_event]
pub fn thread_timer(_: PerfEventContext) -> u32 {
    glimpsing::tick();
    0
}

/// At each page fault on the machine, while some JVM grows outside its heap.
#[perf_event]
pub fn page_fault(ctx: PerfEventContext) -> u32 {
    sampling::fault(profile::fault_address(&ctx));
    0
}

#[raw_tracepoint(tracepoint = "sched_process_exit")]
pub fn thread_exits(_: RawTracePointContext) -> u32 {
    exiting::thread();
    0
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // The verifier refuses any program that can reach this.
    loop {}
}
