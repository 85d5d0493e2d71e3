//! One JVM with the probes on it: turns its hits and samples into events.

use super::mapping::Mapping;
use crate::{
    discover::Process,
    event::{Bus, Ending, Event, Figure, Kind, Loss, Vm, What},
    hotspot::{
        Assembler, Decoder, Delays, GcThreads, Jvm, Plan, Profiler, Sampling, Usdt,
        allocated_by_thread,
    },
    probe::{Attachment, Clock, Image, Kernel, Program},
};
use agent_ebpf::sample::MAX_PROFILES;
use anyhow::{Result, ensure};
use jiff::Timestamp;
use std::{
    fs::File,
    sync::Arc,
    time::{Duration, Instant},
};

const DRAIN_INTERVAL: Duration = Duration::from_millis(100);
const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);

const SAMPLED: [(Kind, Figure); 3] = [
    (Kind::AllocationSamples, Figure::Sites),
    (Kind::Lifetimes, Figure::Lifetimes),
    (Kind::CpuSamples, Figure::Methods),
];

pub struct Observer<'a> {
    process: &'a Process,
    bus: &'a mut Bus,
    attachment: Attachment,
    kernel: Kernel,
    memory: File,
    image: Image,
    decoder: Decoder,
    assembler: Assembler,
    profiler: Option<Profiler>,
    mapping: Option<Mapping>,
    gc_threads: Option<GcThreads>,
    delays: Option<Delays>,
    has_allocation: bool,
    has_objects: bool,
    has_promotion: bool,
    loss: Option<Loss>,
    clock: Clock,
}

impl<'a> Observer<'a> {
    pub fn attach(
        process: &'a Process,
        jvm: Jvm,
        kernel: Kernel,
        usdt: Usdt,
        sampling: Sampling,
        bus: &'a mut Bus,
    ) -> Result<(Self, Vm)> {
        let attached = Self::try_attach(process, jvm, kernel, usdt, sampling, bus);
        // A pid names this process only for as long as it lives.
        ensure!(
            process.is_alive(),
            "the JVM (pid {}) exited while being attached to",
            process.pid()
        );
        attached
    }

    fn try_attach(
        process: &'a Process,
        jvm: Jvm,
        mut kernel: Kernel,
        usdt: Usdt,
        sampling: Sampling,
        bus: &'a mut Bus,
    ) -> Result<(Self, Vm)> {
        let has_room = kernel.samplers.has_room();
        let wants = |kind| bus.wants(kind) && (has_room || SAMPLED.iter().all(|it| it.0 != kind));
        let (mut plan, profiler) =
            Plan::profiled(&jvm, wants, usdt, sampling, |it| kernel.prepare(it))?;
        for (_, figure) in SAMPLED.into_iter().filter(|_| !has_room) {
            let why = format!("{MAX_PROFILES} JVMs were being sampled already, which is the limit");
            plan.vm.unavailable.insert(figure, why);
        }
        let (Plan { mut vm, probes, decoder, assembler }, mapper) = match bus.wants(Kind::Heap) {
            true => plan.mapped(&jvm, usdt, |it| kernel.prepare(it)),
            false => (plan, None),
        };
        let runs = |program| probes.iter().any(|probe| probe.program == program);
        let threads =
            if runs(Program::ThreadEnds) { allocated_by_thread(&jvm)? } else { Vec::new() };
        let profile = profiler.as_ref().map(|profiler| &profiler.profile);
        let attachment =
            kernel.attach_profiled(process.pid(), &jvm.image, &probes, &threads, profile)?;
        if let Some(interval) = sampling.cpu.filter(|_| vm.estimated.contains_key(&Figure::Methods))
            && let Err(why) = kernel
                .start_timer(interval)
                .and_then(|()| kernel.samplers.time(&attachment, process))
        {
            vm.estimated.remove(&Figure::Methods);
            vm.unavailable.insert(Figure::Methods, format!("{why:#}"));
        }
        let mapping =
            mapper.map(|it| Mapping::start(it, &mut kernel.scanner, &attachment)).transpose()?;
        let gc_threads = bus.wants(Kind::GcCpu).then(|| GcThreads::new(&jvm, process));
        let gc_threads = gc_threads.and_then(|threads| {
            threads.map_err(|why| vm.unavailable.insert(Figure::GcCpu, format!("{why:#}"))).ok()
        });
        let delays =
            bus.wants(Kind::Trouble).then(|| Delays::new(&jvm, process, &mut vm.unavailable));
        let observer = Self {
            process,
            bus,
            attachment,
            kernel,
            memory: jvm.memory,
            image: jvm.image,
            decoder,
            assembler,
            profiler,
            mapping,
            gc_threads,
            delays: delays.flatten(),
            has_allocation: !vm.unavailable.contains_key(&Figure::Allocation),
            has_objects: runs(Program::ObjectAllocated),
            has_promotion: !vm.unavailable.contains_key(&Figure::Promotion),
            loss: None,
            clock: Clock::default(),
        };
        Ok((observer, vm))
    }

