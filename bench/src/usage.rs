//! The CPU time and memory of a process.

use crate::bpf;
use anyhow::Result;
use nix::{time::clock_getcpuclockid, unistd::Pid};
use procfs::process::{MMapPath, Process};
use serde::Serialize;
use std::time::Duration;

pub const MIB: f64 = 1024.0 * 1024.0;

/// Ended threads included, and ended children: those put the agent's probes on and take them off.
pub fn cpu_ns(pid: i32) -> Result<f64> {
    // The clock counts nanoseconds, where `/proc/PID/stat` counts ticks.
    let own = Duration::from(clock_getcpuclockid(Pid::from_raw(pid))?.now()?);
    let stat = Process::new(pid)?.stat()?;
    Ok(own.as_nanos() as f64 + ticks_to_ns((stat.cutime + stat.cstime) as f64))
}

/// Of the living threads whose names start in one of these ways.
pub fn threads_cpu_ns(pid: i32, names: &[&str]) -> Result<f64> {
    let threads = Process::new(pid)?.tasks()?.flatten();
    let named = threads.filter(|thread| {
        thread.stat().is_ok_and(|stat| names.iter().any(|name| stat.comm.starts_with(name)))
    });
    named.map(|thread| Ok(thread.schedstat()?.sum_exec_runtime as f64)).sum()
}

/// The part of `cpu_ns` that was spent in the kernel, as the scheduler's ticks found it.
pub fn system_ns(pid: i32) -> Result<f64> {
    let stat = Process::new(pid)?.stat()?;
    Ok(ticks_to_ns(stat.stime as f64 + stat.cstime as f64))
}

fn ticks_to_ns(ticks: f64) -> f64 {
    ticks * 1e9 / procfs::ticks_per_second() as f64
}

/// In bytes.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Memory {
    pub rss: f64,
    pub pss: f64,
    /// The part of `rss` that is views of eBPF maps. A ring is there twice.
    pub mapped_maps: f64,
    /// eBPF maps and programs.
    pub kernel: f64,
}

impl Memory {
    pub fn of(pid: i32) -> Result<Self> {
        let mut memory = Self { kernel: bpf::locked_bytes(pid)?, ..Self::default() };
        for mapping in Process::new(pid)?.smaps()? {
            let bytes = |name| mapping.extension.map.get(name).map_or(0.0, |&bytes| bytes as f64);
            memory.rss += bytes("Rss");
            memory.pss += bytes("Pss");
            if matches!(&mapping.pathname, MMapPath::Path(path) if path.ends_with("anon_inode:bpf-map"))
            {
                memory.mapped_maps += bytes("Rss");
            }
        }
        Ok(memory)
    }

    /// Each page once.
    pub fn total(&self) -> f64 {
        self.rss - self.mapped_maps + self.kernel
    }
}
