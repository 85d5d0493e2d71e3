//! Appends events to a file, in sections, and begins the next file when it is full.

use super::{
    Quota,
    blocks::{Packer, last_block},
    encode::Encoder,
    files::Files,
    header::Header,
    records::Plain,
    totals::Resumption,
};
use anyhow::{Context, Result};
use model::{Event, What};
use std::{
    hash::{BuildHasher, RandomState},
    mem,
    path::Path,
    slice,
    sync::Arc,
};

/// Kept free for a section's last block.
const END_BYTES: u64 = 64;
/// Damage costs the rest of its section, so short ones lose less. But a section's first block says
/// again what earlier sections had said, so each grows to this many times that block.
const SECTION_RATIO: u64 = 8;

#[derive(Clone, Copy)]
pub struct Limits {
    pub file_bytes: u64,
    /// With the one that is being written.
    pub files: u16,
}

pub struct Writer {
    files: Files,
    pub(super) limits: Limits,
    header: Header,
    file_bytes: u64,
    section: Section,
    /// `None` until the attach has been written.
    resumption: Option<Resumption>,
}

/// The section that is being written.
struct Section {
    encoder: Encoder,
    packer: Packer,
    /// What may still be added to it, once it has its first block.
    room: Option<u64>,
}

impl Section {
    fn begin(run: u64, resumption: Option<&Resumption>) -> Result<Self> {
        let mut encoder = Encoder::default();
        if let Some(resumption) = resumption {
            Plain::Resumption(resumption.clone().into()).write(&mut encoder.out)?;
        }
        Ok(Self { encoder, packer: Packer::new(run)?, room: None })
    }

    fn pack(&mut self, events: &[Event]) -> Result<Vec<u8>> {
        events.iter().try_for_each(|event| self.encoder.add(event))?;
        let blocks = self.packer.pack(&mem::take(&mut self.encoder.out))?;
        let bytes = blocks.len() as u64;
        self.room = Some(self.room.unwrap_or(SECTION_RATIO * bytes).saturating_sub(bytes));
        Ok(blocks)
    }
}

impl Writer {
    /// Refuses if the file exists, or one that it would be rotated to.
    pub fn create(path: &Path, limits: Limits) -> Result<Self> {
        Self::create_within(path, limits, None)
    }

    pub fn create_within(path: &Path, limits: Limits, quota: Option<Arc<Quota>>) -> Result<Self> {
        let create = || {
            let header = first_header();
            let (section, files) =
                (Section::begin(header.run, None)?, Files::create(path, "--record", quota)?);
            anyhow::Ok(Self { files, limits, header, file_bytes: 0, section, resumption: None })
        };
        create().with_context(|| format!("cannot record to {path:?}"))
    }

    pub fn path(&self) -> &Path {
        self.files.path()
    }

    /// The first event of all is the attach. After an error, nothing more may be written.
    pub fn write(&mut self, events: &[Event]) -> Result<()> {
        match events.split_last() {
            // In a section of its own, the end tells what damage before it has cost.
            Some((last @ Event { what: What::Detached { .. }, .. }, earlier)) => {
                self.append(earlier)?;
                self.section.room = Some(0);
                self.append(slice::from_ref(last))
            }
            _ => self.append(events),
        }
    }

    fn append(&mut self, events: &[Event]) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let before = self.section.packer.checksum();
        let next =
            self.resumption.clone().map(|it| Resumption { sections: it.next_section(), ..it });
        let mut blocks = Vec::new();
        if self.section.room == Some(0) && next.is_some() {
            blocks = closing(Plain::SectionEnd, before)?;
            self.begin_section(&next)?;
        }
        blocks.extend(self.section.pack(events)?);
        let limit = self.limits.file_bytes.min(self.files.allowance());
        let fits = self.file_bytes + blocks.len() as u64 + END_BYTES <= limit;
        if !fits && next.is_some() {
            self.files.append(&closing(Plain::End { is_continued: true }, before)?)?;
            self.files.rotate(self.header.part, self.limits.files.into())?;
            (self.header.part, self.file_bytes) = (self.header.part + 1, 0);
            self.begin_section(&next)?;
            blocks = self.section.pack(events)?;
        }
        // Not sooner, so that a disk that is full from the start costs only the recording too.
        if self.file_bytes == 0 {
            blocks.splice(..0, self.header.encode());
        }
        self.files.append(&blocks)?;
        self.file_bytes += blocks.len() as u64;
        events.iter().for_each(|event| Resumption::follow(&mut self.resumption, event));
        Ok(())
    }

    fn begin_section(&mut self, resumption: &Option<Resumption>) -> Result<()> {
        self.section = Section::begin(self.header.run, resumption.as_ref())?;
        self.resumption.clone_from(resumption);
        Ok(())
    }

    /// Returns whether anything was recorded. If not, no file is left.
    pub fn finish(&mut self) -> Result<bool> {
        if self.discard_if_empty()? {
            return Ok(false);
        }
        let end = closing(Plain::End { is_continued: false }, self.section.packer.checksum())?;
        self.files.append(&end)?;
        self.files.sync()?;
        Ok(true)
    }

    pub(super) fn discard_if_empty(&self) -> Result<bool> {
        if self.resumption.is_none() {
            self.files.discard_newest()?;
        }
        Ok(self.resumption.is_none())
    }
}

/// That of a new recording.
pub(super) fn first_header() -> Header {
    Header { run: RandomState::new().hash_one(()), part: 1 }
}

/// The block that ends a section, after the one that has this checksum.
pub(super) fn closing(record: Plain, checksum: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    record.write(&mut bytes)?;
    Ok(last_block(&bytes, checksum))
}
