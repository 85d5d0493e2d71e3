//! Reads a JVM's memory as often as it changes, and samples page faults while it grows outside the heap.

use super::probed::Probed;
use hotspot::Footprints;
use model::{Footprint, Pool};
use probe::{Budget, Target, Timer};
use process::{AddressSpace, Process};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// So much is worth a reading in a JVM that seems to idle, and so much one between the seconds.
const STIR_BYTES: u64 = 256 << 10;
const BURST_BYTES: u64 = 8 << 20;
/// Past the recent peak by this much, it is growing.
const GROWTH_BYTES: u64 = 1 << 20;
const SAMPLING_TIME: Duration = Duration::from_secs(30);
/// A peak is remembered for this long, and for twice that at the most.
const PEAK_TIME: Duration = Duration::from_secs(60);

pub struct MemoryWatch {
    footprints: Footprints,
    /// What the heap has committed.
    heap_bytes: Option<u64>,
    /// `None` if page faults cannot be sampled.
    growth: Option<Growth>,
}

/// Since the last reading.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Change {
    Slight,
    Stir,
    Burst,
}

struct Growth {
    /// Of the native bytes: the mark to pass, and the highest since `since`.
    mark: Option<u64>,
    peak: u64,
    since: Instant,
    /// When it last passed the mark.
    grew: Option<Instant>,
    budget: Budget,
    sampling: Option<Arc<Timer>>,
}

impl MemoryWatch {
    pub fn new(footprints: Footprints, has_faults: bool, budget: Budget) -> Self {
        let growth = Growth {
            mark: None,
            peak: 0,
            since: Instant::now(),
            grew: None,
            budget,
            sampling: None,
        };
        Self { footprints, heap_bytes: None, growth: has_faults.then_some(growth) }
    }

    pub fn note_pools(&mut self, pools: &[Pool]) {
        self.heap_bytes = Pool::heap(pools).map(|it| it.committed_bytes);
    }

    pub fn change(&self) -> Change {
        match self.footprints.change_bytes() {
            bytes if bytes > BURST_BYTES => Change::Burst,
            bytes if bytes > STIR_BYTES => Change::Stir,
            _ => Change::Slight,
        }
    }

    pub fn read(
        &mut self,
        process: &Process,
        memory: &AddressSpace,
        mut probed: Option<&mut Probed>,
        quota_millicores: Option<u64>,
    ) -> Option<Footprint> {
        let pages = probed.as_mut().and_then(|it| it.profiler.as_mut()).map(|it| &mut it.pages);
        let footprint =
            self.footprints.read(memory, process, self.heap_bytes, quota_millicores, pages)?;
        if let (Some(growth), Some(probed)) = (&mut self.growth, probed) {
            growth.follow(&probed.jvm, footprint.native_bytes());
        }
        Some(footprint)
    }
}

impl Growth {
    fn follow(&mut self, jvm: &Target, bytes: u64) {
        self.peak = self.peak.max(bytes);
        if bytes > self.mark.get_or_insert(bytes).saturating_add(GROWTH_BYTES) {
            (self.mark, self.grew) = (Some(bytes), Some(Instant::now()));
        }
        let is_wanted = self.grew.is_some_and(|time| time.elapsed() < SAMPLING_TIME);
        let faults = if is_wanted { jvm.kernel.sample_faults(self.budget) } else { Ok(None) };
        let faults = faults.inspect_err(|why| log::debug!("no samples of page faults: {why:#}"));
        self.sampling = faults.ok().flatten();
        if self.since.elapsed() > PEAK_TIME {
            self.mark = self.mark.min(Some(self.peak));
            (self.peak, self.since) = (bytes, Instant::now());
        }
    }
}
