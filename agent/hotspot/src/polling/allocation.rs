//! Allocated bytes with no probe, from the threads' own counts.
//!
//! A thread takes its count with it when it ends, so then what collections found in eden is a second witness.

use crate::{Jvm, ThreadTotals};
use anyhow::Result;
use model::{Pause, Role};
use probe::{Pace, ThreadCounts};
use process::{AddressSpace, Memory, Process};
use std::collections::{HashMap, HashSet};

pub struct PolledAllocation {
    totals: ThreadTotals,
    /// Where a thread has its `OSThread`, and that its id.
    id_path: [u64; 2],
    /// The counters of the threads that have started, and of those that live.
    counters: Option<[u64; 2]>,
    /// By address.
    threads: HashMap<u64, Thread>,
    by_threads: u64,
    /// What eden held after the last collection, and what all since the first have found added to it.
    eden_left: Option<u64>,
    by_eden: u64,
    /// How many threads had ended at the first reading.
    ended: Option<u64>,
    has_lost_one: bool,
    pace: Pace,
}

struct Thread {
    id: Option<u64>,
    total: u64,
    /// The list changes under the reader, so one that is missing once is not forgotten yet.
    is_missing: bool,
}

impl PolledAllocation {
    pub(crate) fn new(jvm: &Jvm) -> Result<Self> {
        let field = |names| jvm.structs.field(names);
        let counter = |name| jvm.perfdata.address(name);
        Ok(Self {
            totals: ThreadTotals::new(jvm)?,
            id_path: [
                field("Thread::_osthread|JavaThread::_osthread")?,
                field("OSThread::_thread_id")?,
            ],
            counters: counter("java.threads.started")
                .zip(counter("java.threads.live"))
                .map(Into::into),
            threads: HashMap::new(),
            by_threads: 0,
            eden_left: None,
            by_eden: 0,
            ended: None,
            has_lost_one: false,
            pace: Pace::default(),
        })
    }

    /// Counts from now on.
    pub fn start(&mut self, process: &Process, memory: &AddressSpace) {
        self.read(process, memory, true);
        self.by_threads = 0;
    }

    pub fn note(&mut self, pause: &Pause) {
        let pools = pause.collections.iter().flat_map(|it| it.pools.iter());
        for eden in pools.filter(|it| it.role == Role::Eden) {
            match self.eden_left.replace(eden.after.used_bytes) {
                Some(left) => {
                    let added = eden.before.used_bytes.saturating_sub(left);
                    self.by_eden = self.by_eden.saturating_add(added)
                }
                // Some of it is from before the attach.
                None => self.by_eden = self.by_threads,
            }
        }
    }

    /// Since the start; it never falls. Many threads are read less often, unless one `insists`.
    pub fn read(&mut self, process: &Process, memory: &AddressSpace, insists: bool) -> u64 {
        if insists || self.pace.is_due() {
            self.read_threads(process, memory);
            self.pace.rest_after(self.threads.len());
        }
        // Eden also holds the unused ends of TLABs, so it is believed only where it has to be.
        self.by_threads.max(if self.has_lost_one { self.by_eden } else { 0 })
    }

    fn read_threads(&mut self, process: &Process, memory: &AddressSpace) {
        let totals = self.totals.totals(process, memory, &self.totals.list(memory));
        // The memory of one that has ended meanwhile may hold anything.
        let living = HashSet::<_>::from_iter(self.totals.list(memory));
        if living.is_empty() || !process.is_alive() {
            return;
        }
        self.threads.retain(|address, thread| {
            let was_missing = std::mem::replace(&mut thread.is_missing, !living.contains(address));
            self.has_lost_one |= was_missing && thread.is_missing;
            !(was_missing && thread.is_missing)
        });
        let [os_thread, id] = self.id_path;
        for (address, total) in totals.into_iter().filter(|it| living.contains(&it.0)) {
            let id =
                || memory.number(memory.field(address, os_thread).ok()?.wrapping_add(id), 4).ok();
            let new = || Thread { id: id(), total: 0, is_missing: false };
            let thread = self.threads.entry(address).or_insert_with(new);
            // A count seems to fall while a TLAB is replaced, and when a new thread has the address.
            if total < thread.total && thread.id != id() {
                *thread = new();
            }
            self.by_threads = self.by_threads.saturating_add(total.saturating_sub(thread.total));
            thread.total = thread.total.max(total);
        }
        let ended = self.counters.and_then(|[started, live]| {
            Some(memory.word(started).ok()?.wrapping_sub(memory.word(live).ok()?))
        });
        self.has_lost_one |= ended.is_some_and(|now| *self.ended.get_or_insert(now) != now);
    }
}
