//! The streams that a census gives. They are sent when they change.

use super::{
    spaces::{Description, UNKNOWN, kib},
    wire::saturated,
};
use store::census::{Kept, ObjectTiles, Whereabouts};

/// So many of the largest classes have a stream each, and as many holders.
const CHOICES: usize = 3;
pub const STREAMS: usize = 3 + 2 * CHOICES;

/// A tile is drawn as full from one object, or reference, in so many bytes.
const DENSE_BYTES: u32 = 32;

pub fn describe(stream: usize, tile_bytes: u32) -> Description {
    let (name, colour) = match stream {
        0 => ("Objects".into(), [255, 0, 255]),
        1 => ("Arrays".into(), [255, 200, 0]),
        2 => ("References into it".into(), [255, 0, 0]),
        _ if stream < 3 + CHOICES => (format!("Class {} (estimate)", stream - 2), [0, 255, 0]),
        _ => (format!("Holder {} (estimate)", stream - 2 - CHOICES), [255, 255, 0]),
    };
    let (max, unit) = match stream {
        0 | 2 => (saturated(tile_bytes / DENSE_BYTES), " (-1: no census)"),
        1 => (100, "% of reachable bytes (-1: none)"),
        _ => (kib(tile_bytes.into()), " KiB (-1: no census)"),
    };
    Description::of_numbers(name, colour, max, unit)
}

pub fn values(stream: usize, tiles: Option<&ObjectTiles>, count: usize) -> Vec<i32> {
    let counts = |values: &[u32]| Vec::from_iter(values.iter().map(|&it| saturated(it)));
    let sizes = |it: &Whereabouts| Vec::from_iter(it.bytes.iter().map(|&it| kib(it.into())));
    let share = |(&arrays, &instances): (&u32, &u32)| {
        (100 * u64::from(arrays))
            .checked_div(u64::from(arrays) + u64::from(instances))
            .map_or(UNKNOWN, saturated)
    };
    let values = tiles.and_then(|tiles| match stream {
        0 => Some(counts(&tiles.objects)),
        1 => Some(tiles.array_bytes.iter().zip(&tiles.instance_bytes).map(share).collect()),
        2 => Some(counts(&tiles.references)),
        _ if stream < 3 + CHOICES => tiles.classes.get(stream - 3).map(sizes),
        _ => tiles.holders.get(stream - 3 - CHOICES).map(sizes),
    });
    let mut values = values.unwrap_or_default();
    values.resize(count, UNKNOWN);
    values
}

/// The protocol fixes the streams' names, so this says what they stand for.
pub fn legend(census: Option<&Kept>) -> String {
    let Some(Kept { time, census, .. }) = census else {
        return "No census has been taken\n".into();
    };
    let kinds = [("Class", &census.cells.classes), ("Holder", &census.cells.holders)];
    let lines = kinds.into_iter().flat_map(|(kind, spreads)| {
        (1..)
            .zip(spreads.iter().take(CHOICES))
            .map(move |(rank, it)| format!("{kind} {rank}: {}\n", it.name))
    });
    format!("Objects are as at the census of {time:.0}\n{}", String::from_iter(lines))
}
