//! Chooses where to probe one JVM, and names whatever that leaves unseen.

mod allocation;
mod callers;
mod collections;
mod errors;
mod lifetimes;
mod planner;
mod polling;
mod pools;
mod safepoints;
mod samples;
mod tiles;
mod trouble;

use super::{
    Assembler, Decoder, Jvm, Mapper, PolledAllocation, Poller, Profiler, Sampling,
    collectors::{g1, shenandoah},
    settings,
};
use anyhow::{Result, anyhow};
pub use errors::ErrorPlan;
use model::{Collector, Figure, Kind, Vm};
pub(crate) use planner::Planner;
use probe::{Probe, Program};
use std::collections::HashSet;

#[derive(Clone, Copy, PartialEq)]
pub enum Usdt {
    WherePresent,
    Never,
}

/// What may be probed.
#[derive(Clone, Copy)]
pub enum Reach<'a> {
    Probes(Usdt),
    /// Memory can only be read, for this reason.
    Nothing(&'a str),
}

pub struct Plan {
    pub vm: Vm,
    /// To be attached in this order. The probe at something's begin comes after those inside it
    /// and at its end, so that whatever is seen to begin is seen whole.
    pub probes: Vec<Probe>,
    pub errors: Option<ErrorPlan>,
    /// For the stacks at `System.gc()` and at a fatal error.
    pub callers: Vec<Probe>,
    pub decoder: Decoder,
    pub assembler: Assembler,
    /// `None` unless stacks are wanted, and can be taken.
    pub profiler: Option<Profiler>,
    /// Likewise for frames of the heap.
    pub mapper: Option<Mapper>,
    /// These stand in for the probes at pauses, and for those at allocation.
    pub poller: Option<Poller>,
    pub allocation: Option<PolledAllocation>,
}

impl Plan {
    /// Only the kinds of event that someone `wants` get probes. `load` is asked for each program
    /// that a kernel may refuse.
    pub fn new(
        jvm: &Jvm,
        wants: impl Fn(Kind) -> bool,
        reach: Reach,
        sampling: Sampling,
        mut load: impl FnMut(Program) -> Result<()>,
    ) -> Result<Self> {
        let vm = Vm {
            main: jvm.main(),
            started_at: settings::started_at(jvm),
            jdk: jvm.version.clone(),
            is_jdk_untested: jvm.release.is_untested(),
            collector: jvm.collector.name().into(),
            max_heap_bytes: jvm.flags.bytes("MaxHeapSize"),
            flags: settings::flags(jvm),
            before_attach: settings::past(jvm),
            ..Vm::default()
        };
        let mut planner =
            Planner { jvm, reach, vm, probes: Vec::new(), decoder: Decoder::default() };
        pools::plan(&mut planner);
        let mut profiler = samples::plan(&mut planner, &wants, sampling, &mut load);
        let errors = wants(Kind::Trouble).then(|| {
            planner.optional(Figure::OutOfMemoryErrors, |planner| {
                let profiler = profiler.as_mut().map_err(|why| anyhow!("{why}"))?;
                let errors = ErrorPlan::new(planner, profiler)?;
                load(Program::Caller).map(|()| errors)
            })
        });
        let callers = wants(Kind::Trouble).then(|| {
            planner.optional(Figure::Callers, |planner| {
                profiler.as_ref().map_err(|why| anyhow!("{why}"))?;
                load(Program::Caller).and_then(|()| callers::plan(planner))
            })
        });
        let callers = callers.flatten().unwrap_or_default();
        // The kernel tells of these through the profile.
        for figure in
            [Figure::Exit, Figure::NativeSites].into_iter().filter(|_| wants(Kind::Trouble))
        {
            planner.vm.optional(figure, profiler.as_ref().map_err(|why| anyhow!("{why}")));
        }
        let runs = |program| planner.probes.iter().any(|probe| probe.program == program);
        // Samples need the total.
        let needs_count =
            (wants(Kind::Allocation) || runs(Program::ThreadSamples)) && !runs(Program::ThreadEnds);
        let mut allocation = None;
        if needs_count && let Err(why) = planner.attempt(|it| allocation::plan(it, sampling)) {
            allocation = planner.optional(Figure::Allocation, |it| polling::allocation(it, &why));
        }
        if wants(Kind::Ages) {
            planner.optional(Figure::Ages, lifetimes::ages);
        }
        if wants(Kind::Trouble) {
            trouble::plan(&mut planner);
        }
        let known = planner.vm.clone();
        let poller = match planner.attempt(|planner| pauses(planner, &wants)) {
            Ok(()) => None,
            Err(why) => {
                planner.vm = known;
                Some(polling::pauses(&mut planner, &why, wants(Kind::Cycle))?)
            }
        };
        // These do next to nothing until they are told to scan.
        let mapper = wants(Kind::Heap).then(|| tiles::plan(&mut planner, load)).flatten();

        let (Planner { mut vm, probes, decoder, .. }, errors) = (planner, errors.flatten());
        let mut named = HashSet::new();
        let names = probes.iter().rev().chain(errors.iter().flat_map(|it| &it.probes));
        let names = names.chain(&callers).map(|probe| &probe.name);
        vm.probes = names.filter(|&name| named.insert(name)).cloned().collect();
        let (assembler, profiler) = (Assembler::new(jvm.collector), profiler.ok());
        Ok(Self {
            vm,
            probes,
            errors,
            callers,
            decoder,
            assembler,
            profiler,
            mapper,
            poller,
            allocation,
        })
    }
}

/// The probes for pauses and cycles.
fn pauses(planner: &mut Planner, wants: impl Fn(Kind) -> bool) -> Result<()> {
    planner.can_probe()?;
    if wants(Kind::Promotion) && planner.jvm.collector == Collector::G1 {
        g1::promotion_probes::plan(planner);
    }
    if wants(Kind::Cycle) {
        shenandoah::probes::plan(planner);
    }
    let wants_pauses = wants(Kind::Pause) || wants(Kind::Promotion) || wants(Kind::Trouble);
    if wants_pauses || wants(Kind::Cycle) {
        collections::plan(planner, wants_pauses, wants(Kind::Cycle));
    }
    if wants_pauses { safepoints::plan(planner) } else { Ok(()) }
}
