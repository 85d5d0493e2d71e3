//! Where the VM keeps what a census needs to know of a class.

use crate::{Jvm, Remote, metadata::layout::known_class};
use agent_ebpf::Peek;
use anyhow::Result;
use process::Memory;

pub struct Offsets {
    /// The address of `java.lang.Object`, which is every class's first ancestor.
    pub object: u64,
    pub first_ancestor: u64,
    pub layout_helper: u64,
    pub parent: u64,
    pub interfaces: u64,
    pub mirror: u64,
    pub loader_data: u64,
    pub loader: u64,
    has_handles: bool,
    pool: u64,
    cache: Option<u64>,
    constants: u64,
    /// In a mirror: its class, and its own size in words.
    pub mirrored: u64,
    pub mirror_words: u64,
}

impl Offsets {
    pub fn new(jvm: &Jvm) -> Result<Self> {
        let field = |names| jvm.structs.field(names);
        let injected = |name| jvm.memory.number(field(name)?, 4);
        let cached = field("ConstantPoolCache::_resolved_references").ok();
        Ok(Self {
            object: known_class(jvm, "Object")?,
            first_ancestor: field("Klass::_primary_supers[0]")?,
            layout_helper: field("Klass::_layout_helper")?,
            parent: field("Klass::_super")?,
            interfaces: field("Klass::_secondary_supers")?,
            mirror: field("Klass::_java_mirror")?,
            loader_data: field("Klass::_class_loader_data|InstanceKlass::_class_loader_data")?,
            loader: field("ClassLoaderData::_class_loader")?,
            has_handles: jvm.structs.size_of("OopHandle").is_ok(),
            pool: field("InstanceKlass::_constants")?,
            cache: cached.and(field("ConstantPool::_cache").ok()),
            constants: cached.map_or_else(|| field("ConstantPool::_resolved_references"), Ok)?,
            mirrored: injected("java_lang_Class::_klass_offset")?,
            mirror_words: injected("java_lang_Class::_oop_size_offset")?,
        })
    }

    /// The address of the pointer to an object that a field of metadata holds.
    pub fn handle(&self, memory: Remote, owner: u64, field: u64) -> Option<u64> {
        if self.has_handles { memory.at(owner, field) } else { Some(owner.wrapping_add(field)) }
    }

    pub fn constants(&self, memory: Remote, class: u64) -> Option<u64> {
        let pool = memory.at(class, self.pool)?;
        let owner = self.cache.map_or(Some(pool), |cache| memory.at(pool, cache))?;
        memory.at(owner, self.constants).filter(|&handle| owner != 0 && handle != 0)
    }
}
