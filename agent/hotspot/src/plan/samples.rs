//! Which of sites, lifetimes and hot methods can be had.

use super::{Planner, allocation, lifetimes};
use crate::{Profiler, Sampling};
use anyhow::{Context, Result, anyhow};
use model::{Collector, Figure, Kind};
use probe::{Linux, Program};

const FROM_SAMPLES: &str = "from samples";

/// An error says why stacks cannot be taken.
pub fn plan(
    planner: &mut Planner,
    wants: impl Fn(Kind) -> bool,
    sampling: Sampling,
    mut load: impl FnMut(Program) -> Result<()>,
) -> Result<Profiler, String> {
    let wants_sites = wants(Kind::AllocationSamples) || wants(Kind::Lifetimes);
    if !wants_sites && !wants(Kind::CpuSamples) {
        return Err("no stacks are being sampled".into());
    }
    let profiler = planner.can_probe().and_then(|()| Profiler::new(planner.jvm, sampling));
    let mut profiler = profiler.map_err(|why| format!("{why:#}"));
    let walker = profiler.as_ref().map(drop).map_err(String::clone);
    let walker = || walker.clone().map_err(|why| anyhow!(why));
    if wants(Kind::CpuSamples) {
        planner.optional(Figure::Methods, |planner| {
            sampling.cpu.context("turned off by --cpu-interval")?;
            Linux::running()?.allows_timer()?;
            walker().map(|()| planner.estimated(Figure::Methods, FROM_SAMPLES))
        });
    }

    // No object may be sampled until every collection is seen, so these probes go first.
    let follower = planner.attempt(|planner| {
        sampling.allocation_bytes.context("turned off by --alloc-interval")?;
        walker()?;
        let follower = wants(Kind::Lifetimes).then(|| {
            planner.attempt(|planner| {
                let follower = lifetimes::plan(planner)?;
                load(Program::FollowObjects).map(|()| follower)
            })
        });
        if wants_sites {
            allocation::plan_sampled(planner, sampling)?;
            load(Program::ThreadSamples)?;
            planner.estimated(Figure::Sites, blind_spot(planner).unwrap_or(FROM_SAMPLES));
        }
        Ok(follower)
    });
    match (follower, &mut profiler) {
        (Err(why), _) if wants_sites => {
            planner.unavailable(Figure::Sites, &why);
            planner.unavailable(Figure::Lifetimes, &why);
        }
        (Ok(Some(Err(why))), _) => planner.unavailable(Figure::Lifetimes, &why),
        (Ok(Some(Ok(follower))), Ok(profiler)) => {
            profiler.profile.follower = follower;
            planner.estimated(Figure::Lifetimes, FROM_SAMPLES);
        }
        _ => {}
    }
    profiler
}

/// Generated code that takes memory straight from eden is out of every probe's reach.
fn blind_spot(planner: &Planner) -> Option<&'static str> {
    let jvm = planner.jvm;
    if !jvm.symbols.has_internal {
        Some("from samples of compiled code only, as libjvm is stripped")
    } else if !matches!(jvm.collector, Collector::Serial | Collector::Parallel | Collector::Cms) {
        None
    } else if jvm.release.refills_tlabs_inline() {
        Some(
            "from samples, and under this collector JDK 8's interpreter and C1 mostly allocate \
             unseen; their bytes go to the thread's next sample",
        )
    } else if !matches!(jvm.flags.is_on("UseTLAB"), Ok(true)) {
        Some(
            "from samples, and without TLABs most allocation may be unseen; it goes to the thread's next sample",
        )
    } else {
        None
    }
}
