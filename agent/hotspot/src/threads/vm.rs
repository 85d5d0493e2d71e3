//! Tells the collector's threads and the VM thread from the rest.

use super::is_named;
use crate::{Jvm, names};
use anyhow::Result;
use model::ThreadRole;
use process::Memory;
use std::collections::HashMap;

/// How the names of collector threads start. The kernel keeps only 15 bytes of a name.
const GC_NAMES: &[&str] = &[
    "GC Thread#",
    "ParGC Thread#",
    "G1 ",
    "Shenandoah ",
    "ShenControl",
    "ShenRegulator",
    "ShenUncommit",
    "ShenWorker#",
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

/// JDK 8 gives the kernel no thread names, and keeps no list of its own threads. But glibc's
/// descriptor of a thread holds its start argument: the VM's `Thread`, whose class tells its role.
pub struct VmThreads {
    classes: Option<HashMap<u64, ThreadRole>>,
}

impl VmThreads {
    pub fn new(jvm: &Jvm) -> Result<Self> {
        jvm.release.vouch_for("which threads are the collector's")?;
        if jvm.release.names_threads() {
            return Ok(Self { classes: None });
        }
        let vtable = |class: &str| names::vtable_pointer(jvm, class);
        let gc = GC_CLASSES.iter().filter_map(|class| Some((vtable(class).ok()?, ThreadRole::Gc)));
        Ok(Self { classes: Some(gc.chain([(vtable("VMThread")?, ThreadRole::Vm)]).collect()) })
    }

    pub fn have_names(&self) -> bool {
        self.classes.is_none()
    }

    /// `name` is the kernel's, and `id` is as the agent sees it.
    pub fn role(&self, name: &str, id: Option<u32>, memory: &impl Memory) -> Option<ThreadRole> {
        let Some(classes) = &self.classes else {
            let is_gc = GC_NAMES.iter().any(|start| is_named(name, start));
            return if name == "VM Thread" {
                Some(ThreadRole::Vm)
            } else {
                is_gc.then_some(ThreadRole::Gc)
            };
        };
        let descriptor = memory.first_words::<192>(robust_list(id?)?);
        let mut pointers = descriptor.into_iter().filter(|&word| word != 0);
        pointers.find_map(|thread| classes.get(&memory.word(thread).ok()?).copied())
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
