//! The first bytes of a file: what it is, and which recording it belongs to.

use anyhow::{Result, bail, ensure};
use bytes::{Buf, BufMut};
use xxhash_rust::xxh3::xxh3_64;

/// Goes up with anything that an earlier release would misread or call damage, such as a new
/// variant of a stored enum. Every earlier version stays readable.
pub const VERSION: u32 = 5;

const MAGIC: &[u8; 8] = b"\x89GCOBS\r\n";

const PACKERS: &[(&[u8], &str)] = &[
    (b"\x1f\x8b", "gzip"),
    (b"\x28\xb5\x2f\xfd", "zstd"),
    (b"\xfd7zXZ", "xz"),
    (b"BZh", "bzip2"),
    (b"PK\x03\x04", "zip"),
];

#[derive(Clone, Copy)]
pub struct Header {
    /// The same in all files of one recording.
    pub run: u64,
    /// Counts the files from 1.
    pub part: u32,
}

impl Header {
    pub const BYTES: usize = 32;

    pub fn encode(self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        bytes.put_u32_le(VERSION);
        bytes.put_u32_le(self.part);
        bytes.put_u64_le(self.run);
        bytes.put_u64_le(xxh3_64(&bytes));
        bytes
    }

    /// From a file's first [`Self::BYTES`].
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        ensure!(
            !bytes.is_empty(),
            "it is empty; `agent --pid PID --record FILE` makes a recording"
        );
        if !bytes.starts_with(MAGIC) && !MAGIC.starts_with(bytes) {
            bail!(what_else(bytes));
        }
        let Some((version, header)) = Self::unchecked(bytes) else {
            bail!("it is cut short before its first event");
        };
        ensure!(
            version <= VERSION,
            "it has format version {version}, and this release reads up to version {VERSION}; \
             use a newer agent"
        );
        ensure!(Self::is_whole(bytes) && version > 0, "its header is damaged");
        Ok(header)
    }

    pub fn is_whole(bytes: &[u8]) -> bool {
        let parts = bytes.split_last_chunk();
        parts.is_some_and(|(fields, &checksum)| xxh3_64(fields) == u64::from_le_bytes(checksum))
    }

    /// What it says, with its version, whether or not it is damaged.
    pub fn unchecked(bytes: &[u8]) -> Option<(u32, Self)> {
        let mut fields = bytes.get(MAGIC.len()..Self::BYTES)?;
        Some((fields.get_u32_le(), Self { part: fields.get_u32_le(), run: fields.get_u64_le() }))
    }
}

fn what_else(start: &[u8]) -> String {
    if let Some((_, packer)) = PACKERS.iter().find(|(magic, _)| start.starts_with(magic)) {
        format!("it is a {packer} file; if a recording is in it, unpack that first")
    } else if start.windows(5).any(|word| word == &MAGIC[1..6]) {
        "it was changed as if it were text; copy it again, in binary mode".into()
    } else if start.starts_with(b"FLR\0") {
        "it is a JFR file, not a recording; `agent --pid PID --record FILE` makes one".into()
    } else {
        "it is not a recording; `agent --pid PID --record FILE` makes one".into()
    }
}
