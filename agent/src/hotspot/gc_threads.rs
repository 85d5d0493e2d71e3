//! The CPU time of the collector's threads, as the kernel accounts it.

use super::{Jvm, memory::Memory, names};
use crate::{discover::Process, event::GcCpu};
use anyhow::{Result, ensure};
use procfs::{FromRead, process::Stat};
use std::{collections::HashMap, fs};

/// How the names of collector threads start. The kernel keeps only 15 bytes of a name.
const GC_NAMES: &[&str] = &[
    "GC Thread#",
    "ParGC Thread#",
    "G1 ",
    "Shenandoah ",
    "CMS ",
    "RuntimeWorker#",
    "ZWorker",
    "ZDriver",
    "ZDirector",
    "ZStat",
    "ZUn",
    "XWorker",
    "XDriver",
    "XDirector",
    "XStat",
    "XUn",
];

/// Their classes in JDK 8.
const GC_CLASSES: &[&str] = &[
    "GCTaskThread",
    "GangWorker",
    "YieldingFlexibleGangWorker",
    "ConcurrentG1RefineThread",
    "ConcurrentMarkThread",
    "ConcurrentMarkSweepThread",
    "ShenandoahControlThread",
];

/// A new thread has its parent's name for a moment, so a name is believed at the second look.
const LOOKS: u8 = 2;

pub struct GcThreads {
    unnamed: Option<Classes>,
    tasks: HashMap<u32, Task>,
    total: GcCpu,
}

#[derive(Default)]
struct Task {
    looks: u8,
    role: Option<Role>,
    counted_ns: u64,
}

#[derive(Clone, Copy)]
enum Role {
    Gc,
    Vm,
}

impl GcThreads {
    /// Counts from now on.
    pub fn new(jvm: &Jvm, process: &Process) -> Result<Self> {
        let unnamed = (jvm.jdk == 8).then(|| Classes::new(jvm)).transpose()?;
        let mut threads = Self { unnamed, tasks: HashMap::new(), total: GcCpu::default() };
        for _ in 0..LOOKS {
            threads.sample(&jvm.memory, process);
        }
        threads.total = GcCpu::default();
        let found = threads.tasks.values().any(|task| task.role.is_some());
        ensure!(found, "the JVM's own threads cannot be told from the application's");
        Ok(threads)
    }

    pub fn sample(&mut self, memory: &impl Memory, process: &Process) -> GcCpu {
        let entries = fs::read_dir(process.path("task")).into_iter().flatten().flatten();
        let mut known = std::mem::take(&mut self.tasks);
        for tid in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
            let mut task = known.remove(&tid).unwrap_or_default();
            if task.looks < LOOKS || task.role.is_some() {
                self.account(&mut task, tid, memory, process);
            }
            self.tasks.insert(tid, task);
        }
        self.total
    }

    fn account(&mut self, task: &mut Task, tid: u32, memory: &impl Memory, process: &Process) {
        let Ok(stat) = Stat::from_file(process.path(format!("task/{tid}/stat"))) else { return };
        if task.looks < LOOKS {
            task.looks += 1;
            task.role = match &self.unnamed {
                Some(classes) => classes.role(tid, memory),
                None if stat.comm == "VM Thread" => Some(Role::Vm),
                None => GC_NAMES.iter().any(|name| stat.comm.starts_with(name)).then_some(Role::Gc),
            };
        }
        let total = match task.role {
            Some(Role::Gc) => &mut self.total.gc_threads_ns,
            Some(Role::Vm) => &mut self.total.vm_thread_ns,
            None => return,
        };
        let used_ns = (stat.utime + stat.stime) * (1_000_000_000 / procfs::ticks_per_second());
        *total += used_ns.saturating_sub(task.counted_ns);
        task.counted_ns = used_ns;
    }
}

/// JDK 8 gives the kernel no thread names, and keeps no list of its own threads. But glibc's
/// descriptor of a thread holds its start argument: the VM's `Thread`, whose class tells its role.
struct Classes(HashMap<u64, Role>);

impl Classes {
    fn new(jvm: &Jvm) -> Result<Self> {
        let vtable = |class: &str| names::vtable_pointer(jvm, class);
        let gc = GC_CLASSES.iter().filter_map(|class| Some((vtable(class).ok()?, Role::Gc)));
        Ok(Self(gc.chain([(vtable("VMThread")?, Role::Vm)]).collect()))
    }

    fn role(&self, tid: u32, memory: &impl Memory) -> Option<Role> {
        let mut descriptor = [0u64; 192];
        memory.read_some(robust_list(tid)?, bytemuck::cast_slice_mut(&mut descriptor));
        let mut pointers = descriptor.into_iter().filter(|&word| word != 0);
        pointers.find_map(|thread| self.0.get(&memory.word(thread).ok()?).copied())
    }
}

/// An address early in a thread's glibc descriptor. Asking for it does not touch the thread.
#[allow(unsafe_code)]
fn robust_list(tid: u32) -> Option<u64> {
    let (mut head, mut length) = (0u64, 0usize);
    // SAFETY: the kernel writes one word through each pointer, and both point at live locals.
    let result =
        unsafe { libc::syscall(libc::SYS_get_robust_list, tid, &raw mut head, &raw mut length) };
    (result == 0).then_some(head)
}
