//! Tells the collector's threads and the VM thread from the rest.

use super::is_named;
use crate::Jvm;
use anyhow::{Context, Result};
use model::ThreadRole;
use process::{Memory, Process};
use procfs::{FromRead, process::Stat};
use std::{cell::RefCell, collections::HashMap, fs};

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
    // Most builds of JDK 8 have these.
    "GC task thread#",
    "Gang worker#",
    "Concurrent Mark-Sweep",
    "ShenandoahControl",
];

/// How far above a word of its own stack a thread is looked for.
const SEARCHED_WORDS: usize = 512;
const MAX_STACK_BYTES: u64 = 1 << 30;

/// JDK 8 gives the kernel no thread names, and keeps no list of its own threads. But near the base
/// of a thread's stack is its start argument: the VM's `Thread`, which has a name.
pub struct VmThreads {
    /// In such a `Thread`: the base and size of its stack, and its name.
    fields: Option<[u64; 3]>,
    /// These never end, and cannot always be looked into while they run.
    found: RefCell<HashMap<u32, ThreadRole>>,
}

/// Its id, as the agent sees it.
pub fn vm_thread(jvm: &Jvm, process: &Process) -> Result<u32> {
    let roles = VmThreads::new(jvm)?;
    let is_it = |&id: &u32| {
        let stat = Stat::from_file(process.path(format!("task/{id}/stat")));
        stat.is_ok_and(|it| roles.role(&it.comm, Some(id), &jvm.memory) == Some(ThreadRole::Vm))
    };
    process.thread_ids().find(is_it).context("the VM thread was not found")
}

impl VmThreads {
    pub fn new(jvm: &Jvm) -> Result<Self> {
        let field = |name| jvm.structs.field(name);
        let fields = (!jvm.release.names_threads()).then(|| {
            // Any thread has them, though the table gives them as a Java thread's.
            let [base, size] =
                [field("JavaThread::_stack_base")?, field("JavaThread::_stack_size")?];
            anyhow::Ok([base, size, field("NamedThread::_name")?])
        });
        Ok(Self { fields: fields.transpose()?, found: RefCell::default() })
    }

    pub fn have_names(&self) -> bool {
        self.fields.is_none()
    }

    /// `name` is the kernel's, and `id` is as the agent sees it.
    pub fn role(&self, name: &str, id: Option<u32>, memory: &impl Memory) -> Option<ThreadRole> {
        let Some([base, size, name]) = self.fields else { return by_name(name) };
        let (id, mut found) = (id?, self.found.borrow_mut());
        if let Some(&role) = found.get(&id) {
            return Some(role);
        }
        let near = robust_list(id).or_else(|| stack_pointer(id))?;
        let is_own = |&thread: &u64| {
            let [base, size] = [base, size].map(|it| memory.field(thread, it).unwrap_or(0));
            size <= MAX_STACK_BYTES && (1..=size).contains(&base.wrapping_sub(near))
        };
        let words = memory.first_words::<SEARCHED_WORDS>(near);
        let mut threads = words.into_iter().filter(|&it| it >= 1 << 20 && it.is_multiple_of(8));
        let name = memory.string(memory.field(threads.find(is_own)?, name).ok()?).ok()?;
        Some(*found.entry(id).or_insert(by_name(&name)?))
    }
}

fn by_name(name: &str) -> Option<ThreadRole> {
    let is_gc = GC_NAMES.iter().any(|start| is_named(name, start));
    if name == "VM Thread" { Some(ThreadRole::Vm) } else { is_gc.then_some(ThreadRole::Gc) }
}

/// Of a thread that sleeps, and so is only a few calls deep.
fn stack_pointer(tid: u32) -> Option<u64> {
    let call = fs::read_to_string(format!("/proc/{tid}/syscall")).ok()?;
    u64::from_str_radix(call.split_whitespace().nth_back(1)?.strip_prefix("0x")?, 16).ok()
}

/// An address early in a thread's glibc descriptor, which lies at the base of its stack; musl sets
/// none. Asking for it does not touch the thread.
#[allow(unsafe_code)]
fn robust_list(tid: u32) -> Option<u64> {
    let (mut head, mut length) = (0u64, 0usize);
    // SAFETY: the kernel writes one word through each pointer, and both point at live locals.
    let result =
        unsafe { libc::syscall(libc::SYS_get_robust_list, tid, &raw mut head, &raw mut length) };
    (result == 0 && head != 0).then_some(head)
}
