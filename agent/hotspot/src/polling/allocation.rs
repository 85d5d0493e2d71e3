//! Allocated bytes with no probe, from the threads' own counts.
//!
//! A thread takes its count with it when it ends, so then the heap's growth between collections is a second witness.

use crate::{Jvm, ThreadTotals};
use anyhow::Result;
use model::{CollectionKind, PoolChange, What};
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
    /// For the last moments of those that have ended.
    guessed: u64,
    /// What the heap held after the last collection, and what all since the first have found added to it.
    heap_left: Option<u64>,
    by_heap: u64,
    is_concurrent: bool,
    cycle_ended_ns: u64,
    /// How many threads had ended at the first reading.
    ended: Option<u64>,
    has_lost_one: bool,
    told: u64,
    pace: Pace,
}

struct Thread {
    id: Option<u64>,
    total: u64,
    /// Between the last two readings.
    gain: u64,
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
            guessed: 0,
            heap_left: None,
            by_heap: 0,
            is_concurrent: jvm.collector.is_concurrent(),
            cycle_ended_ns: 0,
            ended: None,
            has_lost_one: false,
            told: 0,
            pace: Pace::default(),
        })
    }

    /// Counts from now on.
    pub fn start(&mut self, process: &Process, memory: &AddressSpace) {
        self.read(process, memory, true);
        (self.by_threads, self.told) = (0, 0);
        self.threads.values_mut().for_each(|thread| thread.gain = 0);
    }

    /// For each pause and cycle, in the order of their ends.
    pub fn note(&mut self, begin_ns: u64, what: &What) {
        match what {
            What::Pause(pause) if !self.is_concurrent => {
                let stopping =
                    pause.collections.iter().filter(|it| it.kind != CollectionKind::Phase);
                stopping.for_each(|it| self.add_growth(&it.pools, true));
            }
            // What is allocated during a cycle is not seen in this way.
            What::Cycle(cycle) if self.is_concurrent => {
                let end_ns = begin_ns.saturating_add(cycle.duration_ns);
                let is_apart = begin_ns >= std::mem::replace(&mut self.cycle_ended_ns, end_ns);
                self.add_growth(&cycle.pools, is_apart);
            }
            _ => {}
        }
    }

    fn add_growth(&mut self, pools: &[PoolChange], counts: bool) {
        let sizes = PoolChange::heap_before(pools).zip(PoolChange::heap_after(pools));
        let Some((before, after)) = sizes else { return };
        self.by_heap = match self.heap_left.replace(after.used_bytes) {
            Some(left) if counts => {
                self.by_heap.saturating_add(before.used_bytes.saturating_sub(left))
            }
            Some(_) => self.by_heap,
            // Some of it is from before the attach.
            None => self.by_threads,
        };
    }

    /// Since the start; it never falls. Many threads are read less often, unless one `insists`.
    pub fn read(&mut self, process: &Process, memory: &AddressSpace, insists: bool) -> u64 {
        if insists || self.pace.is_due() {
            self.read_threads(process, memory);
            self.pace.rest_after(self.threads.len());
        }
        let is_heap_whole = self.heap_left.is_some() && !self.is_concurrent;
        let by_threads =
            self.by_threads.saturating_add(if is_heap_whole { 0 } else { self.guessed });
        // The heap also holds the unused ends of TLABs, so it is believed only where it has to be.
        let total = by_threads.max(if self.has_lost_one { self.by_heap } else { 0 });
        self.told = self.told.max(total);
        self.told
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
            let has_ended = was_missing && thread.is_missing;
            if has_ended {
                // On average it went on for half the time to the next reading.
                self.guessed = self.guessed.saturating_add(thread.gain / 2);
                self.has_lost_one = true;
            }
            !has_ended
        });
        let [os_thread, id] = self.id_path;
        for (address, total) in totals.into_iter().filter(|it| living.contains(&it.0)) {
            let id =
                || memory.number(memory.field(address, os_thread).ok()?.wrapping_add(id), 4).ok();
            let new = || Thread { id: id(), total: 0, gain: 0, is_missing: false };
            let thread = self.threads.entry(address).or_insert_with(new);
            // A count seems to fall while a TLAB is replaced, and when a new thread has the address.
            if total < thread.total && thread.id != id() {
                *thread = new();
            }
            thread.gain = total.saturating_sub(thread.total);
            self.by_threads = self.by_threads.saturating_add(thread.gain);
            thread.total = thread.total.max(total);
        }
        let ended = self.counters.and_then(|[started, live]| {
            Some(memory.word(started).ok()?.wrapping_sub(memory.word(live).ok()?))
        });
        self.has_lost_one |= ended.is_some_and(|now| *self.ended.get_or_insert(now) != now);
    }
}
