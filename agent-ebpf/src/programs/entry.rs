//! How every program on a uprobe is declared: so that it runs on its thread's own kernel stack.
//!
//! From Linux 6.13 on, a frame of 64 bytes or more goes on a private stack, of which each CPU has
//! one. A uprobe's program can be preempted, and the next thread to hit it there overwrites that
//! frame, pointers and all. A program that has a tail call never gets a private stack.
#![allow(unsafe_code)]

use aya_ebpf::{macros::map, maps::ProgramArray, programs::ProbeContext};

#[map]
static NO_PROGRAMS: ProgramArray = ProgramArray::with_max_entries(1, 0);

/// Declares a program that runs `$body` with the probe's context. The agent loads no other kind.
macro_rules! uprobe {
    ($(#[$doc:meta])* $name:ident, $body:expr) => {
        $(#[$doc])*
        #[aya_ebpf::macros::uprobe]
        pub fn $name(ctx: aya_ebpf::programs::ProbeContext) -> u32 {
            $crate::entry::run(&ctx, $body)
        }
    };
}

#[inline(always)]
pub fn run<T>(ctx: &ProbeContext, body: impl FnOnce(&ProbeContext) -> T) -> u32 {
    body(ctx);
    // Before Linux 6.0, aarch64 has no tail calls in a program with functions.
    if !cfg!(all(feature = "basic", bpf_target_arch = "aarch64")) {
        // SAFETY: the index is past the table's end, so the call returns at once.
        unsafe { NO_PROGRAMS.tail_call(ctx, 1) };
    }
    0
}
