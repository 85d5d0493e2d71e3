//! The one writer of a JVM's history.

use crate::{
    History, KeptFrame, RECENT_PAUSES, Rate, Retention,
    findings::{Evidence, Finding, Findings},
    history::Rates,
    row::Row,
    segments::{Counts, Segments},
    tiles::Framer,
    window::nanoseconds,
};
use jiff::Timestamp;
use model::{Event, Figure, Gap, Kind, Lifetimes, Trouble, Vm, What, census::Trigger};
use parking_lot::MutexGuard;
use std::sync::Arc;

/// Growth over a longer time, as while the agent was stopped, is put in its last seconds.
const LONGEST_SPREAD: i64 = 600;

pub struct Writer {
    history: History,
    evidence: Evidence,
    framer: Framer,
    /// When the allocated bytes were last read.
    allocation_read: Timestamp,
}

impl Writer {
    pub fn new(pid: u32, vm: Arc<Vm>, attached_at: Timestamp, retention: Retention) -> Self {
        Self {
            framer: Framer::new(vm.estimated.contains_key(&Figure::Sites)),
            history: History::new(pid, vm, attached_at, retention),
            evidence: Evidence::default(),
            allocation_read: attached_at,
        }
    }

    /// As it is now. That takes microseconds, however much it holds.
    pub fn history(&self) -> History {
        History { findings: self.findings().into(), ..self.history.clone() }
    }

    pub fn findings(&self) -> Findings {
        self.evidence.findings()
    }

    /// Each change of a finding is given once, so this is for one reader only.
    pub fn take_news(&mut self) -> Vec<Finding> {
        self.evidence.take_news()
    }

    /// Why the heap should have a census, if it should.
    pub(crate) fn need(&self) -> Option<Trigger> {
        self.evidence.need()
    }

    pub(crate) fn latest_frame(&self) -> Option<&KeptFrame> {
        self.history.frames.latest().map(Arc::as_ref)
    }

    /// As [`add`](Self::add). Merging takes long, so it is done on a copy while readers go on.
    pub(crate) fn add_shared(this: &mut MutexGuard<Self>, event: &Event) {
        let due = second_of_arrival(event).filter(|&now| this.history.segments.is_merge_due(now));
        if let Some(now) = due {
            let mut segments = this.history.segments.clone();
            MutexGuard::unlocked(this, || Arc::make_mut(&mut segments).advance(now));
            this.history.segments = segments;
        }
        this.add(event);
    }

    pub fn add(&mut self, event: &Event) {
        self.history.latest = self.history.latest.max(event.time);
        if let Some(now) = second_of_arrival(event) {
            self.segments().advance(now);
        }
        self.framer.add(event, &mut self.history.frames);
        if matches!(event.what.kind(), Kind::Pause | Kind::Cycle | Kind::Pools) {
            Arc::make_mut(&mut self.history.timeline).add(event);
        }
        self.count(event);
        self.evidence.add(event, &self.history);
        self.history.load.add(event, self.evidence.live_bytes());
    }

    fn count(&mut self, event: &Event) {
        let (time, second) = (event.time, event.time.as_second());
        match &event.what {
            What::Trouble(Trouble::GcLockerStalls { stalls }) => {
                self.history.gc_locker_stalls.add(*stalls)
            }
            What::Memory(footprint) => Arc::make_mut(&mut self.history.memory).add(time, footprint),
            What::Attached(_) | What::Gathering { .. } | What::Heap(_) | What::Trouble(_) => {}
            What::Pause(pause) => {
                Arc::make_mut(&mut self.history.pauses).add(pause);
                self.segments().at(second).stops.add_pause(event, pause);
                let recent = Arc::make_mut(&mut self.history.recent_pauses);
                recent.drain(..recent.len().saturating_sub(RECENT_PAUSES - 1));
                recent.push_back(event.clone());
            }
            What::Cycle(cycle) => {
                Arc::make_mut(&mut self.history.pauses).add_cycle(cycle);
                self.segments().at(second).stops.add_cycle(cycle);
            }
            What::Pools { pools } => self.history.pools = pools[..].into(),
            &What::Allocation { allocated_bytes, allocated_objects } => {
                self.rates().allocated.add(time, allocated_bytes);
                self.rates().objects = allocated_objects;
                self.spread_allocation(time, allocated_bytes);
            }
            What::Promotion { promoted_bytes } => self.rates().promoted.add(time, *promoted_bytes),
            What::GcCpu(cpu) => {
                self.rates().gc_cpu.add(time, cpu.gc_threads_ns);
                self.rates().vm_thread_cpu.add(time, cpu.vm_thread_ns);
            }
            What::Loss(loss) => {
                let before = std::mem::replace(&mut self.history.lost, loss.clone());
                let lost_pauses = loss.pauses.saturating_sub(before.pauses);
                let lost_samples = loss.samples.saturating_sub(before.samples);
                self.grow(second, Counts { lost_pauses, lost_samples, allocated_bytes: 0 });
            }
            What::Gap(gap) => self.add_gap(*gap),
            &What::Detached { reason, exit } => {
                (self.history.ended, self.history.exit) = (Some(reason), exit)
            }
            What::Ages { bytes_by_age } => {
                let ages = Some(Arc::<[u64]>::from(&bytes_by_age[..]));
                self.segments().at(second).bytes_by_age = ages.clone();
                Arc::make_mut(&mut self.history.profile).bytes_by_age = ages;
            }
            What::AllocationSamples { samples } => {
                for sample in samples {
                    self.add_rows(sample.time.min(time).as_second(), Row::allocated(sample));
                }
            }
            What::CpuSamples { samples } => self.add_rows(second, samples.iter().map(Row::running)),
            What::Lifetimes(news) => self.add_lifetimes(time, news),
            What::Census(census) => {
                let growing = self.history.growing(time, census);
                Arc::make_mut(&mut self.history.censuses).add(time, census.clone(), growing);
            }
        }
    }

