//! Puts allocation samples in the tiles that their objects lie in.

use crate::{Site, largest};
use jiff::{SignedDuration, Timestamp};
use model::{AllocationSample, CollectionKind, CycleKind, Event, Moment, Space, What};
use serde::{Serialize, Serializer, ser::SerializeStruct};
use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

const SITES_PER_TILE: usize = 3;
/// Past this many since a collection, the oldest samples are forgotten.
const MAX_SAMPLES: usize = 16_384;
const MAX_COLLECTIONS: usize = 1024;
/// How long after its moment a frame can arrive.
const LATE: SignedDuration = SignedDuration::from_secs(1);
/// A cycle's end and the frame after it are stamped this close together, in either order.
pub const OWN_END: SignedDuration = SignedDuration::from_micros(500);

#[derive(Debug, Serialize)]
pub struct TileAllocation {
    pub tile: u32,
    pub bytes: u64,
    /// The largest first.
    pub sites: Vec<SiteBytes>,
}

#[derive(Debug)]
pub struct SiteBytes {
    pub site: Site,
    pub bytes: u64,
}

#[derive(Default)]
pub(super) struct Allocated {
    samples: VecDeque<Arc<AllocationSample>>,
    /// When the latest collections ended.
    collections: VecDeque<Timestamp>,
}

impl Allocated {
    pub fn add(&mut self, event: &Event) {
        let duration_ns = match &event.what {
            What::AllocationSamples { samples } => {
                self.samples.extend(
                    samples
                        .iter()
                        .filter(|it| it.address.is_some() && it.weight_bytes > 0)
                        .cloned(),
                );
                self.samples.drain(..self.samples.len().saturating_sub(MAX_SAMPLES));
                return;
            }
            // The collections in it will have moved what was allocated before.
            What::Gap(_) => return self.samples.clear(),
            What::Pause(pause) if pause.kind.is_some_and(|it| it != CollectionKind::Phase) => {
                pause.duration_ns
            }
            What::Cycle(cycle) if cycle.kind != CycleKind::Mark => cycle.duration_ns,
            _ => return,
        };
        let Ok(ended) = event.time.checked_add(Duration::from_nanos(duration_ns)) else { return };
        self.collections.push_back(ended);
        // A frame that is still to come may need what was allocated since the first one kept.
        while self.collections.len() > MAX_COLLECTIONS
            || self.collections.get(2).is_some_and(|&third| ended.duration_since(third) > LATE)
        {
            self.collections.pop_front();
            while self.samples.pop_front_if(|it| it.time <= self.collections[0]).is_some() {}
        }
    }

    pub fn in_space(
        &self,
        space: &Space,
        time: Timestamp,
        moment: Moment,
    ) -> Option<Vec<TileAllocation>> {
        let placement = space.placement?;
        let (tile_bytes, tiles) =
            (u64::from(space.tiles.tile_bytes.max(1)), space.tiles.kinds.len() as u64);
        let margin = if moment == Moment::AfterCollection { OWN_END } else { SignedDuration::ZERO };
        let since =
            self.collections.iter().rfind(|&&ended| time.duration_since(ended) >= margin).copied();

        let mut by_tile = BTreeMap::<u64, HashMap<Site, u64>>::new();
        // Objects do not overlap, but those of a forged recording could each cover every tile.
        let mut spans_left = 4 * tiles;
        for sample in self.samples.iter().filter(|it| Some(it.time) > since && it.time <= time) {
            let start =
                sample.address.and_then(|it| (it & placement.mask).checked_sub(placement.start));
            let Some(start) = start.filter(|start| start / tile_bytes < tiles) else { continue };
            let size = sample.size_bytes.clamp(1, tiles * tile_bytes - start);
            let Some(left) = spans_left.checked_sub(size / tile_bytes) else { continue };
            spans_left = left;
            let weight_before = |offset: u64| {
                let part = offset.saturating_sub(start).min(size);
                (u128::from(sample.weight_bytes) * u128::from(part) / u128::from(size)) as u64
            };
            for tile in start / tile_bytes..=(start + size - 1) / tile_bytes {
                let part =
                    weight_before((tile + 1) * tile_bytes) - weight_before(tile * tile_bytes);
                let bytes = by_tile.entry(tile).or_default().entry(Site::of(sample)).or_default();
                *bytes = bytes.saturating_add(part);
            }
        }
        let listed = by_tile.into_iter().map(|(tile, sites)| {
            let bytes = sites.values().fold(0u64, |sum, &bytes| sum.saturating_add(bytes));
            let sites = sites.into_iter().map(|(site, bytes)| SiteBytes { site, bytes });
            let mut sites = largest(sites, SITES_PER_TILE, |site| site.bytes);
            sites.shrink_to_fit();
            TileAllocation { tile: tile as u32, bytes, sites }
        });
        Some(listed.collect())
    }
}

impl Serialize for SiteBytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("SiteBytes", 4)?;
        fields.serialize_field("site", &self.site.frame.to_string())?;
        fields.serialize_field("caller", &self.site.caller.as_ref().map(|it| it.to_string()))?;
        fields.serialize_field("class", &self.site.class)?;
        fields.serialize_field("bytes", &self.bytes)?;
        fields.end()
    }
}
