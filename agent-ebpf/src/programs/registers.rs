//! The registers with which the running thread left user space.
#![allow(unsafe_code)]

use agent_ebpf::walk::Registers;
use aya_ebpf::helpers::generated::{bpf_get_current_task_btf, bpf_task_pt_regs};

/// Where the thread is, and what may be its `JavaThread`.
#[cfg(bpf_target_arch = "x86_64")]
#[inline(always)]
pub fn user() -> (Registers, u64) {
    use aya_ebpf::bindings::pt_regs;
    let saved = Saved::find();
    macro_rules! get {
        ($name:ident) => {
            saved.word(core::mem::offset_of!(pt_regs, $name) / 8)
        };
    }
    (Registers { pc: get!(rip), sp: get!(rsp), fp: get!(rbp), bytecode: get!(r13) }, get!(r15))
}

/// `x0` to `x30` are followed by the stack pointer and the program counter.
#[cfg(bpf_target_arch = "aarch64")]
#[inline(always)]
pub fn user() -> (Registers, u64) {
    let saved = Saved::find();
    let (pc, sp) = (saved.word(32), saved.word(31));
    (Registers { pc, sp, fp: saved.word(29), bytecode: saved.word(22) }, saved.word(28))
}

#[cfg(bpf_target_arch = "aarch64")]
#[inline(always)]
pub fn link() -> u64 {
    Saved::find().word(30)
}

/// They come first among those that are saved.
#[inline(always)]
pub fn general() -> impl Iterator<Item = u64> {
    let saved = Saved::find();
    (0..if cfg!(bpf_target_arch = "aarch64") { 30 } else { 15 }).map(move |index| saved.word(index))
}

/// The kernel's `pt_regs`.
struct Saved(*const u64);

impl Saved {
    #[inline(always)]
    fn find() -> Self {
        #[cfg(feature = "basic")]
        if !crate::basic::has_task_registers() {
            return Self(crate::basic::top_of_stack().unwrap_or(0) as _);
        }
        // SAFETY: every task has these registers saved.
        Self(unsafe { bpf_task_pt_regs(bpf_get_current_task_btf()) } as _)
    }

    #[inline(always)]
    fn word(&self, index: usize) -> u64 {
        let address = self.0.wrapping_add(index);
        if cfg!(feature = "basic") {
            return crate::profile::read_kernel(address as u64).unwrap_or(0);
        }
        // SAFETY: the verifier checks the load.
        unsafe { *address }
    }
}
