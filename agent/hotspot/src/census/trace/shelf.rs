//! A file with no name, for the marks that do not fit in memory.

use std::{env, fs::File, io, os::unix::fs::FileExt};

/// `/tmp` is often memory itself.
const FOLDER: &str = "/var/tmp";
/// It never takes more than one part in so many of the free disk.
const DISK_PART: u64 = 4;

pub struct Shelf {
    file: File,
    words: usize,
}

impl Shelf {
    /// Each slot has so many `words`. The file is sparse, and up to `bytes` of it will be written.
    pub fn new(words: usize, bytes: u64) -> io::Result<Self> {
        let file = tempfile::tempfile_in(env::var_os("TMPDIR").unwrap_or(FOLDER.into()))?;
        let disk = rustix::fs::fstatvfs(&file)?;
        if disk.f_bavail.saturating_mul(disk.f_frsize) / DISK_PART < bytes {
            return Err(io::ErrorKind::StorageFull.into());
        }
        Ok(Self { file, words })
    }

    pub fn put(&self, slot: usize, words: &[u64]) -> io::Result<()> {
        self.file.write_all_at(bytemuck::cast_slice(words), self.place(slot))
    }

    pub fn get(&self, slot: usize) -> io::Result<Box<[u64]>> {
        let mut words = vec![0; self.words];
        self.file.read_exact_at(bytemuck::cast_slice_mut(&mut words), self.place(slot))?;
        Ok(words.into())
    }

    fn place(&self, slot: usize) -> u64 {
        8 * slot as u64 * self.words as u64
    }
}
