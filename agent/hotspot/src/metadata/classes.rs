//! Names the VM's classes and methods.

use super::{
    Cache, layout,
    streams::{Lines, Packing},
};
use crate::{Jvm, Remote};
use agent_ebpf::{Peek, metadata::MetadataLayout};
use anyhow::Result;
use model::{
    Frame, Method,
    text::{Name, printable, type_name},
};
use std::sync::Arc;

/// Longer names are cut.
const MAX_SYMBOL_BYTES: u16 = 1024;

/// A method has at most 65,535 lines. Few take more than a byte.
const MAX_LINE_TABLE_BYTES: u64 = 128 << 10;

const HAS_LINE_TABLE: &str =
    "ConstMethodFlags::_misc_has_linenumber_table|ConstMethod::_has_linenumber_table";

pub struct Classes {
    layout: MetadataLayout,
    fields: Fields,
    packing: Packing,
    classes: Cache<(u64, u32), Name>,
    methods: Cache<(u64, u32), Arc<KnownMethod>>,
    frames: Cache<u64, Arc<Frame>>,
}

struct Fields {
    symbol_length: u64,
    symbol_body: u64,
    pool_length: u64,
    pool_entries: u64,
    descriptor_index: u64,
    code_size: u64,
    method_words: u64,
    flags: u64,
    has_line_table: u16,
    /// Of the constant pool, or in older JDKs of the class.
    source_file_in_pool: Option<u64>,
    source_file_in_class: Option<u64>,
}

pub struct KnownMethod {
    pub method: Arc<Method>,
    lines: Lines,
    pub code_size: u16,
}

impl KnownMethod {
    pub fn is_native(&self) -> bool {
        self.method.is_native
    }
}

impl Classes {
    pub fn new(jvm: &Jvm) -> Result<Self> {
        let layout = layout::metadata(jvm)?;
        let field = |names| jvm.structs.field(names);
        let fields = Fields {
            symbol_length: field("Symbol::_length")?,
            symbol_body: field("Symbol::_body")?,
            pool_length: field("ConstantPool::_length")?,
            pool_entries: jvm.structs.size_of("ConstantPool")?,
            descriptor_index: field("ConstMethod::_signature_index")?,
            code_size: field("ConstMethod::_code_size")?,
            method_words: field("ConstMethod::_constMethod_size")?,
            flags: field("ConstMethod::_flags._flags|ConstMethod::_flags")?,
            has_line_table: jvm.constant(HAS_LINE_TABLE, 1)? as u16,
            source_file_in_pool: field("ConstantPool::_source_file_name_index").ok(),
            source_file_in_class: field("InstanceKlass::_source_file_name_index").ok(),
        };
        let (classes, methods, frames) = Default::default();
        Ok(Self { layout, fields, packing: Packing::of(jvm.release), classes, methods, frames })
    }

    /// `None` if the class that got this stamp is no longer there.
    pub(crate) fn class(&mut self, memory: Remote, class: u64, stamp: u32) -> Option<Name> {
        self.classes.get((class, stamp)).or_else(|| {
            let name = self.class_name(memory, class)?;
            let is_same = self.layout.stamp_class(&memory, class)? == stamp;
            is_same.then(|| self.classes.put((class, stamp), name.clone(), name.len()))
        })
    }

    /// Whichever class is at this address now.
    pub fn current_class(&mut self, memory: Remote, class: u64) -> Option<Name> {
        self.class(memory, class, self.layout.stamp_class(&memory, class)?)
    }

    /// `None` if the method that got this stamp is no longer there.
    pub(crate) fn method(
        &mut self,
        memory: Remote,
        method: u64,
        stamp: u32,
    ) -> Option<Arc<KnownMethod>> {
        self.methods.get((method, stamp)).or_else(|| {
            let known = self.read_method(memory, memory.at(method, self.layout.const_method)?)?;
            let is_same = self.stamp(memory, method)? == stamp;
            let bytes =
                known.lines.bytes() + known.method.name.len() + known.method.descriptor.len();
            is_same.then(|| self.methods.put((method, stamp), known.into(), bytes))
        })
    }

