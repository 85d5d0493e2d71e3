//! Sends the heap's table to the agent at each end of a collection, while someone watches and the
//! budget allows.
//!
//! One thread of a JVM begins and ends collections at a time, so a scan has its map value to itself.
#![allow(unsafe_code)]

use crate::{
    kernel::{self, CAPACITY, Hit, ON_DEMAND, Target, now_ns},
    subprograms,
};
use agent_ebpf::Peek;
use agent_ebpf::tiles::{
    Budget, PartHeader, ROUNDS, ROWS_PER_PART, Row, Scan, TILE_RING_BYTES, edge, fate,
};
use aya_ebpf::{
    macros::map,
    maps::{HashMap, RingBuf},
};

const PARTS_PER_WAKE_UP: u32 = 128;

#[map]
static TILES: RingBuf = RingBuf::with_byte_size(TILE_RING_BYTES, 0);
#[map]
static SCANS: HashMap<u32, Scan> = HashMap::with_max_entries(CAPACITY.scans, ON_DEMAND);
/// A bit for each edge that is watched.
#[map]
static WATCHED: HashMap<u32, u32> = HashMap::with_max_entries(CAPACITY.scans, ON_DEMAND);

uprobe!(scan_heap, |ctx| reach(&Hit::new(ctx)?));

#[inline(always)]
pub fn scan(target: u32) -> Option<&'static mut Scan> {
    // SAFETY: the value outlives this run, and any bytes are valid in it.
    SCANS.get_ptr_mut(target).map(|scan| unsafe { &mut *scan })
}

#[inline(always)]
fn reach(hit: &Hit) -> Option<()> {
    let target = hit.cookie.target;
    let scan = scan(target)?;
    let (edge, manager) = (hit.fetch(0)? as u32, hit.fetch(1)?);
    let place = scan.managers.iter().position(|&known| known == manager)? % 4;
    let overlaps = scan.collecting & !(1 << place);
    scan.collecting = overlaps | u32::from(edge == edge::BEGIN) << place;
    // SAFETY: the value is copied at once.
    let watched = unsafe { WATCHED.get(target) }.copied().unwrap_or(0);
    let began_ns = now_ns();
    // Collections are counted while nobody watches too, so that the odds are right from the start.
    let fate = if edge == edge::BEGIN {
        let kind = Budget::kind(place as u32, Target.peek(scan.cause).unwrap_or(0));
        let fate = match (scan.budget.begin(kind, began_ns), watched) {
            (_, 0) => fate::UNWATCHED,
            (true, _) => fate::TAKEN,
            (false, _) => fate::SKIPPED,
        };
        (scan.kinds[place], scan.fates[place]) = (kind, fate);
        fate
    } else {
        scan.budget.end(scan.kinds[place], began_ns);
        core::mem::take(&mut scan.fates[place])
    };
    match fate {
        _ if watched >> (edge & 1) & 1 == 0 => {}
        fate::SKIPPED => scan.skipped_frames += 1,
        fate::LOST => scan.lost_frames += 1,
        fate::TAKEN => {
            let skipped_frames = scan.skipped_frames;
            scan.part.header = PartHeader {
                target,
                number: 0,
                began_ns,
                ended_ns: 0,
                edge,
                overlaps,
                skipped_frames,
            };
            take(scan);
            // The frame after a collection is of little use without the one before it.
            if scan.has_failed != 0 && edge == edge::BEGIN {
                scan.fates[place] = fate::LOST;
            }
        }
        _ => {}
    }
    Some(())
}

#[inline(always)]
fn take(scan: &mut Scan) {
    (scan.row_count, scan.has_failed) = (0, 0);
    scan.cursor.begin(&scan.table, &Target);
    for _ in 0..ROUNDS {
        if !subprograms::scan_round(scan) {
            break;
        }
    }
    scan.has_failed |= u64::from(!scan.is_over());
    if scan.has_failed == 0 {
        scan.part.header.ended_ns = now_ns();
        send(scan);
    }
    let cost_ns = now_ns().saturating_sub(scan.part.header.began_ns);
    scan.budget.pay(cost_ns);
    scan.lost_frames += scan.has_failed;
    scan.lost_ns += scan.has_failed * cost_ns;
}

#[inline(always)]
fn send(scan: &mut Scan) {
    // Most parts of a long scan wake nobody.
    let PartHeader { number, ended_ns, .. } = scan.part.header;
    let may_wake = ended_ns != 0 || number % PARTS_PER_WAKE_UP == 0;
    let wake_past = if may_wake { TILE_RING_BYTES / 4 } else { u32::MAX };
    let length = size_of::<PartHeader>() + scan.row_count as usize * size_of::<Row>();
    scan.has_failed |= u64::from(kernel::send(&TILES, wake_past, &scan.part, length).is_none());
    scan.part.header.number += 1;
    scan.row_count = 0;
}

/// Returns whether there is more to scan.
#[inline(always)]
pub fn step(scan: &mut Scan) -> bool {
    match scan.cursor.step(&scan.table, &Target) {
        None => scan.has_failed = 1,
        Some(None) => {}
        Some(Some(row)) => {
            scan.part.rows[scan.row_count as usize % ROWS_PER_PART] = row;
            scan.row_count += 1;
            if scan.row_count >= ROWS_PER_PART as u32 {
                send(scan);
            }
        }
    }
    !scan.is_over()
}
