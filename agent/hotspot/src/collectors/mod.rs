//! One module for each collector, and the choice among them.

mod contiguous;
pub mod g1;
mod movement;
mod parallel;
mod serial;
pub mod shenandoah;
pub mod z;

pub use movement::{mem_region, movement};

use crate::{Flags, Jvm, Release, formula::Formula, pools::PoolLayout, tiles::HeapMap};
use anyhow::{Result, bail};
use model::Collector;

pub fn chosen(flags: &Flags, release: Release) -> Result<Collector> {
    // A build has flags only for the collectors that are in it.
    let is_used = |name| flags.is_on(name).is_ok_and(|is_on| is_on);
    if is_used("UseZGC") {
        return Ok(Collector::Z { generational: flags.is_on("ZGenerational")? });
    }
    let by_flag = [
        ("UseParallelGC", Collector::Parallel),
        ("UseG1GC", Collector::G1),
        ("UseShenandoahGC", Collector::Shenandoah),
        ("UseConcMarkSweepGC", Collector::Cms),
        ("UseEpsilonGC", Collector::Epsilon),
        ("UseSerialGC", Collector::Serial),
    ];
    let other = if release.flags_its_collector() { Collector::Unknown } else { Collector::Serial };
    Ok(by_flag.into_iter().find(|(flag, _)| is_used(flag)).map_or(other, |(_, gc)| gc))
}

pub fn pools(jvm: &Jvm) -> Result<Vec<PoolLayout>> {
    let heap = jvm.static_word("Universe::_collectedHeap")?;
    match jvm.collector {
        Collector::Serial => serial::pools(jvm, heap),
        Collector::Parallel => parallel::pools(jvm),
        Collector::G1 => g1::pools(jvm, heap),
        Collector::Z { generational } => z::pools(jvm, heap, generational),
        Collector::Shenandoah => shenandoah::pools(jvm, heap),
        other => bail!("the heap of the {} collector is not read", other.name()),
    }
}

/// The figure that tells of promotion, where the old pool's growth does not.
pub fn promotion_gauge(jvm: &Jvm) -> Result<Option<Formula>> {
    match jvm.collector {
        Collector::Serial | Collector::Parallel => Ok(None),
        Collector::G1 => g1::tenured_bytes(jvm).map(Some),
        Collector::Z { generational: true } => z::promoted_by_last_cycle(jvm).map(Some),
        other => bail!("the heap of {} is not seen as generations", other.name()),
    }
}

pub fn heap_map(jvm: &Jvm, heap: u64) -> Result<Box<dyn HeapMap>> {
    Ok(match jvm.collector {
        Collector::Serial => Box::new(contiguous::tiles::Spaces::new(serial::spaces(jvm, heap)?)?),
        Collector::Parallel => Box::new(contiguous::tiles::Spaces::new(parallel::spaces(jvm)?)?),
        Collector::G1 => Box::new(g1::tiles::Regions::new(jvm, heap)?),
        Collector::Shenandoah => Box::new(shenandoah::tiles::Regions::new(jvm, heap)?),
        Collector::Z { generational } => Box::new(z::tiles::Pages::new(jvm, heap, generational)?),
        other => bail!("the heap of the {} collector is not read", other.name()),
    })
}

/// The size past which an object gets regions of its own.
pub fn humongous_bytes(jvm: &Jvm) -> Option<u64> {
    match jvm.collector {
        Collector::G1 => g1::region_bytes(jvm).ok().map(|it| it / 2),
        Collector::Shenandoah => shenandoah::region_bytes(jvm).ok(),
        _ => None,
    }
}
