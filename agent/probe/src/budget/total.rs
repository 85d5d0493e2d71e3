//! Keeps the count of allocated bytes whole once the probes have been off, from the threads' own totals.

use super::Target;
use crate::Pace;
use anyhow::Result;
use process::{AddressSpace, Process};
use std::collections::{HashMap, HashSet};

/// The VM's own count of the bytes that each thread has allocated.
pub trait ThreadCounts {
    /// Empty if the list cannot be read just now.
    fn list(&self, memory: &AddressSpace) -> Vec<u64>;

    /// Each of these threads that can be read, and its total.
    fn totals(&self, process: &Process, memory: &AddressSpace, threads: &[u64]) -> Vec<(u64, u64)>;
}

pub struct Total {
    threads: Box<dyn ThreadCounts>,
    bytes: u64,
    known: HashMap<u64, Known>,
    /// The kernel's count at that reading, if the probes were on.
    watched_at: Option<u64>,
    pace: Pace,
}

/// A thread, as of the last reading.
struct Known {
    total: u64,
    /// The kernel's figure for it.
    counted: Option<u64>,
    /// Its total was the same at the reading before, so no hit of its is under way.
    is_idle: bool,
}

impl Total {
    pub fn new(threads: Box<dyn ThreadCounts>) -> Self {
        Self { threads, bytes: 0, known: HashMap::new(), watched_at: None, pace: Pace::default() }
    }

    /// It never falls. Whatever races with it can only be left for the next reading, and is never
    /// counted twice.
    pub fn read(&mut self, jvm: &Target, is_watched: bool, insists: bool) -> Result<Option<u64>> {
        let Target { kernel, attachment, memory, process, .. } = jvm;
        let counters = kernel.counters(attachment)?;
        let watched_at = is_watched.then_some(counters.allocated_bytes);
        if is_watched && watched_at == self.watched_at {
            return Ok(Some(self.bytes));
        }
        if !self.pace.is_due() && !insists {
            return Ok(None);
        }
        let totals = self.threads.totals(process, memory, &self.threads.list(memory));
        let threads = totals.into_iter().map(|(thread, total)| {
            let same = self.known.get(&thread).filter(|known| known.total == total);
            let counted = match same {
                Some(known) if known.is_idle => known.counted,
                _ => kernel.counted_bytes(attachment, thread),
            };
            (thread, Known { total, counted, is_idle: same.is_some() })
        });
        self.known = threads.collect();
        // A thread that has just ended looks new, and its memory may hold anything.
        if kernel.counters(attachment)?.ended_threads != counters.ended_threads {
            let living = HashSet::<_>::from_iter(self.threads.list(memory));
            self.known.retain(|thread, known| known.counted.is_some() && living.contains(thread));
        }
        let uncounted =
            self.known.values().map(|it| it.total.saturating_sub(it.counted.unwrap_or(0)));
        // The totals were read by pid, which names this process only for as long as it lives.
        let uncounted = uncounted.fold(0, u64::saturating_add) * u64::from(process.is_alive());
        self.bytes = self.bytes.max(counters.allocated_bytes.saturating_add(uncounted));
        self.watched_at = watched_at;
        self.pace.rest_after(self.known.len());
        Ok(Some(self.bytes))
    }
}
