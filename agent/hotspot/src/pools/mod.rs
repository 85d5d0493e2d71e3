//! Where each memory pool keeps its sizes. Pools are named as the JVM's MXBeans name them.

mod non_heap;

pub use non_heap::{code_cache, code_heap_used, code_heaps, metaspace, metaspace_used};

use crate::{Jvm, formula::Formula, managers::pool_role};
use agent_ebpf::Operand;
use anyhow::Result;
use model::{Pool, Role, Usage, text::Name};

#[derive(Clone)]
pub struct PoolLayout {
    name: Name,
    role: Role,
    used: Formula,
    committed: Formula,
    limit: Option<Formula>,
}

impl PoolLayout {
    pub fn new(name: &str, used: Formula, committed: Formula, limit: Option<Formula>) -> Self {
        Self { name: name.into(), role: pool_role(name), used, committed, limit }
    }

    /// The words that it takes to know the usage. The limit may take others.
    pub fn words(&self) -> impl Iterator<Item = Operand> {
        self.used.words().chain(self.committed.words())
    }

    /// Those that can be read, but all of the heap's or none: their sum is taken for the heap.
    pub fn evaluate_all(layouts: &[Self], value_of: impl Fn(Operand) -> Option<u64>) -> Vec<Pool> {
        let (mut pools, mut lacks_heap) = (Vec::with_capacity(layouts.len()), false);
        for layout in layouts {
            let pool = layout.evaluate(&value_of);
            lacks_heap |= pool.is_none() && layout.role != Role::NonHeap;
            pools.extend(pool);
        }
        pools.retain(|pool| pool.role == Role::NonHeap || !lacks_heap);
        pools
    }

    fn evaluate(&self, value_of: impl Fn(Operand) -> Option<u64>) -> Option<Pool> {
        let committed_bytes = self.committed.evaluate(&value_of)?;
        // ZGC books a page as used before it commits it. Its MXBean caps the figure likewise.
        let used_bytes = self.used.evaluate(&value_of)?.min(committed_bytes);
        Some(Pool {
            name: self.name.clone(),
            role: self.role,
            usage: Usage { used_bytes, committed_bytes },
            limit_bytes: self.limit.as_ref().and_then(|limit| limit.evaluate(&value_of)),
        })
    }
}

pub fn flag_limit(jvm: &Jvm, flag: &str) -> Option<Formula> {
    jvm.flags.bytes(flag).map(Formula::constant)
}

/// The bytes between two of the bounds of the `VirtualSpace` at `space`.
pub fn virtual_extent(jvm: &Jvm, space: u64, suffix: &str) -> Result<Formula> {
    let bound = |side| jvm.word(space, &format!("VirtualSpace::_{side}{suffix}"));
    Ok(bound("high")? - bound("low")?)
}
