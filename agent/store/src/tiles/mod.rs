//! The latest frames of the heap, with what was allocated in each tile.

mod allocation;

pub use allocation::{SiteBytes, TileAllocation};

use allocation::Allocated;
use jiff::Timestamp;
use model::{Event, HeapFrame, Moment, Tiles, What};
use serde::Serialize;
use std::{collections::VecDeque, sync::Arc};

/// The public JSON of one frame.
#[derive(Debug, Serialize)]
pub struct TileFrame {
    /// Counts from 1.
    pub id: u64,
    pub time: Timestamp,
    pub moment: Moment,
    /// Whether any of its spaces raced with the VM.
    pub raced: bool,
    pub probe_ns: u64,
    pub agent_ns: u64,
    /// How many frames had been skipped by then, since attach.
    pub skipped_frames: u64,
    pub spaces: Vec<TileSpace>,
}

#[derive(Debug, Serialize)]
pub struct TileSpace {
    #[serde(flatten)]
    pub tiles: Arc<Tiles>,
    /// An estimate of what was allocated since the latest collection ended; in the frame after a
    /// collection, since the one before it. It lists the tiles that have samples, in order.
    /// `None` outside the heap, and if allocation is not sampled.
    pub allocation: Option<Vec<TileAllocation>>,
}

/// The cost of all frames since attach.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Gathering {
    pub frames: u64,
    pub raced_frames: u64,
    /// Those around collections that were not taken, to keep the map within its share of the time.
    pub skipped_frames: u64,
    /// With the scans that gave no frame.
    pub probe_ns: u64,
    pub agent_ns: u64,
}

pub struct Frames {
    kept: VecDeque<(Arc<TileFrame>, usize)>,
    kept_bytes: usize,
    max_bytes: usize,
    allocated: Option<Allocated>,
    gathering: Gathering,
    lost_probe_ns: u64,
}

impl Frames {
    pub(super) fn new(max_bytes: usize, has_samples: bool) -> Self {
        Self {
            kept: VecDeque::new(),
            kept_bytes: 0,
            max_bytes,
            allocated: has_samples.then(Allocated::default),
            gathering: Gathering::default(),
            lost_probe_ns: 0,
        }
    }

    pub(super) fn add(&mut self, event: &Event) {
        match (&event.what, &mut self.allocated) {
            (What::Heap(frame), _) => self.add_frame(event.time, frame),
            (&What::Gathering { skipped_frames, lost_probe_ns }, _) => {
                (self.gathering.skipped_frames, self.lost_probe_ns) =
                    (skipped_frames, lost_probe_ns)
            }
            (_, Some(allocated)) => allocated.add(event),
            (_, None) => {}
        }
    }

    fn add_frame(&mut self, time: Timestamp, frame: &HeapFrame) {
        let spaces = Vec::from_iter(frame.spaces.iter().map(|space| TileSpace {
            tiles: space.tiles.clone(),
            allocation:
                self.allocated.as_ref().and_then(|it| it.in_space(space, time, frame.moment)),
        }));
        let raced = spaces.iter().any(|space| space.tiles.raced);
        let cost = &mut self.gathering;
        cost.frames += 1;
        cost.raced_frames += u64::from(raced);
        cost.probe_ns = cost.probe_ns.saturating_add(frame.probe_ns);
        cost.agent_ns = cost.agent_ns.saturating_add(frame.agent_ns);
        let &HeapFrame { moment, probe_ns, agent_ns, .. } = frame;
        let Gathering { frames: id, skipped_frames, .. } = *cost;
        let frame =
            TileFrame { id, time, moment, raced, probe_ns, agent_ns, skipped_frames, spaces };

        let bytes = frame.size_beside(self.latest().map(Arc::as_ref));
        self.kept_bytes += bytes;
        while self.kept_bytes > self.max_bytes
            && let Some((_, bytes)) = self.kept.pop_front()
        {
            self.kept_bytes -= bytes;
        }
        self.kept.push_back((Arc::new(frame), bytes));
    }

    /// The oldest that is still kept.
    pub fn first(&self) -> Option<&Arc<TileFrame>> {
        self.kept.front().map(|(frame, _)| frame)
    }

    pub fn latest(&self) -> Option<&Arc<TileFrame>> {
        self.kept.back().map(|(frame, _)| frame)
    }

    pub fn get(&self, id: u64) -> Option<&Arc<TileFrame>> {
        self.after(id.checked_sub(1)?).next().filter(|frame| frame.id == id)
    }

    /// Those with a greater id, the oldest first.
    pub fn after(
        &self,
        id: u64,
    ) -> impl DoubleEndedIterator<Item = &Arc<TileFrame>> + ExactSizeIterator {
        let older = self.kept.partition_point(|(frame, _)| frame.id <= id);
        self.kept.range(older..).map(|(frame, _)| frame)
    }

    pub fn gathering(&self) -> Gathering {
        let probe_ns = self.gathering.probe_ns.saturating_add(self.lost_probe_ns);
        Gathering { probe_ns, ..self.gathering }
    }
}

impl TileFrame {
    /// About the memory that it takes, without the tiles that it shares with the frame before.
    fn size_beside(&self, previous: Option<&Self>) -> usize {
        let sizes = self.spaces.iter().enumerate().map(|(index, space)| {
            let earlier = previous.and_then(|previous| previous.spaces.get(index));
            let is_shared = earlier.is_some_and(|it| Arc::ptr_eq(&it.tiles, &space.tiles));
            let tile = if space.tiles.live_bytes.is_some() { 13 } else { 5 };
            let own =
                if is_shared { 0 } else { size_of::<Tiles>() + space.tiles.kinds.len() * tile };
            let allocation = space.allocation.iter().flatten().map(TileAllocation::size);
            size_of::<TileSpace>() + own + allocation.sum::<usize>()
        });
        size_of::<Self>() + sizes.sum::<usize>()
    }
}