    /// Of whichever method is at this address now.
    pub(crate) fn stamp(&self, memory: Remote, method: u64) -> Option<u32> {
        Some(self.layout.stamp_method(&memory, method)?.stamp)
    }

    pub(crate) fn frame(&mut self, known: &KnownMethod, bytecode_index: Option<u16>) -> Arc<Frame> {
        let index = bytecode_index.filter(|&index| index < known.code_size);
        let frame =
            Frame::new(known.method.clone(), index, index.and_then(|at| known.lines.line(at)));
        self.frames.get(frame.id).unwrap_or_else(|| self.frames.put(frame.id, frame.into(), 0))
    }

    fn read_method(&mut self, memory: Remote, const_method: u64) -> Option<KnownMethod> {
        let pool = memory.at(const_method, self.layout.constants)?;
        let holder = memory.at(pool, self.layout.holder)?;
        let class = self.current_class(memory, holder)?;
        let (layout, fields) = (&self.layout, &self.fields);
        let text = |owner, field| self.constant(memory, pool, memory.at(owner, field)?);
        let source_file = (fields.source_file_in_pool.and_then(|field| text(pool, field)))
            .or_else(|| text(holder, fields.source_file_in_class?));
        let (name, descriptor) =
            (text(const_method, layout.name_index)?, text(const_method, fields.descriptor_index)?);

        let code_size: u16 = memory.at(const_method, fields.code_size)?;
        let mut lines = Lines::default();
        if memory.at::<u16>(const_method, fields.flags)? & fields.has_line_table != 0 {
            let start = layout.bytecode.wrapping_add(code_size.into());
            let end = 8 * u64::from(memory.at::<u32>(const_method, fields.method_words)?);
            let length = end.checked_sub(start)?.min(MAX_LINE_TABLE_BYTES);
            lines = self.packing.lines(&memory.bytes(const_method.wrapping_add(start), length)?)?;
        }
        let method = Method::new(class, name, descriptor, source_file, code_size == 0).into();
        Some(KnownMethod { method, lines, code_size })
    }

    /// A text in a constant pool.
    pub(crate) fn constant(&self, memory: Remote, pool: u64, index: u16) -> Option<Name> {
        let length: u32 = memory.at(pool, self.fields.pool_length)?;
        (index > 0 && length > index.into()).then_some(())?;
        let entry = self.fields.pool_entries.wrapping_add(8 * u64::from(index));
        self.symbol(memory, memory.at(pool, entry)?)
    }

    fn class_name(&self, memory: Remote, class: u64) -> Option<Name> {
        Some(java_name(&self.internal_name(memory, class)?).into())
    }

    /// As in a class file: `java/lang/String`.
    pub(crate) fn internal_name(&self, memory: Remote, class: u64) -> Option<Name> {
        self.symbol(memory, memory.at(class, self.layout.class_name)?)
    }

    fn symbol(&self, memory: Remote, symbol: u64) -> Option<Name> {
        let length = memory.at::<u16>(symbol, self.fields.symbol_length).filter(|&it| it > 0)?;
        let body = symbol.wrapping_add(self.fields.symbol_body);
        let bytes = memory.bytes(body, length.min(MAX_SYMBOL_BYTES).into())?;
        let text = cesu8::from_java_cesu8(&bytes);
        Some(printable(text.as_deref().map_or(&bytes, str::as_bytes)))
    }
}

/// As in source code: `[Ljava/lang/String;` is `java.lang.String[]`.
fn java_name(internal: &str) -> String {
    let is_array = internal.starts_with('[');
    if is_array { type_name(internal) } else { type_name(&format!("L{internal};")) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_as_in_source_code() {
        let names = ["[[I", "I", "[La/B$C;", "a/B$$Lambda+0x00007f01"].map(super::java_name);
        assert_eq!(names, ["int[][]", "I", "a.B$C[]", "a.B$$Lambda"]);
    }
}
