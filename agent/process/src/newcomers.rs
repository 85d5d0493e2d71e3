//! Notices JVMs as they start, cheaply enough to be asked twice a second.
//!
//! Reading a process's mappings is slow. But no JVM starts without starting threads, and one `stat`
//! counts those, so mappings are read only when that count has changed.

use super::{Process, Runtime};
use anyhow::{Context, Result};
use rustix::fs::{AtFlags, statat};
use std::{collections::HashMap, fs, mem};

/// Each process is read once in this many looks regardless, for a count that came out the same.
const ROUNDS: u32 = 120;
/// A folder's own two links, and one for its only thread.
const ONE_THREAD: u64 = 3;

#[derive(Default)]
pub struct Newcomers {
    /// The links of each process's `task` folder at the last look.
    links: HashMap<u32, u64>,
    round: u32,
}

impl Newcomers {
    /// The JVMs that have appeared since the last look, but for those that are `known`.
    pub fn look(&mut self, is_known: impl Fn(u32) -> bool) -> Result<Vec<Process>> {
        let opened = fs::File::open("/proc").and_then(|proc| Ok((proc, fs::read_dir("/proc")?)));
        let (proc, entries) = opened.context("cannot list /proc")?;
        let pids = entries.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let (before, mut found) = (mem::take(&mut self.links), Vec::new());
        self.round = (self.round + 1) % ROUNDS;
        for pid in pids.filter(|&pid| !is_known(pid)) {
            let task = statat(&proc, format!("{pid}/task"), AtFlags::empty());
            #[allow(clippy::useless_conversion)] // It is narrower on aarch64.
            let links = task.map_or(0, |task| u64::from(task.st_nlink));
            if links <= ONE_THREAD {
                continue;
            }
            let is_due = before.get(&pid) != Some(&links) || pid % ROUNDS == self.round;
            match is_due.then(|| as_jvm(pid)).flatten() {
                Some(process) => found.push(process),
                None => _ = self.links.insert(pid, links),
            }
        }
        Ok(found)
    }
}

/// A process may end at any moment; that is no error.
fn as_jvm(pid: u32) -> Option<Process> {
    let process = Process::open(pid).ok()?;
    matches!(process.runtime().ok()?, Runtime::HotSpot(_) | Runtime::OpenJ9).then_some(process)
}
