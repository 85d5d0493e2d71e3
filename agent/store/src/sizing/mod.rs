//! The heap, container limit and collector that the measured load calls for. docs/sizing.md has
//! the rules.

mod choice;
mod forecast;
mod load;
mod mistakes;

pub use forecast::Forecast;
pub(crate) use load::Load;
pub use mistakes::{Mistake, MistakeKind};

use crate::{
    History,
    findings::{FindingKind, words::SECOND},
};
use choice::Choice;
use model::{Collector, Figure, Pool, Vm};
use serde::Serialize;

const LEAST_NS: u64 = 10 * SECOND;

/// The public JSON. It has `advice`, or says why that is `withheld`.
#[derive(Clone, Default, Serialize)]
pub struct Sizing {
    pub measured: Option<Measured>,
    pub mistakes: Vec<Mistake>,
    pub advice: Option<Advice>,
    pub withheld: Option<String>,
}

/// Since the attach.
#[derive(Clone, Copy, Serialize)]
pub struct Measured {
    /// At its highest.
    pub live_bytes: u64,
    /// If not, nothing has looked at the whole heap, and garbage counts as live.
    pub is_live_proven: bool,
    pub allocated_bytes_per_second: f64,
    pub collections_per_second: f64,
    /// By collections.
    pub stopped_share: f64,
    pub resident_bytes: u64,
    /// The most that was in use beside the heap and the collector's tables.
    pub beside_heap_bytes: u64,
    pub cpu_millicores: u64,
    pub container_limit_bytes: Option<u64>,
}

#[derive(Clone, Serialize)]
pub struct Advice {
    pub flags: Vec<String>,
    /// Flags that are set, and have to go.
    pub remove: Vec<String>,
    pub heap_bytes: u64,
    /// The least that leaves room.
    pub container_limit_bytes: u64,
    pub collector: &'static str,
    /// Estimates, for the same load.
    pub expected: Forecast,
}

/// All that the rules go by.
struct Facts<'a> {
    vm: &'a Vm,
    collector: Collector,
    load: &'a Load,
    measured: Measured,
    seconds: f64,
    machine_bytes: u64,
}

impl Facts<'_> {
    /// Rounded up, as the JVM does.
    fn cpus(&self) -> u64 {
        self.measured.cpu_millicores.div_ceil(1000).max(1)
    }

    /// The application allocates only while it runs, so it may go this fast once it is stopped less.
    fn unhindered_rate(&self) -> f64 {
        self.measured.allocated_bytes_per_second / (1.0 - self.measured.stopped_share).max(0.05)
    }

    fn young_pause_seconds(&self) -> Option<f64> {
        let young = self.load.young;
        (young.count > 0).then(|| young.total_ns as f64 / 1e9 / young.count as f64)
    }
}

impl History {
    pub fn sizing(&self) -> Sizing {
        let facts = match self.facts() {
            Ok(facts) => facts,
            Err(why) => return Sizing { withheld: Some(why), ..Sizing::default() },
        };
        let choice = Choice::new(&facts);
        let (leak, mut mistakes) = (self.leak(), mistakes::all(&facts, &choice));
        // A leak brings these about, whatever is set.
        let symptoms = [MistakeKind::NoRoomUnderLimit, MistakeKind::SmallHeap];
        mistakes.retain(|it| leak.is_none() || !symptoms.contains(&it.kind));
        let withheld = match leak {
            Some(leak) => Some(format!("no size is enough for {leak}; mend that first")),
            None => (self.observed_ns() < LEAST_NS)
                .then(|| "it takes 10 s of observing under load".into()),
        };
        Sizing {
            measured: Some(facts.measured),
            mistakes,
            advice: withheld.is_none().then(|| Advice {
                flags: choice.flags(&facts),
                remove: choice.in_the_way(&facts),
                heap_bytes: choice.heap_bytes(),
                container_limit_bytes: choice.container_limit_bytes(&facts),
                collector: choice.collector.name(),
                expected: Forecast::new(&facts, &choice),
            }),
            withheld,
        }
    }

    /// One that no size would be enough for.
    fn leak(&self) -> Option<&'static str> {
        use FindingKind::*;
        let suspected = self.suspects().iter().map(|it| it.live_bytes).reduce(u64::saturating_add);
        let is_small =
            suspected.zip(self.vm.max_heap_bytes).is_some_and(|(it, heap)| it < heap / 20);
        let has_swollen = || {
            let report = self.memory.report()?;
            let most = *report.growth?.parts.first()?;
            Some(most.part.is_native() && most.bytes() > report.footprint.resident_bytes / 3)
        };
        let mut active = self.findings.findings.iter().filter(|it| it.is_active);
        active.find_map(|finding| match finding.kind {
            GrowingLiveSet if is_small => None,
            kind @ (GrowingLiveSet | NativeGrowth | ClassLoaderLeak | FinalizerBacklog) => {
                Some(kind.name())
            }
            // It was too fast for a finding of its own.
            OomKilled | NearContainerLimit if has_swollen() == Some(true) => {
                Some(NativeGrowth.name())
            }
            _ => None,
        })
    }

    fn facts(&self) -> Result<Facts<'_>, String> {
        let (vm, load, collector) = (&*self.vm, &self.load, self.vm.collector_kind());
        let needed = [Figure::ResidentMemory, Figure::Allocation, Figure::HeapPools];
        if let Some(why) = needed.iter().find_map(|figure| vm.unavailable.get(figure)) {
            return Err(why.clone());
        }
        if !vm.has_flags() {
            return Err("the recording is of a release that did not read flags and memory".into());
        }
        if matches!(collector, Collector::Epsilon | Collector::Unknown) {
            return Err("this JVM does not collect".into());
        }
        let unread = "nothing has been measured yet";
        let (memory, seconds) =
            (self.memory.latest().ok_or(unread)?, self.observed_ns() as f64 / 1e9);
        let allocated = self.rates.allocated.latest().filter(|_| seconds > 0.0).ok_or(unread)?;
        let used = Pool::heap(&self.pools).map(|it| it.used_bytes);
        let measured = Measured {
            live_bytes: load.live_bytes.or(load.left_bytes).or(used).ok_or(unread)?,
            is_live_proven: load.live_bytes.is_some(),
            allocated_bytes_per_second: allocated.total as f64 / seconds,
            collections_per_second: load.collections() as f64 / seconds,
            stopped_share: (load.stopped_ns() as f64 / 1e9 / seconds).min(1.0),
            resident_bytes: memory.resident_bytes,
            beside_heap_bytes: load.beside_bytes,
            cpu_millicores: memory.cpu_millicores,
            container_limit_bytes: memory.container.map(|it| it.limit_bytes),
        };
        Ok(Facts { vm, collector, load, measured, seconds, machine_bytes: memory.machine_bytes })
    }
}
