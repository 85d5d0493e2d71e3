//! Where each memory pool keeps its sizes. Pools are named as the JVM's MXBeans name them.

mod g1;
mod g1_marks;
mod movement;
mod non_heap;
mod parallel;
mod serial;
mod shenandoah;
mod z;

pub use g1::{
    old_region_count as g1_old_region_count, region_bytes as g1_region_bytes,
    region_table as g1_region_table, region_type as g1_region_type,
    retired_bytes as g1_retired_bytes,
};
pub use movement::movement;
pub use non_heap::{code_cache, code_heap_used, code_heaps, metaspace, metaspace_used};
pub use parallel::spaces as parallel_spaces;
pub use serial::spaces as serial_spaces;
pub use z::heap as z_heap;

use super::{Jvm, collector::pool_role, formula::Formula};
use agent_ebpf::Operand;
use anyhow::{Result, bail};
use model::{Collector, Pool, Role, Usage, text::Name};

#[derive(Clone)]
pub struct PoolLayout {
    name: Name,
    role: Role,
    used: Formula,
    committed: Formula,
    limit: Option<Formula>,
}

impl PoolLayout {
    fn new(name: &str, used: Formula, committed: Formula, limit: Option<Formula>) -> Self {
        Self { name: name.into(), role: pool_role(name), used, committed, limit }
    }

    /// The words that it takes to know the usage. The limit may take others.
    pub fn words(&self) -> impl Iterator<Item = Operand> {
        self.used.words().chain(self.committed.words())
    }

    pub fn evaluate(&self, value_of: impl Fn(Operand) -> Option<u64>) -> Option<Pool> {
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

pub fn heap(jvm: &Jvm) -> Result<Vec<PoolLayout>> {
    let heap = jvm.static_word("Universe::_collectedHeap")?;
    match jvm.collector {
        Collector::Serial => serial::pools(jvm, heap),
        Collector::Parallel => parallel::pools(jvm),
        Collector::G1 => g1::pools(jvm, heap),
        Collector::Z { generational } => z::pools(jvm, heap, generational),
        Collector::Shenandoah => shenandoah::pools(jvm, heap),
        other => bail!("the heap of the {} collector is not read", other.name()),
    }
}

/// The figure that tells of promotion, where the old pool's growth does not.
pub fn promotion_gauge(jvm: &Jvm) -> Result<Option<Formula>> {
    match jvm.collector {
        Collector::Serial | Collector::Parallel => Ok(None),
        Collector::G1 => g1::tenured_bytes(jvm).map(Some),
        Collector::Z { generational: true } => z::promoted_by_last_cycle(jvm).map(Some),
        other => bail!("the heap of {} is not seen as generations", other.name()),
    }
}

fn flag_limit(jvm: &Jvm, flag: &str) -> Option<Formula> {
    jvm.flags.bytes(flag).map(Formula::constant)
}

/// The fields of a space that is filled from the bottom up.
pub struct BumpSpace {
    pub bottom: u64,
    pub top: u64,
    pub end: u64,
}

/// The addresses of the pointers to the four spaces of Serial or Parallel.
pub struct BumpHeap {
    pub space: BumpSpace,
    pub eden: u64,
    pub from: u64,
    pub to: u64,
    pub old: u64,
}

impl BumpSpace {
    /// `pointer` is followed at every reading, because the survivor spaces swap.
    fn pool(&self, name: &str, pointer: u64, limit: Option<Formula>) -> PoolLayout {
        let used = Formula::through(pointer, self.top) - Formula::through(pointer, self.bottom);
        PoolLayout::new(name, used, self.capacity(pointer), limit)
    }

    fn capacity(&self, pointer: u64) -> Formula {
        Formula::through(pointer, self.end) - Formula::through(pointer, self.bottom)
    }
}

/// The bytes between two of the bounds of the `VirtualSpace` at `space`.
fn virtual_extent(jvm: &Jvm, space: u64, suffix: &str) -> Result<Formula> {
    let bound = |side| jvm.word(space, &format!("VirtualSpace::_{side}{suffix}"));
    Ok(bound("high")? - bound("low")?)
}
