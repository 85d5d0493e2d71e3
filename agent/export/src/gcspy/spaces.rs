//! A space of tiles as GCspy's streams.

use super::{
    objects,
    wire::{Messages, command, saturated},
};
use model::{MAX_TILES, TileKind, Tiles};
use store::{TileSpace, census::Kept};

/// A tile's value where there is no figure. The visualiser draws it as an outline.
pub const UNKNOWN: i32 = -1;

const BYTE_TYPE: u8 = 0;
const INT_TYPE: u8 = 2;
const PRESENT_PLUS: u8 = 1;
const PRESENT_PERCENT: u8 = 3;
const PRESENT_ENUM: u8 = 5;
const PAINT_ZERO_AS_OUTLINE: u8 = 1;
const CONTROL_USED: u8 = 1;
const CONTROL_UNUSED: u8 = 4;
const CONTROL_SEPARATOR: u8 = 8;

#[derive(Clone, Copy)]
enum Stream {
    Used,
    Kind,
    Live,
    Allocated,
}

/// What a client has been told of a space.
pub struct Layout {
    id: u8,
    /// The visualiser fails if these change.
    streams: &'static [Stream],
    tile_count: usize,
    tile_bytes: u32,
    /// How many streams of a census follow those.
    object_streams: usize,
    /// The id of the census that they were last sent for; 0 for none.
    census: Option<u64>,
}

/// What a client is told of a stream.
pub struct Description {
    name: String,
    /// The visualiser fails on one that is not among its own sixteen.
    colour: [u8; 3],
    data_type: u8,
    presentation: u8,
    /// The least value, the greatest, and the one that is drawn as an outline.
    range: [i32; 3],
    unit: &'static str,
}

impl Layout {
    pub fn new(id: u8, tiles: &Tiles) -> Self {
        let streams: &[_] = match tiles.is_heap {
            true => &[Stream::Used, Stream::Kind, Stream::Live, Stream::Allocated],
            false => &[Stream::Used, Stream::Kind],
        };
        let object_streams = if tiles.is_heap { objects::STREAMS } else { 0 };
        Self {
            id,
            streams,
            tile_count: tile_count(tiles),
            tile_bytes: tiles.tile_bytes,
            object_streams,
            census: None,
        }
    }

    pub fn describe<'a>(&self, out: &'a mut Messages, tiles: &Tiles) -> &'a mut Messages {
        let driver = if tiles.is_heap { "heap" } else { "non-heap" };
        let tile_kib = kib(self.tile_bytes.into());
        let size = format!("Size: {tile_kib} KiB\n");
        out.short(self.id.into()).texts([&*tiles.name, driver, "Tile ", &size]);
        out.int(self.tile_count as i32).text("UNCOMMITTED").raw(&[u8::from(self.id == 0)]);
        out.short(self.streams.len() + self.object_streams);
        let of_objects = (0..self.object_streams).map(|it| objects::describe(it, self.tile_bytes));
        let streams = self.streams.iter().map(|it| it.describe(tile_kib)).chain(of_objects);
        (0..).zip(streams).for_each(|(id, stream)| stream.write(id, out));
        let offsets = (0..self.tile_count as u64).map(|it| it * u64::from(self.tile_bytes));
        out.texts(offsets.map(|offset| format!(" at +{} KiB", offset >> 10)))
    }

    /// All that one event says of this space.
    pub fn update(&mut self, space: &TileSpace, census: Option<&Kept>, info: &str) -> Messages {
        let (mut out, tiles) = (Messages::default(), &*space.tiles);
        if (self.tile_count, self.tile_bytes) != (tile_count(tiles), tiles.tile_bytes) {
            (self.tile_count, self.tile_bytes) = (tile_count(tiles), tiles.tile_bytes);
            out.command(command::SPACE, |out| self.describe(out, tiles));
            self.census = None;
        }
        let id = census.map_or(0, |it| it.id);
        if self.census.replace(id) != Some(id) {
            let objects = census.and_then(|it| it.on_tiles(space));
            for stream in 0..self.object_streams {
                let ids = [self.id, (self.streams.len() + stream) as u8];
                let values = objects::values(stream, objects.as_ref(), self.tile_count);
                out.command(command::STREAM, |out| out.raw(&ids).int_array(&values));
                out.command(command::SUMMARY, |out| out.raw(&ids).int_array(&[]));
            }
        }
        let kinds = &tiles.kinds[..self.tile_count];
        for &stream in self.streams {
            let ids = [self.id, stream as u8];
            let summary = if let Stream::Kind = stream {
                let numbers = kinds.iter().map(|&kind| kind as u8);
                out.command(command::STREAM, |out| out.raw(&ids).byte_array(numbers));
                let mut counts = vec![0; TileKind::ALL.len()];
                kinds.iter().for_each(|&kind| counts[kind as usize] += 1);
                counts
            } else {
                let bytes = self.bytes_by_tile(stream, space);
                let values = Vec::from_iter(bytes.iter().map(|it| it.map_or(UNKNOWN, kib)));
                out.command(command::STREAM, |out| out.raw(&ids).int_array(&values));
                self.summary(stream, &bytes, kinds).unwrap_or_default()
            };
            out.command(command::SUMMARY, |out| out.raw(&ids).int_array(&summary));
        }
        out.command(command::SPACE_INFO, |out| {
            let legend =
                if self.object_streams > 0 { objects::legend(census) } else { String::new() };
            out.raw(&[self.id]).text(&format!("{info}{legend}"))
        });
        out.command(command::CONTROL, |out| out.raw(&[self.id]).byte_array(controls(kinds)));
        out
    }

    fn bytes_by_tile(&self, stream: Stream, space: &TileSpace) -> Vec<Option<u64>> {
        // The visualiser exits on a share above 100%.
        let within = |bytes: u32| u64::from(bytes.min(self.tile_bytes));
        let mut bytes = vec![None; self.tile_count];
        match (stream, &space.tiles.live_bytes, &space.allocation) {
            (Stream::Used, ..) => {
                let used = |tile| space.tiles.used_bytes.get(tile).copied().map_or(0, within);
                bytes = (0..self.tile_count).map(|tile| Some(used(tile))).collect();
            }
            (Stream::Live, Some(live), _) => {
                bytes.iter_mut().zip(live).for_each(|(bytes, live)| *bytes = live.map(within));
            }
            (Stream::Allocated, _, Some(allocation)) => {
                bytes.fill(Some(0));
                for it in allocation.iter().filter(|it| (it.tile as usize) < self.tile_count) {
                    bytes[it.tile as usize] = Some(it.bytes);
                }
            }
            _ => {}
        }
        bytes
    }

    /// `None` if no tile has a figure, or if the total is too large for the protocol.
    fn summary(&self, of: Stream, bytes: &[Option<u64>], kinds: &[TileKind]) -> Option<Vec<i32>> {
        let mut totals = vec![bytes.iter().flatten().copied().reduce(u64::saturating_add)?];
        if let Stream::Used = of {
            let committed = kinds.iter().filter(|&&kind| kind != TileKind::Uncommitted).count();
            totals.push(committed as u64 * u64::from(self.tile_bytes));
        }
        totals.into_iter().map(|total| total.div_ceil(1024).try_into().ok()).collect()
    }
}

