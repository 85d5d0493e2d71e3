//! The CPU time of the collector's threads, as the kernel accounts it.

use super::VmThreads;
use crate::Jvm;
use anyhow::{Result, ensure};
use model::{Collector, GcCpu, ThreadRole};
use probe::Pace;
use process::{Memory, Process};
use procfs::{FromRead, process::Stat};
use std::collections::HashMap;

/// A new thread has its parent's name for a moment, so a name is believed at the second look.
const LOOKS: u8 = 2;

pub struct GcThreads {
    roles: VmThreads,
    tasks: HashMap<u32, Task>,
    total: GcCpu,
    listing: Pace,
}

#[derive(Default)]
struct Task {
    looks: u8,
    role: Option<ThreadRole>,
    counted_ns: u64,
}

impl GcThreads {
    /// Counts from now on.
    pub fn new(jvm: &Jvm, process: &Process) -> Result<Self> {
        jvm.release.vouch_for("which threads are the collector's")?;
        let roles = VmThreads::new(jvm)?;
        let mut threads = Self {
            roles,
            tasks: HashMap::new(),
            total: GcCpu::default(),
            listing: Pace::default(),
        };
        for _ in 0..LOOKS {
            threads.sample(&jvm.memory, process);
        }
        threads.total = GcCpu::default();
        // With its threads under names that are not known, a collector would seem to cost nothing.
        let has_none = matches!(jvm.collector, Collector::Serial | Collector::Epsilon);
        let any_will_do = has_none || !threads.roles.have_names();
        let mut roles = threads.tasks.values().filter_map(|task| task.role);
        let found = roles.any(|role| any_will_do || role == ThreadRole::Gc);
        ensure!(found, "the JVM's own threads cannot be told from the application's");
        Ok(threads)
    }

    pub fn sample(&mut self, memory: &impl Memory, process: &Process) -> GcCpu {
        let mut tasks = std::mem::take(&mut self.tasks);
        if self.listing.is_due() {
            let listed =
                process.thread_ids().map(|tid| (tid, tasks.remove(&tid).unwrap_or_default()));
            tasks = listed.collect();
            self.listing.rest_after(tasks.len());
        }
        for (&tid, task) in tasks.iter_mut().filter(|(_, it)| it.looks < LOOKS || it.role.is_some())
        {
            self.account(task, tid, memory, process);
        }
        self.tasks = tasks;
        self.total
    }

    /// As of the last sample.
    pub fn total(&self) -> GcCpu {
        self.total
    }

    fn account(&mut self, task: &mut Task, tid: u32, memory: &impl Memory, process: &Process) {
        let Ok(stat) = Stat::from_file(process.path(format!("task/{tid}/stat"))) else { return };
        if task.looks < LOOKS {
            // JDK 8's threads under musl can be told apart only while they sleep.
            task.looks += u8::from(stat.state != 'R' || self.roles.have_names());
            task.role = self.roles.role(&stat.comm, Some(tid), memory);
        }
        let total = match task.role {
            Some(ThreadRole::Gc) => &mut self.total.gc_threads_ns,
            Some(ThreadRole::Vm) => &mut self.total.vm_thread_ns,
            _ => return,
        };
        let used_ns = (stat.utime + stat.stime) * (1_000_000_000 / procfs::ticks_per_second());
        *total += used_ns.saturating_sub(task.counted_ns);
        task.counted_ns = used_ns;
    }
}
