//! One JVM with the probes on it: turns its hits and samples into events.

use super::{census::Censuses, mapping::Mapping, memory::MemoryWatch};
use agent_ebpf::Counters;
use anyhow::Result;
use hotspot::{Assembler, Decoder, Delays, GcThreads, Profiler};
use jiff::Timestamp;
use model::{Bus, Ending, Event, Exit, Kind, Loss, Trouble, Vm, What};
use probe::{Attachment, Batch, Clock, DutyCycle, ErrorProbes, Target, ThreadTimers, monotonic_ns};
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
    pub(super) jvm: Target<'a>,
    pub(super) bus: &'a mut Bus,
    pub(super) decoder: Decoder,
    pub(super) assembler: Assembler,
    pub(super) profiler: Option<Profiler>,
    pub(super) duty_cycle: Option<DutyCycle>,
    pub(super) thread_timers: Option<ThreadTimers>,
    pub(super) errors: ErrorProbes,
    pub(super) callers: ErrorProbes,
    pub(super) has_fatal_error: bool,
    pub(super) memory: Option<MemoryWatch>,
    pub(super) mapping: Option<Mapping>,
    pub(super) censuses: Censuses,
    pub(super) gc_threads: Option<GcThreads>,
    pub(super) delays: Option<Delays>,
    pub(super) has_allocation: bool,
    pub(super) allocated_bytes: u64,
    /// Since the last record.
    pub(super) quiet_samples: u32,
    pub(super) has_sites: bool,
    pub(super) has_objects: bool,
    pub(super) has_promotion: bool,
    pub(super) loss: Option<Loss>,
    pub(super) clock: Clock,
}

