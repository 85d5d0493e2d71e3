//! Plans one JVM's probes, puts them on, and makes what reads them.

use super::{
    Observer, census::Censuses, mapping::Mapping, memory::MemoryWatch, polled::Polled,
    probed::Probed,
};
use agent_ebpf::sample::MAX_PROFILES;
use anyhow::{Result, ensure};
use hotspot::{
    Delays, Footprints, GcThreads, Jvm, Plan, Reach, Sampling, ThreadTotals, Usdt,
    allocated_by_thread, vm_thread,
};
use model::{Bus, Figure, Kind, Vm};
use probe::{Clock, DutyCycle, ErrorProbes, Kernel, Program, Switches, Target, ThreadTimers};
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
    /// `kernel` is an error where no program can load, and then the JVM is only read.
    pub fn attach(
        process: &'a Process,
        jvm: Jvm,
        kernel: Result<Kernel, String>,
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
        mut kernel: Result<Kernel, String>,
        Choices { usdt, sampling, census_budget }: Choices,
        bus: &'a mut Bus,
    ) -> Result<(Self, Vm)> {
        let has_room = kernel.as_ref().ok().is_none_or(|it| it.samplers.has_room());
        let wants = |kind| bus.wants(kind) && (has_room || SAMPLED.iter().all(|it| it.0 != kind));
        let mut plan = match &mut kernel {
            Ok(kernel) => {
                Plan::new(&jvm, wants, Reach::Probes(usdt), sampling, |it| kernel.prepare(it))?
            }
            Err(why) => Plan::new(&jvm, wants, Reach::Nothing(why), sampling, |_| Ok(()))?,
        };
        let probed = kernel.ok().map(|it| put_probes(process, &jvm, it, &mut plan, sampling));
        let (mut probed, has_faults) = probed.transpose()?.unzip();
        let vm = &mut plan.vm;
        let sampled = SAMPLED.into_iter().map(|(_, figure)| figure).chain([
            Figure::OutOfMemoryErrors,
            Figure::Callers,
            Figure::Exit,
            Figure::NativeSites,
        ]);
        for figure in sampled.filter(|_| !has_room) {
            let why = format!("{MAX_PROFILES} JVMs were being sampled already, which is the limit");
            vm.unavailable.insert(figure, why);
        }
        let memory = bus.wants(Kind::Memory).then(|| Footprints::new(&jvm, process, vm));
        let memory = memory.and_then(|it| vm.optional(Figure::ResidentMemory, it));
        let gc_threads = bus.wants(Kind::GcCpu).then(|| GcThreads::new(&jvm, process));
        let gc_threads = gc_threads.and_then(|threads| vm.optional(Figure::GcCpu, threads));
        let delays =
            bus.wants(Kind::Trouble).then(|| Delays::new(&jvm, process, &mut vm.unavailable));
        let bell = plan.poller.as_ref().and_then(|_| {
            let bell = vm_thread(&jvm, process).and_then(Switches::of);
            bell.inspect_err(|why| log::debug!("polling on a timer alone: {why:#}")).ok()
        });

        let Plan { vm, decoder, assembler, mapper, poller, mut allocation, .. } = plan;
        let (space, target) = (jvm.memory, probed.as_mut().map(|it| &mut it.jvm));
        allocation.iter_mut().for_each(|it| it.start(process, &space));
        let observer = Self {
            censuses: Censuses::new(process.pid(), bus.demand().orders().clone(), census_budget),
            memory: memory
                .map(|it| MemoryWatch::new(it, has_faults == Some(true), sampling.budget)),
            mapping: mapper.map(|it| Mapping::start(it, target)).transpose()?,
            polled: poller.map(|it| Polled::start(it, process.memory()?, bell)).transpose()?,
            polled_allocation: allocation,
            process,
            space,
            probed,
            bus,
            decoder,
            assembler,
            gc_threads,
            delays: delays.flatten(),
            has_allocation: !vm.unavailable.contains_key(&Figure::Allocation),
            allocated_bytes: 0,
            quiet_samples: 0,
            has_promotion: !vm.unavailable.contains_key(&Figure::Promotion),
            loss: None,
            clock: Clock::default(),
        };
        Ok((observer, vm))
    }
}

/// Also returns whether page faults can be sampled.
fn put_probes<'a>(
    process: &'a Process,
    jvm: &Jvm,
    mut kernel: Kernel,
    plan: &mut Plan,
    sampling: Sampling,
) -> Result<(Probed<'a>, bool)> {
    let (mut profiler, Plan { vm, probes, errors, callers, .. }) = (plan.profiler.take(), plan);
    let runs = |program| probes.iter().any(|probe| probe.program == program);
    let threads = if runs(Program::ThreadEnds) || runs(Program::ThreadSamples) {
        allocated_by_thread(jvm)?
    } else {
        Vec::new()
    };
    let has_faults = profiler.as_mut().is_some_and(|profiler| {
        profiler.profile.exit = vm.optional(Figure::Exit, kernel.watch_exits()).unwrap_or_default();
        vm.optional(Figure::NativeSites, kernel.prepare_faults()).is_some()
    });

    let profile = profiler.as_ref().map(|profiler| &profiler.profile);
    let attachment = kernel.attach(process.pid(), &jvm.image, probes, &threads, profile)?;
    if profile.is_some() {
        kernel.samplers.time(&attachment, process)?;
    }
    if let Some(interval) = sampling.cpu.filter(|_| vm.estimated.contains_key(&Figure::Methods))
        && vm.optional(Figure::Methods, kernel.start_timer(interval)).is_none()
    {
        vm.estimated.remove(&Figure::Methods);
    }
    let totals = ThreadTotals::new(jvm);
    let (memory, image) = (process.memory()?, jvm.image.try_clone()?);
    let mut jvm = Target { process, kernel, attachment, memory, image };
    let duty_cycle = DutyCycle::new(sampling.budget, &jvm, totals)?;
    let errors = errors.as_ref().and_then(|plan| {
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
    let has_methods = vm.estimated.contains_key(&Figure::Methods);
    let probed = Probed {
        duty_cycle,
        thread_timers: has_methods.then(|| ThreadTimers::new(sampling.budget)),
        errors: errors.unwrap_or_default(),
        callers: vm.optional(Figure::Callers, callers).unwrap_or_default(),
        has_fatal_error: false,
        has_sites: runs(Program::ThreadSamples),
        has_objects: runs(Program::ObjectAllocated),
        jvm,
        profiler,
    };
    Ok((probed, has_faults))
}
