//! The VM's performance counters.
//!
//! They are read in the VM's memory and never from /tmp/hsperfdata, so that neither
//! `-XX:+PerfDisableSharedMem` nor whatever lies in /tmp matters.

use super::structs::Structs;
use anyhow::{Context, Result, ensure};
use process::Memory;
use std::collections::HashMap;

/// The largest `-XX:PerfDataMemorySize`.
const MAX_BYTES: u64 = 2 << 20;
const MAX_NAME_BYTES: usize = 128;

/// The address of each counter's value. Empty under `-XX:-UsePerfData`.
#[derive(Default)]
pub struct PerfData(HashMap<String, u64>);

impl PerfData {
    pub fn read(memory: &impl Memory, structs: &Structs) -> Result<Self> {
        let start = memory.word(structs.field("PerfMemory::_start")?)?;
        let length = memory.word(structs.field("PerfMemory::_top")?)?.wrapping_sub(start);
        ensure!(length <= MAX_BYTES, "the JVM claims {length} bytes of performance counters");
        let mut bytes = vec![0; length as usize];
        memory.read(start, &mut bytes).context(
            "the JVM's performance counters are gone; its file in /tmp/hsperfdata_* may have been \
             truncated",
        )?;
        Ok(Self::parse(&bytes, start))
    }

    /// Parses version 2 of the format, which lies at `base`, up to its first malformed entry.
    pub fn parse(bytes: &[u8], base: u64) -> Self {
        let int = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
        let entry = |at: usize| {
            let (length, name, data) = (int(at)?, int(at + 4)?, int(at + 16)?);
            let whole = bytes.get(at..at + length).filter(|_| length >= 20 && data < length)?;
            let name = whole.get(name..)?.split(|&byte| byte == 0).next()?;
            let name = str::from_utf8(name).ok().filter(|name| name.len() <= MAX_NAME_BYTES)?;
            Some((name.to_owned(), base.wrapping_add((at + data) as u64), at + length))
        };
        let mut counters = HashMap::new();
        let mut next = int(24).filter(|_| bytes.starts_with(b"\xca\xfe\xc0\xc0\x01\x02"));
        while let Some((name, address, end)) = next.and_then(entry) {
            counters.insert(name, address);
            next = Some(end);
        }
        Self(counters)
    }

    pub fn address(&self, name: &str) -> Option<u64> {
        self.0.get(name).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(lengths: [u32; 2]) -> Vec<u8> {
        let mut bytes = b"\xca\xfe\xc0\xc0\x01\x02".to_vec();
        bytes.resize(24, 0);
        bytes.extend([32u32, 2].map(u32::to_le_bytes).concat());
        for (length, name) in lengths.into_iter().zip([b"one\0", b"two\0"]) {
            bytes.extend([length, 20, 0, 0, 24].map(u32::to_le_bytes).concat());
            bytes.extend(name);
            bytes.extend([0; 8]);
        }
        bytes
    }

    #[test]
    fn values_are_located() {
        let counters = PerfData::parse(&file([32, 32]), 1000);
        assert_eq!((counters.address("one"), counters.address("two")), (Some(1056), Some(1088)));
    }

    #[test]
    fn an_empty_or_overlong_entry_ends_the_list() {
        for length in [0, u32::MAX] {
            let counters = PerfData::parse(&file([32, length]), 1000);
            assert_eq!((counters.address("one"), counters.address("two")), (Some(1056), None));
        }
    }
}
