//! The values of the VM's `-XX` flags, whether given or chosen by the VM.

use super::structs::Structs;
use anyhow::{Result, ensure};
use model::text::Name;
use process::Memory;
use std::collections::HashMap;

const MAX_FLAGS: u64 = 8192;

/// The first word of each flag's value.
pub struct Flags(HashMap<Name, u64>);

impl Flags {
    pub fn read(memory: &impl Memory, structs: &Structs) -> Result<Self> {
        let field = |name| structs.field(&format!("JVMFlag::{name}|Flag::{name}"));
        let (table, count) = (memory.word(field("flags")?)?, memory.word(field("numFlags")?)?);
        ensure!(count <= MAX_FLAGS, "the JVM claims to have {count} flags");
        let (size, name, value) =
            (structs.size_of("JVMFlag|Flag")?, field("_name")?, field("_addr")?);
        let flags = (0..count).filter_map(|index| {
            let flag = table.wrapping_add(size.wrapping_mul(index));
            let name = memory.string(memory.field(flag, name).ok()?).ok()?;
            Some((name, memory.word(memory.field(flag, value).ok()?).ok()?))
        });
        Ok(Self(flags.collect()))
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|&word| word as u8 != 0)
    }

    pub fn small_number(&self, name: &str) -> Option<u32> {
        self.0.get(name).map(|&word| word as u32)
    }

    /// `None` if the flag is absent, or so large that it means "no limit".
    pub fn bytes(&self, name: &str) -> Option<u64> {
        self.0.get(name).copied().filter(|&bytes| bytes < 1 << 62)
    }
}
