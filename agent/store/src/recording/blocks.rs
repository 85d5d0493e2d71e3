//! Checksummed blocks. Those of one section hold one zstd frame, which needs nothing before it.

use bytes::{Buf, BufMut};
use std::{
    io::{self, BufRead, Read, Write},
    mem,
    ops::Range,
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

const MAX_BLOCK_BYTES: usize = 1 << 20;
const HEAD_BYTES: usize = 16;
const LEVEL: i32 = 3;
/// Reaches back to the previous list of followed objects, which the next mostly repeats.
const WINDOW_LOG: u32 = 22;

/// Packs one section.
pub struct Packer {
    stream: zstd::Encoder<'static, Vec<u8>>,
    /// Each checksum seeds the next, so that blocks are valid only in their own place.
    checksum: u64,
}

impl Packer {
    pub fn new(run: u64) -> io::Result<Self> {
        let mut stream = zstd::Encoder::new(Vec::new(), LEVEL)?;
        stream.window_log(WINDOW_LOG)?;
        Ok(Self { stream, checksum: run })
    }

    /// Blocks that hold all of `records`.
    pub fn pack(&mut self, records: &[u8]) -> io::Result<Vec<u8>> {
        self.stream.write_all(records)?;
        self.stream.flush()?;
        let mut blocks = Vec::new();
        for body in mem::take(self.stream.get_mut()).chunks(MAX_BLOCK_BYTES) {
            self.checksum = put_block(body, self.checksum, &mut blocks);
        }
        Ok(blocks)
    }

    pub fn checksum(&self) -> u64 {
        self.checksum
    }
}

/// Ends the section after the block that has this checksum, whatever was packed since and never
/// written. A few bytes as a raw, last zstd block (RFC 8878, 3.1.1.2) need no state of the packer.
pub fn last_block(records: &[u8], checksum: u64) -> Vec<u8> {
    let (mut body, mut block) = (Vec::new(), Vec::new());
    body.put_uint_le((records.len() as u64) << 3 | 1, 3);
    body.put_slice(records);
    put_block(&body, checksum, &mut block);
    block
}

fn put_block(body: &[u8], seed: u64, out: &mut Vec<u8>) -> u64 {
    let checksum = xxh3_64_with_seed(body, seed);
    out.put_u32_le(body.len() as u32);
    out.put_u32_le(!(body.len() as u32));
    out.put_u64_le(checksum);
    out.put_slice(body);
    checksum
}

/// Why a section has no more blocks.
pub enum Stop {
    /// The file ends after a whole block.
    End,
    /// It ends inside one.
    Cut,
    Damage,
    Unreadable(io::Error),
}

/// The bodies of a section's blocks, up to the first that is not whole.
pub struct Blocks<R> {
    file: R,
    run: u64,
    checksum: u64,
    /// The latest bytes that were taken for a block's head.
    head: [u8; HEAD_BYTES],
    /// Whether the body, just read, was of another section's first block.
    has_met_section: bool,
    body: io::Cursor<Vec<u8>>,
    position: u64,
    /// Where in the file the last whole block begins and ends.
    pub whole: Range<u64>,
    pub stop: Option<Stop>,
}

impl<R: Read> Blocks<R> {
    /// `file` is at `position`.
    pub fn new(file: R, run: u64, position: u64) -> Self {
        Self {
            file,
            run,
            checksum: run,
            head: [0; HEAD_BYTES],
            has_met_section: false,
            body: io::Cursor::default(),
            position,
            whole: position..position,
            stop: None,
        }
    }

    /// The records of the section that begins here.
    pub fn unpacked(&mut self) -> io::Result<impl Read> {
        let mut stream = zstd::Decoder::with_buffer(self)?.single_frame();
        stream.window_log_max(WINDOW_LOG)?;
        Ok(io::BufReader::new(stream))
    }

    /// Whether a whole block comes next.
    pub fn has_more(&mut self) -> bool {
        self.fill_buf().is_ok_and(|body| !body.is_empty())
    }

    /// After a section's last block.
    pub fn expect_section(&mut self) {
        (self.checksum, self.body) = (self.run, io::Cursor::default());
    }

    /// Passes over all that comes before the next section. Returns whether there is one.
    pub fn find_section(&mut self) -> bool {
        // Each byte is read once, whatever the file holds.
        while !self.has_met_section && matches!(self.stop, None | Some(Stop::Damage)) {
            self.stop = self.pass_block().err();
        }
        let is_found = mem::take(&mut self.has_met_section);
        if is_found {
            self.stop = None;
            self.accept(xxh3_64_with_seed(self.body.get_ref(), self.run));
        }
        is_found
    }

    fn pass_block(&mut self) -> Result<(), Stop> {
        // Only a spoilt head leaves the place of the next block unknown.
        if self.length().is_some() {
            self.read_head()?;
        }
        while self.length().is_none() {
            self.head.rotate_left(1);
            self.file.read_exact(&mut self.head[HEAD_BYTES - 1..]).map_err(|_| Stop::Cut)?;
            self.position += 1;
        }
        self.read_body()?;
        self.has_met_section = self.checksum_after(self.run).is_some();
        Ok(())
    }

    fn next(&mut self) -> Result<(), Stop> {
        self.read_head()?;
        self.read_body()?;
        let Some(checksum) = self.checksum_after(self.checksum) else {
            self.has_met_section = self.checksum_after(self.run).is_some();
            return Err(Stop::Damage);
        };
        self.accept(checksum);
        Ok(())
    }

    fn accept(&mut self, checksum: u64) {
        let length = HEAD_BYTES + self.body.get_ref().len();
        (self.checksum, self.whole) = (checksum, self.position - length as u64..self.position);
    }

    /// `None` if the block does not follow one that has this checksum.
    fn checksum_after(&self, seed: u64) -> Option<u64> {
        let stated = (&self.head[8..]).get_u64_le();
        (xxh3_64_with_seed(self.body.get_ref(), seed) == stated).then_some(stated)
    }

    fn length(&self) -> Option<usize> {
        let mut head = &self.head[..];
        let length = head.get_u32_le();
        // Without its complement, a damaged length could pass for a file that is cut short.
        let is_whole = head.get_u32_le() == !length;
        Some(length as usize).filter(|it| is_whole && (1..=MAX_BLOCK_BYTES).contains(it))
    }

    fn read_head(&mut self) -> Result<(), Stop> {
        let head = self.exactly(HEAD_BYTES, Stop::End)?;
        self.head.copy_from_slice(&head);
        Ok(())
    }

    fn read_body(&mut self) -> Result<(), Stop> {
        let length = self.length().ok_or(Stop::Damage)?;
        self.body = io::Cursor::new(self.exactly(length, Stop::Cut)?);
        Ok(())
    }

    fn exactly(&mut self, length: usize, if_none: Stop) -> Result<Vec<u8>, Stop> {
        let mut bytes = Vec::with_capacity(length);
        let read = (&mut self.file).take(length as u64).read_to_end(&mut bytes);
        self.position += bytes.len() as u64;
        match read {
            Ok(0) => Err(if_none),
            Ok(read) if read < length => Err(Stop::Cut),
            Ok(_) => Ok(bytes),
            Err(error) => Err(Stop::Unreadable(error)),
        }
    }
}

impl<R: Read> BufRead for Blocks<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.stop.is_none() && self.body.fill_buf()?.is_empty() {
            self.stop = self.next().err();
        }
        if self.stop.is_some() { Ok(&[]) } else { self.body.fill_buf() }
    }

    fn consume(&mut self, amount: usize) {
        self.body.consume(amount);
    }
}

impl<R: Read> Read for Blocks<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(into)?;
        self.consume(length);
        Ok(length)
    }
}
