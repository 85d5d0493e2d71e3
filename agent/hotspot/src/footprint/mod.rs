//! All of a VM's memory: splits what is resident into its parts, and reads the counts behind them.

mod counts;
mod gc_tables;
mod loaders;
mod pages;
mod places;
mod split;
mod statics;

pub use pages::TouchedPages;
pub use places::heap;

use crate::Jvm;
use anyhow::Result;
use counts::Counts;
use model::{Figure, Footprint, NativeSite, Part, Vm};
use places::Places;
use process::{
    AddressSpace, MemoryLimit, Process,
    residency::{Residency, Totals},
};
use procfs::{Current, Meminfo};
use rustix::time::{ClockId, clock_gettime};
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

/// Splitting takes one part in so many of a core, over time.
const REST_RATIO: u32 = 500;
/// What that share can save up, for a burst of growth.
const SAVING: Duration = Duration::from_secs(120);
/// A smaller change is put down to malloc, until the next split.
const SLACK_BYTES: u64 = 256 << 10;
/// A split this old is made again, as one part may have grown by what another has lost.
const STALE: Duration = Duration::from_secs(60);
const LIMIT_INTERVAL: Duration = Duration::from_secs(10);

pub struct Footprints {
    residency: Residency,
    places: Places,
    counts: Counts,
    limit: Option<(MemoryLimit, Instant)>,
    machine_bytes: u64,
    split: Option<Split>,
    paid_by: Instant,
    glanced_bytes: u64,
}

struct Split {
    time: Instant,
    resident_bytes: u64,
    parts: BTreeMap<Part, u64>,
    sites: Vec<NativeSite>,
}

impl Footprints {
    /// Notes in `vm` whatever cannot be read.
    pub fn new(jvm: &Jvm, process: &Process, vm: &mut Vm) -> Result<Self> {
        let mut residency = Residency::open(process)?;
        let places = Places::new(jvm, vm, &mut residency)?;
        let limit = vm.optional(Figure::ContainerMemory, MemoryLimit::new(process));
        Ok(Self {
            residency,
            places,
            counts: Counts::new(jvm, vm),
            limit: limit.map(|limit| (limit, Instant::now())),
            machine_bytes: Meminfo::current()?.mem_total,
            split: None,
            paid_by: Instant::now(),
            glanced_bytes: 0,
        })
    }

    /// By about how much it has grown or shrunk since the last reading. It takes microseconds.
    pub fn change_bytes(&self) -> u64 {
        self.residency.glance().map_or(0, |bytes| bytes.abs_diff(self.glanced_bytes))
    }

    /// `None` if the JVM has gone, or has changed while there is no time to split it again.
    pub fn read(
        &mut self,
        memory: &AddressSpace,
        process: &Process,
        heap_bytes: Option<u64>,
        quota_millicores: Option<u64>,
        pages: Option<&mut TouchedPages>,
    ) -> Option<Footprint> {
        let mut totals = process.resident_totals().ok()?;
        let can_split = self.paid_by <= Instant::now() + SAVING;
        let holds = |split: &Split| {
            split.resident_bytes.abs_diff(totals.resident) <= SLACK_BYTES
                && (split.time.elapsed() < STALE || !can_split)
        };
        if !self.split.as_ref().is_some_and(holds) {
            can_split.then_some(())?;
            let began = cpu_time();
            let made = self.split_anew(memory, process, heap_bytes, pages);
            let cost = cpu_time().saturating_sub(began);
            self.paid_by = self.paid_by.max(Instant::now()) + cost * REST_RATIO;
            totals = made.ok()?;
        }
        self.glanced_bytes = self.residency.glance()?;
        let split = self.split.as_ref()?;
        let mut footprint = Footprint {
            resident_bytes: totals.resident,
            swapped_bytes: totals.swapped,
            parts: split.parts.clone(),
            native_sites: split.sites.clone(),
            machine_bytes: self.machine_bytes,
            cpu_millicores: quota_millicores.unwrap_or(u64::MAX).min(1000 * totals.cpus),
            ..self.counts.read(memory)
        };
        split::settle(&mut footprint);
        if let Some((limit, refreshed)) = &mut self.limit {
            if refreshed.elapsed() >= LIMIT_INTERVAL {
                // If it cannot be followed, the last limit known stays.
                (_, *refreshed) = (limit.refresh(process), Instant::now());
            }
            footprint.container = limit.read();
        }
        // An exiting process loses its memory in the midst of all this.
        self.residency.glance().filter(|&bytes| bytes > 0).map(|_| footprint)
    }

    fn split_anew(
        &mut self,
        memory: &AddressSpace,
        process: &Process,
        heap_bytes: Option<u64>,
        pages: Option<&mut TouchedPages>,
    ) -> Result<Totals> {
        let claims = self.places.claims(memory, process);
        let scan = split::Scan::of(&process.regions()?, &claims, &mut self.residency);
        let totals = process.resident_totals()?;
        self.split = Some(Split {
            time: Instant::now(),
            resident_bytes: totals.resident,
            parts: scan.parts(&totals, &self.places, heap_bytes),
            sites: pages.map(|it| it.sites(&claims, &mut self.residency)).unwrap_or_default(),
        });
        Ok(totals)
    }
}

fn cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}
