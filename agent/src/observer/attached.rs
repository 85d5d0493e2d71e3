//! One JVM that is attached to: turns its hits, samples and readings into events.

use super::{
    census::Censuses,
    mapping::Mapping,
    memory::{Change, MemoryWatch},
    polled::Polled,
    probed::Probed,
};
use anyhow::Result;
use hotspot::{Assembler, Decoder, Delays, GcThreads, PolledAllocation};
use jiff::Timestamp;
use model::{Bus, Ending, Event, Exit, Kind, Loss, Vm, What};
use probe::{Attachment, Clock, monotonic_ns};
use process::{AddressSpace, Process};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// Nearly all that the agent costs is that it wakes, to caches that others have filled.
pub const DRAIN_INTERVAL: Duration = Duration::from_millis(250);
/// For someone who watches, and where no sample tells of a burst of hits.
const BRISK_INTERVAL: Duration = Duration::from_millis(100);
const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);
/// While nothing happens in the JVM, its threads, cgroup and losses are looked at in one second of so many.
const QUIET_SAMPLES: u32 = 10;
/// In a fleet, the totals of such a JVM wake its handlers only once in so many seconds.
const HELD_SAMPLES: u32 = 5;
/// These come by the clock.
const TOTALS: &[Kind] =
    &[Kind::Pools, Kind::Allocation, Kind::Promotion, Kind::GcCpu, Kind::Memory];

pub struct Observer<'a> {
    pub(super) process: &'a Process,
    pub(super) space: AddressSpace,
    pub(super) bus: &'a mut Bus,
    pub(super) decoder: Decoder,
    pub(super) assembler: Assembler,
    /// `None` where no program can load.
    pub(super) probed: Option<Probed<'a>>,
    /// These two stand in for probes that cannot be put.
    pub(super) polled: Option<Polled>,
    pub(super) polled_allocation: Option<PolledAllocation>,
    pub(super) memory: Option<MemoryWatch>,
    pub(super) mapping: Option<Mapping>,
    pub(super) censuses: Censuses,
    pub(super) gc_threads: Option<GcThreads>,
    pub(super) delays: Option<Delays>,
    pub(super) has_allocation: bool,
    pub(super) allocated_bytes: u64,
    /// Since the last record.
    pub(super) quiet_samples: u32,
    pub(super) has_promotion: bool,
    pub(super) loss: Option<Loss>,
    pub(super) clock: Clock,
}

