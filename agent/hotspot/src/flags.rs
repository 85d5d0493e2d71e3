//! The values of the VM's `-XX` flags, whether given or chosen by the VM.

use super::{Release, structs::Structs};
use anyhow::{Context, Result, ensure};
use model::{settings::Origin, text::Name};
use process::{Memory, PageCache};
use std::collections::HashMap;

const MAX_FLAGS: u64 = 8192;

pub struct Flags {
    /// The first word of each flag's value.
    values: HashMap<Name, (u64, Origin)>,
    release: Release,
}

impl Flags {
    pub fn read(memory: &impl Memory, structs: &Structs, release: Release) -> Result<Self> {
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
            let own = table_memory.number(flag.wrapping_add(own), 4).ok()?;
            Some((name, (word, origin(structs, own))))
        });
        Ok(Self { values: flags.collect(), release })
    }

    /// A switch that is gone may be on for good, so its absence is an error unless it is understood.
    pub fn is_on(&self, name: &str) -> Result<bool> {
        let word = self.word(name).map(|word| word as u8 != 0);
        word.or_else(|why| self.release.without_switch(name).ok_or(why))
    }

    pub fn small_number(&self, name: &str) -> Result<u32> {
        self.word(name).map(|word| word as u32)
    }

    /// `None` if the flag is absent, or so large that it means "no limit".
    pub fn bytes(&self, name: &str) -> Option<u64> {
        self.word(name).ok().filter(|&bytes| bytes < 1 << 62)
    }

    pub fn with_origin(&self, name: &str) -> Option<(u64, Origin)> {
        self.values.get(name).copied()
    }

    fn word(&self, name: &str) -> Result<u64> {
        self.with_origin(name)
            .map(|it| it.0)
            .with_context(|| format!("this JVM has no flag {name}"))
    }
}

/// From a flag's own flags. JDK 8's and 11's tables lack the constants.
fn origin(structs: &Structs, own: u64) -> Origin {
    let constant = |name, older| structs.constant(name).unwrap_or(older);
    let origin = own & constant("JVMFlag::VALUE_ORIGIN_MASK", 0xf);
    let chosen = [constant("JVMFlagOrigin::ERGONOMIC", 5), constant("JVMFlagOrigin::INTERNAL", 7)];
    // The VM may have adjusted a value that it was given.
    let was_given = own & constant("JVMFlag::WAS_SET_ON_COMMAND_LINE", 1 << 17) != 0;
    if origin == constant("JVMFlagOrigin::DEFAULT", 0) {
        Origin::Default
    } else if chosen.contains(&origin) && !was_given {
        Origin::Ergonomic
    } else {
        Origin::Set
    }
}
