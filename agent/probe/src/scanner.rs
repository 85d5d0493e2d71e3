//! The maps of the program that copies the heap's table at collections.

use super::{
    Attachment,
    clock::monotonic_ns,
    maps::{Bytes, SharedMaps, take_map},
    ring::{Ring, head},
};
use agent_ebpf::tiles::{PartHeader, Row, Scan, TILE_RING_BYTES};
use anyhow::Result;
use aya::Ebpf;
use bytemuck::{cast, pod_read_unaligned};
use std::collections::HashMap;

/// The tag of a scan's last part.
const LAST: u32 = 1;

pub struct Scanner {
    pub(super) ring: Ring,
    maps: SharedMaps,
    /// By target: the number of the part that is due, and the rows so far.
    unfinished: HashMap<u32, (u32, Vec<Row>)>,
    /// By target: the scans whose last part came, but not all before it.
    torn: HashMap<u32, u64>,
}

impl Scanner {
    pub(super) fn new(ebpf: &mut Ebpf, maps: &SharedMaps) -> Result<Self> {
        let ring = Ring::new(
            take_map(ebpf, "TILES")?,
            TILE_RING_BYTES,
            |record| {
                head(record).map(|part: PartHeader| {
                    (part.target, if part.ended_ns == 0 { 0 } else { LAST })
                })
            },
            |_| false,
        )?;
        Ok(Self::reading(ring, maps))
    }

    pub(super) fn share(&self) -> Result<Self> {
        Ok(Self::reading(self.ring.share()?, &self.maps))
    }

    fn reading(ring: Ring, maps: &SharedMaps) -> Self {
        Self { ring, maps: maps.clone(), unfinished: HashMap::new(), torn: HashMap::new() }
    }

    pub fn add(&mut self, attachment: &Attachment, mut scan: Scan) -> Result<()> {
        scan.budget.paid_ns = monotonic_ns();
        self.ring.claim(attachment.target);
        Ok(self.maps.lock().scans.insert(attachment.target, cast::<_, Bytes<_>>(scan), 0)?)
    }

    /// `edges` has a bit for each edge of a collection that is to be scanned.
    pub fn watch(&mut self, attachment: &Attachment, edges: u32) -> Result<()> {
        self.ring.open()?;
        Ok(self.maps.lock().watched.insert(attachment.target, edges, 0)?)
    }

    pub fn state(&self, &Attachment { target, .. }: &Attachment) -> Result<Scan> {
        let mut scan: Scan = cast(self.maps.lock().scans.get(&target, 0)?);
        scan.lost_frames += self.ring.dropped().count(target, |tag| tag == LAST);
        scan.lost_frames += self.torn.get(&target).unwrap_or(&0);
        Ok(scan)
    }

    /// Hands over the scans that are whole, in order, at most a ring's worth.
    pub fn drain(&mut self, mut each: impl FnMut(PartHeader, Vec<Row>)) {
        let has_dropped = self.ring.drain(|record, _| {
            let Some(header) = head::<PartHeader>(record) else { return };
            // The kernel counts a scan that it gave up. What it sent of that one is dropped here.
            let earlier = self.unfinished.remove(&header.target).filter(|_| header.number > 0);
            let (due, mut all) = earlier.unwrap_or_default();
            if header.number != due {
                return *self.torn.entry(header.target).or_default() +=
                    u64::from(header.ended_ns != 0);
            }
            let rows = record[size_of::<PartHeader>()..].chunks_exact(size_of::<Row>());
            all.extend(rows.map(pod_read_unaligned::<Row>));
            match header.ended_ns {
                0 => _ = self.unfinished.insert(header.target, (due + 1, all)),
                _ => each(header, all),
            }
        });
        // The part that is due may come, but of a later scan.
        if has_dropped {
            self.unfinished.clear();
        }
    }
}
