//! Pauses, concurrent cycles, and the pools that they change.

use crate::text::Name;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// One stop of all application threads, whether for garbage collection or not.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pause {
    /// The whole stop, time to safepoint included.
    pub duration_ns: u64,
    pub time_to_safepoint_ns: Option<u64>,
    pub operation: Name,
    /// These three are those of the last collection, and `None` if there is none.
    pub kind: Option<CollectionKind>,
    pub collector: Option<Name>,
    pub cause: Option<Name>,
    /// From before the first collection to after the last.
    pub pools: Arc<[PoolChange]>,
    /// More than one if, say, a young collection failed and a full one followed.
    pub collections: Vec<Collection>,
}

impl Pause {
    pub fn new(
        duration_ns: u64,
        time_to_safepoint_ns: Option<u64>,
        operation: Name,
        collections: Vec<Collection>,
    ) -> Self {
        let pools = match &collections[..] {
            [] => Arc::default(),
            [only] => only.pools.clone(),
            [first, .., last] => {
                let spanned = last.pools.iter().filter_map(|pool| {
                    let before = first.pools.iter().find(|first| first.name == pool.name)?.before;
                    Some(PoolChange { before, ..pool.clone() })
                });
                spanned.collect()
            }
        };
        let last = collections.last();
        Self {
            duration_ns,
            time_to_safepoint_ns,
            operation,
            kind: last.map(|collection| collection.kind),
            collector: last.map(|collection| collection.collector.clone()),
            cause: last.and_then(|collection| collection.cause.clone()),
            pools,
            collections,
        }
    }
}

/// Garbage collection inside a pause.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Collection {
    pub kind: CollectionKind,
    pub collector: Name,
    pub cause: Option<Name>,
    pub duration_ns: u64,
    pub pools: Arc<[PoolChange]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CollectionKind {
    Young,
    /// The young generation and a part of the old.
    Mixed,
    Full,
    /// A stop that belongs to a concurrent cycle.
    Phase,
}

/// Garbage collection beside the running application. It is not a pause.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cycle {
    pub kind: CycleKind,
    pub collector: Name,
    pub cause: Option<Name>,
    pub duration_ns: u64,
    pub pools: Arc<[PoolChange]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CycleKind {
    /// The young generation, and under Shenandoah perhaps a part of the old.
    Minor,
    /// The whole heap.
    Major,
    /// Only finds what is live; later collections reclaim the rest.
    Mark,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pool {
    pub name: Name,
    pub role: Role,
    #[serde(flatten)]
    pub usage: Usage,
    pub limit_bytes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PoolChange {
    pub name: Name,
    pub role: Role,
    pub before: Usage,
    pub after: Usage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub used_bytes: u64,
    pub committed_bytes: u64,
}

impl Pool {
    /// `None` if none of these is the heap's.
    pub fn heap(pools: &[Self]) -> Option<Usage> {
        Usage::of_heap(pools.iter().map(|pool| (pool.role, pool.usage)))
    }
}

impl PoolChange {
    /// As [`Pool::heap`].
    pub fn heap_before(pools: &[Self]) -> Option<Usage> {
        Usage::of_heap(pools.iter().map(|pool| (pool.role, pool.before)))
    }

    pub fn heap_after(pools: &[Self]) -> Option<Usage> {
        Usage::of_heap(pools.iter().map(|pool| (pool.role, pool.after)))
    }
}

impl Usage {
    fn of_heap(pools: impl Iterator<Item = (Role, Self)>) -> Option<Self> {
        let mut heap = pools.filter(|it| it.0 != Role::NonHeap).map(|it| it.1).peekable();
        heap.peek().is_some().then(|| heap.sum())
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            used_bytes: sum.used_bytes.saturating_add(part.used_bytes),
            committed_bytes: sum.committed_bytes.saturating_add(part.committed_bytes),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Eden,
    Survivor,
    /// A young generation that is not split into eden and survivor.
    Young,
    Old,
    /// A heap without generations.
    Heap,
    NonHeap,
}
