//! Records in a file with no name, in which a reference can be filled in later.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    os::unix::fs::FileExt,
    path::Path,
};

const BUFFER_BYTES: u64 = 1 << 20;
/// A segment's length has 32 bits, so one is closed at this size.
const SEGMENT_BYTES: u64 = 256 << 20;
pub const MAX_RECORD_BYTES: u64 = u32::MAX as u64 - SEGMENT_BYTES;

pub struct Spool {
    file: File,
    /// What is not yet written, and where it goes.
    buffer: Vec<u8>,
    start: u64,
    /// Where each segment but the first begins.
    breaks: Vec<u64>,
}

impl Spool {
    pub fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self {
            file: tempfile::tempfile_in(folder)?,
            buffer: Vec::new(),
            start: 0,
            breaks: Vec::new(),
        })
    }

    fn end(&self) -> u64 {
        self.start + self.buffer.len() as u64
    }

    /// Adds a record that has so many zeros after its head, and returns where those begin.
    pub fn add(&mut self, head: &[&[u8]], zeros: u64) -> io::Result<u64> {
        if self.end() - self.breaks.last().unwrap_or(&0) > SEGMENT_BYTES {
            self.breaks.push(self.end());
        }
        if self.buffer.len() as u64 > BUFFER_BYTES {
            self.flush()?;
        }
        head.iter().for_each(|part| self.buffer.extend_from_slice(part));
        let body = self.end();
        if zeros > BUFFER_BYTES {
            self.flush()?;
            self.start += zeros;
        } else {
            self.buffer.resize(self.buffer.len() + zeros as usize, 0);
        }
        Ok(body)
    }

    /// Within one record's zeros.
    pub fn put(&mut self, place: u64, bytes: &[u8]) -> io::Result<()> {
        let held = place
            .checked_sub(self.start)
            .and_then(|at| self.buffer.get_mut(at as usize..)?.get_mut(..bytes.len()));
        match held {
            Some(held) => held.copy_from_slice(bytes),
            None => self.file.write_all_at(bytes, place)?,
        }
        Ok(())
    }

    pub fn clear(&mut self) -> io::Result<()> {
        (self.start, self.breaks) = Default::default();
        self.buffer.clear();
        self.file.set_len(0)
    }

    /// Puts all of another's records after its own.
    pub fn append(&mut self, other: &mut Self) -> io::Result<()> {
        self.flush()?;
        self.file.seek(SeekFrom::Start(self.start))?;
        let (start, breaks) = (&mut self.start, &mut self.breaks);
        other.copy_to(&self.file, |length| {
            breaks.push(*start);
            *start += length;
            Vec::new()
        })
    }

    /// Each segment follows what `head` makes of its length.
    pub fn copy_to(
        &mut self,
        mut file: &File,
        mut head: impl FnMut(u64) -> Vec<u8>,
    ) -> io::Result<()> {
        self.flush()?;
        self.file.set_len(self.start)?;
        self.file.rewind()?;
        let bounds = [&[0], &self.breaks[..], &[self.start]].concat();
        for length in bounds.array_windows().map(|[start, end]| end - start).filter(|&it| it > 0) {
            file.write_all(&head(length))?;
            io::copy(&mut (&self.file).take(length), &mut file)?;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.write_all_at(&self.buffer, self.start)?;
        self.start = self.end();
        self.buffer.clear();
        Ok(())
    }
}
