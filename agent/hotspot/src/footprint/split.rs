//! Shares the resident bytes out among the parts.
//!
//! The heap and mapped buffers can be vast, so their pages are never looked at: they are what the
//! other parts leave of the kernel's totals.

use super::places::{Claims, Places};
use model::{Collector, Footprint, Part};
use process::{
    Mapping,
    residency::{Region, Residency, Totals},
};
use std::{collections::BTreeMap, os::unix::ffi::OsStrExt};

/// Of address space, in one split: that takes some 100 ms.
const MAX_SCANNED_BYTES: u64 = 64 << 30;

/// In the paths of files that the VM and the C library share with other processes.
const NOT_BUFFERS: [&str; 6] =
    ["/lib/modules", ".jar", "/hsperfdata_", "/gconv/", "/locale/", "/SYSV"];

#[derive(Default)]
pub struct Scan {
    parts: BTreeMap<Part, u64>,
    /// Those among them that are the pages of files.
    file_bytes: u64,
    has_buffers: bool,
}

fn has_in_path(file: &Mapping, text: &str) -> bool {
    file.path.as_os_str().as_bytes().windows(text.len()).any(|it| it == text.as_bytes())
}

/// What a mapping is where nothing has claimed it.
fn part_of(region: &Region) -> Part {
    match &region.file {
        None => Part::Malloc,
        Some(file) if has_in_path(file, "/memfd:java_heap") => Part::Heap,
        Some(file) if file.is_shared && !NOT_BUFFERS.iter().any(|it| has_in_path(file, it)) => {
            Part::MappedBuffers
        }
        Some(_) => Part::Files,
    }
}

impl Scan {
    pub fn of(regions: &[Region], claims: &Claims, residency: &mut Residency) -> Self {
        let pieces = regions.iter().flat_map(|region| {
            let pieces = claims.cut(region.addresses.clone()).into_iter();
            pieces.map(move |(addresses, claim)| (region, addresses, claim))
        });
        // Under -XX:AllocateHeapAt the heap's pages are a file's too, so only one can be the rest.
        let is_heap_in_file = pieces.clone().any(|(region, _, claim)| {
            claim == Some(Part::Heap) && part_of(region) == Part::MappedBuffers
        });
        let (mut scan, mut room) = (Self::default(), MAX_SCANNED_BYTES);
        for (region, addresses, claim) in pieces {
            // The archive of classes can have a table's size.
            let claim = claim.filter(|&it| it != Part::GcTables || region.file.is_none());
            match claim.unwrap_or_else(|| part_of(region)) {
                Part::Heap => {}
                Part::MappedBuffers if !is_heap_in_file => scan.has_buffers = true,
                part => {
                    let Some(left) = room.checked_sub(addresses.end - addresses.start) else {
                        continue;
                    };
                    let pages = residency.count(addresses);
                    *scan.parts.entry(part).or_default() += pages.own_bytes + pages.file_bytes;
                    (room, scan.file_bytes) = (left, scan.file_bytes + pages.file_bytes);
                }
            }
        }
        scan
    }

    /// `heap_bytes` is what the heap has committed.
    pub fn parts(
        mut self,
        totals: &Totals,
        places: &Places,
        heap_bytes: Option<u64>,
    ) -> BTreeMap<Part, u64> {
        let is_z = matches!(places.collector, Collector::Z { .. });
        let files = totals.files + if is_z { 0 } else { totals.shared };
        let buffers = if self.has_buffers { files.saturating_sub(self.file_bytes) } else { 0 };
        *self.parts.entry(Part::MappedBuffers).or_default() += buffers;
        let rest = totals.resident.saturating_sub(self.parts.values().sum());
        let mut heap = rest.min(places.max_heap_bytes);
        if places.collector == (Collector::Z { generational: false }) {
            heap = heap.min(heap_bytes.unwrap_or(heap));
            self.parts.insert(Part::HeapAliases, rest - heap);
        }
        self.parts.insert(Part::Heap, heap);
        self.parts
    }
}

/// Takes the direct buffers out of malloc, and makes the parts add up to the kernel's figure.
pub fn settle(footprint: &mut Footprint) {
    let parts = &mut footprint.parts;
    parts.remove(&Part::Malloc);
    let mut left = footprint.resident_bytes;
    let mut take = |wanted: u64| {
        let bytes = wanted.min(left);
        left -= bytes;
        bytes
    };
    parts.values_mut().for_each(|bytes| *bytes = take(*bytes));
    // The JDK fills each with zeros, so all of it is resident.
    parts.extend(footprint.direct_buffers.map(|it| (Part::DirectBuffers, take(it.used_bytes))));
    parts.insert(Part::Malloc, left);
}
