//! Frames of the heap, with what was allocated in each tile.

mod allocation;
mod frames;
mod kept;

pub use allocation::{SiteBytes, TileAllocation};
pub use frames::Frames;
pub use kept::KeptFrame;

use allocation::{Allocated, OWN_END};
use jiff::Timestamp;
use model::{CycleKind, Event, HeapFrame, Moment, Placement, Tiles, What};
use serde::Serialize;
use std::{collections::VecDeque, ops::RangeInclusive, sync::Arc, time::Duration};

/// More than one drain brings. Its frames come after them.
const MAX_COLLECTIONS: usize = 256;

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
    #[serde(skip)]
    pub placement: Option<Placement>,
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

/// Makes a history's frames of its events.
pub(crate) struct Framer {
    allocated: Option<Allocated>,
    /// When the latest collections ran, and for how long.
    collections: VecDeque<(RangeInclusive<Timestamp>, u64)>,
    latest: Option<TileFrame>,
}

impl Framer {
    pub fn new(has_samples: bool) -> Self {
        let allocated = has_samples.then(Allocated::default);
        Self { allocated, collections: VecDeque::new(), latest: None }
    }

    pub fn add(&mut self, event: &Event, frames: &mut Arc<Frames>) {
        self.allocated.iter_mut().for_each(|allocated| allocated.add(event));
        match &event.what {
            What::Heap(frame) => self.add_frame(event.time, frame, Arc::make_mut(frames)),
            &What::Gathering { skipped_frames, lost_probe_ns } => {
                let frames = Arc::make_mut(frames);
                frames.gathering.skipped_frames = skipped_frames;
                frames.lost_probe_ns = lost_probe_ns;
            }
            What::Pause(pause) if pause.kind.is_some() => {
                self.add_collection(event.time, pause.duration_ns, frames)
            }
            What::Cycle(cycle) if cycle.kind != CycleKind::Mark => {
                self.add_collection(event.time, cycle.duration_ns, frames)
            }
            _ => {}
        }
    }

    fn add_collection(&mut self, began: Timestamp, ns: u64, frames: &mut Arc<Frames>) {
        let ended =
            began.checked_add(Duration::from_nanos(ns)).and_then(|it| it.checked_add(OWN_END));
        let (Ok(began), Ok(ended)) = (began.checked_sub(OWN_END), ended) else { return };
        if frames.reaches(&(began..=ended)) {
            Arc::make_mut(frames).attribute(&(began..=ended), ns);
        }
        self.collections.drain(..self.collections.len().saturating_sub(MAX_COLLECTIONS));
        self.collections.push_back((began..=ended, ns));
    }

    fn add_frame(&mut self, time: Timestamp, frame: &HeapFrame, frames: &mut Frames) {
        let spaces = Vec::from_iter(frame.spaces.iter().map(|space| TileSpace {
            tiles: space.tiles.clone(),
            placement: space.placement,
            allocation:
                self.allocated.as_ref().and_then(|it| it.in_space(space, time, frame.moment)),
        }));
        let raced = spaces.iter().any(|space| space.tiles.raced);
        let cost = &mut frames.gathering;
        cost.frames += 1;
        cost.raced_frames += u64::from(raced);
        cost.probe_ns = cost.probe_ns.saturating_add(frame.probe_ns);
        cost.agent_ns = cost.agent_ns.saturating_add(frame.agent_ns);
        let &HeapFrame { moment, probe_ns, agent_ns, .. } = frame;
        let Gathering { frames: id, skipped_frames, .. } = *cost;
        let frame =
            TileFrame { id, time, moment, raced, probe_ns, agent_ns, skipped_frames, spaces };

        let around = self.collections.iter().filter(|(during, _)| during.contains(&time));
        let collection_ns = around.map(|&(_, ns)| ns).max().filter(|_| moment != Moment::Timer);
        let before = self.latest.as_ref().zip(frames.latest().map(Arc::as_ref));
        frames.add(KeptFrame::new(&frame, before), collection_ns.unwrap_or(0));
        self.latest = Some(frame);
    }
}
