//! ELF files that no linker would make.

use object::elf::{SHT_NOTE, SHT_STRTAB, SHT_SYMTAB};

const HEADER_BYTES: u64 = 64;
pub const SYMBOL_BYTES: u64 = 24;

pub struct Section {
    kind: u32,
    bytes: Vec<u8>,
    /// What its header claims.
    size: u64,
}

impl Section {
    fn new(kind: u32, bytes: Vec<u8>) -> Self {
        Self { kind, size: bytes.len() as u64, bytes }
    }

    /// Each is defined, and has the table's first name.
    pub fn symbols(count: usize) -> Self {
        let symbol = [&[0, 0, 0, 0, 0x12, 0, 1, 0][..], &[0; 16]].concat();
        Self::new(SHT_SYMTAB, symbol.repeat(count))
    }

    pub fn usdt_notes(count: usize, arguments: &str) -> Self {
        let mut body = [&[0; 24], &b"hotspot\0gc__begin\0"[..], arguments.as_bytes()].concat();
        body.resize((body.len() + 1).next_multiple_of(4), 0);
        let head = [8, body.len() as u32, 3].map(u32::to_le_bytes).concat();
        Self::new(SHT_NOTE, [&head[..], b"stapsdt\0", &body].concat().repeat(count))
    }

    pub fn claiming(self, size: u64) -> Self {
        Self { size, ..self }
    }
}

/// `names` is its one table of strings.
pub fn library(names: &[u8], sections: impl IntoIterator<Item = Section>) -> Vec<u8> {
    let first = [Section::new(0, Vec::new()), Section::new(SHT_STRTAB, [names, b"\0"].concat())];
    let sections = Vec::from_iter(first.into_iter().chain(sections));
    let machine = if cfg!(target_arch = "aarch64") { 183 } else { 62 };
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    file.extend([3u16, machine, 1, 0].map(u16::to_le_bytes).concat());
    file.extend([0, 0, HEADER_BYTES].map(u64::to_le_bytes).concat());
    file.extend([0, 0, 64, 56, 0, 64, sections.len() as u16, 1].map(u16::to_le_bytes).concat());
    let mut offset = HEADER_BYTES * (1 + sections.len() as u64);
    for Section { kind, bytes, size } in &sections {
        let words = [u64::from(*kind) << 32, 0, 0, offset, *size, 1, 4, SYMBOL_BYTES];
        file.extend(words.map(u64::to_le_bytes).concat());
        offset += bytes.len() as u64;
    }
    sections.iter().for_each(|section| file.extend_from_slice(&section.bytes));
    file
}
