//! A frame as it is kept: compressed, as most tiles are like their neighbours.

use super::{SiteBytes, TileAllocation, TileFrame, TileSpace};
use crate::{
    Site,
    packing::{compress, decompress, pack, unpack},
};
use jiff::Timestamp;
use model::{Moment, Placement, TileKind, Tiles};
use std::{collections::HashMap, sync::Arc};

/// What the allocator adds to a block, and an `Arc` to its value.
const BLOCK_BYTES: usize = 32;
/// No tile is as large.
const UNKNOWN: u32 = u32::MAX;

pub struct KeptFrame {
    pub id: u64,
    pub time: Timestamp,
    pub moment: Moment,
    pub raced: bool,
    /// In all spaces; and those among them that have samples.
    pub tiles: usize,
    pub sampled_tiles: usize,
    pub probe_ns: u64,
    pub agent_ns: u64,
    skipped_frames: u64,
    spaces: Box<[Arc<KeptTiles>]>,
    /// An [`Allocations`], packed.
    allocation: Box<[u8]>,
    sites: Box<[Site]>,
}

/// For each space and each of its sampled tiles: the tile, its bytes, and its sites by number.
type Allocations = Vec<Option<Vec<(u32, u64, Vec<(usize, u64)>)>>>;

struct KeptTiles {
    /// With empty lists.
    head: Tiles,
    placement: Option<Placement>,
    count: usize,
    lists: Box<[u8]>,
}

impl KeptFrame {
    /// It shares the spaces that have not changed with the frame before.
    pub(super) fn new(frame: &TileFrame, before: Option<(&TileFrame, &Self)>) -> Self {
        let spaces = frame.spaces.iter().enumerate().map(|(index, space)| {
            let earlier =
                before.and_then(|(it, kept)| it.spaces.get(index).zip(kept.spaces.get(index)));
            match earlier {
                Some((it, kept))
                    if it.placement == space.placement
                        && (Arc::ptr_eq(&it.tiles, &space.tiles) || it.tiles == space.tiles) =>
                {
                    kept.clone()
                }
                _ => KeptTiles::new(space).into(),
            }
        });
        let (mut numbers, mut sites) = (HashMap::new(), Vec::new());
        let mut number = |site: &Site| {
            *numbers.entry(site.clone()).or_insert_with(|| {
                sites.push(site.clone());
                sites.len() - 1
            })
        };
        let allocation = Allocations::from_iter(frame.spaces.iter().map(|space| {
            let tiles = space.allocation.as_ref()?.iter().map(|tile| {
                let sites = tile.sites.iter().map(|it| (number(&it.site), it.bytes));
                (tile.tile, tile.bytes, sites.collect())
            });
            Some(tiles.collect())
        }));
        let &TileFrame { id, time, moment, raced, probe_ns, agent_ns, skipped_frames, .. } = frame;
        Self {
            id,
            time,
            moment,
            raced,
            tiles: frame.spaces.iter().map(|space| space.tiles.kinds.len()).sum(),
            sampled_tiles: allocation.iter().flatten().map(Vec::len).sum(),
            probe_ns,
            agent_ns,
            skipped_frames,
            spaces: spaces.collect(),
            allocation: pack(&allocation),
            sites: sites.into(),
        }
    }

    pub fn unpack(&self) -> TileFrame {
        let site =
            |(number, bytes): (usize, u64)| SiteBytes { site: self.sites[number].clone(), bytes };
        let spaces = self.spaces.iter().zip(unpack::<Allocations>(&self.allocation));
        let spaces = spaces.map(|(tiles, allocation)| TileSpace {
            tiles: tiles.unpack().into(),
            placement: tiles.placement,
            allocation: allocation.map(|tiles| {
                Vec::from_iter(tiles.into_iter().map(|(tile, bytes, sites)| TileAllocation {
                    tile,
                    bytes,
                    sites: sites.into_iter().map(site).collect(),
                }))
            }),
        });
        let &Self { id, time, moment, raced, probe_ns, agent_ns, skipped_frames, .. } = self;
        let spaces = spaces.collect();
        TileFrame { id, time, moment, raced, probe_ns, agent_ns, skipped_frames, spaces }
    }

    /// About the memory that it takes, without what it shares with `other`.
    pub(super) fn bytes_beside(&self, other: Option<&Self>) -> usize {
        let own = self.spaces.iter().enumerate().filter(|&(index, tiles)| {
            !other.and_then(|it| it.spaces.get(index)).is_some_and(|it| Arc::ptr_eq(it, tiles))
        });
        let own =
            own.map(|(_, tiles)| 2 * BLOCK_BYTES + size_of::<KeptTiles>() + tiles.lists.len());
        let lists = size_of_val(&*self.spaces) + self.allocation.len() + size_of_val(&*self.sites);
        4 * BLOCK_BYTES + size_of::<Self>() + lists + own.sum::<usize>()
    }
}

impl KeptTiles {
    fn new(TileSpace { tiles, placement, .. }: &TileSpace) -> Self {
        let mut lists = tiles.used_bytes.clone();
        lists.extend(tiles.kinds.iter().map(|&kind| kind as u32));
        lists.extend(tiles.live_bytes.iter().flatten().map(|bytes| bytes.unwrap_or(UNKNOWN)));
        let head = Tiles {
            name: tiles.name.clone(),
            kinds: Vec::new(),
            used_bytes: Vec::new(),
            live_bytes: tiles.live_bytes.as_ref().map(|_| Vec::new()),
            live_unavailable: tiles.live_unavailable.clone(),
            ..**tiles
        };
        Self {
            head,
            placement: *placement,
            count: tiles.kinds.len(),
            lists: compress(bytemuck::cast_slice(&lists)),
        }
    }

    fn unpack(&self) -> Tiles {
        let bytes = decompress(&self.lists);
        let mut numbers = bytes.as_chunks().0.iter().map(|&it| u32::from_ne_bytes(it));
        let mut tiles = self.head.clone();
        tiles.used_bytes.extend(numbers.by_ref().take(self.count));
        tiles.kinds.extend(numbers.by_ref().take(self.count).map(|it| TileKind::ALL[it as usize]));
        if let Some(live) = &mut tiles.live_bytes {
            live.extend(numbers.map(|bytes| (bytes != UNKNOWN).then_some(bytes)));
        }
        tiles
    }
}
