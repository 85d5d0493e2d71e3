//! What stands in for the helpers that came with Linux 5.15.
//!
//! The verifier knows the values of these read-only globals, and drops the branch that is not taken.
#![allow(unsafe_code)]

use crate::profile::{own_task, read_kernel};
use agent_ebpf::edition::{RELAYED_PROGRAMS, TaskStack};
use aya_ebpf::{
    Global,
    macros::map,
    maps::{PerCpuArray, ProgramArray},
};

// SAFETY: nothing else has these names, by which the agent sets them.
#[unsafe(no_mangle)]
static HAS_COOKIES: Global<u64> = Global::new(0);
#[unsafe(no_mangle)]
static HAS_TASK_REGISTERS: Global<u64> = Global::new(0);
#[unsafe(no_mangle)]
static TASK_STACK: Global<TaskStack> = Global::new(TaskStack::UNKNOWN);

/// For agent/probe/src/relay.rs: the cookie of the probe that is firing, and where to go on.
#[map]
static COOKIE: PerCpuArray<u64> = PerCpuArray::with_max_entries(1, 0);
#[map]
static RELAYED: ProgramArray = ProgramArray::with_max_entries(RELAYED_PROGRAMS, 0);

#[inline(always)]
pub fn has_cookies() -> bool {
    HAS_COOKIES.load() != 0
}

#[inline(always)]
pub fn relayed_cookie() -> Option<u64> {
    COOKIE.get(0).copied()
}

#[inline(always)]
pub fn has_task_registers() -> bool {
    HAS_TASK_REGISTERS.load() != 0
}

/// The address of the registers that are saved there.
#[inline(always)]
pub fn top_of_stack() -> Option<u64> {
    let (layout, task) = (TASK_STACK.load(), own_task());
    let field = |base: u64, offset: u32| read_kernel(base.wrapping_add(offset.into()));
    let pages = field(field(task, layout.area_field)?, layout.pages_field)? as u32;
    let bytes = pages.wrapping_mul(layout.page_bytes).wrapping_sub(layout.registers_bytes);
    Some(field(task, layout.stack_field)?.wrapping_add(bytes.into()))
}