impl Observer<'_> {
    /// Publishes the JVM's events, from `vm` on, until it exits or `is_over`.
    pub fn follow(&mut self, vm: Vm, mut is_over: impl FnMut() -> bool) -> Result<()> {
        self.post(What::Attached(Arc::new(Vm { instance: self.jvm.process.instance(), ..vm })));
        crate::footprint::trim();
        let (mut next_sample, mut has_dozed) = (Instant::now(), false);
        let reason = loop {
            // Asked first, so that the last drain comes after the JVM's last hit.
            let ending = match self.jvm.process.is_alive() {
                true => is_over().then_some(Ending::Stopped),
                false => Some(Ending::JvmExited),
            };
            let is_due = ending.is_some() || Instant::now() >= next_sample;
            let is_restless = self.duty_cycle.as_ref().is_some_and(DutyCycle::is_restless);
            let is_busy = is_restless || self.is_brisk() || self.jvm.kernel.has_records();
            if is_busy || ending.is_some() {
                self.quiet_samples = 0;
            }
            if is_busy || is_due {
                self.attend(is_due, ending.is_some())?;
            }
            // The end may be near.
            let is_swelling = self.memory.as_ref().is_some_and(|it| it.has_changed(false));
            self.read_memory(is_due);
            if let Some(census) = self.censuses.tend(self.jvm.process) {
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
        let exit = (reason == Ending::JvmExited).then(|| self.exit());
        self.post(What::Detached { reason, exit });
        self.bus.flush();
        Ok(())
    }

    /// The probes stay on until these are dropped.
    pub fn into_attachments(self) -> Vec<Attachment> {
        let apart = [self.errors, self.callers].into_iter().flat_map(ErrorProbes::into_attachments);
        apart.chain([self.jvm.attachment]).collect()
    }

    fn exit(&self) -> Exit {
        let noted = self.jvm.kernel.samplers.exit(&self.jvm.attachment);
        noted.map_or(Exit::UNKNOWN, |(code, is_victim)| {
            Exit::new(code, is_victim, self.has_fatal_error)
        })
    }

    fn read_memory(&mut self, is_due: bool) {
        let Some(watch) = &mut self.memory else { return };
        // The sample that has just been taken is counted already.
        let is_thorough = is_due && self.quiet_samples % QUIET_SAMPLES == 1;
        let quota = self.delays.as_ref().and_then(Delays::quota_millicores);
        if (is_thorough || watch.has_changed(is_due))
            && let Some(footprint) = watch.read(&self.jvm, self.profiler.as_mut(), quota)
        {
            self.post(What::Memory(footprint.into()));
        }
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
        is_watched || self.censuses.is_running() || !self.has_sites
    }

    fn attend(&mut self, is_due: bool, is_last: bool) -> Result<()> {
        if let Some(duty_cycle) = &mut self.duty_cycle {
            duty_cycle.settle(&mut self.jvm)?;
        }
        self.drain(is_due, is_last)?;
        self.errors.settle(&self.jvm)?;
        self.callers.settle(&self.jvm)?;
        if is_due { self.sample() } else { Ok(()) }
    }

    /// Returns whether it has left the rings to the fleet.
    fn wait(&mut self, is_busy: bool, next_sample: Instant) -> bool {
        let window = self.duty_cycle.as_mut().map_or(Duration::MAX, |it| it.plan(&mut self.jvm));
        let drain = if self.is_brisk() {
            BRISK_INTERVAL
        } else if !is_busy && self.jvm.kernel.doze() {
            Duration::MAX
        } else {
            until_next(DRAIN_INTERVAL)
        };
        let time = drain.min(window).min(next_sample.saturating_duration_since(Instant::now()));
        self.jvm.kernel.wait(Some(self.jvm.process.exit_signal()), time);
        drain == Duration::MAX
    }

    /// Frames are taken first and published last, so that each follows the samples that it shows.
    fn drain(&mut self, is_due: bool, is_last: bool) -> Result<()> {
        let (clock_zero, demand) = (self.clock.zero(), self.bus.demand());
        let (scanner, attachment) = (&mut self.jvm.kernel.scanner, &self.jvm.attachment);
        let frames = match &mut self.mapping {
            Some(it) => {
                it.take_frames(demand, &self.jvm.memory, scanner, attachment, clock_zero)?
            }
            None => Vec::new(),
        };
        self.drain_hits(clock_zero);
        // Naming samples is slow. Bytes that came meanwhile would go to samples that are not theirs.
        let (samples, total) = (self.jvm.kernel.samplers.take(), self.read_total(is_due)?);
        let counted_ns = monotonic_ns();
        self.read_samples(samples, clock_zero);
        if let (Some(timers), Some(profiler)) = (&mut self.thread_timers, &mut self.profiler) {
            timers.set(&self.jvm, &profiler.threads_to_time(self.jvm.process))?;
        }
        if let Some(total) = total {
            self.count(counted_ns, total, is_due || !frames.is_empty(), is_last);
        }
        for (time, what) in frames {
            self.bus.post(Event { pid: self.jvm.process.pid(), time, what });
        }
        Ok(())
    }

    fn drain_hits(&mut self, clock_zero: Timestamp) {
        let pid = self.jvm.process.pid();
        self.jvm.kernel.drain(|hit| {
            self.quiet_samples = 0;
            let signal = self.decoder.decode(&hit, &self.jvm.image);
            if let Some((begin_ns, what)) =
                signal.and_then(|signal| self.assembler.feed(&hit.header, signal))
            {
                self.bus.post(Event {
                    pid,
                    time: clock_zero + Duration::from_nanos(begin_ns),
                    what,
                });
            }
        });
        if let Some(delays) = &mut self.delays {
            delays.look(&mut self.assembler, &self.jvm.memory, self.jvm.process);
        }
    }

    fn read_samples(&mut self, samples: Batch, clock_zero: Timestamp) {
        let Some(profiler) = &mut self.profiler else { return };
        let Target { kernel, memory, image, process, .. } = &mut self.jvm;
        kernel.samplers.read(samples, |record| {
            self.quiet_samples = 0;
            profiler.feed(record, memory, image, process, clock_zero);
        });
        if let Some(what) = profiler.take_ticks() {
            self.post(what);
        }
    }

    fn read_total(&mut self, insists: bool) -> Result<Option<u64>> {
        match &mut self.duty_cycle {
            Some(duty_cycle) => duty_cycle.allocated_bytes(&self.jvm, insists),
            None => Ok(Some(self.jvm.kernel.counters(&self.jvm.attachment)?.allocated_bytes)),
        }
    }

    /// Enters the allocated bytes, and may share them out among the samples.
    fn count(&mut self, time_ns: u64, total: u64, shares_out: bool, is_last: bool) {
        self.allocated_bytes = total;
        let Some(profiler) = self.profiler.as_mut().filter(|_| self.has_sites) else { return };
        if !shares_out {
            profiler.count(time_ns, total);
        } else if let Some(what) = profiler.take_allocations(time_ns, total, is_last) {
            self.post(what);
        }
    }

    /// Returns the samples and the objects that were lost.
    fn sample_profiler(&mut self) -> Result<(u64, u64)> {
        let Some(profiler) = &mut self.profiler else { return Ok((0, 0)) };
        for (id, address) in profiler.refresh_threads(&self.jvm.memory) {
            self.jvm.kernel.samplers.note_thread(&self.jvm.attachment, id, address)?;
        }
        let lost =
            (self.jvm.kernel.samplers.lost_samples(&self.jvm.attachment)?, profiler.lost_objects());
        for what in profiler.take_totals() {
            self.has_fatal_error |= matches!(what, What::Trouble(Trouble::FatalError(_)));
            self.post(what);
        }
        Ok(lost)
    }

    fn sample(&mut self) -> Result<()> {
        let is_thorough = self.quiet_samples.is_multiple_of(QUIET_SAMPLES);
        self.quiet_samples = self.quiet_samples.wrapping_add(1);
        if self.bus.wants(Kind::Pools) {
            let pools = self.decoder.sample_pools(&self.jvm.memory);
            // None can be read once the JVM has gone.
            if !pools.is_empty() {
                self.memory.iter_mut().for_each(|watch| watch.note_pools(&pools));
                self.post(What::Pools { pools });
            }
        }
        let counters = self.jvm.kernel.counters(&self.jvm.attachment)?;
        if self.has_allocation {
            let allocated_objects = self.has_objects.then_some(counters.allocated_objects);
            let allocated_bytes = self.allocated_bytes;
            self.post(What::Allocation { allocated_bytes, allocated_objects });
        }
        if self.has_promotion {
            self.post(What::Promotion { promoted_bytes: self.assembler.promoted_bytes });
        }
        if let Some(threads) = &mut self.gc_threads {
            let (memory, process) = (&self.jvm.memory, self.jvm.process);
            let cpu = if is_thorough { threads.sample(memory, process) } else { threads.total() };
            self.post(What::GcCpu(cpu));
        }
        if is_thorough { self.sample_troubles(counters) } else { Ok(()) }
    }

    fn sample_troubles(&mut self, counters: Counters) -> Result<()> {
        let delays =
            self.delays.as_mut().map(|delays| delays.take(&self.jvm.memory, self.jvm.process));
        let others = delays.into_iter().flatten().chain(self.errors.take_unwatched());
        for trouble in self.assembler.take_troubles().into_iter().chain(others) {
            self.post(What::Trouble(trouble));
        }
        let (samples, objects) = self.sample_profiler()?;
        let loss = Loss {
            records: counters.lost_records,
            pauses: counters.lost_pauses + self.assembler.lost_pauses,
            allocations: counters.lost_allocations,
            samples,
            objects,
            frames: match &self.mapping {
                Some(mapping) => {
                    mapping.lost_frames(&self.jvm.kernel.scanner, &self.jvm.attachment)?
                }
                None => 0,
            },
            handlers: self.bus.dropped(),
            ..Loss::default()
        };
        // A handler that drops this event changes the figures, and so gets another.
        if self.loss.replace(loss.clone()).as_ref() != Some(&loss) {
            self.post(What::Loss(loss));
        }
        Ok(())
    }

    fn post(&mut self, what: What) {
        self.bus.post(Event { pid: self.jvm.process.pid(), time: Timestamp::now(), what });
    }
}

/// Until the clock's next multiple of it. All JVMs then have their turns together, in warm caches.
pub fn until_next(interval: Duration) -> Duration {
    interval - Duration::from_nanos(monotonic_ns() % interval.as_nanos() as u64)
}
