//! A shared library's segments, symbols and USDT notes.
//!
//! The file's owner is not trusted. It is read and never mapped, so truncating it cannot fault.

mod debug_files;
mod limits;
mod usdt;

use crate::Arch;
use anyhow::{Context, Result, ensure};
use limits::{DAMAGED, Headers, Totals};
use model::text::{Name, printable};
use object::{
    LittleEndian as LE,
    elf::{self, FileHeader64, Sym64},
    read::elf::{FileHeader, NoteIterator, ProgramHeader, SectionHeader, Sym},
};
use std::{
    ffi::CStr,
    fs::File,
    ops::Range,
    os::{fd::AsRawFd, unix::fs::FileExt},
    path::PathBuf,
};
pub use usdt::UsdtNote;

/// Symbols can share one name, so its length counts for each. A real libjvm's longest has 411.
const MAX_NAME_BYTES: usize = 1024;
/// Those that are probed have a few thousand.
const MAX_FUNCTION_BYTES: u64 = 1 << 16;

/// A library as one process has loaded it. All addresses are that process's.
pub struct Image {
    file: File,
    arch: Arch,
    segments: Vec<Segment>,
    constants: Range<u64>,
    base: u64,
    statics: Range<u64>,
}

#[derive(Clone)]
struct Segment {
    addresses: Range<u64>,
    file_offset: u64,
    executable: bool,
}

/// The tables that are needed only until the probes are planned.
#[derive(Default)]
pub struct Symbols {
    base: u64,
    totals: Totals,
    tables: Vec<Table>,
    /// Whether there are more symbols than the exported ones.
    pub has_internal: bool,
    pub notes: Vec<UsdtNote>,
    build_id: Vec<u8>,
    /// The name and checksum of its debug file.
    debug_link: Option<(PathBuf, u32)>,
}

struct Table {
    symbols: Vec<Sym64<LE>>,
    names: Vec<u8>,
    /// How each name begins. Searches are most of an attach, and these spare them the names.
    heads: Vec<u64>,
}

impl Table {
    fn new((symbols, names): (Vec<Sym64<LE>>, Vec<u8>)) -> Self {
        let of = |it: &Sym64<LE>| head(names.get(it.st_name(LE) as usize..).unwrap_or_default());
        Self { heads: symbols.iter().map(of).collect(), symbols, names }
    }

    /// Among them are all whose names start so.
    fn candidates(&self, prefix: &[u8]) -> impl Iterator<Item = &Sym64<LE>> {
        let (wanted, mask) = (head(prefix), head(&[0xff; 8][..prefix.len().min(8)]));
        let (heads, mut index) = (&self.heads[..], 0);
        std::iter::from_fn(move || {
            while index < heads.len() && heads[index] & mask != wanted {
                index += 1;
            }
            index += 1;
            self.symbols.get(index - 1)
        })
    }
}

fn head(name: &[u8]) -> u64 {
    let padded = || std::array::from_fn(|index| name.get(index).copied().unwrap_or(0));
    u64::from_le_bytes(name.first_chunk().copied().unwrap_or_else(padded))
}

impl Image {
    pub fn read(file: File, base: u64) -> Result<(Self, Symbols)> {
        parse(file, base, Totals::default())
    }

    pub fn try_clone(&self) -> Result<Self> {
        let (segments, constants) = (self.segments.clone(), self.constants.clone());
        Ok(Self {
            file: self.file.try_clone()?,
            segments,
            constants,
            statics: self.statics(),
            ..*self
        })
    }

    pub fn base(&self) -> u64 {
        self.base
    }

    /// Its variables.
    pub fn statics(&self) -> Range<u64> {
        self.statics.clone()
    }

    /// Whether the address is in a part that comes from the file, as a table of methods does.
    pub fn has(&self, address: u64) -> bool {
        self.locate(address).is_some()
    }

    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// A path by which the kernel finds this very file.
    pub fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.file.as_raw_fd()).into()
    }

    /// The file offset of an instruction.
    pub fn code_offset(&self, address: u64) -> Option<u64> {
        self.locate(address).filter(|(segment, _)| segment.executable).map(|(_, offset)| offset)
    }

    /// The code there as it was built, with no breakpoints in it.
    pub fn code(&self, addresses: Range<u64>) -> Result<Vec<u8>> {
        let offset =
            self.code_offset(addresses.start).context("it is not in the library's code")?;
        let length = addresses.end.saturating_sub(addresses.start);
        ensure!(length <= MAX_FUNCTION_BYTES, "it claims to have {length} bytes of code");
        let mut code = vec![0; length as usize];
        self.file.read_exact_at(&mut code, offset).context(DAMAGED)?;
        Ok(code)
    }

    /// A string constant. It comes from the file, and so can be read after the process has ended.
    pub fn string(&self, address: u64) -> Option<Name> {
        let (_, offset) = self.locate(address).filter(|_| self.constants.contains(&address))?;
        let mut bytes = [0; 96];
        self.file.read_at(&mut bytes, offset).ok()?;
        Some(printable(&bytes)).filter(|text| !text.is_empty())
    }

    fn locate(&self, address: u64) -> Option<(&Segment, u64)> {
        let segment = self.segments.iter().find(|segment| segment.addresses.contains(&address))?;
        Some((segment, segment.file_offset.checked_add(address - segment.addresses.start)?))
    }
}

