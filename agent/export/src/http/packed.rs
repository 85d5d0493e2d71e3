//! Frames in little room: lists of tiles as runs, and each site named once.

use jiff::Timestamp;
use model::{Moment, TileKind, text::Name};
use serde::{
    Serialize, Serializer,
    ser::{SerializeSeq, SerializeStruct},
};
use std::{cell::RefCell, collections::HashMap, sync::Arc};
use store::{KeptFrame, Site, TileAllocation, TileFrame, TileSpace};

/// Is packed as it is encoded, a frame at a time.
pub struct Packed(pub Vec<Arc<KeptFrame>>);

/// Names its sites in the second as it is encoded.
struct Frames<'a>(&'a [Arc<KeptFrame>], RefCell<Sites>);

#[derive(Serialize)]
struct Frame<'a> {
    id: u64,
    time: Timestamp,
    moment: Moment,
    raced: bool,
    probe_ns: u64,
    agent_ns: u64,
    spaces: Vec<Space<'a>>,
}

#[derive(Serialize)]
struct Space<'a> {
    name: &'a str,
    is_heap: bool,
    tile_bytes: u32,
    raced: bool,
    kinds: Runs<'a, TileKind>,
    used_bytes: Runs<'a, u32>,
    live_bytes: Option<Runs<'a, Option<u32>>>,
    live_unavailable: Option<&'a str>,
    allocation: Option<Vec<Allocation>>,
}

/// A tile, its bytes, and the number and bytes of each of its top sites.
type Allocation = (u32, u64, Vec<(usize, u64)>);

/// Is encoded as pairs of a value and how often it repeats.
struct Runs<'a, T>(&'a [T]);

#[derive(Default)]
struct Sites {
    numbers: HashMap<Site, usize>,
    names: Vec<SiteName>,
}

#[derive(Serialize)]
struct SiteName {
    site: String,
    caller: Option<String>,
    class: Name,
}

impl Serialize for Packed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let frames = Frames(&self.0, RefCell::default());
        let mut fields = serializer.serialize_struct("Packed", 2)?;
        fields.serialize_field("frames", &frames)?;
        fields.serialize_field("sites", &frames.1.borrow().names)?;
        fields.end()
    }
}

impl Serialize for Frames<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut sites, mut list) = (self.1.borrow_mut(), serializer.serialize_seq(None)?);
        for frame in self.0.iter().map(|kept| kept.unpack()) {
            let TileFrame { id, time, moment, raced, probe_ns, agent_ns, .. } = frame;
            let spaces = frame.spaces.iter().map(|space| Space::new(space, &mut sites)).collect();
            list.serialize_element(&Frame { id, time, moment, raced, probe_ns, agent_ns, spaces })?;
        }
        list.end()
    }
}

impl<'a> Space<'a> {
    fn new(TileSpace { tiles, allocation, .. }: &'a TileSpace, sites: &mut Sites) -> Self {
        Self {
            name: &tiles.name,
            is_heap: tiles.is_heap,
            tile_bytes: tiles.tile_bytes,
            raced: tiles.raced,
            kinds: Runs(&tiles.kinds),
            used_bytes: Runs(&tiles.used_bytes),
            live_bytes: tiles.live_bytes.as_deref().map(Runs),
            live_unavailable: tiles.live_unavailable.as_deref(),
            allocation: allocation.as_ref().map(|it| it.iter().map(|it| sites.pack(it)).collect()),
        }
    }
}

impl Sites {
    fn pack(&mut self, tile: &TileAllocation) -> Allocation {
        let sites = tile.sites.iter().map(|it| (self.number(&it.site), it.bytes));
        (tile.tile, tile.bytes, sites.collect())
    }

    fn number(&mut self, site: &Site) -> usize {
        *self.numbers.entry(site.clone()).or_insert_with(|| {
            let caller = site.caller.as_ref().map(|caller| caller.to_string());
            self.names.push(SiteName {
                site: site.frame.to_string(),
                caller,
                class: site.class.clone(),
            });
            self.names.len() - 1
        })
    }
}

impl<T: PartialEq + Serialize> Serialize for Runs<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.chunk_by(T::eq).map(|run| (&run[0], run.len())))
    }
}
