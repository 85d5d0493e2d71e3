//! Puts the kernel's refusals in words that say what to do.

use anyhow::anyhow;
use aya::programs::ProgramError;
use rustix::{
    process::{Resource, getrlimit},
    thread::{CapabilitySet, capabilities},
};
use std::io;

pub fn explain(error: anyhow::Error, action: &str) -> anyhow::Error {
    let denied = |cause: &(dyn std::error::Error + 'static)| {
        cause
            .downcast_ref::<io::Error>()
            .is_some_and(|e| e.kind() == io::ErrorKind::PermissionDenied)
    };
    // The verifier refuses a program with the same code, but then a log comes with it.
    if error.chain().any(denied) && !error.to_string().contains("insn") {
        let fix = memory_lock().unwrap_or("run as root (sudo), or see `agent doctor`".into());
        anyhow!("no permission to {action}; {fix}")
    } else if let Some(ProgramError::LoadError { io_error, verifier_log }) = error.downcast_ref() {
        log::debug!("{verifier_log}");
        anyhow!(
            "cannot {action}: the kernel refused it ({io_error}); RUST_LOG=agent=debug shows why"
        )
    } else {
        error.context(format!("cannot {action} (see `agent doctor`)"))
    }
}

/// A kernel that counts maps against this limit says only that it denies them.
fn memory_lock() -> Option<String> {
    let is_admin = capabilities(None).ok()?.effective.contains(CapabilitySet::SYS_ADMIN);
    let limit = getrlimit(Resource::Memlock).current.filter(|_| is_admin)?;
    // This struct went in Linux 5.11, which counts them against the cgroup instead.
    let types = super::btf::of_kernel().ok()?;
    super::btf::size(&types, "bpf_map_memory")?;
    Some(format!(
        "this kernel counts eBPF maps against RLIMIT_MEMLOCK, which is {} KiB; \
         lift it (ulimit -l unlimited), or add CAP_SYS_RESOURCE",
        limit >> 10
    ))
}
