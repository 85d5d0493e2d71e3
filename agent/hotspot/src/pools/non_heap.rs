//! Metaspace and the code cache. vmStructs does not have their sizes, but getters do.

use super::{PoolLayout, flag_limit, virtual_extent};
use crate::{Jvm, formula::Formula, names};
use agent_ebpf::code::MAX_CODE_HEAPS;
use anyhow::{Context, Result, ensure};
use model::{Metadata, text::Name};
use process::Memory;

pub fn metaspace(jvm: &Jvm) -> Result<Vec<PoolLayout>> {
    if !jvm.symbols.has_internal {
        return metaspace_without_symbols(jvm);
    }
    // Before JDK 16 one getter serves both kinds: its argument is 0 for classes, 1 for the rest.
    let by_kind = "_ZN14MetaspaceUtils15committed_bytesEN9Metaspace|\
        _ZN12MetaspaceAux15committed_bytesEN9Metaspace";
    let committed = |kind: usize| {
        let counter = ["class", "nonclass"][kind];
        let counter = format!("metaspace::RunningCounters::committed_words_{counter}");
        let words = jvm.getter(&(names::mangled(&counter) + "v"), 0);
        words.map(|words| words * 8).or_else(|_| jvm.getter(by_kind, kind as u64))
    };
    let mut pools = vec![PoolLayout::new(
        Metadata::All.name(),
        metaspace_used(jvm)?,
        committed(0)? + committed(1)?,
        flag_limit(jvm, "MaxMetaspaceSize"),
    )];
    if jvm.flags.is_on("UseCompressedClassPointers")? {
        pools.push(PoolLayout::new(
            Metadata::Classes.name(),
            jvm.getter("_ZN24CompressedKlassSpacePool13used_in_bytesEv", 0)?,
            committed(0)?,
            flag_limit(jvm, "CompressedClassSpaceSize"),
        ));
    }
    Ok(pools)
}

fn metaspace_without_symbols(jvm: &Jvm) -> Result<Vec<PoolLayout>> {
    let service = jvm.service()?;
    let kinds =
        [(Metadata::All, "MaxMetaspaceSize"), (Metadata::Classes, "CompressedClassSpaceSize")];
    let pools =
        kinds.into_iter().filter(|it| service.has_pool(it.0.name())).map(|(kind, limit)| {
            let (used, committed) =
                (service.used(jvm, kind.name())?, service.committed(jvm, kind.name())?);
            Ok(PoolLayout::new(kind.name(), used, committed, flag_limit(jvm, limit)))
        });
    pools.collect()
}

/// The class space's bytes included.
pub fn metaspace_used(jvm: &Jvm) -> Result<Formula> {
    jvm.getter("_ZN13MetaspacePool13used_in_bytesEv", 0)
}

pub fn code_cache(jvm: &Jvm) -> Result<Vec<PoolLayout>> {
    let pool = |(name, heap): (Name, u64)| {
        let space = jvm.member(heap, "CodeHeap::_memory")?;
        let used = code_heap_used(jvm, heap)?;
        let limit = virtual_extent(jvm, space, "_boundary")?;
        Ok(PoolLayout::new(&name, used, virtual_extent(jvm, space, "")?, Some(limit)))
    };
    code_heaps(jvm)?.into_iter().map(pool).collect()
}

/// The name and address of each.
pub fn code_heaps(jvm: &Jvm) -> Result<Vec<(Name, u64)>> {
    if let Ok(only) = jvm.structs.field("CodeCache::_heap") {
        return Ok(vec![("Code Cache".into(), jvm.memory.word(only)?)]);
    }
    let words = jvm.structs.size_of("CodeHeap")? / 8;
    let heaps = jvm.short_list(jvm.structs.field("CodeCache::_heaps")?)?;
    // The map walks each of them.
    ensure!(heaps.len() <= MAX_CODE_HEAPS, "the JVM has {} code heaps", heaps.len());
    heaps
        .into_iter()
        .map(|heap| {
            Ok((names::first_string(jvm, heap, words).context("a code heap has no name")?, heap))
        })
        .collect()
}

pub fn code_heap_used(jvm: &Jvm, heap: u64) -> Result<Formula> {
    if jvm.symbols.has_internal {
        return jvm.getter("_ZNK8CodeHeap18allocated_capacityEv", heap);
    }
    let name = code_heaps(jvm)?.into_iter().find(|it| it.1 == heap).context("no such code heap")?.0;
    jvm.service()?.used(jvm, &name)
}