impl Stream {
    fn describe(self, tile_kib: i32) -> Description {
        let sizes = |name: &str, colour| {
            Description::of_numbers(name.into(), colour, tile_kib, " KiB (-1: unknown)")
        };
        match self {
            Self::Used => Description {
                presentation: PRESENT_PERCENT,
                range: [0, tile_kib.max(2), 0],
                unit: " KiB",
                ..sizes("Used", [0, 255, 255])
            },
            Self::Kind => Description {
                data_type: BYTE_TYPE,
                presentation: PRESENT_ENUM,
                range: [0, TileKind::ALL.len() as i32 - 1, TileKind::Free as i32],
                unit: "",
                ..sizes("Kind", [255, 255, 0])
            },
            Self::Live => sizes("Live", [0, 255, 0]),
            Self::Allocated => sizes("Allocated (estimate)", [255, 200, 0]),
        }
    }
}

impl Description {
    pub fn of_numbers(name: String, colour: [u8; 3], max: i32, unit: &'static str) -> Self {
        // The visualiser's legend fails on a narrower range.
        Self {
            name,
            colour,
            data_type: INT_TYPE,
            presentation: PRESENT_PLUS,
            range: [UNKNOWN, max.max(2), UNKNOWN],
            unit,
        }
    }

    fn write(&self, id: u8, out: &mut Messages) {
        let Self { name, range: [min, max, outlined], .. } = self;
        let kinds: &[_] = if self.presentation == PRESENT_ENUM { &TileKind::ALL } else { &[] };
        out.raw(&[id, self.data_type]).text(name).int(*min).int(*max).int(*outlined).int(*min);
        out.text(&format!("{name}: ")).text(self.unit);
        out.raw(&[self.presentation, PAINT_ZERO_AS_OUTLINE, 0]).raw(&self.colour);
        out.raw(&[kinds.len() as u8]).texts(kinds.iter().map(|kind| kind.name()));
    }
}

fn tile_count(tiles: &Tiles) -> usize {
    tiles.kinds.len().min(MAX_TILES)
}

/// Rounded up, so that only an empty tile reads 0.
pub fn kib(bytes: u64) -> i32 {
    saturated(bytes.div_ceil(1024))
}

fn controls(kinds: &[TileKind]) -> impl ExactSizeIterator<Item = u8> {
    kinds.iter().enumerate().map(|(tile, &kind)| {
        let state = if kind == TileKind::Uncommitted { CONTROL_UNUSED } else { CONTROL_USED };
        state | if kinds[tile.saturating_sub(1)] == kind { 0 } else { CONTROL_SEPARATOR }
    })
}
