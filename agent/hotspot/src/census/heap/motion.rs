//! The words of the VM that tell whether objects are moving, or have moved.

use crate::{Jvm, collectors::z::pointers::Pointers, names::mangled};
use anyhow::{Context, Result, ensure};
use model::Collector;
use process::Memory;
use std::time::Instant;

/// Those of [`Reading`], and one for each of ZGC's forwarding tables.
const MAX_SIGNS: usize = 7;

pub struct Motion {
    addresses: [u64; 5],
    /// For Shenandoah: by how much its count of stops grows with each.
    per_stop: Option<u32>,
    /// Whether the flag that a full collection clears after its marking is known.
    pub is_flagged: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Reading {
    pub is_stopped: bool,
    pub collections: u32,
    pub full_collections: u32,
    /// ZGC's colour. For Shenandoah a count of stops, and a word that changes at the end of each.
    /// For the others that flag.
    pub own: [u32; 2],
}

/// As long as these words keep their values, nothing has moved.
#[derive(Clone)]
pub struct Signs {
    addresses: Vec<u64>,
    masks: [u32; MAX_SIGNS],
    values: [u32; MAX_SIGNS],
    pub until: Option<Instant>,
}

impl Reading {
    pub fn is_marking(self) -> bool {
        self.own[0] != 0
    }
}

impl Motion {
    pub fn new(jvm: &Jvm, heap: u64, z: Option<&Pointers>) -> Result<Self> {
        let flag =
            jvm.member(heap, "CollectedHeap::_is_stw_gc_active|CollectedHeap::_is_gc_active")?;
        let count = jvm.member(heap, "CollectedHeap::_total_collections")?;
        // The table is filled while the stacks are marked from, and closed before they are adjusted.
        let marking = jvm
            .symbol(&mangled("DerivedPointerTable::_active"))
            .ok()
            .filter(|_| !jvm.collector.is_concurrent());
        let (own, per_stop) = match jvm.collector {
            Collector::Shenandoah => stops(jvm).map(|(own, per_stop)| (own, Some(per_stop)))?,
            _ => ([z.map(Pointers::colour_sign).or(marking).unwrap_or(count); 2], None),
        };
        // vmStructs leaves out the count of full collections, which has always come next.
        let full_count = count.wrapping_add(4);
        ensure!(
            jvm.structs.has_room("CollectedHeap", full_count.wrapping_sub(heap))
                && jvm.memory.number(full_count, 4)? <= jvm.memory.number(count, 4)?,
            "this build's count of full collections was not found"
        );
        Ok(Self {
            addresses: [flag, count, full_count, own[0], own[1]],
            per_stop,
            is_flagged: marking.is_some(),
        })
    }

    /// `more` are watched as well.
    pub fn read(&self, memory: &dyn Memory, more: &[u64]) -> Result<(Reading, Signs)> {
        let addresses = [&self.addresses, more].concat();
        // A flag is a byte.
        let is_flag = |at| at == 0 || self.is_flagged && matches!(at, 3 | 4);
        let masks = std::array::from_fn(|at| if is_flag(at) { 0xff } else { u32::MAX });
        let values =
            values(memory, &addresses, masks).context("the JVM's memory can no longer be read")?;
        let [flag, collections, full_collections, first, second, ..] = values;
        let reading =
            Reading { is_stopped: flag != 0, collections, full_collections, own: [first, second] };
        Ok((reading, Signs { addresses, masks, values, until: None }))
    }

    /// A concurrent collector counts a cycle at its start, long before it moves anything.
    pub fn has_moved(&self, before: Reading, now: Reading, z: Option<&Pointers>) -> bool {
        let collections = now.collections.wrapping_sub(before.collections);
        match (z, self.per_stop) {
            (Some(z), _) => collections > 1 || z.has_relocated(before.own[0], now.own[0]),
            (_, Some(per_stop)) => now.own[0].wrapping_sub(before.own[0]) > per_stop,
            _ => collections > 0 || before.is_stopped,
        }
    }
}

/// Shenandoah begins to move objects in a stop, and counts nothing else there.
fn stops(jvm: &Jvm) -> Result<([u64; 2], u32)> {
    let counter = |name| jvm.perfdata.address(&format!("sun.rt.{name}"));
    match counter("safepoints").zip(counter("safepointTime")) {
        Some((count, time)) => Ok(([count, time], 1)),
        None => Ok(([jvm.symbol(&mangled("SafepointSynchronize::_safepoint_counter"))?; 2], 2)),
    }
}

impl Signs {
    pub fn hold(&self, memory: &dyn Memory) -> bool {
        values(memory, &self.addresses, self.masks) == Some(self.values)
            && self.until.is_none_or(|until| Instant::now() < until)
    }
}

fn values(
    memory: &dyn Memory,
    addresses: &[u64],
    masks: [u32; MAX_SIGNS],
) -> Option<[u32; MAX_SIGNS]> {
    let mut values = [0u32; MAX_SIGNS];
    let room = bytemuck::cast_slice_mut(values.get_mut(..addresses.len())?);
    memory.gather(addresses, 4, room).is_empty().then_some(())?;
    Some(std::array::from_fn(|at| values[at] & masks[at]))
}
