//! The kernel's counters for the threads that do the work of pauses.
//!
//! The VM thread and the collector's workers sleep between pauses. So whatever their counters gain
//! between two readings belongs to the pauses in between, and no probe has to read anything.

use crate::{
    Jvm,
    threads::{VmThreads, is_named, vm_thread},
};
use anyhow::{Context, Result};
use model::ThreadRole;
use probe::Pace;
use process::{Memory, Process};
use procfs::{
    FromRead,
    process::{Schedstat, Stat},
};
use std::{
    collections::{HashMap, HashSet},
    mem,
};

/// How the names start of the workers that never run beside the application.
const WORKER_NAMES: &[&str] = &["GC Thread#", "ParGC Thread#", "RuntimeWorker#"];

/// More than the largest machines get.
const MAX_WORKERS: usize = 1024;

pub struct PauseThreads {
    roles: VmThreads,
    vm_thread: (u32, Account),
    workers: HashMap<u32, Account>,
    others: HashSet<u32>,
    /// How many threads the process had when the workers were last looked for.
    thread_count: i64,
    listing: Pace,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Account {
    pub running_ns: u64,
    /// Of the running time. It is counted in ticks, and so is right only on average.
    pub kernel_ns: u64,
    /// Ready to run, but given no CPU.
    pub waiting_ns: u64,
    pub major_faults: u64,
    pub minor_faults: u64,
}

impl PauseThreads {
    pub fn new(jvm: &Jvm, process: &Process) -> Result<Self> {
        jvm.release.vouch_for("which threads are the collector's")?;
        let roles = VmThreads::new(jvm)?;
        let vm_thread =
            vm_thread(jvm, process).ok().and_then(|id| Some((id, read(process, id)?.1)));
        let vm_thread =
            vm_thread.context("the kernel's counters for the VM thread were not found")?;
        let mut threads = Self {
            roles,
            vm_thread,
            workers: HashMap::new(),
            others: HashSet::new(),
            thread_count: 0,
            listing: Pace::default(),
        };
        threads.take(&jvm.memory, process);
        Ok(threads)
    }

    /// The VM thread starts more workers as it needs them, so all that a new one has done is news.
    pub fn find_workers(&mut self, memory: &impl Memory, process: &Process) {
        if !self.listing.is_due() {
            return;
        }
        let known_others = mem::take(&mut self.others);
        self.listing.rest_after(known_others.len());
        for id in process.thread_ids().filter(|&id| id != self.vm_thread.0) {
            if known_others.contains(&id) {
                self.others.insert(id);
            } else if !self.workers.contains_key(&id)
                && let Some((Stat { comm: name, .. }, _)) = read(process, id)
            {
                let role = self.roles.role(&name, Some(id), memory);
                let is_worker = match self.roles.have_names() {
                    true => WORKER_NAMES.iter().any(|start| is_named(&name, start)),
                    false => role == Some(ThreadRole::Gc),
                };
                if is_worker && self.workers.len() < MAX_WORKERS {
                    self.workers.insert(id, Account::default());
                } else if role != Some(ThreadRole::Vm) {
                    // One that still has its parent's name gets another look.
                    self.others.insert(id);
                }
            }
        }
    }

    /// Since the last call: all faults, and the times of the VM thread plus those of the worker
    /// that took longest, since the workers run side by side while the VM thread waits for them.
    pub fn take(&mut self, memory: &impl Memory, process: &Process) -> Option<Account> {
        let (stat, now) = read(process, self.vm_thread.0)?;
        let own = self.vm_thread.1.advance_to(now);
        if mem::replace(&mut self.thread_count, stat.num_threads) != stat.num_threads {
            self.find_workers(memory, process);
        }
        let mut workers = Account::default();
        self.workers.retain(|&id, last| {
            let Some((_, now)) = read(process, id) else { return false };
            workers = workers.combine(last.advance_to(now), u64::max, u64::saturating_add);
            true
        });
        Some(own.combine(workers, u64::saturating_add, u64::saturating_add))
    }
}

impl Account {
    /// Returns the gain.
    fn advance_to(&mut self, now: Self) -> Self {
        now.combine(mem::replace(self, now), u64::saturating_sub, u64::saturating_sub)
    }

    fn combine(self, other: Self, times: fn(u64, u64) -> u64, counts: fn(u64, u64) -> u64) -> Self {
        Self {
            running_ns: times(self.running_ns, other.running_ns),
            kernel_ns: times(self.kernel_ns, other.kernel_ns),
            waiting_ns: times(self.waiting_ns, other.waiting_ns),
            major_faults: counts(self.major_faults, other.major_faults),
            minor_faults: counts(self.minor_faults, other.minor_faults),
        }
    }
}

/// With the thread's counters since it started.
fn read(process: &Process, id: u32) -> Option<(Stat, Account)> {
    let stat = Stat::from_file(process.path(format!("task/{id}/stat"))).ok()?;
    let times = Schedstat::from_file(process.path(format!("task/{id}/schedstat"))).ok()?;
    let account = Account {
        running_ns: times.sum_exec_runtime,
        kernel_ns: stat.stime.saturating_mul(1_000_000_000 / procfs::ticks_per_second()),
        waiting_ns: times.run_delay,
        major_faults: stat.majflt,
        minor_faults: stat.minflt,
    };
    Some((stat, account))
}
