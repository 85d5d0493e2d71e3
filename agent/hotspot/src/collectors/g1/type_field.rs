//! Finds the type in JDK 8's regions with no symbol: the only field whose values fit all of them.

use crate::Jvm;
use anyhow::{Context, Result};
use process::Memory;

/// JDK 8 makes about 2,048, unless their size is given.
const MAX_REGIONS: u64 = 8192;
const MAX_REGION_BYTES: u64 = 1024;
const FREE: u32 = 0;
const OLD: u32 = 8;
/// Eden, survivor, the two parts of a humongous object, and old.
const IN_USE: [u32; 5] = [2, 3, 4, 5, OLD];
/// A collection may be changing the regions meanwhile.
const TRIES: usize = 3;

pub fn by_values(jvm: &Jvm) -> Result<u64> {
    let found = (0..TRIES).map(|_| fitting(jvm)).find(|it| !matches!(it, Ok(None)));
    found.transpose()?.flatten().context("the type of a G1 region was not found")
}

fn fitting(jvm: &Jvm) -> Result<Option<u64>> {
    let (_, table) = super::region_table(jvm, jvm.static_word("Universe::_collectedHeap")?)?;
    let mut regions =
        vec![0u64; jvm.follow(table, "G1HeapRegionTable::_length")?.min(MAX_REGIONS) as usize];
    jvm.memory.read(
        jvm.follow(table, "G1HeapRegionTable::_base")?,
        bytemuck::cast_slice_mut(&mut regions),
    )?;
    let bounds = [
        jvm.structs.field("Space::_bottom")?,
        jvm.structs.field("G1OffsetTableContigSpace::_top")?,
    ];
    let mut fields =
        vec![0u32; jvm.structs.size_of("HeapRegion")?.min(MAX_REGION_BYTES) as usize / 4];
    // For each field: whether it has fitted so far, and in how many regions it has said "old".
    let mut verdicts = vec![(true, 0); fields.len()];
    let mut has_used = false;
    for region in regions.into_iter().filter(|&it| it != 0) {
        jvm.memory.read(region, bytemuck::cast_slice_mut(&mut fields))?;
        let [bottom, top] = bounds.map(|at| bytemuck::cast_slice::<_, u8>(&fields).word(at).ok());
        has_used |= top != bottom;
        for ((fits, old), value) in verdicts.iter_mut().zip(&fields) {
            *fits &= IN_USE.contains(value) || top == bottom && *value == FREE;
            *old += u64::from(*value == OLD);
        }
    }
    let mut found = Vec::from_iter((0..).zip(verdicts).filter(|(_, (fits, _))| *fits && has_used));
    if found.len() > 1 {
        let old = jvm.memory.number(super::old_region_count(jvm)?, 4)?;
        found.retain(|(_, (_, count))| *count == old);
    }
    Ok(<[_; 1]>::try_from(found).ok().map(|[(index, _)]| 4 * index))
}
