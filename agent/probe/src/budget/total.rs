//! Keeps the count of allocated bytes whole while the probes are off, from the threads' own totals.

use super::Target;
use anyhow::Result;
use process::AddressSpace;
use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

/// After a reading it rests this many times as long as that took, but not for over a second.
const REST_RATIO: u32 = 2000;
const LONGEST_REST: Duration = Duration::from_secs(1);

/// The VM's own count of the bytes that each thread has allocated.
pub trait ThreadCounts {
    /// Empty if the list cannot be read just now.
    fn list(&self, memory: &AddressSpace) -> Vec<u64>;

    fn total(&self, memory: &AddressSpace, thread: u64) -> Option<u64>;
}

pub struct Total {
    threads: Box<dyn ThreadCounts>,
    bytes: u64,
    due: Option<Instant>,
}

impl Total {
    pub fn new(threads: Box<dyn ThreadCounts>) -> Self {
        Self { threads, bytes: 0, due: None }
    }

    /// As of the last reading. It never falls.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn has_been_read(&self) -> bool {
        self.due.is_some()
    }

    pub fn read_if_due(&mut self, jvm: &Target, is_last: bool) -> Result<()> {
        if is_last || self.due <= Some(Instant::now()) { self.read(jvm) } else { Ok(()) }
    }

    /// Whatever races with it can only be left for the next reading, and is never counted twice.
    pub fn read(&mut self, jvm: &Target) -> Result<()> {
        let (began, Target { kernel, attachment, memory, .. }) = (Instant::now(), jvm);
        let counters = kernel.counters(attachment)?;
        let uncounted = self.threads.list(memory).into_iter().filter_map(|thread| {
            let counted = kernel.counted_bytes(attachment, thread);
            let total = self.threads.total(memory, thread)?;
            Some((thread, counted.is_some(), total.saturating_sub(counted.unwrap_or(0))))
        });
        let mut uncounted = Vec::from_iter(uncounted);
        // A thread that has just ended looks new, and its memory may hold anything.
        if kernel.counters(attachment)?.ended_threads != counters.ended_threads {
            let living = HashSet::<_>::from_iter(self.threads.list(memory));
            uncounted.retain(|(thread, is_known, _)| *is_known && living.contains(thread));
        }
        let sum =
            uncounted.iter().fold(counters.allocated_bytes, |sum, it| sum.saturating_add(it.2));
        self.bytes = self.bytes.max(sum);
        self.due = Some(began + LONGEST_REST.min(began.elapsed() * REST_RATIO));
        Ok(())
    }
}
