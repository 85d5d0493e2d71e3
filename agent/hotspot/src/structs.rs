//! vmStructs: the VM's own table of field offsets, static addresses and type sizes.

use anyhow::{Context, Result, bail};
use model::text::Name;
use process::Memory;
use std::collections::{HashMap, HashSet};

/// A real table has about a thousand entries.
const MAX_ENTRIES: u64 = 8192;

pub struct Structs {
    /// By `Type::field`: an offset, or the address of a static.
    fields: HashMap<String, u64>,
    statics: HashSet<String>,
    sizes: HashMap<Name, u64>,
    constants: HashMap<Name, u64>,
}

impl Structs {
    /// `symbol` gives the address of one of libjvm's exported symbols.
    pub fn read(memory: &impl Memory, symbol: impl Fn(&str) -> Option<u64>) -> Result<Self> {
        let exported = |name: &str| {
            let address = symbol(&format!("gHotSpotVM{name}"));
            memory.word(address.with_context(|| format!("libjvm lacks gHotSpotVM{name}"))?)
        };
        // An entry with no name ends a table.
        let entries = |kind: &str, name: &str| {
            let first = exported(&format!("{kind}s"))?;
            let stride = exported(&format!("{kind}EntryArrayStride"))?;
            let type_name = exported(&format!("{kind}Entry{name}Offset"))?;
            let mut entries = Vec::new();
            for entry in
                (0..MAX_ENTRIES).map(|index| first.wrapping_add(stride.wrapping_mul(index)))
            {
                match memory.field(entry, type_name)? {
                    0 => return Ok(entries),
                    name => entries.push((memory.string(name)?, entry)),
                }
            }
            bail!("the vmStructs table does not end within {MAX_ENTRIES} entries")
        };

        let field_name = exported("StructEntryFieldNameOffset")?;
        let is_static = exported("StructEntryIsStaticOffset")?;
        let offset = exported("StructEntryOffsetOffset")?;
        let address = exported("StructEntryAddressOffset")?;
        let (mut fields, mut statics) = (HashMap::new(), HashSet::new());
        for (owner, entry) in entries("Struct", "TypeName")? {
            let field = memory.string(memory.field(entry, field_name)?)?;
            let is_static = memory.number(entry.wrapping_add(is_static), 4)? != 0;
            let value = memory.field(entry, if is_static { address } else { offset })?;
            let name = format!("{owner}::{field}");
            statics.extend(is_static.then(|| name.clone()));
            fields.insert(name, value);
        }

        let size = exported("TypeEntrySizeOffset")?;
        let sizes = entries("Type", "TypeName")?.into_iter();
        let sizes = sizes.map(|(name, entry)| Ok((name, memory.field(entry, size)?)));
        let sizes = sizes.collect::<Result<_>>()?;

        let mut constants = HashMap::new();
        for (kind, bytes) in [("IntConstant", 4), ("LongConstant", 8)] {
            let value = exported(&format!("{kind}EntryValueOffset"))?;
            for (name, entry) in entries(kind, "Name")? {
                constants.insert(name, memory.number(entry.wrapping_add(value), bytes)?);
            }
        }
        Ok(Self { fields, sizes, statics, constants })
    }

    /// A field's offset, or a static's address. Fields are renamed and moved between JDKs, so
    /// `names` may list several, as in `Space::_end|ContiguousSpace::_end`; the first found wins.
    pub fn field(&self, names: &str) -> Result<u64> {
        let found = names.split('|').find_map(|name| self.fields.get(name).copied());
        found.with_context(|| format!("this JVM's vmStructs lacks {names}"))
    }

    pub fn is_static(&self, name: &str) -> bool {
        self.statics.contains(name)
    }

    /// Whether a field that the table leaves out can be at this offset in a `class`.
    pub fn has_room(&self, class: &str, offset: u64) -> bool {
        let is_member = |name: &str| name.split_once("::").is_some_and(|it| it.0 == class);
        self.size_of(class).is_ok_and(|size| offset < size)
            && !self.fields.iter().any(|(name, &place)| place == offset && is_member(name))
    }

    /// An `int` is not sign-extended.
    pub fn constant(&self, names: &str) -> Result<u64> {
        let found = names.split('|').find_map(|name| self.constants.get(name).copied());
        found.with_context(|| format!("this JVM's vmStructs lacks {names}"))
    }

    pub fn size_of(&self, names: &str) -> Result<u64> {
        let found = names.split('|').find_map(|name| self.sizes.get(name).copied());
        found.with_context(|| format!("this JVM's vmStructs lacks {names}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_that_never_ends_is_refused() {
        // Every offset and stride reads as 0, so the one entry at 16 repeats for ever.
        let memory = [0, 16, 24, u64::from(b'x')].map(u64::to_le_bytes).concat();
        let symbol = |name: &str| Some(if name == "gHotSpotVMStructs" { 8 } else { 0 });
        let error = Structs::read(&&memory[..], symbol).err().unwrap();
        assert!(error.to_string().contains("does not end"), "{error}");
    }
}
