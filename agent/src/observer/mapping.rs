//! Gathers frames of the heap, for as long as someone wants them.

use agent_ebpf::tiles::edge;
use anyhow::Result;
use hotspot::Mapper;
use jiff::Timestamp;
use model::{Demand, HeapFrame, Moment, What};
use probe::{Attachment, Scanner};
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
    pub fn start(mapper: Mapper, scanner: &mut Scanner, attachment: &Attachment) -> Result<Self> {
        scanner.add(attachment, mapper.scan())?;
        Ok(Self { mapper, watched_edges: 0, next_timer: Instant::now(), told: (0, 0) })
    }

    /// Tells the kernel what is wanted, and returns the frames since the last call, in order,
    /// with the counts of those that were skipped between them.
    pub fn take_frames(
        &mut self,
        demand: &Demand,
        memory: &AddressSpace,
        scanner: &mut Scanner,
        attachment: &Attachment,
        clock_zero: Timestamp,
    ) -> Result<Vec<(Timestamp, What)>> {
        // First, so that every scan that is older is in the ring by the time that it is drained.
        let latest = self.on_timer(demand, memory, scanner, attachment)?;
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
        events.extend(latest.map(|(time, frame)| (time, What::Heap(frame))));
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

    pub fn lost_frames(&self, scanner: &Scanner, attachment: &Attachment) -> Result<u64> {
        Ok(scanner.state(attachment)?.lost_frames + self.mapper.lost_frames())
    }

    /// A frame of this moment, if one is wanted and due.
    fn on_timer(
        &mut self,
        demand: &Demand,
        memory: &AddressSpace,
        scanner: &Scanner,
        attachment: &Attachment,
    ) -> Result<Option<(Timestamp, HeapFrame)>> {
        let began = Instant::now();
        if began < self.next_timer || !demand.wants(Moment::Timer) {
            return Ok(None);
        }
        let is_collecting = scanner.state(attachment)?.collecting != 0;
        let time = Timestamp::now();
        let frame = self.mapper.now(memory, is_collecting);
        self.next_timer = began + TIMER_INTERVAL.max(began.elapsed() * REST_RATIO);
        Ok(frame.map(|frame| (time, frame)))
    }
}
