//! The values of the VM's `-XX` flags, whether given or chosen by the VM.

use super::structs::Structs;
use anyhow::{Result, ensure};
use model::{settings::Origin, text::Name};
use process::{Memory, PageCache};
use std::collections::HashMap;

const MAX_FLAGS: u64 = 8192;

/// Bits of a flag's own flags: where its value is from, and that it was given before the VM adjusted it.
const ORIGIN: u64 = 0xf;
const WAS_GIVEN: u64 = 1 << 17;
const ERGONOMIC: u64 = 5;
const INTERNAL: u64 = 7;

/// The first word of each flag's value, and its own flags.
pub struct Flags(HashMap<Name, (u64, u64)>);

impl Flags {
    pub fn read(memory: &impl Memory, structs: &Structs) -> Result<Self> {
        let field = |name| structs.field(&format!("JVMFlag::{name}|Flag::{name}"));
        let (table, count) = (memory.word(field("flags")?)?, memory.word(field("numFlags")?)?);
        ensure!(count <= MAX_FLAGS, "the JVM claims to have {count} flags");
        let (size, name, value) =
            (structs.size_of("JVMFlag|Flag")?, field("_name")?, field("_addr")?);
        let (own, table_memory) = (field("_flags")?, PageCache::new(memory));
        let flags = (0..count).filter_map(|index| {
            let flag = table.wrapping_add(size.wrapping_mul(index));
            let name = memory.string(table_memory.field(flag, name).ok()?).ok()?;
            let word = memory.word(table_memory.field(flag, value).ok()?).ok()?;
            Some((name, (word, table_memory.number(flag.wrapping_add(own), 4).ok()?)))
        });
        Ok(Self(flags.collect()))
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|&(word, _)| word as u8 != 0)
    }

    pub fn small_number(&self, name: &str) -> Option<u32> {
        self.0.get(name).map(|&(word, _)| word as u32)
    }

    /// `None` if the flag is absent, or so large that it means "no limit".
    pub fn bytes(&self, name: &str) -> Option<u64> {
        self.0.get(name).map(|&(word, _)| word).filter(|&bytes| bytes < 1 << 62)
    }

    pub fn with_origin(&self, name: &str) -> Option<(u64, Origin)> {
        let &(word, own) = self.0.get(name)?;
        let origin = match own & ORIGIN {
            0 => Origin::Default,
            ERGONOMIC | INTERNAL if own & WAS_GIVEN == 0 => Origin::Ergonomic,
            _ => Origin::Set,
        };
        Some((word, origin))
    }
}
