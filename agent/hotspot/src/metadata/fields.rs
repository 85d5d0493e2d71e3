//! The fields that a class declares, and where its instances have references.

use super::{Classes, layout::known_class, streams::Packing};
use crate::{Jvm, References, Remote};
use agent_ebpf::Peek;
use anyhow::{Result, ensure};
use model::text::Name;

const STATIC: u32 = 8;
/// Up to JDK 20 a field has six numbers of 16 bits.
const SLOTS: usize = 6;
/// A class has at most 65,535 fields, and few take more than 8 bytes.
const MAX_TABLE_BYTES: u32 = 1 << 20;
const MAX_MAPPED: usize = 1 << 16;

pub struct Declared {
    pub name: Name,
    pub descriptor: Name,
    /// In an instance, or for a static in the class's mirror.
    pub offset: u32,
    pub is_static: bool,
}

pub struct FieldTables {
    table: u64,
    /// Only where the table is not a stream, which has its own.
    count: Option<u64>,
    packing: Packing,
    /// In a stream, each of these flags says that one more number follows.
    with_number: u32,
    pool: u64,
    /// The oop maps follow the class, its vtable and its itable.
    class_bytes: u64,
    vtable_words: u64,
    itable_words: u64,
    map_count: u64,
}

/// A field's name and descriptor by their places in the constant pool, its offset and its flags.
type Row = [u32; 4];

impl Declared {
    pub fn is_reference(&self) -> bool {
        self.descriptor.starts_with(['L', '['])
    }
}

impl FieldTables {
    pub fn new(jvm: &Jvm) -> Result<Self> {
        let field = |names| jvm.structs.field(names);
        let flag = |name, usual| {
            let bit = jvm.constant(&format!("FieldInfo::FieldFlags::_ff_{name}"), usual)?;
            anyhow::Ok(1 << (bit & 31))
        };
        let tables = Self {
            with_number: flag("initialized", 0)? | flag("generic", 2)? | flag("contended", 4)?,
            table: field("InstanceKlass::_fieldinfo_stream|InstanceKlass::_fields")?,
            count: field("InstanceKlass::_java_fields_count").ok(),
            packing: Packing::of(jvm.release),
            pool: field("InstanceKlass::_constants")?,
            class_bytes: jvm.structs.size_of("InstanceKlass")?,
            vtable_words: field("Klass::_vtable_len|InstanceKlass::_vtable_len")?,
            itable_words: field("InstanceKlass::_itable_len")?,
            map_count: field("InstanceKlass::_nonstatic_oop_map_size")?,
        };
        ensure!(tables.agree(jvm)?, "this build's tables of fields are not understood");
        Ok(tables)
    }

    /// Neither table's layout is exported, but both tell where a string has its characters.
    fn agree(&self, jvm: &Jvm) -> Result<bool> {
        let (memory, string) = (Remote(&jvm.memory), known_class(jvm, "String")?);
        let declared = self.declared(memory, &Classes::new(jvm)?, string).unwrap_or_default();
        let value = declared.iter().find(|it| &*it.name == "value");
        let mapped = self.mapped(memory, string, References::uncoloured(jvm)?.bytes() as u32);
        Ok(value.zip(mapped).is_some_and(|(value, mapped)| mapped.contains(&value.offset)))
    }

    /// Without those that it inherits, or that the VM has added.
    pub fn declared(&self, memory: Remote, names: &Classes, class: u64) -> Option<Vec<Declared>> {
        let (table, pool) = (memory.at::<u64>(class, self.table)?, memory.at(class, self.pool)?);
        let items = memory.peek::<u32>(table).filter(|&it| it <= MAX_TABLE_BYTES)?;
        let item_bytes = if self.count.is_some() { 2 } else { 1 };
        let bytes = memory.bytes(table.wrapping_add(4), u64::from(items) * item_bytes)?;
        let rows = match self.count {
            Some(count) => listed(&bytes, memory.at(class, count)?),
            None => streamed(&bytes, self.packing, self.with_number)?,
        };
        let declared = rows.into_iter().map(|[name, descriptor, offset, flags]| {
            let text = |index: u32| names.constant(memory, pool, index.try_into().ok()?);
            let is_static = flags & STATIC != 0;
            Some(Declared { name: text(name)?, descriptor: text(descriptor)?, offset, is_static })
        });
        declared.collect()
    }

    /// The offsets of all references that the collector follows in an instance.
    pub fn mapped(&self, memory: Remote, class: u64, slot_bytes: u32) -> Option<Vec<u32>> {
        let number = |field| memory.at::<u32>(class, field).map(u64::from);
        let tables = 8 * (number(self.vtable_words)? + number(self.itable_words)?);
        let first = class.wrapping_add(self.class_bytes).wrapping_add(tables);
        let mut offsets = Vec::new();
        for map in 0..number(self.map_count).filter(|&it| it <= MAX_MAPPED as u64)? {
            let [offset, count]: [u32; 2] = memory.at(first, 8 * map)?;
            (offsets.len() + count as usize <= MAX_MAPPED).then_some(())?;
            offsets.extend((0..count).map(|slot| offset.wrapping_add(slot * slot_bytes)));
        }
        Some(offsets)
    }
}

fn listed(bytes: &[u8], count: u16) -> Vec<Row> {
    let rows = bytes.as_chunks::<{ 2 * SLOTS }>().0.iter().take(count.into()).map(|row| {
        let [flags, name, descriptor, _, low, high] =
            bytemuck::cast::<_, [u16; SLOTS]>(*row).map(u32::from);
        // The offset's two lowest bits are a tag.
        [name, descriptor, (high << 16 | low) >> 2, flags]
    });
    rows.collect()
}

fn streamed(mut bytes: &[u8], packing: Packing, with_number: u32) -> Option<Vec<Row>> {
    let mut next = || packing.number(&mut bytes);
    let (count, _injected) = (next()?, next()?);
    let rows = (0..count).map(|_| {
        let row = [next()?, next()?, next()?, next()?];
        (0..(next()? & with_number).count_ones()).try_for_each(|_| next().map(drop))?;
        Some(row)
    });
    rows.collect()
}
