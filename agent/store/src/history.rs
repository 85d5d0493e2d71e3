//! Everything known of one JVM, as at one moment.

use crate::{
    End, Frames, Memory, Profile, Rate, Survival,
    census::Censuses,
    findings::Findings,
    pauses::Pauses,
    segments::{self, Counts, Segments},
    sizing::Load,
    timeline::Timeline,
    window::nanoseconds,
};
use jiff::Timestamp;
use model::{Ending, Event, Exit, Gap, Loss, Pool, Tally, Vm};
use std::{collections::VecDeque, sync::Arc};

const HOUR: i64 = 3600;

/// How much of the past a history keeps.
#[derive(Clone, Copy)]
pub struct Retention {
    segments: segments::Limits,
    frame_bytes: usize,
    timeline_points: usize,
    /// How many, and how many of those with their pictures.
    censuses: (usize, usize),
}

impl Retention {
    pub const LIVE: Self = Self {
        segments: segments::Limits { ages: [600, 3 * HOUR], horizon: 24 * HOUR, bytes: 8 << 20 },
        frame_bytes: 4 << 20,
        timeline_points: 4096,
        censuses: (6, 1),
    };
    pub const REPLAY: Self = Self {
        segments: segments::Limits { ages: [HOUR, 48 * HOUR], horizon: i64::MAX, bytes: 64 << 20 },
        frame_bytes: 256 << 20,
        timeline_points: 200_000,
        censuses: (64, 16),
    };
}

/// A copy shares all that is large, and never changes: the writer copies a part before it changes
/// one that is shared. So a reader can take as long as it likes.
#[derive(Clone)]
pub struct History {
    pub(crate) pid: u32,
    pub(crate) vm: Arc<Vm>,
    pub(crate) attached_at: Timestamp,
    pub(crate) latest: Timestamp,
    pub(crate) ended: Option<Ending>,
    pub(crate) exit: Option<Exit>,
    /// The JVM whose place in a container this one has taken.
    pub(crate) previous: Option<Arc<End>>,
    pub(crate) segments: Arc<Segments>,
    /// These three are the running totals since the attach.
    pub(crate) pauses: Arc<Pauses>,
    pub(crate) profile: Arc<Profile>,
    pub(crate) counts: Counts,
    pub(crate) recent_pauses: Arc<VecDeque<Event>>,
    pub(crate) pools: Arc<[Pool]>,
    pub(crate) rates: Arc<Rates>,
    pub(crate) frames: Arc<Frames>,
    pub(crate) timeline: Arc<Timeline>,
    pub(crate) memory: Arc<Memory>,
    pub(crate) load: Load,
    pub(crate) gc_locker_stalls: Tally,
    pub(crate) findings: Arc<Findings>,
    pub(crate) censuses: Arc<Censuses>,
    pub(crate) lost: Loss,
    pub(crate) gaps: Arc<Vec<Gap>>,
    /// Their lengths together.
    pub(crate) missing_ns: u64,
}

#[derive(Clone, Default)]
pub(crate) struct Rates {
    pub allocated: Rate,
    pub objects: Option<u64>,
    pub promoted: Rate,
    pub gc_cpu: Rate,
    pub vm_thread_cpu: Rate,
}

impl History {
    pub(crate) fn new(pid: u32, vm: Arc<Vm>, attached_at: Timestamp, retention: Retention) -> Self {
        Self {
            pid,
            vm,
            attached_at,
            latest: attached_at,
            ended: None,
            exit: None,
            previous: None,
            segments: Segments::new(retention.segments, attached_at.as_second()).into(),
            pauses: Arc::default(),
            profile: Arc::default(),
            counts: Counts::default(),
            recent_pauses: Arc::default(),
            pools: Arc::default(),
            rates: Arc::default(),
            frames: Frames::new(retention.frame_bytes).into(),
            timeline: Timeline::new(retention.timeline_points).into(),
            memory: Memory::new(retention.timeline_points / 4).into(),
            load: Load::default(),
            gc_locker_stalls: Tally::default(),
            findings: Arc::default(),
            censuses: Censuses::new(retention.censuses.0, retention.censuses.1).into(),
            lost: Loss::default(),
            gaps: Arc::default(),
            missing_ns: 0,
        }
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    pub fn is_attached(&self) -> bool {
        self.ended.is_none()
    }

    pub fn exit(&self) -> Option<Exit> {
        self.exit
    }

    pub fn previous(&self) -> Option<&End> {
        self.previous.as_deref()
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    pub fn vm(&self) -> &Arc<Vm> {
        &self.vm
    }

    /// The time of the latest event. Ages count back from it.
    pub fn latest(&self) -> Timestamp {
        self.latest
    }

    /// Gaps do not count.
    pub fn observed_ns(&self) -> u64 {
        nanoseconds(self.attached_at..self.latest).saturating_sub(self.missing_ns)
    }

    pub fn frames(&self) -> &Frames {
        &self.frames
    }

    pub fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    pub fn findings(&self) -> &Findings {
        &self.findings
    }

    pub fn censuses(&self) -> &Censuses {
        &self.censuses
    }

    pub fn survival(&self) -> &Survival {
        &self.profile.survival
    }

    pub fn lost(&self) -> &Loss {
        &self.lost
    }

    /// About the memory that its segments take.
    pub fn segment_bytes(&self) -> usize {
        self.segments.bytes()
    }
}
