//! The frames that are kept: the latest, and from before those the frames of the longest collections.

use super::{Gathering, KeptFrame};
use crate::largest;
use jiff::Timestamp;
use model::Moment;
use std::{collections::VecDeque, ops::RangeInclusive, sync::Arc};

/// Of the frames of long collections. They may take a quarter of the memory.
const MAX_NOTABLE: usize = 256;

#[derive(Clone)]
pub struct Frames {
    kept: VecDeque<Kept>,
    /// So many at the front have outlasted their neighbours.
    notable: usize,
    notable_bytes: usize,
    recent_bytes: usize,
    max_bytes: usize,
    pub(super) gathering: Gathering,
    pub(super) lost_probe_ns: u64,
}

#[derive(Clone)]
struct Kept {
    frame: Arc<KeptFrame>,
    bytes: usize,
    /// The length of the pause or cycle that it was taken for; else 0.
    collection_ns: u64,
}

impl Frames {
    pub(crate) fn new(max_bytes: usize) -> Self {
        Self {
            kept: VecDeque::new(),
            notable: 0,
            notable_bytes: 0,
            recent_bytes: 0,
            max_bytes,
            gathering: Gathering::default(),
            lost_probe_ns: 0,
        }
    }

    /// The oldest that is still kept.
    pub fn first(&self) -> Option<&Arc<KeptFrame>> {
        self.kept.front().map(|it| &it.frame)
    }

    /// The oldest from which on none is missing.
    pub fn first_recent(&self) -> Option<&Arc<KeptFrame>> {
        self.kept.get(self.notable).map(|it| &it.frame)
    }

    pub fn latest(&self) -> Option<&Arc<KeptFrame>> {
        self.kept.back().map(|it| &it.frame)
    }

    pub fn get(&self, id: u64) -> Option<&Arc<KeptFrame>> {
        self.after(id.checked_sub(1)?).next().filter(|frame| frame.id == id)
    }

    /// Those with a greater id, the oldest first.
    pub fn after(&self, id: u64) -> impl Iterator<Item = &Arc<KeptFrame>> {
        self.kept.range(self.kept.partition_point(|it| it.frame.id <= id)..).map(|it| &it.frame)
    }

    /// At most `count`, of the longest collections first.
    pub fn of_longest(&self, count: usize) -> impl Iterator<Item = &Arc<KeptFrame>> {
        let all = self.kept.iter().filter(|it| it.collection_ns > 0);
        largest(all, count, |it| it.collection_ns).into_iter().map(|it| &it.frame)
    }

    pub fn gathering(&self) -> Gathering {
        let probe_ns = self.gathering.probe_ns.saturating_add(self.lost_probe_ns);
        Gathering { probe_ns, ..self.gathering }
    }

    pub(super) fn add(&mut self, frame: KeptFrame, collection_ns: u64) {
        let bytes = size_of::<Kept>() + frame.bytes_beside(self.latest().map(Arc::as_ref));
        self.recent_bytes += bytes;
        self.kept.push_back(Kept { frame: frame.into(), bytes, collection_ns });
        while self.recent_bytes + self.notable_bytes > self.max_bytes
            && self.notable + 1 < self.kept.len()
        {
            self.retire_oldest();
        }
    }

    /// Whether a collection in this time can have frames here already.
    pub(super) fn reaches(&self, time: &RangeInclusive<Timestamp>) -> bool {
        self.latest().is_some_and(|frame| frame.time >= *time.start())
    }

    /// The frame before a collection can come ahead of the news of that.
    pub(super) fn attribute(&mut self, time: &RangeInclusive<Timestamp>, collection_ns: u64) {
        /// A cycle of a minute has fewer frames in it.
        const FURTHEST: usize = 4096;
        let recent = self.kept.range_mut(self.notable..).rev().take(FURTHEST);
        for it in recent.take_while(|it| it.frame.time >= *time.start()) {
            if it.frame.moment != Moment::Timer && time.contains(&it.frame.time) {
                it.collection_ns = it.collection_ns.max(collection_ns);
            }
        }
    }

    fn retire_oldest(&mut self) {
        let oldest = &mut self.kept[self.notable];
        self.recent_bytes -= oldest.bytes;
        if oldest.collection_ns == 0 {
            self.kept.remove(self.notable);
            return;
        }
        // Its neighbours, which it has shared with, are about to go.
        oldest.bytes = size_of::<Kept>() + oldest.frame.bytes_beside(None);
        (self.notable, self.notable_bytes) = (self.notable + 1, self.notable_bytes + oldest.bytes);
        // However large they are, the longest collection keeps its two.
        while self.notable > MAX_NOTABLE
            || self.notable > 2 && self.notable_bytes > self.max_bytes / 4
        {
            let shortest = (0..self.notable).min_by_key(|&index| self.kept[index].collection_ns);
            let gone = shortest.and_then(|index| self.kept.remove(index));
            self.notable_bytes -= gone.map_or(0, |it| it.bytes);
            self.notable -= 1;
        }
    }
}
