//! Gathers frames of the heap, for as long as someone wants them.

use agent_ebpf::tiles::edge;
use anyhow::Result;
use hotspot::Mapper;
use jiff::Timestamp;
use model::{Demand, HeapFrame, Moment, What};
use probe::Target;
use process::AddressSpace;
use std::time::{Duration, Instant};

const TIMER_INTERVAL: Duration = Duration::from_millis(500);
/// After a timer's frame, it rests at least this many times as long as that took.
const REST_RATIO: u32 = 20;

pub struct Mapping {
    mapper: Mapper,
    watched_edges: u32,
    next_timer: Instant,
    /// As last told: the frames that were skipped, and the time in scans that failed.
    told: (u64, u64),
}

impl Mapping {
    /// With no `target`, here and below, there are only the timer's frames.
    pub fn start(mapper: Mapper, target: Option<&mut Target>) -> Result<Self> {
        target.map(|it| it.kernel.scanner.add(&it.attachment, mapper.scan())).transpose()?;
        Ok(Self { mapper, watched_edges: 0, next_timer: Instant::now(), told: (0, 0) })
    }

    /// Tells the kernel what is wanted, and returns the frames since the last call, in order,
    /// with the counts of those that were skipped between them.
    pub fn take_frames(
        &mut self,
        demand: &Demand,
        memory: &AddressSpace,
        target: Option<&mut Target>,
        clock_zero: Timestamp,
    ) -> Result<Vec<(Timestamp, What)>> {
        // First, so that every scan that is older is in the ring by the time that it is drained.
        let latest = self.on_timer(demand, memory, target.as_deref())?;
        let latest = latest.map(|(time, frame)| (time, What::Heap(frame)));
        let Some(Target { kernel, attachment, .. }) = target else {
            return Ok(Vec::from_iter(latest));
        };
        let scanner = &mut kernel.scanner;
        let wanted = u32::from(demand.wants(Moment::BeforeCollection)) << edge::BEGIN
            | u32::from(demand.wants(Moment::AfterCollection)) << edge::END;
        let was_wanted = std::mem::replace(&mut self.watched_edges, wanted);
        if was_wanted != wanted {
            scanner.watch(attachment, wanted)?;
        }
        // Before the drain too, so that no frame that is still to come has a lower count.
        let state = (was_wanted != 0).then(|| scanner.state(attachment)).transpose()?;
        let mut events = Vec::new();
        scanner.drain(|header, rows| {
            let time = clock_zero + Duration::from_nanos(header.began_ns);
            events.extend(self.count(header.skipped_frames, 0).map(|what| (time, what)));
            events.push((time, What::Heap(self.mapper.at_collection(memory, &header, &rows))));
        });
        events.extend(latest);
        events.sort_by_key(|&(time, _)| time);
        let counts = state.and_then(|state| self.count(state.skipped_frames, state.lost_ns));
        events.extend(counts.map(|what| (Timestamp::now(), what)));
        Ok(events)
    }

    /// Whether frames are wanted, or were at the last call.
    pub fn is_watched(&self, demand: &Demand) -> bool {
        self.watched_edges != 0 || Moment::ALL.iter().any(|&moment| demand.wants(moment))
    }

    /// `None` if neither total has grown.
    fn count(&mut self, skipped_frames: u64, lost_ns: u64) -> Option<What> {
        let now = (skipped_frames.max(self.told.0), lost_ns.max(self.told.1));
        (std::mem::replace(&mut self.told, now) != now)
            .then_some(What::Gathering { skipped_frames: now.0, lost_probe_ns: now.1 })
    }

    pub fn lost_frames(&self, target: Option<&Target>) -> Result<u64> {
        let state = target.map(|it| it.kernel.scanner.state(&it.attachment)).transpose()?;
        Ok(state.map_or(0, |it| it.lost_frames) + self.mapper.lost_frames())
    }

    /// A frame of this moment, if one is wanted and due.
    fn on_timer(
        &mut self,
        demand: &Demand,
        memory: &AddressSpace,
        target: Option<&Target>,
    ) -> Result<Option<(Timestamp, HeapFrame)>> {
        let began = Instant::now();
        if began < self.next_timer || !demand.wants(Moment::Timer) {
            return Ok(None);
        }
        let state = target.map(|it| it.kernel.scanner.state(&it.attachment)).transpose()?;
        let is_collecting = state.is_some_and(|it| it.collecting != 0);
        let time = Timestamp::now();
        let frame = self.mapper.now(memory, is_collecting);
        self.next_timer = began + TIMER_INTERVAL.max(began.elapsed() * REST_RATIO);
        Ok(frame.map(|frame| (time, frame)))
    }
}
