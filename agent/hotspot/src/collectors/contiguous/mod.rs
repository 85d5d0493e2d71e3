//! What Serial and Parallel share: four spaces, each filled from the bottom up.

pub mod tiles;

use crate::{formula::Formula, pools::PoolLayout};

/// The fields of a space that is filled from the bottom up.
pub struct SpaceFields {
    pub bottom: u64,
    pub top: u64,
    pub end: u64,
}

/// The addresses of the pointers to the four spaces of Serial or Parallel.
pub struct ContiguousHeap {
    pub space: SpaceFields,
    pub eden: u64,
    pub from: u64,
    pub to: u64,
    pub old: u64,
}

impl SpaceFields {
    /// `pointer` is followed at every reading, because the survivor spaces swap.
    pub fn pool(&self, name: &str, pointer: u64, limit: Option<Formula>) -> PoolLayout {
        let used = Formula::through(pointer, self.top) - Formula::through(pointer, self.bottom);
        PoolLayout::new(name, used, self.capacity(pointer), limit)
    }

    pub fn capacity(&self, pointer: u64) -> Formula {
        Formula::through(pointer, self.end) - Formula::through(pointer, self.bottom)
    }
}
