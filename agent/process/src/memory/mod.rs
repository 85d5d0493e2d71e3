//! Read-only looks at another process's memory.

mod page_cache;
mod resident;
mod snapshot;

use crate::Process;
use anyhow::{Result, ensure};
use model::text::{Name, printable};
use nix::{
    sys::uio::{RemoteIoVec, process_vm_readv},
    unistd::Pid,
};
pub use page_cache::PageCache;
pub use resident::Resident;
pub use snapshot::Snapshot;
use std::{fs::File, io::IoSliceMut, os::unix::fs::FileExt};

/// The kernel takes no more pieces in a call.
const MAX_RUNS: usize = 1024;

pub trait Memory {
    /// Reads as much as is mapped from `address` on, and returns how much that was.
    fn read_some(&self, address: u64, buffer: &mut [u8]) -> usize;

    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<()> {
        let whole = self.read_some(address, buffer) == buffer.len();
        ensure!(whole, "cannot read the JVM's memory at {address:#x}");
        Ok(())
    }

    /// Reads `size` bytes at each address, end to end, and returns the places in the list of those
    /// that it could not. No piece may lie in two pages.
    fn gather(&self, addresses: &[u64], size: usize, buffer: &mut [u8]) -> Vec<usize> {
        let pieces = addresses.iter().zip(buffer.chunks_mut(size)).enumerate();
        pieces.filter_map(|(at, (&from, to))| self.read(from, to).is_err().then_some(at)).collect()
    }

    /// Of several addresses of the same memory, one at which it is resident.
    fn resident_alias(&self, aliases: [u64; 3]) -> u64 {
        aliases[0]
    }

    /// An unsigned number of 1 to 8 bytes.
    fn number(&self, address: u64, bytes: usize) -> Result<u64> {
        let mut value = [0; 8];
        self.read(address, &mut value[..bytes.min(8)])?;
        Ok(u64::from_le_bytes(value))
    }

    fn word(&self, address: u64) -> Result<u64> {
        self.number(address, 8)
    }

    /// The word at `offset` in the object at `base`.
    fn field(&self, base: u64, offset: u64) -> Result<u64> {
        self.word(base.wrapping_add(offset))
    }

    /// The start of an object whose size is unknown. Words past the end of the mapping are 0.
    fn first_words<const N: usize>(&self, address: u64) -> [u64; N]
    where
        Self: Sized,
    {
        let mut words = [0; N];
        self.read_some(address, bytemuck::cast_slice_mut(&mut words));
        words
    }

    /// A C string, cut at 256 bytes.
    fn string(&self, address: u64) -> Result<Name> {
        let mut bytes = [0; 256];
        let length = self.read_some(address, &mut bytes);
        ensure!(length > 0, "cannot read the JVM's memory at {address:#x}");
        Ok(printable(&bytes[..length]))
    }
}

/// All of a process's memory, as it is or as it was.
pub enum AddressSpace {
    /// /proc/PID/mem. It stays tied to the address space that it was opened on, and stops nothing.
    Live(File),
    Resident(Box<Resident>),
    Snapshot(Snapshot),
}

impl Process {
    pub fn memory(&self) -> Result<AddressSpace> {
        self.open_entry("mem").map(AddressSpace::Live)
    }

    /// Reads `size` bytes at each address, end to end, in few calls. Returns how many it read before
    /// the first that it could not. It reads by pid, so they count only if the process is alive afterwards.
    pub fn read_pieces(&self, addresses: &[u64], size: usize, buffer: &mut [u8]) -> usize {
        let (pid, mut done) = (Pid::from_raw(self.pid().cast_signed()), 0);
        for (addresses, buffer) in
            addresses.chunks(MAX_RUNS).zip(buffer.chunks_mut(MAX_RUNS * size))
        {
            let runs = addresses.iter().map(|&base| RemoteIoVec { base: base as usize, len: size });
            let read = process_vm_readv(pid, &mut [IoSliceMut::new(buffer)], &Vec::from_iter(runs));
            done += read.unwrap_or(0) / size;
            if read != Ok(addresses.len() * size) {
                break;
            }
        }
        done
    }
}

impl AddressSpace {
    fn inner(&self) -> &dyn Memory {
        match self {
            Self::Live(file) => file,
            Self::Resident(resident) => &**resident,
            Self::Snapshot(snapshot) => snapshot,
        }
    }
}

impl Memory for AddressSpace {
    fn read_some(&self, address: u64, buffer: &mut [u8]) -> usize {
        self.inner().read_some(address, buffer)
    }

    fn gather(&self, addresses: &[u64], size: usize, buffer: &mut [u8]) -> Vec<usize> {
        self.inner().gather(addresses, size, buffer)
    }

    fn resident_alias(&self, aliases: [u64; 3]) -> u64 {
        self.inner().resident_alias(aliases)
    }
}

impl Memory for File {
    fn read_some(&self, address: u64, buffer: &mut [u8]) -> usize {
        self.read_at(buffer, address).unwrap_or(0)
    }
}

/// Bytes at address 0, for tests and fuzzing.
impl Memory for &[u8] {
    fn read_some(&self, address: u64, buffer: &mut [u8]) -> usize {
        let mapped = self.get(address as usize..).unwrap_or_default();
        let length = mapped.len().min(buffer.len());
        buffer[..length].copy_from_slice(&mapped[..length]);
        length
    }
}
