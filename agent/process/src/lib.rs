//! Finds JVMs, and holds on to one process however its pid, mounts or files change.

mod cgroups;
mod cpu_quota;
mod files;
mod libjvm;
mod newcomers;
mod process;

pub use cgroups::Cgroups;
pub use cpu_quota::CpuQuota;
pub use libjvm::{Mapping, Runtime};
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
