//! Reads a process's memory in bulk, and brings none of its pages in.
//!
//! A page that is not resident is never asked of the process. If it was never touched it is zeros,
//! or what its file has. If it is in swap it cannot be read.

use super::{MAX_RUNS, Memory};
use crate::{Mapping, Process, residency::PRESENT};
use anyhow::{Context, Result, bail};
use nix::{
    errno::Errno,
    sys::uio::{RemoteIoVec, process_vm_readv},
    unistd::Pid,
};
use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    fs::File,
    io::IoSliceMut,
    os::unix::fs::FileExt,
    time::{Duration, Instant},
};

/// A bit of an entry in /proc/PID/pagemap.
const SWAPPED: u64 = 1 << 62;
/// So many pages are asked about at once.
const GROUP: u64 = 512;
/// For so long a page that was resident is taken to be.
const TRUST: Duration = Duration::from_secs(1);
const MAX_FILES: usize = 4096;

pub struct Resident {
    process: Process,
    pagemap: File,
    page_bytes: u64,
    known: RefCell<Known>,
    /// Those that are mapped privately, in the order of their addresses.
    files: OnceCell<Vec<Mapping>>,
    /// The one that was read last, and where it is mapped.
    open_file: RefCell<Option<(u64, File)>>,
}

struct Known {
    groups: HashMap<u64, Group, foldhash::fast::RandomState>,
    since: Instant,
    /// Counts reads. A page is taken to be absent only if this very read found it so.
    turn: u64,
}

#[derive(Default)]
struct Group {
    present: [u64; GROUP as usize / 64],
    unreadable: [u64; GROUP as usize / 64],
    turn: u64,
}

#[derive(PartialEq)]
enum State {
    Present,
    Untouched,
    Unreadable,
}

impl Resident {
    /// It reads by pid, so what it read counts only if the process is alive afterwards.
    pub fn open(process: &Process) -> Result<Self> {
        let resident = Self {
            process: process.try_clone()?,
            pagemap: process.open_entry("pagemap")?,
            page_bytes: procfs::page_size(),
            known: Known { groups: HashMap::default(), since: Instant::now(), turn: 0 }.into(),
            files: OnceCell::new(),
            open_file: None.into(),
        };
        match resident.copy(&[RemoteIoVec { base: 0, len: 1 }], &mut [0]) {
            Err(Errno::EPERM | Errno::ENOSYS) => bail!(
                "the memory of process {} may not be read with process_vm_readv; run as root \
                 (sudo), and let any seccomp profile allow that call",
                process.pid()
            ),
            _ => Ok(resident),
        }
    }

    fn copy(&self, runs: &[RemoteIoVec], buffer: &mut [u8]) -> nix::Result<usize> {
        let pid = Pid::from_raw(self.process.pid().cast_signed());
        process_vm_readv(pid, &mut [IoSliceMut::new(buffer)], runs)
    }

    fn begin(&self) {
        let mut known = self.known.borrow_mut();
        known.turn += 1;
        if known.since.elapsed() > TRUST {
            known.groups.clear();
            known.since = Instant::now();
        }
    }

    fn was_present(&self, address: u64) -> bool {
        let page = address / self.page_bytes;
        self.known.borrow().groups.get(&(page / GROUP)).is_some_and(|it| has(&it.present, page))
    }

    fn state(&self, address: u64) -> State {
        let (page, known) = (address / self.page_bytes, &mut *self.known.borrow_mut());
        let group = known.groups.entry(page / GROUP).or_default();
        if !has(&group.present, page) && group.turn != known.turn {
            let mut entries = [0u64; GROUP as usize];
            let first = page / GROUP * GROUP;
            if self.pagemap.read_exact_at(bytemuck::bytes_of_mut(&mut entries), 8 * first).is_err()
            {
                entries.fill(SWAPPED);
            }
            let bits = |flag: u64| {
                std::array::from_fn(|word| {
                    let entries = entries[64 * word..][..64].iter().rev();
                    entries.fold(0, |bits, entry| bits << 1 | u64::from(entry & flag != 0))
                })
            };
            *group = Group { present: bits(PRESENT), unreadable: bits(SWAPPED), turn: known.turn };
        }
        match (has(&group.present, page), has(&group.unreadable, page)) {
            (true, _) => State::Present,
            (_, true) => State::Unreadable,
            _ => State::Untouched,
        }
    }

