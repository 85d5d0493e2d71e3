//! Follows sampled objects through collections.
//!
//! Forwarding addresses and marks are there only for a moment of each pause, and the JVM never
//! waits for the agent. So the kernel keeps the objects' addresses, and reports only their fates.
//! Objects are added while no pause can begin, and visited only inside pauses: nothing is locked.

use crate::{
    Peek,
    heap::{HeapLayout, Space},
};
use bytemuck::{Pod, Zeroable};

pub const CHUNK_OBJECTS: usize = 128;

/// Every collection visits the young list. The old list's chunks follow its.
pub const YOUNG_CHUNKS: u32 = 32;
pub const OLD_CHUNKS: u32 = 64;
pub const MAX_YOUNG: u32 = YOUNG_CHUNKS * CHUNK_OBJECTS as u32;
pub const MAX_OLD: u32 = OLD_CHUNKS * CHUNK_OBJECTS as u32;

pub type Chunk = [Followed; CHUNK_OBJECTS];

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ChunkKey {
    pub target: u32,
    pub index: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Followed {
    pub address: u64,
    pub id: u32,
    /// Taken before a full collection moves it, and expected at its new address.
    pub class: u32,
    /// Its draw's priority, in bytes.
    pub priority: u64,
}

/// The first operand of a probe. The comments name the second.
pub mod moment {
    /// The memory manager.
    pub const COLLECTION_BEGINS: u64 = 0;
    /// G1's count of old regions, before and after it chooses those to collect.
    pub const REGIONS_COUNTED: u64 = 1;
    pub const REGIONS_CHOSEN: u64 = 2;
    /// The mark bitmap, or 0. All that is live has now been copied, or marked.
    pub const REFERENCES_PROCESSED: u64 = 3;
    pub const DESTINATIONS_KNOWN: u64 = 4;
    pub const COLLECTION_ENDS: u64 = 5;
}

pub mod fate {
    pub const DIED: u32 = 0;
    /// Copied by a collection that takes other objects to be live without looking.
    pub const SURVIVED: u32 = 1;
    /// Reached by a marking of the whole heap.
    pub const MARKED: u32 = 2;
    /// Now on the old list.
    pub const TENURED: u32 = 3;
    /// Let go to make room. Those that stay count for it.
    pub const THINNED: u32 = 4;
    pub const LOST: u32 = 5;
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub struct Fate {
    pub id: u32,
    pub fate: u32,
}

mod collection {
    pub const NONE: u32 = 0;
    pub const YOUNG: u32 = 1;
    pub const FULL: u32 = 2;
}

/// What one visit to the objects does.
mod pass {
    pub const EVACUATED: u32 = 0;
    pub const SWEPT: u32 = 1;
    pub const MARKED: u32 = 2;
    pub const REMARKED: u32 = 3;
    pub const FORWARDED: u32 = 4;
    pub const COMPACTED: u32 = 5;
    pub const THINNED: u32 = 6;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Lists {
    None,
    Young,
    Old,
    Both,
}

pub struct Verdict {
    pub fate: Option<u32>,
    pub is_kept: bool,
    /// The list that it belongs on now.
    pub is_old: bool,
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Follower {
    /// Its span is empty if objects are not followed.
    pub heap: HeapLayout,
    pub young_manager: u64,
    pub full_manager: u64,
    /// Nonzero if only concurrent marking uses the bitmap.
    pub full_marks_in_headers: u64,
    /// The least weight of an object on the old list.
    pub old_threshold: u64,
    bitmap: u64,
    old_regions: u64,
    pub young_count: u32,
    pub old_count: u32,
    pub last_id: u32,
    collection: u32,
    takes_old_regions: u32,
    pass: u32,
}

impl Follower {
    /// The least weight of a new object. It rises as the young list fills.
    #[inline(always)]
    pub fn young_threshold(&self, sample_weight: u64) -> u64 {
        let crowding = self.young_count.saturating_sub(MAX_YOUNG / 2) / CHUNK_OBJECTS as u32;
        doubled(sample_weight, crowding.into())
    }

    /// Returns the lists to [`visit`](Self::visit) now.
    #[inline(always)]
    pub fn reach(&mut self, moment: u64, value: u64) -> Lists {
        let has_regions = self.heap.regions != 0;
        let evacuated = if self.takes_old_regions == 0 { Lists::Young } else { Lists::Both };
        let (pass, lists) = match (moment, self.collection) {
            (moment::COLLECTION_BEGINS, _) => {
                if value == self.young_manager {
                    self.collection = collection::YOUNG;
                } else if value == self.full_manager {
                    self.collection = collection::FULL;
                }
                return Lists::None;
            }
            (moment::REGIONS_COUNTED, _) => {
                self.old_regions = value;
                return Lists::None;
            }
            (moment::REGIONS_CHOSEN, _) => {
                self.takes_old_regions = (value < self.old_regions).into();
                return Lists::None;
            }
            (moment::REFERENCES_PROCESSED, collection::YOUNG) => (pass::EVACUATED, evacuated),
            (moment::REFERENCES_PROCESSED, collection::FULL) => (pass::MARKED, Lists::Both),
            (moment::REFERENCES_PROCESSED, _) if has_regions => (pass::REMARKED, Lists::Both),
            (moment::DESTINATIONS_KNOWN, collection::FULL) if self.pass == pass::MARKED => {
                (pass::FORWARDED, Lists::Both)
            }
            (moment::COLLECTION_ENDS, collection::YOUNG) => {
                self.collection = collection::NONE;
                (pass::SWEPT, if has_regions { evacuated } else { Lists::None })
            }
            (moment::COLLECTION_ENDS, collection::FULL) => {
                self.collection = collection::NONE;
                // A full collection may be called off before it marks.
                let has_marked = matches!(self.pass, pass::MARKED | pass::FORWARDED);
                (pass::COMPACTED, if has_marked { Lists::Both } else { Lists::None })
            }
            _ => return Lists::None,
        };
        let in_headers = pass == pass::MARKED && self.full_marks_in_headers != 0;
        (self.pass, self.bitmap) = (pass, if in_headers { 0 } else { value });
        lists
    }

    /// Between collections: doubles the old list's threshold if the list is nearly full.
    #[inline(always)]
    pub fn make_room(&mut self, sampling_interval: u64) -> Lists {
        if self.collection != collection::NONE {
            return Lists::None;
        }
        if self.old_count < MAX_OLD / 8 {
            self.old_threshold /= 2;
        }
        if self.old_count < MAX_OLD - MAX_YOUNG / 2 {
            return Lists::None;
        }
        self.old_threshold = doubled(self.old_threshold.max(sampling_interval), 1);
        self.pass = pass::THINNED;
        Lists::Old
    }

    #[inline(always)]
    pub fn stays_old(&self, object: &Followed) -> bool {
        object.priority >= self.old_threshold
    }

    #[inline(always)]
    pub fn visit(&self, memory: &impl Peek, object: &mut Followed, is_old: bool) -> Verdict {
        self.try_visit(memory, object, is_old).unwrap_or(gone(fate::LOST))
    }

    #[inline(always)]
    fn try_visit(
        &self,
        memory: &impl Peek,
        object: &mut Followed,
        is_old: bool,
    ) -> Option<Verdict> {
        let heap = &self.heap;
        let stays = |fate| Verdict { fate, is_kept: true, is_old };
        let untouched = stays(None);
        let mut fate = None;
        match self.pass {
            pass::EVACUATED => {
                if let Some(copy) = heap.copy(object.address, memory.peek(object.address)?) {
                    object.address = copy;
                    fate = Some(fate::SURVIVED);
                } else if is_old {
                    return Some(untouched);
                }
            }
            pass::MARKED => {
                if !heap.is_marked(memory, object.address, self.bitmap)? {
                    return Some(gone(fate::DIED));
                }
                object.class = heap.class(memory, object.address)?;
                return Some(stays(Some(fate::MARKED)));
            }
            pass::REMARKED
                if object.address >= heap.top_at_mark_start(memory, object.address)? =>
            {
                return Some(untouched);
            }
            pass::REMARKED => {
                return Some(match heap.is_marked(memory, object.address, self.bitmap)? {
                    true => stays(Some(fate::MARKED)),
                    false => gone(fate::DIED),
                });
            }
            pass::FORWARDED => {
                object.address = heap.destination(memory, object.address)?;
                return Some(untouched);
            }
            pass::COMPACTED if heap.class(memory, object.address)? != object.class => return None,
            pass::THINNED if !self.stays_old(object) => return Some(gone(fate::THINNED)),
            pass::THINNED => return Some(untouched),
            _ => {}
        }
        Some(match heap.space(memory, object.address)? {
            Space::Young if self.pass == pass::EVACUATED && fate.is_none() => gone(fate::DIED),
            Space::Free if self.pass == pass::SWEPT => gone(fate::DIED),
            Space::Free => return None,
            // When the old generation is full, JDK 8's G1 copies even old objects to the young.
            space => Verdict { fate, is_kept: true, is_old: space == Space::Old },
        })
    }
}

#[inline(always)]
const fn gone(fate: u32) -> Verdict {
    Verdict { fate: Some(fate), is_kept: false, is_old: false }
}

#[inline(always)]
fn doubled(bytes: u64, times: u64) -> u64 {
    let times = times.min(40);
    bytes.min(u64::MAX >> 2 >> times) << times
}
