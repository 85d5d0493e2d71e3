//! Names the sampled threads, and tells what each is for.

use crate::{
    Jvm, Remote,
    threads::{ThreadList, ThreadNames, VmThreads, is_named, kernel_name},
};
use agent_ebpf::{sample::SampleHeader, walk::StackLayout};
use anyhow::Result;
use model::{
    ThreadRole,
    text::{Name, printable},
};
use probe::Pace;
use process::Process;
use std::{
    collections::{HashMap, HashSet},
    mem,
};

const COMPILER_NAMES: &[&str] = &["C1 Compiler", "C2 Compiler", "JVMCI", "Sweeper thread"];

pub struct Threads {
    layout: StackLayout,
    list: ThreadList,
    heap_names: Option<ThreadNames>,
    vm_threads: Option<VmThreads>,
    /// These two are by thread id and the kernel's name, since the last refresh.
    names: HashMap<(u32, [u8; 16]), Name>,
    roles: HashMap<(u32, [u8; 16]), ThreadRole>,
    /// The agent's id of each thread, by the VM's.
    outer_ids: HashMap<u32, u32>,
    may_list_tasks: bool,
    listed: HashSet<u64>,
    listing: Pace,
}

impl Threads {
    pub fn new(jvm: &Jvm, layout: StackLayout) -> Result<Self> {
        Ok(Self {
            layout,
            list: ThreadList::new(jvm)?,
            heap_names: ThreadNames::new(jvm).ok(),
            vm_threads: VmThreads::new(jvm).ok(),
            names: HashMap::new(),
            roles: HashMap::new(),
            outer_ids: HashMap::new(),
            may_list_tasks: true,
            listed: HashSet::new(),
            listing: Pace::default(),
        })
    }

    /// Forgets names, which can change. Returns the id and address of each Java thread that is new.
    pub fn refresh(&mut self, memory: Remote) -> Vec<(u32, u64)> {
        self.names.clear();
        self.roles.clear();
        if !self.listing.is_due() {
            return Vec::new();
        }
        self.listing.rest_after(self.listed.len());
        self.may_list_tasks = true;
        let Ok(threads) = self.list.read(&memory) else { return Vec::new() };
        let before = mem::replace(&mut self.listed, threads.into_iter().collect());
        let new = self.listed.difference(&before);
        new.filter_map(|&thread| Some((self.layout.thread_id(&memory, thread)?, thread))).collect()
    }

    pub fn name(&mut self, memory: Remote, sample: &SampleHeader) -> Name {
        let name = self.names.entry((sample.thread_id, sample.thread_name)).or_insert_with(|| {
            let name = self.heap_names.as_ref().and_then(|names| names.name(memory, sample.thread));
            // The thread may have ended, and another taken its place.
            let is_same = self.layout.thread_id(&memory, sample.thread) == Some(sample.thread_id);
            name.filter(|_| is_same)
                .unwrap_or_else(|| kernel_name(&sample.thread_name, sample.thread_id))
        });
        name.clone()
    }

    /// The agent's id for a thread, by the VM's.
    pub fn outer_id(&mut self, process: &Process, id: u32) -> Option<u32> {
        if !self.outer_ids.contains_key(&id) && mem::take(&mut self.may_list_tasks) {
            self.outer_ids =
                process.thread_ids().filter_map(|id| Some((process.inner_id(id)?, id))).collect();
        }
        self.outer_ids.get(&id).copied()
    }

    pub fn role(&mut self, memory: Remote, process: &Process, sample: &SampleHeader) -> ThreadRole {
        let name = printable(&sample.thread_name);
        let Some(vm_threads) = &self.vm_threads else {
            return if sample.thread == 0 { ThreadRole::Other } else { ThreadRole::Application };
        };
        if COMPILER_NAMES.iter().any(|start| is_named(&name, start)) {
            return ThreadRole::Compiler;
        }
        let has_names = vm_threads.have_names();
        if sample.thread != 0 {
            let is_compiler = !has_names && {
                let name = self.name(memory, sample);
                COMPILER_NAMES.iter().any(|start| name.starts_with(start))
            };
            return if is_compiler { ThreadRole::Compiler } else { ThreadRole::Application };
        }
        let outer_id = if has_names { None } else { self.outer_id(process, sample.thread_id) };
        let role = || self.vm_threads.as_ref()?.role(&name, outer_id, &memory);
        let known = self.roles.entry((sample.thread_id, sample.thread_name));
        *known.or_insert_with(|| role().unwrap_or(ThreadRole::Other))
    }
}
