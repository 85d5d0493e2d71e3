//! Stamps that tell a class or method from a later one at the same address.
//!
//! The kernel stamps what it samples. The agent names it a moment later, and only if the stamp is
//! still the same: the class may have been unloaded meanwhile.

use crate::Peek;
use bytemuck::{Pod, Zeroable};

/// Offsets, unless said otherwise.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct MetadataLayout {
    pub const_method: u64,
    pub constants: u64,
    /// The descriptor's index follows the name's.
    pub name_index: u64,
    pub bytecode: u64,
    pub holder: u64,
    /// Of a constant pool. Each redefinition of its class raises it.
    pub pool_version: u64,
    pub class_name: u64,
    /// The bits of a symbol's first word that never change. They hold a random hash.
    pub symbol_mask: u64,
}

pub struct StampedMethod {
    pub stamp: u32,
    pub const_method: u64,
}

impl MetadataLayout {
    #[inline(always)]
    pub fn stamp_class(&self, memory: &impl Peek, class: u64) -> Option<u32> {
        let name: u64 = memory.at(class, self.class_name)?;
        Some((mix(mix(0, name), memory.peek::<u64>(name)? & self.symbol_mask) >> 32) as u32)
    }

    #[inline(always)]
    pub fn stamp_method(&self, memory: &impl Peek, method: u64) -> Option<StampedMethod> {
        let const_method: u64 = memory.at(method, self.const_method)?;
        let indexes: u32 = memory.at(const_method, self.name_index)?;
        let pool = memory.at(const_method, self.constants)?;
        // A class's third version can get the very addresses of its first.
        let version: u32 = memory.at(pool, self.pool_version)?;
        let known = mix(const_method, u64::from(version) << 32 | u64::from(indexes));
        let stamp = mix(known, self.stamp_class(memory, memory.at(pool, self.holder)?)?.into());
        Some(StampedMethod { stamp: (stamp >> 32) as u32, const_method })
    }
}

/// Adds a word to a hash.
#[inline(always)]
pub const fn mix(hash: u64, word: u64) -> u64 {
    let product = (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 29)
}
