//! Which of a process's pages are in memory.
//!
//! smaps would tell, but keeps the process from mapping anything while it walks a whole heap.
//! pagemap lets go of that lock after each 2 MiB.

use crate::{Mapping, Process};
use anyhow::{Context, Result};
use procfs::{FromRead, process::Status};
use std::{fs::File, ops::Range, os::unix::fs::FileExt};

/// Bits of an entry in /proc/PID/pagemap.
pub(crate) const PRESENT: u64 = 1 << 63;
const OF_FILE: u64 = 1 << 61;
/// The shared page of zeros, which is nobody's memory, lacks it.
const EXCLUSIVE: u64 = 1 << 56;
const ENTRIES_PER_READ: usize = 4096;
const MAX_REGIONS: usize = 1 << 18;

pub struct Residency {
    statm: File,
    pagemap: File,
    page_bytes: u64,
    entries: Vec<u64>,
}

/// The kernel's own counts, in bytes.
pub struct Totals {
    pub resident: u64,
    pub files: u64,
    /// Files in tmpfs, and the like.
    pub shared: u64,
    pub swapped: u64,
    pub cpus: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Pages {
    pub own_bytes: u64,
    pub file_bytes: u64,
}

/// A mapping that can be read.
pub struct Region {
    pub addresses: Range<u64>,
    pub file: Option<Mapping>,
}

impl Process {
    pub fn resident_totals(&self) -> Result<Totals> {
        let status = Status::from_file(self.path("status"))?;
        let bytes = |kib: Option<u64>| kib.unwrap_or(0) << 10;
        let allowed = status.cpus_allowed.iter().flatten().map(|mask| mask.count_ones());
        Ok(Totals {
            // The kernel counts the pages of hugetlbfs apart.
            resident: (status.vmrss.context("it has no memory")? << 10)
                + bytes(status.hugetlbpages),
            files: bytes(status.rssfile),
            shared: bytes(status.rssshmem),
            swapped: bytes(status.vmswap),
            cpus: allowed.sum::<u32>().into(),
        })
    }

    /// In the order of their addresses.
    pub fn regions(&self) -> Result<Vec<Region>> {
        let mut regions = Vec::new();
        self.each_line_of_maps(|line| {
            regions.extend(Region::parse(line).filter(|_| regions.len() < MAX_REGIONS))
        })?;
        Ok(regions)
    }
}

impl Region {
    pub fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.split(|&byte| byte == b' ');
        let (start, end) = str::from_utf8(fields.next()?).ok()?.split_once('-')?;
        let addresses = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        fields.next()?.starts_with(b"r").then(|| Self { addresses, file: Mapping::parse(line) })
    }
}

impl Residency {
    pub fn open(process: &Process) -> Result<Self> {
        Ok(Self {
            statm: process.open_entry("statm")?,
            pagemap: process.open_entry("pagemap")?,
            page_bytes: procfs::page_size(),
            entries: Vec::new(),
        })
    }

    pub fn page_bytes(&self) -> u64 {
        self.page_bytes
    }

    /// Roughly all that is resident. It takes a few microseconds.
    pub fn glance(&self) -> Option<u64> {
        let mut text = [0; 128];
        let length = self.statm.read_at(&mut text, 0).ok()?;
        let pages: u64 = str::from_utf8(&text[..length]).ok()?.split(' ').nth(1)?.parse().ok()?;
        Some(pages * self.page_bytes)
    }

    /// Of the pages that start at these addresses. The caller bounds them.
    pub fn count(&mut self, addresses: Range<u64>) -> Pages {
        let [first, end] = [addresses.start, addresses.end].map(|it| it.div_ceil(self.page_bytes));
        let mut pages = Pages::default();
        for page in (first..end).step_by(ENTRIES_PER_READ) {
            self.entries.resize(ENTRIES_PER_READ.min((end - page) as usize), 0);
            let entries = bytemuck::cast_slice_mut(&mut self.entries);
            if self.pagemap.read_exact_at(entries, 8 * page).is_err() {
                break;
            }
            let bytes = |mask: u64, bits: u64| {
                self.page_bytes * self.entries.iter().filter(|&it| it & mask == bits).count() as u64
            };
            pages.own_bytes += bytes(PRESENT | OF_FILE | EXCLUSIVE, PRESENT | EXCLUSIVE);
            pages.file_bytes += bytes(PRESENT | OF_FILE, PRESENT | OF_FILE);
        }
        pages
    }
}