    fn read_untouched(&self, address: u64, buffer: &mut [u8]) -> Result<()> {
        buffer.fill(0);
        let files = self.files.get_or_init(|| {
            let mut files = Vec::new();
            let _ = self.process.each_mapping(|it| {
                files.extend((!it.is_shared && files.len() < MAX_FILES).then_some(it))
            });
            files
        });
        let next = files.get(files.partition_point(|file| file.end <= address));
        let Some(mapping) = next.filter(|file| file.base <= address) else { return Ok(()) };
        let mut open = self.open_file.borrow_mut();
        if open.as_ref().is_none_or(|(base, _)| *base != mapping.base) {
            *open = Some((mapping.base, mapping.open(&self.process)?));
        }
        let (_, file) = open.as_ref().context("it was just opened")?;
        file.read_at(buffer, mapping.offset.wrapping_add(address - mapping.base))?;
        Ok(())
    }

    /// `pieces` are all resident. Returns how many of them were read.
    fn copy_pieces(&self, pieces: &[u64], size: usize, buffer: &mut [u8]) -> usize {
        let runs = pieces.chunk_by(|a, b| a.wrapping_add(size as u64) == *b);
        let runs = runs.map(|run| RemoteIoVec { base: run[0] as usize, len: run.len() * size });
        self.copy(&Vec::from_iter(runs), buffer).unwrap_or(0) / size
    }
}

fn has(bits: &[u64; GROUP as usize / 64], page: u64) -> bool {
    bits[(page % GROUP / 64) as usize] >> (page % 64) & 1 != 0
}

impl Memory for Resident {
    fn read_some(&self, address: u64, buffer: &mut [u8]) -> usize {
        self.begin();
        let (mut done, end) = (0, address.saturating_add(buffer.len() as u64));
        while let Some(at) = Some(address + done as u64).filter(|&at| at < end) {
            let next_page = |at: u64| (at | (self.page_bytes - 1)).saturating_add(1).min(end);
            let (state, mut stop) = (self.state(at), next_page(at));
            while state == State::Present && stop < end && self.state(stop) == state {
                stop = next_page(stop);
            }
            let part = &mut buffer[done..][..(stop - at) as usize];
            let length = part.len();
            let read = match state {
                State::Present => {
                    self.copy(&[RemoteIoVec { base: at as usize, len: length }], part).unwrap_or(0)
                }
                State::Untouched => self.read_untouched(at, part).map_or(0, |()| length),
                State::Unreadable => 0,
            };
            done += read;
            if read < length {
                break;
            }
        }
        done
    }

    fn gather(&self, addresses: &[u64], size: usize, buffer: &mut [u8]) -> Vec<usize> {
        self.begin();
        let (mut failed, mut next) = (Vec::new(), 0);
        while let Some(&address) = addresses.get(next) {
            let rest = &mut buffer[next * size..];
            let ahead = addresses[next..].iter().take(MAX_RUNS);
            let present = ahead.take_while(|&&it| self.state(it) == State::Present).count();
            if present > 0 {
                let pieces = &addresses[next..][..present];
                let read = self.copy_pieces(pieces, size, &mut rest[..present * size]);
                next += read;
                if read == present {
                    continue;
                }
            } else if self.state(address) == State::Untouched
                && self.read_untouched(address, &mut rest[..size]).is_ok()
            {
                next += 1;
                continue;
            }
            failed.push(next);
            next += 1;
        }
        failed
    }

    fn resident_alias(&self, aliases: [u64; 3]) -> u64 {
        let known = aliases.into_iter().find(|&it| self.was_present(it));
        let found = || {
            self.begin();
            aliases.into_iter().find(|&it| self.state(it) == State::Present)
        };
        known.or_else(found).unwrap_or(aliases[0])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: usize = 4096;

    #[test]
    fn untouched_pages_read_as_zeros_and_stay_untouched() {
        // So large that it is mapped for itself, and so starts out untouched.
        let mut bytes = vec![0u8; 64 << 20];
        let first = bytes.as_ptr().align_offset(8 << 20);
        bytes[first..][..2 * PAGE].fill(7);
        let (touched, untouched) = (bytes[first..].as_ptr() as u64, 8 << 20);
        let memory = Resident::open(&Process::open(std::process::id()).unwrap()).unwrap();

        let mut read = [1; 12];
        let pieces = [touched, touched + untouched, u64::MAX - 7];
        assert_eq!(memory.gather(&pieces, 4, &mut read), [2]);
        assert_eq!(read[..8], [7, 7, 7, 7, 0, 0, 0, 0]);
        let mut read = vec![1; untouched as usize + PAGE];
        assert_eq!(memory.read_some(touched + 1, &mut read), read.len());
        assert!(
            read == bytes[first + 1..][..2 * PAGE]
                .iter()
                .copied()
                .chain(std::iter::repeat(0))
                .take(read.len())
                .collect::<Vec<_>>()
        );
        memory.begin();
        assert!(memory.state(touched + untouched) == State::Untouched);
    }
}
