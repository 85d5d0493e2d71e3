//! A copy of a process's memory, which outlives the process.

use super::Memory;
use crate::Process;
use anyhow::{Context, Result};
use procfs::{
    FromRead,
    process::{MMPermissions, MemoryMap, MemoryMaps},
};
use std::{fs::File, ops::Range, os::unix::fs::FileExt};

/// The bits of an entry in /proc/PID/pagemap for a page that is in memory, or in swap.
const IN_USE: u64 = 3 << 62;

pub struct Snapshot {
    /// In the order of their addresses.
    runs: Vec<Run>,
}

struct Run {
    addresses: Range<u64>,
    /// `None` for pages that were never touched, which read as zeros.
    bytes: Option<Vec<u8>>,
}

impl Snapshot {
    /// It is of one moment only if the caller has stopped the process. Files that are shared and
    /// read-only are left out, as in a core dump. It fails past `max_bytes` of the other mappings.
    pub fn take(process: &Process, max_bytes: u64) -> Result<Self> {
        let (memory, pagemap) = (process.memory()?, process.open_entry("pagemap")?);
        let (mut runs, mut room) = (Vec::new(), max_bytes);
        for mapping in MemoryMaps::from_read(process.open_entry("maps")?)?.iter().filter(is_kept) {
            room = room
                .checked_sub(mapping.address.1 - mapping.address.0)
                .with_context(|| format!("the process has mapped more than {max_bytes} bytes"))?;
            for (addresses, has_contents) in parts(mapping, &pagemap) {
                let length = (addresses.end - addresses.start) as usize;
                let mut bytes = has_contents.then(|| vec![0; length]);
                // Such as the kernel's own pages, or those past the end of a file.
                let read =
                    bytes.as_mut().map_or(length, |it| memory.read_some(addresses.start, it));
                runs.push(Run { addresses: addresses.start..addresses.start + read as u64, bytes });
            }
        }
        Ok(Self { runs })
    }
}

fn is_kept(MemoryMap { perms, .. }: &&MemoryMap) -> bool {
    perms.contains(MMPermissions::READ)
        && (perms.contains(MMPermissions::WRITE) || !perms.contains(MMPermissions::SHARED))
}

/// Each with whether it has to be read. Most of a JVM's stacks and tables are never touched.
fn parts(mapping: &MemoryMap, pagemap: &File) -> Vec<(Range<u64>, bool)> {
    let ((mut start, end), page) = (mapping.address, procfs::page_size());
    let mut entries = vec![0u64; ((end - start) / page) as usize];
    if mapping.inode != 0
        || pagemap.read_exact_at(bytemuck::cast_slice_mut(&mut entries), start / page * 8).is_err()
    {
        return vec![(start..end, true)];
    }
    let runs = entries.chunk_by(|a, b| (a & IN_USE == 0) == (b & IN_USE == 0)).map(|run| {
        let addresses = start..start + run.len() as u64 * page;
        start = addresses.end;
        (addresses, run[0] & IN_USE != 0)
    });
    runs.collect()
}

impl Memory for Snapshot {
    fn read_some(&self, address: u64, buffer: &mut [u8]) -> usize {
        let first = self.runs.partition_point(|run| run.addresses.end <= address);
        let mut done = 0;
        for Run { addresses, bytes } in &self.runs[first..] {
            let next = address + done as u64;
            if done == buffer.len() || !addresses.contains(&next) {
                break;
            }
            let length = (buffer.len() - done).min((addresses.end - next) as usize);
            let part = &mut buffer[done..][..length];
            match bytes {
                Some(it) => {
                    part.copy_from_slice(&it[(next - addresses.start) as usize..][..length])
                }
                None => part.fill(0),
            }
            done += length;
        }
        done
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_goes_on_through_neighbours_and_ends_at_a_hole() {
        let run = |addresses, bytes: Option<&[u8]>| Run { addresses, bytes: bytes.map(Into::into) };
        let runs = vec![run(8..10, Some(b"ab")), run(10..12, None), run(13..14, Some(b"c"))];
        let snapshot = Snapshot { runs };
        let read = |address| {
            let mut buffer = [1; 8];
            let length = snapshot.read_some(address, &mut buffer);
            buffer[..length].to_vec()
        };
        assert_eq!([7, 9, 12, 13, u64::MAX].map(read), [&b""[..], b"b\0\0", b"", b"c", b""]);
    }

    #[test]
    fn a_process_that_is_too_large_is_refused() {
        let refusal = Snapshot::take(&Process::open(std::process::id()).unwrap(), 4096).err();
        assert!(refusal.unwrap().to_string().contains("more than 4096 bytes"));
    }
}
