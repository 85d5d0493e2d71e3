//! Pauses and cycles with no probe, from what the VM itself notes of them.
//!
//! It keeps a short log of its operations, a record of each collector's last collection, and counters.
//! Read often enough, these give the same signals as probes do.

mod allocation;
pub mod operations;
mod reading;
mod records;
mod signals;
mod spellings;
mod stops;

pub use allocation::PolledAllocation;
pub use spellings::Spellings;

use crate::{Assembler, Jvm, collectors::g1, managers::cycle_kind, signal::Signal};
use anyhow::{Context, Result, ensure};
use model::{Collector, CycleKind, What, text::Name};
use operations::{OperationLog, Place};
use probe::monotonic_ns;
use process::Memory;
use reading::Reading;
use records::{Manager, Record};
use std::mem;
use stops::{Stop, Stops, Work};

/// Of signals that wait to be taken.
const MAX_WAITING: usize = 1 << 14;
const MAX_TRIES: usize = 4;

pub struct Poller {
    log: OperationLog,
    managers: Vec<Followed>,
    pools: Vec<Name>,
    /// The addresses of the totals of safepoints, and those of the present and the last cause.
    totals: Option<[u64; 3]>,
    causes: Option<[u64; 2]>,
    /// The address of G1's count of old regions, and that count if no pause has changed it since.
    old_regions: Option<(u64, Option<u64>)>,
    collector: Collector,
    names: Spellings,
    place: Place,
    stops: Stops,
    /// The monotonic clock when the log's read 0, or a little after.
    origin_ns: i128,
    /// The log's index at the last two looks.
    indexes: [u64; 2],
    waiting: Vec<(u64, Signal)>,
}

struct Followed {
    manager: Manager,
    /// The number of the last collection that was told of.
    told: u64,
    /// Of the collection with this number.
    cause: Option<(u64, Name)>,
}

impl Poller {
    pub(crate) fn new(jvm: &Jvm) -> Result<Self> {
        let log = OperationLog::find(jvm)
            .context("its log of VM operations was not found, as under -XX:-LogEvents")?;
        let service = jvm.service()?;
        let managers = Manager::all(jvm, service);
        ensure!(
            !managers.is_empty() || matches!(jvm.collector, Collector::Z { .. }),
            "its records of collections were not found"
        );
        let counter = |name| jvm.perfdata.address(name);
        let totals = || {
            let [count, sync] =
                [counter("sun.rt.safepoints")?, counter("sun.rt.safepointSyncTime")?];
            Some([count, sync, counter("sun.rt.safepointTime")?])
        };
        let causes = counter("sun.gc.cause").zip(counter("sun.gc.lastCause")).map(<[_; 2]>::from);
        let old_regions = g1::old_region_count(jvm).ok().filter(|_| jvm.collector == Collector::G1);
        let followed = |manager| Followed { manager, told: 0, cause: None };
        Ok(Self {
            log,
            managers: managers.into_iter().map(followed).collect(),
            pools: service.pools.iter().map(|it| it.0.clone()).collect(),
            totals: totals(),
            causes: causes.filter(|_| jvm.collector != Collector::Z { generational: true }),
            old_regions: old_regions.map(|address| (address, None)),
            collector: jvm.collector,
            names: Spellings::default(),
            place: Place::default(),
            stops: Stops::default(),
            origin_ns: i128::MAX,
            indexes: [u64::MAX; 2],
            waiting: Vec::new(),
        })
    }

    pub(crate) fn has_counters(&self) -> bool {
        self.totals.is_some()
    }

    pub(crate) fn has_causes(&self) -> bool {
        self.causes.is_some()
    }

    pub(crate) fn has_cycles(&self) -> bool {
        self.managers.iter().any(|it| it.manager.books_cycles())
    }

    /// Passes over all that has happened so far.
    pub fn start(&mut self, memory: &impl Memory) {
        self.look(memory, true);
        (self.waiting, self.stops.lost) = (Vec::new(), 0);
    }

    /// Returns whether another look will soon find more. Unless it `is_thorough`, a look costs next
    /// to nothing while the log stands still, and may then miss the end of a cycle.
    pub fn look(&mut self, memory: &impl Memory, is_thorough: bool) -> bool {
        let Ok(index) = memory.number(self.log.index, 4) else { return false };
        // The index moves before its record is written.
        let has_moved = self.indexes != [index; 2];
        self.indexes = [self.indexes[1], index];
        if !is_thorough && !has_moved && self.place.running.is_none() {
            return false;
        }
        let Some(reading) = (0..MAX_TRIES).find_map(|_| self.read(memory)) else { return true };
        let totals = reading.totals;
        self.absorb(reading);
        self.indexes[0] != index || self.place.running.is_some() || self.stops.is_behind(totals)
    }

