//! Finds processes, and reads their files and memory, live or from a snapshot.
//!
//! Invariant: it only reads, within bounds, and never takes another process for the one it opened.

mod arch;
mod cgroups;
mod cpu_quota;
mod elf;
mod files;
mod libjvm;
mod memory;
mod memory_limit;
mod newcomers;
mod process;
pub mod residency;

pub use arch::Arch;
pub use cgroups::Cgroups;
pub use cpu_quota::CpuQuota;
pub use elf::{Image, Symbols, UsdtNote};
pub use libjvm::{Mapping, Runtime};
pub use memory::{AddressSpace, Memory, PageCache, Resident, Snapshot};
pub use memory_limit::MemoryLimit;
pub use newcomers::Newcomers;
pub use process::Process;

use anyhow::{Context, Result};

pub struct Scan {
    pub jvms: Vec<Process>,
    /// Processes that this user may not look into.
    pub hidden: usize,
}

/// Every process that has a JVM loaded, in pid order.
pub fn scan() -> Result<Scan> {
    let mut scan = Scan { jvms: Vec::new(), hidden: 0 };
    for entry in procfs::process::all_processes().context("cannot list /proc")?.flatten() {
        // A process may end at any moment; that is no error.
        let Ok(process) = Process::open(entry.pid.unsigned_abs()) else { continue };
        match process.runtime() {
            Ok(Runtime::HotSpot(_) | Runtime::OpenJ9) => scan.jvms.push(process),
            Err(_) if process.is_alive() => scan.hidden += 1,
            _ => {}
        }
    }
    scan.jvms.sort_by_key(Process::pid);
    Ok(scan)
}
