//! Reads of a library's parts, refused past a total, whatever sizes its headers claim.

use anyhow::{Context, Result};
use object::{
    LittleEndian as LE, ReadCache, ReadRef,
    elf::{SectionHeader64, Sym64},
    pod::{Pod, bytes_of_slice_mut},
    read::elf::SectionHeader,
};
use std::{cell::Cell, fs::File, ops::Range, os::unix::fs::FileExt};

// A real libjvm has under a tenth of each.
const MAX_TABLE_MIB: u64 = 64;
const MAX_NOTE_MIB: u64 = 1;
/// Each lookup goes through them all. A real libjvm has 60,000.
const MAX_SYMBOLS: u64 = 500_000;
const MAX_HEADER_BYTES: u64 = 1 << 20;

pub const DAMAGED: &str = "the file is cut short or damaged";

/// What has been read of a library and of its debug file.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    table_bytes: u64,
    note_bytes: u64,
    symbols: u64,
}

type Section = SectionHeader64<LE>;

impl Totals {
    pub fn table(
        &mut self,
        file: &File,
        symbols: &Section,
        names: &Section,
    ) -> Result<(Vec<Sym64<LE>>, Vec<u8>)> {
        let bytes = symbols.sh_size(LE).saturating_add(names.sh_size(LE));
        add(&mut self.table_bytes, bytes, MAX_TABLE_MIB << 20)
            .with_context(|| format!("it has more than {MAX_TABLE_MIB} MiB of symbol tables"))?;
        add(&mut self.symbols, symbols.sh_size(LE) / size_of::<Sym64<LE>>() as u64, MAX_SYMBOLS)
            .with_context(|| format!("it has more than {MAX_SYMBOLS} symbols"))?;
        Ok((read(file, symbols)?, read(file, names)?))
    }

    pub fn notes(&mut self, file: &File, notes: &Section) -> Result<Vec<u8>> {
        add(&mut self.note_bytes, notes.sh_size(LE), MAX_NOTE_MIB << 20)
            .with_context(|| format!("it has more than {MAX_NOTE_MIB} MiB of notes"))?;
        read(file, notes)
    }
}

fn add(total: &mut u64, amount: u64, limit: u64) -> Option<()> {
    *total = total.checked_add(amount).filter(|&sum| sum <= limit)?;
    Some(())
}

fn read<T: Pod + Default>(file: &File, section: &Section) -> Result<Vec<T>> {
    let mut items = vec![T::default(); section.sh_size(LE) as usize / size_of::<T>()];
    file.read_exact_at(bytes_of_slice_mut(&mut items), section.sh_offset(LE)).context(DAMAGED)?;
    Ok(items)
}

/// The file's headers, as `object` reads them.
pub struct Headers<'a> {
    cache: ReadCache<&'a File>,
    bytes: Cell<u64>,
}

impl<'a> Headers<'a> {
    pub fn new(file: &'a File) -> Self {
        Self { cache: ReadCache::new(file), bytes: Cell::new(0) }
    }
}

impl<'a> ReadRef<'a> for &'a Headers<'_> {
    fn len(self) -> Result<u64, ()> {
        self.cache.len()
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        let mut bytes = self.bytes.get();
        add(&mut bytes, size, MAX_HEADER_BYTES).ok_or(())?;
        self.bytes.set(bytes);
        self.cache.read_bytes_at(offset, size)
    }

    /// Only sections' names are read so, and the cache cuts each at 4 KiB.
    fn read_bytes_at_until(self, range: Range<u64>, delimiter: u8) -> Result<&'a [u8], ()> {
        self.cache.read_bytes_at_until(range, delimiter)
    }
}
