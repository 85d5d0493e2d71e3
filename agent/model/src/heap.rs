//! The VM's memory at one moment, as spaces of equal tiles.

use crate::text::Name;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The most spaces in a frame. That is GCspy's limit too.
pub const MAX_SPACES: usize = 32;
/// The most tiles in a space.
pub const MAX_TILES: usize = 1 << 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeapFrame {
    pub moment: Moment,
    /// What gathering it added to a pause of the JVM.
    pub probe_ns: u64,
    /// What gathering it took in the agent, while the JVM ran on.
    pub agent_ns: u64,
    /// The same spaces in the same order in every frame of one JVM, the heap's first.
    /// The number and size of a space's tiles can change.
    pub spaces: Vec<Space>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Moment {
    BeforeCollection,
    AfterCollection,
    Timer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Space {
    /// Only a space that objects are allocated in has one. No page or client is shown it.
    pub placement: Option<Placement>,
    /// Frames share the tiles of a space that has not been read again.
    pub tiles: Arc<Tiles>,
}

/// An address lies in tile `((address & mask) - start) / tile_bytes`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub start: u64,
    pub mask: u64,
}

/// Each list has one entry for each tile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tiles {
    pub name: Name,
    pub is_heap: bool,
    /// At most 1 GiB.
    pub tile_bytes: u32,
    /// The VM changed this space's layout while it was read, so the tiles may mix two states.
    pub raced: bool,
    pub kinds: Vec<TileKind>,
    pub used_bytes: Vec<u32>,
    /// `None` if the collector knows it of no tile; an entry is `None` if it does not of that tile.
    pub live_bytes: Option<Vec<Option<u32>>>,
    /// Why `live_bytes` is `None`.
    pub live_unavailable: Option<Name>,
}

/// The numbers are those of GCspy's stream of kinds. New kinds go at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TileKind {
    /// Address space with no memory behind it.
    Uncommitted,
    Free,
    Eden,
    Survivor,
    /// A young generation that is not split into eden and survivor.
    Young,
    Old,
    /// Holds a part of one huge object.
    Humongous,
    /// Objects mapped from the class data sharing archive.
    Archive,
    /// In use, in a heap without generations.
    Regular,
    /// Chosen to be emptied by the collection under way.
    Collecting,
    Code,
    Metadata,
}

impl Moment {
    pub const ALL: [Self; 3] = [Self::BeforeCollection, Self::AfterCollection, Self::Timer];

    pub fn name(self) -> &'static str {
        match self {
            Self::BeforeCollection => "before collection",
            Self::AfterCollection => "after collection",
            Self::Timer => "timer",
        }
    }
}

impl TileKind {
    pub const ALL: [Self; 12] = [
        Self::Uncommitted,
        Self::Free,
        Self::Eden,
        Self::Survivor,
        Self::Young,
        Self::Old,
        Self::Humongous,
        Self::Archive,
        Self::Regular,
        Self::Collecting,
        Self::Code,
        Self::Metadata,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Uncommitted => "uncommitted",
            Self::Free => "free",
            Self::Eden => "eden",
            Self::Survivor => "survivor",
            Self::Young => "young",
            Self::Old => "old",
            Self::Humongous => "humongous",
            Self::Archive => "archive",
            Self::Regular => "regular",
            Self::Collecting => "collecting",
            Self::Code => "code",
            Self::Metadata => "metadata",
        }
    }
}
