//! Appends events to a file, and begins the next when it is full.

use super::{
    blocks::{Packer, last_block},
    encode::Encoder,
    files::Files,
    header::Header,
    records::Plain,
    totals::Resumption,
};
use crate::event::Event;
use anyhow::{Context, Result};
use std::{
    hash::{BuildHasher, RandomState},
    io::Write,
    mem,
    path::Path,
};

/// Kept free for a file's last block.
const END_BYTES: u64 = 64;

#[derive(Clone, Copy)]
pub struct Limits {
    pub file_bytes: u64,
    /// With the one that is being written.
    pub files: u16,
}

pub struct Writer {
    files: Files,
    pub(super) limits: Limits,
    part: Part,
    /// `None` until the attach has been written.
    resumption: Option<Resumption>,
}

/// The file that is being written.
struct Part {
    header: Header,
    encoder: Encoder,
    packer: Packer,
    bytes: u64,
}

impl Part {
    fn begin(header: Header) -> Result<Self> {
        let (encoder, packer) = (Encoder::default(), Packer::new(header)?);
        Ok(Self { header, encoder, packer, bytes: 0 })
    }

    fn pack(&mut self, events: &[Event]) -> Result<Vec<u8>> {
        events.iter().try_for_each(|event| self.encoder.add(event))?;
        Ok(self.packer.pack(&mem::take(&mut self.encoder.out))?)
    }
}

impl Writer {
    /// Refuses if the file exists, or one that it would be rotated to.
    pub fn create(path: &Path, limits: Limits) -> Result<Self> {
        let create = || {
            let part = Part::begin(Header { run: RandomState::new().hash_one(()), part: 1 })?;
            anyhow::Ok(Self { files: Files::create(path)?, limits, part, resumption: None })
        };
        create().with_context(|| format!("cannot record to {path:?}"))
    }

    pub fn path(&self) -> &Path {
        self.files.path()
    }

    /// The first event of all is the attach. After an error, nothing more may be written.
    pub fn write(&mut self, events: &[Event]) -> Result<()> {
        let before = self.part.packer.checksum();
        let mut blocks = self.part.pack(events)?;
        let fits = self.part.bytes + blocks.len() as u64 + END_BYTES <= self.limits.file_bytes;
        if !fits && let Some(resumption) = self.resumption.clone() {
            self.end(before, true)?;
            let Header { run, part } = self.part.header;
            self.files.rotate(part, self.limits.files.into())?;
            self.part = Part::begin(Header { run, part: part + 1 })?;
            Plain::Resumption(resumption.into()).write(&mut self.part.encoder.out)?;
            blocks = self.part.pack(events)?;
        }
        // Not sooner, so that a disk that is full from the start costs only the recording too.
        if self.part.bytes == 0 {
            blocks.splice(..0, self.part.header.encode());
        }
        self.files.newest.write_all(&blocks)?;
        self.part.bytes += blocks.len() as u64;
        events.iter().for_each(|event| Resumption::follow(&mut self.resumption, event));
        Ok(())
    }

    /// Returns whether anything was recorded. If not, no file is left.
    pub fn finish(&mut self) -> Result<bool> {
        if self.discard_if_empty()? {
            return Ok(false);
        }
        self.end(self.part.packer.checksum(), false)?;
        self.files.newest.sync_data()?;
        Ok(true)
    }

    pub(super) fn discard_if_empty(&self) -> Result<bool> {
        if self.resumption.is_none() {
            self.files.discard_newest()?;
        }
        Ok(self.resumption.is_none())
    }

    fn end(&mut self, checksum: u64, is_continued: bool) -> Result<()> {
        let mut record = Vec::new();
        Plain::End { is_continued }.write(&mut record)?;
        Ok(self.files.newest.write_all(&last_block(&record, checksum))?)
    }
}
