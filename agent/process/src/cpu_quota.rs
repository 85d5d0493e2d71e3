//! The CPU quotas that bind a process, and how long they have held it back. Cgroups v1 and v2.

use crate::{Process, cgroups::Folders};
use anyhow::Result;
use std::{
    fs,
    path::{Path, PathBuf},
};

pub struct CpuQuota {
    folders: Folders,
    /// The process's cgroup and those above it, as far as they have a quota.
    levels: Vec<Level>,
}

struct Level {
    folder: PathBuf,
    millicores: u64,
    throttled_ns: u64,
}

impl CpuQuota {
    pub fn new(process: &Process) -> Result<Self> {
        let mut quota = Self { folders: Folders::new("cpu"), levels: Vec::new() };
        quota.refresh(process)?;
        Ok(quota)
    }

    /// A quota can be changed, and a process moved, at any time.
    pub fn refresh(&mut self, process: &Process) -> Result<()> {
        let levels = self.folders.of(process)?.iter().cloned().filter_map(|folder| {
            let millicores = millicores(&folder)?;
            let known = self.levels.iter().find(|level| level.folder == folder);
            let throttled_ns =
                known.map(|level| level.throttled_ns).or_else(|| throttled_ns(&folder))?;
            Some(Level { folder, millicores, throttled_ns })
        });
        self.levels = levels.collect();
        Ok(())
    }

    /// The tightest quota, if there is any.
    pub fn millicores(&self) -> Option<u64> {
        self.levels.iter().map(|level| level.millicores).min()
    }

    /// Since the last call. The kernel sums it over the CPUs, so it can exceed the time that passed.
    pub fn take_throttled_ns(&mut self) -> u64 {
        self.levels.iter_mut().fold(0, |sum, level| {
            let now = throttled_ns(&level.folder).unwrap_or(level.throttled_ns);
            sum.saturating_add(now.saturating_sub(std::mem::replace(&mut level.throttled_ns, now)))
        })
    }
}

/// `None` without a quota, which v2 calls `max` and v1 `-1`.
fn millicores(folder: &Path) -> Option<u64> {
    let read = |name| fs::read_to_string(folder.join(name)).ok();
    let text = read("cpu.max")
        .or_else(|| Some(read("cpu.cfs_quota_us")? + &read("cpu.cfs_period_us")?))?;
    let mut numbers = text.split_whitespace().map(|word| word.parse::<u64>().ok());
    numbers.next()??.checked_mul(1000)?.checked_div(numbers.next()??)
}

fn throttled_ns(folder: &Path) -> Option<u64> {
    fs::read_to_string(folder.join("cpu.stat")).ok()?.lines().find_map(|line| {
        match line.split_once(' ')? {
            ("throttled_usec", us) => us.parse::<u64>().ok()?.checked_mul(1000),
            ("throttled_time", ns) => ns.parse().ok(),
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_of_v2_are_read() {
        let folder = tempfile::TempDir::new().unwrap();
        let write = |name, text| fs::write(folder.path().join(name), text).unwrap();
        write("cpu.stat", "usage_usec 9\nnr_throttled 3\nthrottled_usec 1500\n");
        assert_eq!(throttled_ns(folder.path()), Some(1_500_000));
        for (text, expected) in [("50000 100000\n", Some(500)), ("max 100000\n", None)] {
            write("cpu.max", text);
            assert_eq!(millicores(folder.path()), expected);
        }
    }
}