    /// What the looks so far have completed, each with the time when it began.
    pub fn take(&mut self, assembler: &mut Assembler) -> Vec<(u64, What)> {
        assembler.lost_pauses =
            assembler.lost_pauses.saturating_add(mem::take(&mut self.stops.lost));
        let signals = self.waiting.drain(..);
        signals.filter_map(|(time_ns, signal)| assembler.feed_polled(time_ns, signal)).collect()
    }

    fn absorb(&mut self, reading: Reading) {
        let Reading { news, records, totals, causes: [present, last], old_regions } = reading;
        let now = i128::from(monotonic_ns());
        self.origin_ns = self.origin_ns.min(now - i128::from(news.place.latest_ns));
        let (mut works, mut cycles) = (Vec::new(), Vec::new());
        for (followed, (ended, running, work)) in self.managers.iter_mut().zip(records) {
            let (seen, kind) = (followed.cause.take(), cycle_kind(&followed.manager.name));
            // ZGC's cycles run side by side, and only a major one has operations on the old generation.
            let logged = |record: Record| {
                // One that is in progress ends at 0.
                let [from_ns, to_ns] = [record.begin_ns, record.end_ns.wrapping_sub(1)]
                    .map(|it| self.stops.on_logs_clock(it));
                let is_major = kind? == CycleKind::Major;
                let mut own = news.ended.iter().filter(|it| it.name.contains("Old") == is_major);
                own.find(|it| (from_ns..=to_ns).contains(&it.end_ns))?.cause.clone()
            };
            let seen = |record: Record| {
                let seen = seen.clone().filter(|it| it.0 == record.number).map(|it| it.1);
                seen.or_else(|| logged(record))
            };
            if let Some(work) = work {
                let list = if kind.is_some() { &mut cycles } else { &mut works };
                list.push(Work { cause: seen(ended), ..work });
                followed.told = ended.number;
            }
            followed.cause =
                running.and_then(|it| Some((it.number, present.clone().or(seen(it))?)));
        }
        let on_logs_clock = (now - self.origin_ns).try_into().unwrap_or(0);
        let mut stops = self.stops.take(&news, works, totals, on_logs_clock);
        self.count_old_regions(&mut stops, old_regions.filter(|_| news.place.running.is_none()));

        // The counters tell the cause of the cycle in progress, or of the last collection.
        let is_concurrent = self.collector.is_concurrent();
        let counted = if is_concurrent { present.or(last.clone()) } else { last.clone() };
        let has_cause = |stop: &&mut Stop| match is_concurrent {
            true => stop.is_phase(),
            false => stop.works.iter().any(|it| !it.is_phase),
        };
        let latest = if is_concurrent { usize::MAX } else { 1 };
        for stop in stops.iter_mut().rev().filter(has_cause).take(latest) {
            stop.operation.cause = stop.operation.cause.take().or(counted.clone());
        }
        let mut signals = Vec::new();
        if self.waiting.len() > MAX_WAITING {
            self.stops.lost = self.stops.lost.saturating_add(stops.drain(..).len() as u64);
            cycles.clear();
        }
        let time = |ns: u64| (self.origin_ns + i128::from(ns)).clamp(0, now) as u64;
        stops.into_iter().for_each(|stop| signals::of_stop(stop, time, &mut signals));
        for cycle in cycles {
            let cycle = Work { cause: cycle.cause.or(last.clone()), ..cycle };
            let begin_ns = time(self.stops.on_logs_clock(cycle.begin_ns));
            signals::of_work(cycle, begin_ns, &mut signals);
        }
        self.waiting.extend(signals);
        self.place = news.place;
    }

    /// A young collection that leaves fewer was a mixed one. `now` is `None` during an operation.
    fn count_old_regions(&mut self, stops: &mut [Stop], now: Option<u64>) {
        let Some((_, known)) = &mut self.old_regions else { return };
        let is_g1s = |stop: &&mut Stop| !stop.works.is_empty() || stop.is_phase();
        let mut changing = Vec::from_iter(stops.iter_mut().filter(is_g1s));
        if let [only] = &mut changing[..]
            && let [work] = &mut only.works[..]
        {
            work.old_regions = known.zip(now).map(Into::into);
        }
        *known = now.or(known.filter(|_| changing.is_empty()));
    }
}
