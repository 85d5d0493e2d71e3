//! A space of tiles as GCspy's streams.

use super::wire::{Messages, command, saturated};
use model::{MAX_TILES, TileKind, Tiles};
use store::TileSpace;

/// A tile's value where there is no figure. The visualiser draws it as an outline.
const UNKNOWN: i32 = -1;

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
}

impl Layout {
    pub fn new(id: u8, tiles: &Tiles) -> Self {
        let streams: &[_] = match tiles.is_heap {
            true => &[Stream::Used, Stream::Kind, Stream::Live, Stream::Allocated],
            false => &[Stream::Used, Stream::Kind],
        };
        Self { id, streams, tile_count: tile_count(tiles), tile_bytes: tiles.tile_bytes }
    }

    pub fn describe<'a>(&self, out: &'a mut Messages, tiles: &Tiles) -> &'a mut Messages {
        let driver = if tiles.is_heap { "heap" } else { "non-heap" };
        let tile_kib = kib(self.tile_bytes.into());
        let size = format!("Size: {tile_kib} KiB\n");
        out.short(self.id.into()).texts([&*tiles.name, driver, "Tile ", &size]);
        out.int(self.tile_count as i32).text("UNCOMMITTED").raw(&[u8::from(self.id == 0)]);
        out.short(self.streams.len());
        // The visualiser's legend fails on a narrower range.
        self.streams.iter().for_each(|stream| stream.describe(out, tile_kib.max(2)));
        let offsets = (0..self.tile_count as u64).map(|it| it * u64::from(self.tile_bytes));
        out.texts(offsets.map(|offset| format!(" at +{} KiB", offset >> 10)))
    }

    /// All that one event says of this space.
    pub fn update(&mut self, space: &TileSpace, info: &str) -> Messages {
        let (mut out, tiles) = (Messages::default(), &*space.tiles);
        if (self.tile_count, self.tile_bytes) != (tile_count(tiles), tiles.tile_bytes) {
            (self.tile_count, self.tile_bytes) = (tile_count(tiles), tiles.tile_bytes);
            out.command(command::SPACE, |out| self.describe(out, tiles));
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
        out.command(command::SPACE_INFO, |out| out.raw(&[self.id]).text(info));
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
    fn describe(self, out: &mut Messages, tile_kib: i32) {
        // The visualiser fails on a colour that is not one of its own sixteen.
        let (name, colour) = match self {
            Self::Used => ("Used", [0, 255, 255]),
            Self::Kind => ("Kind", [255, 255, 0]),
            Self::Live => ("Live", [0, 255, 0]),
            Self::Allocated => ("Allocated (estimate)", [255, 200, 0]),
        };
        let kinds: &[_] = if let Self::Kind = self { &TileKind::ALL } else { &[] };
        let (data_type, presentation, [min, max, outlined], unit) = match self {
            Self::Used => (INT_TYPE, PRESENT_PERCENT, [0, tile_kib, 0], " KiB"),
            Self::Kind => {
                (BYTE_TYPE, PRESENT_ENUM, [0, kinds.len() as i32 - 1, TileKind::Free as i32], "")
            }
            Self::Live | Self::Allocated => {
                (INT_TYPE, PRESENT_PLUS, [UNKNOWN, tile_kib, UNKNOWN], " KiB (-1: unknown)")
            }
        };
        out.raw(&[self as u8, data_type]).text(name).int(min).int(max).int(outlined).int(min);
        out.text(&format!("{name}: ")).text(unit);
        out.raw(&[presentation, PAINT_ZERO_AS_OUTLINE, 0]).raw(&colour);
        out.raw(&[kinds.len() as u8]).texts(kinds.iter().map(|kind| kind.name()));
    }
}

fn tile_count(tiles: &Tiles) -> usize {
    tiles.kinds.len().min(MAX_TILES)
}

/// Rounded up, so that only an empty tile reads 0.
fn kib(bytes: u64) -> i32 {
    saturated(bytes.div_ceil(1024))
}

fn controls(kinds: &[TileKind]) -> impl ExactSizeIterator<Item = u8> {
    kinds.iter().enumerate().map(|(tile, &kind)| {
        let state = if kind == TileKind::Uncommitted { CONTROL_UNUSED } else { CONTROL_USED };
        state | if kinds[tile.saturating_sub(1)] == kind { 0 } else { CONTROL_SEPARATOR }
    })
}
