//! Plans one JVM's probes, puts them on, and makes what reads them.

use super::{Observer, census::Censuses, mapping::Mapping, memory::MemoryWatch};
use anyhow::{Result, ensure};
use hotspot::{
    Delays, Footprints, GcThreads, Jvm, Plan, Sampling, ThreadTotals, Usdt, allocated_by_thread,
};
use model::{Bus, Figure, Kind, Vm};
use probe::{Clock, DutyCycle, ErrorProbes, Kernel, Program, Target, ThreadTimers};
use process::Process;

const SAMPLED: [(Kind, Figure); 3] = [
    (Kind::AllocationSamples, Figure::Sites),
    (Kind::Lifetimes, Figure::Lifetimes),
    (Kind::CpuSamples, Figure::Methods),
];

#[derive(Clone, Copy)]
pub struct Choices {
    pub usdt: Usdt,
    pub sampling: Sampling,
    /// The share of a core for censuses that nobody asked for.
    pub census_budget: Option<f64>,
}

impl<'a> Observer<'a> {
    pub fn attach(
        process: &'a Process,
        jvm: Jvm,
        kernel: Kernel,
        choices: Choices,
        bus: &'a mut Bus,
    ) -> Result<(Self, Vm)> {
        let attached = Self::try_attach(process, jvm, kernel, choices, bus);
        // A pid names this process only for as long as it lives.
        ensure!(
            process.has_outlived(&attached),
            "the JVM (pid {}) exited while being attached to",
            process.pid()
        );
        attached
    }

    fn try_attach(
        process: &'a Process,
        jvm: Jvm,
        mut kernel: Kernel,
        Choices { usdt, sampling, census_budget }: Choices,
        bus: &'a mut Bus,
    ) -> Result<(Self, Vm)> {
        let has_room = kernel.samplers.has_room();
        let wants = |kind| bus.wants(kind) && (has_room || SAMPLED.iter().all(|it| it.0 != kind));
        let Plan { mut vm, probes, errors, callers, decoder, assembler, mut profiler, mapper } =
            Plan::new(&jvm, wants, usdt, sampling, |it| kernel.prepare(it))?;
        let sampled = SAMPLED.into_iter().map(|(_, figure)| figure).chain([
            Figure::OutOfMemoryErrors,
            Figure::Callers,
            Figure::Exit,
            Figure::NativeSites,
        ]);
        for figure in sampled.filter(|_| !has_room) {
            let limit = kernel.samplers.limit();
            let why = format!("{limit} JVMs were being sampled already, which is the limit");
            vm.unavailable.insert(figure, why);
        }
        let runs = |program| probes.iter().any(|probe| probe.program == program);
        let threads =
            if runs(Program::ThreadEnds) { allocated_by_thread(&jvm)? } else { Vec::new() };
        let has_faults = profiler.as_mut().is_some_and(|profiler| {
            profiler.profile.exit =
                vm.optional(Figure::Exit, kernel.watch_exits()).unwrap_or_default();
            vm.optional(Figure::NativeSites, kernel.prepare_faults()).is_some()
        });

        let profile = profiler.as_ref().map(|profiler| &profiler.profile);
        let attachment = kernel.attach(process.pid(), &jvm.image, &probes, &threads, profile)?;
        if profile.is_some() {
            kernel.samplers.time(&attachment, process)?;
        }
        if let Some(interval) = sampling.cpu.filter(|_| vm.estimated.contains_key(&Figure::Methods))
            && vm.optional(Figure::Methods, kernel.start_timer(interval)).is_none()
        {
            vm.estimated.remove(&Figure::Methods);
        }
        let memory = bus.wants(Kind::Memory).then(|| Footprints::new(&jvm, process, &mut vm));
        let memory = memory.and_then(|it| vm.optional(Figure::ResidentMemory, it));
        let mapping =
            mapper.map(|it| Mapping::start(it, &mut kernel.scanner, &attachment)).transpose()?;
        let gc_threads = bus.wants(Kind::GcCpu).then(|| GcThreads::new(&jvm, process));
        let gc_threads = gc_threads.and_then(|threads| vm.optional(Figure::GcCpu, threads));
        let delays =
            bus.wants(Kind::Trouble).then(|| Delays::new(&jvm, process, &mut vm.unavailable));
        let totals = ThreadTotals::new(&jvm);
        let mut jvm = Target { process, kernel, attachment, memory: jvm.memory, image: jvm.image };
        let duty_cycle = DutyCycle::new(sampling.budget, &jvm, totals)?;
        let errors = errors.and_then(|plan| {
            let attached = ErrorProbes::attach(plan.probes.chunks(1), &mut jvm, sampling.budget)
                .and_then(|probes| {
                    // Only now, so that none falls between the count and the probes.
                    vm.earlier_out_of_memory_errors = Some(plan.thrown(&jvm.memory)?);
                    Ok(probes)
                });
            vm.optional(Figure::OutOfMemoryErrors, attached)
        });
        let groups = (!callers.is_empty()).then_some(&callers[..]);
        let callers = ErrorProbes::attach(groups, &mut jvm, sampling.budget);
        let observer = Self {
            censuses: Censuses::new(process.pid(), bus.demand().orders().clone(), census_budget),
            duty_cycle,
            thread_timers: vm
                .estimated
                .contains_key(&Figure::Methods)
                .then(|| ThreadTimers::new(sampling.budget)),
            errors: errors.unwrap_or_default(),
            callers: vm.optional(Figure::Callers, callers).unwrap_or_default(),
            has_fatal_error: false,
            memory: memory
                .map(|footprints| MemoryWatch::new(footprints, has_faults, sampling.budget)),
            jvm,
            bus,
            decoder,
            assembler,
            profiler,
            mapping,
            gc_threads,
            delays: delays.flatten(),
            has_allocation: !vm.unavailable.contains_key(&Figure::Allocation),
            allocated_bytes: 0,
            quiet_samples: 0,
            has_sites: runs(Program::ThreadSamples),
            has_objects: runs(Program::ObjectAllocated),
            has_promotion: !vm.unavailable.contains_key(&Figure::Promotion),
            loss: None,
            clock: Clock::default(),
        };
        Ok((observer, vm))
    }
}