impl Observer<'_> {
    /// Publishes the JVM's events, from `vm` on, until it exits or `is_over`.
    pub fn follow(&mut self, vm: Vm, mut is_over: impl FnMut() -> bool) -> Result<()> {
        let by_threads = || Timestamp::now().checked_sub(self.process.age_of_threads()?).ok();
        let (instance, started_at) = (self.process.instance(), vm.started_at.or_else(by_threads));
        self.post(What::Attached(Arc::new(Vm { instance, started_at, ..vm })));
        crate::footprint::trim();
        let (mut next_sample, mut has_dozed) = (Instant::now(), false);
        let reason = loop {
            // Asked first, so that the last drain comes after the JVM's last hit.
            let ending = match self.process.is_alive() {
                true => is_over().then_some(Ending::Stopped),
                false => Some(Ending::JvmExited),
            };
            let is_due = ending.is_some() || Instant::now() >= next_sample;
            let is_busy = self.is_brisk() || self.probed.as_ref().is_some_and(Probed::is_busy);
            if is_busy || ending.is_some() {
                self.quiet_samples = 0;
            }
            if is_busy || is_due {
                self.attend(is_due, ending.is_some())?;
            }
            // The end may be near.
            let is_swelling = self.read_memory(is_due);
            if let Some(census) = self.censuses.tend(self.process) {
                self.post(What::Census(census.into()));
            }
            if is_due {
                next_sample = Instant::now() + until_next(SAMPLE_INTERVAL);
            }
            self.bus.flush_unless_only(self.kinds_that_can_wait(is_due, has_dozed));
            if let Some(reason) = ending {
                break reason;
            }
            has_dozed = self.wait(is_busy || is_swelling, next_sample);
        };
        let exit = || self.probed.as_ref().and_then(Probed::exit).unwrap_or(Exit::UNKNOWN);
        let exit = (reason == Ending::JvmExited).then(exit);
        self.post(What::Detached { reason, exit });
        self.bus.flush();
        Ok(())
    }

    /// The probes stay on until these are dropped.
    pub fn into_attachments(self) -> Vec<Attachment> {
        self.probed.map(Probed::into_attachments).unwrap_or_default()
    }

    /// Returns whether it is changing fast.
    fn read_memory(&mut self, is_due: bool) -> bool {
        let Some(watch) = &mut self.memory else { return false };
        // The sample that has just been taken is counted already.
        let is_thorough = is_due && self.quiet_samples % QUIET_SAMPLES == 1;
        let (quota, change) =
            (self.delays.as_ref().and_then(Delays::quota_millicores), watch.change());
        if (is_thorough || change >= if is_due { Change::Stir } else { Change::Burst })
            && let Some(footprint) =
                watch.read(self.process, &self.space, self.probed.as_mut(), quota)
        {
            self.post(What::Memory(footprint.into()));
        }
        change == Change::Burst
    }

    fn kinds_that_can_wait(&self, is_due: bool, has_dozed: bool) -> &'static [Kind] {
        let is_idle = has_dozed && self.quiet_samples > HELD_SAMPLES;
        if is_idle && !self.quiet_samples.is_multiple_of(HELD_SAMPLES) {
            return TOTALS;
        }
        // Most drains of a busy JVM bring nothing else, and these can wait for the next totals.
        if is_due { &[] } else { &[Kind::CpuSamples] }
    }

    fn is_brisk(&self) -> bool {
        let is_watched = self.mapping.as_ref().is_some_and(|it| it.is_watched(self.bus.demand()));
        let has_sites = self.probed.as_ref().is_some_and(|it| it.has_sites);
        is_watched || self.censuses.is_running() || !has_sites
    }

    fn attend(&mut self, is_due: bool, is_last: bool) -> Result<()> {
        self.probed.as_mut().map(Probed::settle_allocation).transpose()?;
        self.drain(is_due, is_last)?;
        self.probed.as_mut().map(Probed::settle_errors).transpose()?;
        if is_due { self.sample() } else { Ok(()) }
    }

    /// Returns whether it has left the rings to the fleet.
    fn wait(&mut self, is_busy: bool, next_sample: Instant) -> bool {
        let window = self.probed.as_mut().map_or(Duration::MAX, Probed::plan);
        let kernel = self.probed.as_ref().map(|it| &it.jvm.kernel);
        let drain = if self.is_brisk() {
            BRISK_INTERVAL
        } else if !is_busy && kernel.is_some_and(|it| it.doze()) {
            Duration::MAX
        } else {
            until_next(DRAIN_INTERVAL)
        };
        let time = drain.min(window).min(next_sample.saturating_duration_since(Instant::now()));
        match kernel {
            Some(kernel) => kernel.wait(Some(self.process.exit_signal()), time),
            None => _ = self.process.ends_within(time),
        }
        drain == Duration::MAX
    }

    /// Frames are taken first and published last, so that each follows the samples that it shows.
    fn drain(&mut self, is_due: bool, is_last: bool) -> Result<()> {
        let (clock_zero, demand) = (self.clock.zero(), self.bus.demand());
        let target = self.probed.as_mut().map(|it| &mut it.jvm);
        let frames = match &mut self.mapping {
            Some(it) => it.take_frames(demand, &self.space, target, clock_zero)?,
            None => Vec::new(),
        };
        self.drain_pauses(clock_zero);
        let polled = self.polled_allocation.as_mut();
        let polled = polled.map(|it| it.read(self.process, &self.space, is_due));
        let (mut total, mut events) = (polled, [None, None]);
        if let Some(probed) = &mut self.probed {
            // Naming samples is slow. Bytes that came meanwhile would go to samples that are not theirs.
            let samples = probed.jvm.kernel.samplers.take();
            total = polled.map_or_else(|| probed.allocated_bytes(is_due), |it| Ok(Some(it)))?;
            let (counted_ns, shares_out) = (monotonic_ns(), is_due || !frames.is_empty());
            let (has_any, ticks) = probed.read_samples(samples, clock_zero)?;
            self.quiet_samples = if has_any { 0 } else { self.quiet_samples };
            events =
                [ticks, total.and_then(|it| probed.count(counted_ns, it, shares_out, is_last))];
        }
        self.allocated_bytes = total.unwrap_or(self.allocated_bytes);
        events.into_iter().flatten().for_each(|what| self.post(what));
        for (time, what) in frames {
            self.bus.post(Event { pid: self.process.pid(), time, what });
        }
        Ok(())
    }

    fn drain_pauses(&mut self, clock_zero: Timestamp) {
        let pid = self.process.pid();
        let mut post = |(begin_ns, what): (u64, What)| {
            self.polled_allocation.iter_mut().for_each(|it| it.note(begin_ns, &what));
            self.bus.post(Event { pid, time: clock_zero + Duration::from_nanos(begin_ns), what });
        };
        if let Some(Probed { jvm, .. }) = &mut self.probed {
            jvm.kernel.drain(|hit| {
                self.quiet_samples = 0;
                let signal = self.decoder.decode(&hit, &jvm.image);
                signal.and_then(|signal| self.assembler.feed(&hit.header, signal)).map(&mut post);
            });
        }
        self.polled.iter().flat_map(|it| it.take(&mut self.assembler)).for_each(post);
        if let Some(delays) = &mut self.delays {
            delays.look(&mut self.assembler, &self.space, self.process);
        }
    }

    fn sample(&mut self) -> Result<()> {
        let is_thorough = self.quiet_samples.is_multiple_of(QUIET_SAMPLES);
        self.quiet_samples = self.quiet_samples.wrapping_add(1);
        if self.bus.wants(Kind::Pools) {
            let pools = self.decoder.sample_pools(&self.space);
            // None can be read once the JVM has gone.
            if !pools.is_empty() {
                self.memory.iter_mut().for_each(|watch| watch.note_pools(&pools));
                self.post(What::Pools { pools });
            }
        }
        if self.has_allocation {
            let allocated_objects =
                self.probed.as_ref().map_or(Ok(None), Probed::allocated_objects)?;
            let allocated_bytes = self.allocated_bytes;
            self.post(What::Allocation { allocated_bytes, allocated_objects });
        }
        if self.has_promotion {
            self.post(What::Promotion { promoted_bytes: self.assembler.promoted_bytes });
        }
        if let Some(threads) = &mut self.gc_threads {
            let cpu = if is_thorough {
                threads.sample(&self.space, self.process)
            } else {
                threads.total()
            };
            self.post(What::GcCpu(cpu));
        }
        if is_thorough { self.sample_troubles() } else { Ok(()) }
    }

    fn sample_troubles(&mut self) -> Result<()> {
        let delays = self.delays.as_mut().map(|delays| delays.take(&self.space, self.process));
        let troubles =
            self.assembler.take_troubles().into_iter().chain(delays.into_iter().flatten());
        let (events, lost) =
            self.probed.as_mut().map(Probed::take_totals).transpose()?.unwrap_or_default();
        troubles.map(What::Trouble).chain(events).for_each(|what| self.post(what));
        let target = self.probed.as_ref().map(|it| &it.jvm);
        let loss = Loss {
            pauses: lost.pauses.saturating_add(self.assembler.lost_pauses),
            frames: self.mapping.as_ref().map_or(Ok(0), |it| it.lost_frames(target))?,
            handlers: self.bus.dropped(),
            ..lost
        };
        // A handler that drops this event changes the figures, and so gets another.
        if self.loss.replace(loss.clone()).as_ref() != Some(&loss) {
            self.post(What::Loss(loss));
        }
        Ok(())
    }

    fn post(&mut self, what: What) {
        self.bus.post(Event { pid: self.process.pid(), time: Timestamp::now(), what });
    }
}

/// Until the clock's next multiple of it. All JVMs then have their turns together, in warm caches.
pub fn until_next(interval: Duration) -> Duration {
    interval - Duration::from_nanos(monotonic_ns() % interval.as_nanos() as u64)
}
