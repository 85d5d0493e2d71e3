//! The tightest limit on a process's memory, and how much of it is taken. Cgroups v1 and v2.

use crate::{Process, cgroups::Folders};
use anyhow::Result;
use model::Container;
use std::{
    fs,
    path::{Path, PathBuf},
};

/// v1 writes "no limit" as a number above this.
const UNLIMITED: u64 = 1 << 62;

pub struct MemoryLimit {
    folders: Folders,
    tightest: Option<(u64, PathBuf)>,
}

impl MemoryLimit {
    pub fn new(process: &Process) -> Result<Self> {
        let mut limit = Self { folders: Folders::new("memory"), tightest: None };
        limit.refresh(process).map(|()| limit)
    }

    /// A limit can be changed, and a process moved, at any time.
    pub fn refresh(&mut self, process: &Process) -> Result<()> {
        let limits = self.folders.of(process)?.iter().filter_map(|folder| {
            let limit = number(folder, ["memory.max", "memory.limit_in_bytes"])?;
            (limit < UNLIMITED).then(|| (limit, folder.clone()))
        });
        self.tightest = limits.min();
        Ok(())
    }

    /// `None` without a limit.
    pub fn read(&self) -> Option<Container> {
        let (limit_bytes, folder) = self.tightest.as_ref()?;
        Some(Container { limit_bytes: *limit_bytes, used_bytes: used_bytes(folder)? })
    }
}

fn number(folder: &Path, names: [&str; 2]) -> Option<u64> {
    names.iter().find_map(|name| fs::read_to_string(folder.join(name)).ok())?.trim().parse().ok()
}

fn used_bytes(folder: &Path) -> Option<u64> {
    let all = number(folder, ["memory.current", "memory.usage_in_bytes"])?;
    let stat = fs::read_to_string(folder.join("memory.stat")).ok()?;
    // In v1 only the totals, which come last, include the cgroups below.
    let figure = |name: &str| {
        let mut lines = stat.lines().rev().filter_map(|line| line.split_once(' '));
        lines.find(|(key, _)| key.trim_start_matches("total_") == name)?.1.parse::<u64>().ok()
    };
    let files = ["active_file", "inactive_file", "slab_reclaimable"].into_iter().filter_map(figure);
    Some(files.fold(all, u64::saturating_sub))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_pages_of_files_do_not_count_in_either_version() {
        let v1 = "active_file 1\ninactive_file 2\ntotal_active_file 30\ntotal_inactive_file 400\n";
        let v2 = "anon 500\nfile 470\ninactive_file 400\nactive_file 20\nslab_reclaimable 10\n";
        for (usage, stat) in [("memory.usage_in_bytes", v1), ("memory.current", v2)] {
            let folder = tempfile::TempDir::new().unwrap();
            std::fs::write(folder.path().join(usage), "1000\n").unwrap();
            std::fs::write(folder.path().join("memory.stat"), stat).unwrap();
            assert_eq!(super::used_bytes(folder.path()), Some(570));
        }
    }
}