impl Symbols {
    fn add_notes(&mut self, bytes: &[u8], alignment: u64) -> Result<()> {
        let mut notes = NoteIterator::<FileHeader64<LE>>::new(LE, alignment, bytes)?;
        while let Some(note) = notes.next()? {
            match (note.name(), note.n_type(LE)) {
                (elf::ELF_NOTE_GNU, elf::NT_GNU_BUILD_ID) => self.build_id = note.desc().into(),
                (b"stapsdt", 3) => self.notes.extend(UsdtNote::parse(note.desc())),
                _ => {}
            }
        }
        Ok(())
    }

    /// The address of the first symbol whose mangled name starts so.
    pub fn find(&self, prefix: &str) -> Option<u64> {
        self.all(prefix).next().map(|(_, addresses)| addresses.start)
    }

    /// The addresses of the function that has this one.
    pub fn function_at(&self, address: u64) -> Option<Range<u64>> {
        let symbols = self.tables.iter().flat_map(|table| &table.symbols);
        let functions = symbols.filter(|symbol| symbol.st_type() == elf::STT_FUNC);
        let mut spans = functions.map(|it| span(self.base, it.st_value(LE), it.st_size(LE)));
        spans.find(|span| span.contains(&address))
    }

    /// Leaves out the pieces and copies that a compiler splits off, such as `name.cold`.
    pub fn all<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, Range<u64>)> {
        self.tables.iter().flat_map(move |table| {
            table.candidates(prefix.as_bytes()).filter_map(move |symbol| {
                let rest = table.names.get(symbol.st_name(LE) as usize..)?;
                rest.strip_prefix(prefix.as_bytes())?;
                let name = CStr::from_bytes_until_nul(&rest[..rest.len().min(MAX_NAME_BYTES)]);
                let name = name.ok()?.to_str().ok()?;
                let addresses = span(self.base, symbol.st_value(LE), symbol.st_size(LE));
                (!symbol.is_undefined(LE) && !name.contains('.')).then_some((name, addresses))
            })
        })
    }
}

fn span(base: u64, address: u64, size: u64) -> Range<u64> {
    let start = base.wrapping_add(address);
    start..start.saturating_add(size)
}

fn parse(owned: File, base: u64, totals: Totals) -> Result<(Image, Symbols)> {
    let file = &owned;
    let data = &Headers::new(file);
    let header = FileHeader64::<LE>::parse(data).context("not a 64-bit ELF file")?;
    let arch = Arch::of_machine(header.e_machine(LE));
    let arch = arch.context("only x86-64 and aarch64 are supported")?;

    let segments = header.program_headers(LE, data).context(DAMAGED)?.iter();
    let segments = segments.filter(|segment| segment.p_type(LE) == elf::PT_LOAD).take(64);
    let writable = segments.clone().filter(|segment| segment.p_flags(LE) & elf::PF_W != 0);
    // patchelf adds a small one of its own.
    let writable = writable.max_by_key(|segment| segment.p_memsz(LE));
    let statics = writable.map_or(0..0, |it| span(base, it.p_vaddr(LE), it.p_memsz(LE)));
    let segments = segments.map(|segment| Segment {
        addresses: span(base, segment.p_vaddr(LE), segment.p_filesz(LE)),
        file_offset: segment.p_offset(LE),
        executable: segment.p_flags(LE) & elf::PF_X != 0,
    });

    let sections = header.sections(LE, data).context(DAMAGED)?;
    ensure!(sections.len() < 4096, "too many sections");
    let constants = sections.section_by_name(LE, b".rodata");
    let constants = constants.map_or(0..0, |(_, s)| span(base, s.sh_addr(LE), s.sh_size(LE)));
    let mut symbols = Symbols { base, totals, ..Symbols::default() };
    for section in sections.iter() {
        if matches!(section.sh_type(LE), elf::SHT_SYMTAB | elf::SHT_DYNSYM) {
            let names = sections.section(section.link(LE)).context(DAMAGED)?;
            symbols.tables.push(Table::new(symbols.totals.table(file, section, names)?));
            symbols.has_internal |= section.sh_type(LE) == elf::SHT_SYMTAB;
        }
        if section.sh_type(LE) == elf::SHT_NOTE {
            let notes = symbols.totals.notes(file, section)?;
            symbols.add_notes(&notes, section.sh_addralign(LE)).context(DAMAGED)?;
        }
    }
    if let Some((_, section)) = sections.section_by_name(LE, b".gnu_debuglink") {
        symbols.debug_link = debug_files::link(&symbols.totals.notes(file, section)?);
    }
    for note in &mut symbols.notes {
        note.address = note.address.wrapping_add(base);
    }
    let segments = segments.collect();
    Ok((Image { file: owned, arch, segments, constants, base, statics }, symbols))
}