    fn add_rows(&mut self, second: i64, rows: impl IntoIterator<Item = Row>) {
        let History { profile, segments, .. } = &mut self.history;
        let profile = Arc::make_mut(profile);
        Arc::make_mut(segments).add(second, rows.into_iter().inspect(|row| profile.add(row)));
    }

    fn add_lifetimes(&mut self, time: Timestamp, news: &Lifetimes) {
        let promotions = news.promotions.iter().map(Row::promoted);
        self.add_rows(time.as_second(), promotions.chain(news.deaths.iter().map(Row::died)));
        let heap_bytes = self.history.timeline.heap.last().map(|it| it.usage.used_bytes);
        let survival = &mut Arc::make_mut(&mut self.history.profile).survival;
        let (rows, suspect_count) = survival.judge(
            time,
            &news.live,
            heap_bytes,
            self.history.censuses.latest().map(Arc::as_ref),
        );
        survival.set_state(&rows, suspect_count);
        self.segments().set_state(time.as_second(), rows, suspect_count);
    }

    /// Readings do not fall on whole seconds, so each second gets its part of the growth.
    fn spread_allocation(&mut self, time: Timestamp, total: u64) {
        let mut since = std::mem::replace(&mut self.allocation_read, time);
        let mut left = total.saturating_sub(self.history.counts.allocated_bytes);
        let last = time.as_second();
        for second in since.as_second().max(last - LONGEST_SPREAD).min(last)..=last {
            let until = Timestamp::from_second(second + 1).map_or(time, |end| end.min(time));
            let (part, whole) = (nanoseconds(since..until), nanoseconds(since..time));
            let share = (u128::from(left) * u128::from(part)).checked_div(whole.into());
            let allocated_bytes = share.map_or(left, |bytes| bytes as u64);
            self.grow(second, Counts { allocated_bytes, ..Counts::default() });
            (since, left) = (until, left - allocated_bytes);
        }
    }

    fn grow(&mut self, second: i64, counts: Counts) {
        self.history.counts.add(counts);
        self.segments().at(second).counts.add(counts);
    }

    fn add_gap(&mut self, gap: Gap) {
        let history = &mut self.history;
        history.latest = history.latest.max(gap.until.unwrap_or(gap.since));
        history.missing_ns = history.missing_ns.saturating_add(gap.duration_ns());
        Arc::make_mut(&mut history.gaps).push(gap);
        self.allocation_read = history.latest;
        let Rates { allocated, promoted, gc_cpu, vm_thread_cpu, .. } = self.rates();
        [allocated, promoted, gc_cpu, vm_thread_cpu].into_iter().for_each(Rate::interrupt);
    }

    fn segments(&mut self) -> &mut Segments {
        Arc::make_mut(&mut self.history.segments)
    }

    fn rates(&mut self) -> &mut Rates {
        Arc::make_mut(&mut self.history.rates)
    }
}

/// `None` for those that bear the time of their begin.
fn second_of_arrival(event: &Event) -> Option<i64> {
    let is_late = matches!(event.what.kind(), Kind::Pause | Kind::Cycle | Kind::Heap);
    (!is_late).then(|| event.time.as_second())
}