    /// Publishes the JVM's events, from `vm` on, until it exits or `is_over`.
    pub fn follow(&mut self, vm: Vm, mut is_over: impl FnMut() -> bool) -> Result<()> {
        self.publish(What::Attached(Arc::new(vm)));
        let mut next_sample = Instant::now();
        let reason = loop {
            // Asked first, so that the last drain comes after the JVM's last hit.
            let ending = match self.process.is_alive() {
                true => is_over().then_some(Ending::Stopped),
                false => Some(Ending::JvmExited),
            };
            self.drain()?;
            if ending.is_some() || Instant::now() >= next_sample {
                next_sample = Instant::now() + SAMPLE_INTERVAL;
                self.sample()?;
            }
            match ending {
                Some(reason) => break reason,
                None => self.kernel.wait(Some(self.process.exit_signal()), DRAIN_INTERVAL),
            }
        };
        self.publish(What::Detached { reason });
        Ok(())
    }

    /// The probes stay on until this is dropped.
    pub fn into_attachment(self) -> Attachment {
        self.attachment
    }

    /// Frames are taken first and published last, so that each follows the samples that it shows.
    fn drain(&mut self) -> Result<()> {
        let (clock_zero, demand) = (self.clock.zero(), self.bus.demand());
        let (scanner, attachment) = (&mut self.kernel.scanner, &self.attachment);
        let frames = match &mut self.mapping {
            Some(it) => it.take_frames(demand, &self.memory, scanner, attachment, clock_zero)?,
            None => Vec::new(),
        };
        self.drain_hits(clock_zero);
        for (time, frame) in frames {
            self.bus.publish(Event { pid: self.process.pid(), time, what: What::Heap(frame) });
        }
        Ok(())
    }

    fn drain_hits(&mut self, clock_zero: Timestamp) {
        let pid = self.process.pid();
        self.kernel.drain(|hit| {
            let signal = self.decoder.decode(&hit, &self.image);
            if let Some((begin_ns, what)) =
                signal.and_then(|signal| self.assembler.feed(&hit.header, signal))
            {
                self.bus.publish(Event {
                    pid,
                    time: clock_zero + Duration::from_nanos(begin_ns),
                    what,
                });
            }
        });
        if let Some(delays) = &mut self.delays {
            delays.look(&mut self.assembler, &self.memory, self.process);
        }
        let Some(profiler) = &mut self.profiler else { return };
        self.kernel
            .samplers
            .drain(|record| profiler.feed(record, &self.memory, self.process, clock_zero));
        for what in profiler.take_samples(&self.memory) {
            self.publish(what);
        }
    }

    /// Returns the samples and the objects that were lost.
    fn sample_profiler(&mut self) -> Result<(u64, u64)> {
        let Some(profiler) = &mut self.profiler else { return Ok((0, 0)) };
        for (id, address) in profiler.refresh_threads(&self.memory) {
            self.kernel.samplers.note_thread(&self.attachment, id, address)?;
        }
        let lost = (self.kernel.samplers.lost_samples(&self.attachment)?, profiler.lost_objects());
        for what in profiler.take_totals(&self.memory) {
            self.publish(what);
        }
        Ok(lost)
    }

    fn sample(&mut self) -> Result<()> {
        if self.bus.wants(Kind::Pools) {
            let pools = self.decoder.sample_pools(&self.memory);
            // None can be read once the JVM has gone.
            if !pools.is_empty() {
                self.publish(What::Pools { pools });
            }
        }
        let counters = self.kernel.counters(&self.attachment)?;
        if self.has_allocation {
            let allocated_objects = self.has_objects.then_some(counters.allocated_objects);
            self.publish(What::Allocation {
                allocated_bytes: counters.allocated_bytes,
                allocated_objects,
            });
        }
        if self.has_promotion {
            self.publish(What::Promotion { promoted_bytes: self.assembler.promoted_bytes });
        }
        if let Some(threads) = &mut self.gc_threads {
            let cpu = threads.sample(&self.memory, self.process);
            self.publish(What::GcCpu(cpu));
        }
        let delays = self.delays.as_mut().map(|delays| delays.take(&self.memory, self.process));
        for trouble in self.assembler.take_troubles().into_iter().chain(delays.unwrap_or_default())
        {
            self.publish(What::Trouble(trouble));
        }
        let (samples, objects) = self.sample_profiler()?;
        let loss = Loss {
            records: counters.lost_records,
            pauses: counters.lost_pauses + self.assembler.lost_pauses,
            allocations: counters.lost_allocations,
            samples,
            objects,
            frames: match &self.mapping {
                Some(mapping) => mapping.lost_frames(&self.kernel.scanner, &self.attachment)?,
                None => 0,
            },
            handlers: self.bus.dropped(),
        };
        // A handler that drops this event changes the figures, and so gets another.
        if self.loss.replace(loss.clone()).as_ref() != Some(&loss) {
            self.publish(What::Loss(loss));
        }
        Ok(())
    }

    fn publish(&mut self, what: What) {
        self.bus.publish(Event { pid: self.process.pid(), time: Timestamp::now(), what });
    }
}
