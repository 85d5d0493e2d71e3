//! What the kernel can do, found by asking it. Distributions add features to old releases.

use super::{bpf, btf, bytecode::Bytecode};
use agent_ebpf::edition::{Edition, TaskStack};
use anyhow::{Context, Result, ensure};
use aya::{maps::MapType, sys::is_map_supported};
use aya_obj::generated::{
    bpf_func_id::{
        BPF_FUNC_get_attach_cookie, BPF_FUNC_get_current_task_btf, BPF_FUNC_task_pt_regs,
    },
    bpf_prog_type::BPF_PROG_TYPE_PERF_EVENT,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::{env, io, os::fd::AsFd};

/// Has a kernel take the basic edition even if it could take the full one.
const BASIC_VARIABLE: &str = "AGENT_BASIC_PROGRAMS";

#[derive(Clone, Copy, Debug)]
pub struct Features {
    /// Linux 5.15: a probe can carry a number for its program.
    pub cookies: bool,
    /// Linux 5.15: a helper finds the registers that a thread had in user space.
    pub task_registers: bool,
    /// Linux 6.1: a program that traces may use a map that takes memory as it fills.
    pub maps_on_demand: bool,
}

impl Features {
    pub fn ask() -> Result<Self> {
        lift_memory_lock();
        let (map, code) = (bpf::create_map_on_demand()?, Bytecode::default);
        ensure!(accepts(code())?, "the kernel cannot trace; use one built with CONFIG_BPF_EVENTS");
        ensure!(
            is_map_supported(MapType::RingBuf)?,
            "the kernel has no eBPF ring buffers; upgrade to Linux 5.10 or later"
        );
        let registers =
            code().call(BPF_FUNC_get_current_task_btf).copy(1, 0).call(BPF_FUNC_task_pt_regs);
        let features = Self {
            cookies: accepts(code().call(BPF_FUNC_get_attach_cookie))?,
            task_registers: accepts(registers)?,
            maps_on_demand: accepts(code().map(1, map.as_fd()))?,
        };
        log::debug!("the kernel has {features:?}, and gets {:?} programs", features.edition());
        Ok(features)
    }

    /// What else the full edition needs is older than these.
    pub fn edition(self) -> Edition {
        let is_forced = env::var_os(BASIC_VARIABLE).is_some_and(|value| value == "1");
        match self.cookies && self.task_registers && self.maps_on_demand && !is_forced {
            true => Edition::Full,
            false => Edition::Basic,
        }
    }
}

/// As a timer's program. On a uprobe, an old kernel would take such a map, and log a warning.
fn accepts(code: Bytecode) -> io::Result<bool> {
    match code.load(BPF_PROG_TYPE_PERF_EVENT, "feature") {
        Err(error) if error.raw_os_error() == Some(libc::EINVAL) => Ok(false),
        outcome => outcome.map(|_| true),
    }
}

/// Before Linux 5.11, maps and programs count against this limit. Later kernels ignore it.
fn lift_memory_lock() {
    let maximum = getrlimit(Resource::Memlock).maximum;
    let lift = |limit| setrlimit(Resource::Memlock, Rlimit { current: limit, maximum: limit });
    let _ = lift(None).or_else(|_| lift(maximum));
}

/// For a kernel without [`Features::task_registers`].
pub fn task_stack() -> Result<TaskStack> {
    let types = btf::of_kernel()?;
    let field = |owner, name| btf::required_field(&types, owner, name).map(|it| it as u32);
    Ok(TaskStack {
        stack_field: field("task_struct", "stack")?,
        area_field: field("task_struct", "stack_vm_area")?,
        pages_field: field("vm_struct", "nr_pages")?,
        page_bytes: procfs::page_size() as u32,
        registers_bytes: btf::size(&types, "pt_regs").context("the kernel lacks pt_regs")? as u32,
    })
}
