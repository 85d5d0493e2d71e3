//! Holds a recording's events to what the analyses may assume of a live JVM's.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use model::{
    Event, HeapFrame, PoolChange, What,
    census::{self, Cells, Census},
    text::Name,
};
use std::{collections::HashSet, ops::Range};

/// From 1970, less a day for a clock that was never set, to 2200.
const SECONDS: Range<i64> = -86_400..7_258_118_400;
/// Of pools, collections and ages in one event.
const MAX_ITEMS: usize = 64;
/// Each label gets a row in a summary and series among the metrics. HotSpot has a few hundred.
const MAX_LABELS: usize = 4096;
const MAX_TILE_BYTES: u32 = 1 << 30;

#[derive(Default)]
pub struct Checker {
    labels: HashSet<(Name, Option<Name>)>,
    /// The name of each space in the first frame, and whether it is of the heap.
    spaces: Option<Vec<(Name, bool)>>,
}

fn few<T>(items: &[T]) -> Result<&[T]> {
    ensure!(items.len() <= MAX_ITEMS, "a list is longer than {MAX_ITEMS}");
    Ok(items)
}

pub fn check_time(time: Timestamp) -> Result<()> {
    ensure!(SECONDS.contains(&time.as_second()), "a time is not between 1970 and 2200");
    Ok(())
}

pub fn check_census(it: &Census, cells: &Cells) -> Result<()> {
    let lengths = [
        (it.classes.len(), census::MAX_CLASSES),
        (it.loaders.len(), census::MAX_LOADERS),
        (it.holders.len(), census::MAX_HOLDERS),
        (it.branches.len(), census::MAX_BRANCHES),
        (it.notes.len(), MAX_ITEMS),
        (cells.indices.len(), census::MAX_CELLS),
        (cells.classes.len().max(cells.holders.len()), census::MAX_SPREADS),
    ];
    let mut lengths =
        lengths.into_iter().chain(it.holders.iter().map(|it| (it.classes.len(), MAX_ITEMS)));
    ensure!(lengths.all(|(length, most)| length <= most), "a list of a census is too long");
    let columns = [&cells.objects, &cells.array_bytes, &cells.instance_bytes, &cells.references]
        .map(Vec::len);
    let mut columns = columns
        .into_iter()
        .chain(cells.classes.iter().chain(&cells.holders).map(|it| it.percents.len()));
    ensure!(
        columns.all(|it| it == cells.indices.len()),
        "the lists of a census's cells differ in length"
    );
    ensure!(cells.indices.is_sorted_by(|a, b| a < b), "a census's cells are out of order");
    let is_a_tree = (0..).zip(&it.branches).all(|(index, it)| it.parent < Some(index));
    ensure!(is_a_tree, "a branch of a census comes before its parent");
    Ok(())
}

impl Checker {
    pub fn check(&mut self, event: &Event) -> Result<()> {
        check_time(event.time)?;
        match &event.what {
            What::Pause(pause) => {
                self.labels(&pause.operation, &pause.cause, &pause.pools)?;
                few(&pause.collections)?
                    .iter()
                    .try_for_each(|it| self.labels(&it.collector, &it.cause, &it.pools))
            }
            What::Cycle(cycle) => self.labels(&cycle.collector, &cycle.cause, &cycle.pools),
            What::Pools { pools } => {
                few(pools)?.iter().try_for_each(|pool| self.label(&pool.name, &None))
            }
            What::Ages { bytes_by_age } => few(bytes_by_age).map(drop),
            What::Memory(footprint) => few(&footprint.native_sites).map(drop),
            What::Heap(frame) => self.frame(frame),
            _ => Ok(()),
        }
    }

    fn labels(&mut self, name: &Name, cause: &Option<Name>, pools: &[PoolChange]) -> Result<()> {
        self.label(name, cause)?;
        few(pools)?.iter().try_for_each(|pool| self.label(&pool.name, &None))
    }

    fn label(&mut self, name: &Name, cause: &Option<Name>) -> Result<()> {
        let label = (name.clone(), cause.clone());
        ensure!(
            self.labels.len() < MAX_LABELS || self.labels.contains(&label),
            "there are more than {MAX_LABELS} names of operations, causes and pools"
        );
        self.labels.insert(label);
        Ok(())
    }

    fn frame(&mut self, frame: &HeapFrame) -> Result<()> {
        ensure!(!frame.spaces.is_empty(), "a frame has no spaces");
        let all = frame.spaces.iter().map(|space| &space.tiles);
        for tiles in all.clone() {
            let (count, bytes) = (tiles.kinds.len(), tiles.tile_bytes);
            ensure!((1..=MAX_TILE_BYTES).contains(&bytes), "a space has tiles of {bytes} bytes");
            let live = tiles.live_bytes.as_ref().map_or(count, Vec::len);
            ensure!(
                [tiles.used_bytes.len(), live] == [count; 2],
                "a space's lists differ in length"
            );
        }
        let spaces = Vec::from_iter(all.map(|tiles| (tiles.name.clone(), tiles.is_heap)));
        let first = self.spaces.get_or_insert_with(|| spaces.clone());
        ensure!(*first == spaces, "a frame has other spaces than the first");
        Ok(())
    }
}
