//! Makes frames of tiles from the VM's own tables of its heap, code cache and metaspace.

mod canvas;
#[doc(hidden)]
pub mod code_cache;
mod grid;
#[doc(hidden)]
pub mod metaspace;
mod off_heap;

pub(crate) use canvas::{Canvas, tile_size};
pub(crate) use grid::Grid;

use crate::{Jvm, Remote, collectors::heap_map};
use agent_ebpf::tiles::{
    Cursor, Fields, PartHeader, ROUNDS, Row, STEPS_PER_ROUND, Scan, Table, edge,
};
use anyhow::{Context, Error, Result};
use bytemuck::Zeroable;
use model::{Figure, HeapFrame, Moment, Placement, Space, TileKind, Tiles};
use off_heap::OffHeap;
use process::{AddressSpace, Memory};
use std::{sync::Arc, time::Instant};

/// How one collector lays out its heap.
pub(crate) trait HeapMap: Send {
    fn table(&self) -> Table;

    /// `is_marking` says that counts of live bytes are only partly made.
    fn draw(&mut self, rows: &[Row], is_marking: bool) -> Vec<Drawn>;
}

/// A space whose tiles are not shared yet.
pub(crate) struct Drawn {
    pub placement: Placement,
    pub tiles: Tiles,
}

pub struct Mapper {
    heap: Option<Box<dyn HeapMap>>,
    off_heap: Vec<OffHeap>,
    /// The memory managers whose collections get frames.
    pub(super) managers: [u64; 4],
    is_concurrent: bool,
    heap_address: u64,
    cause_address: u64,
    lost_frames: u64,
    /// The addresses of a flag that is set during a collection's pause, and of a count of pauses.
    stop_signs: Option<(u64, u64)>,
}

impl Mapper {
    /// `None` if no space can be read. `lacks` is told of each that cannot.
    pub fn new(jvm: &Jvm, mut lacks: impl FnMut(Figure, Error)) -> Option<Self> {
        let heap_address = jvm.static_word("Universe::_collectedHeap").unwrap_or(0);
        let heap = heap_map(jvm, heap_address).map_err(|why| lacks(Figure::HeapTiles, why)).ok();
        let others = [
            (Figure::CodeTiles, code_cache::spaces(jvm)),
            (Figure::MetaspaceTiles, metaspace::spaces(jvm)),
        ];
        let others = others.map(|(figure, spaces)| spaces.map_err(|why| lacks(figure, why)));
        let off_heap = Vec::from_iter(others.into_iter().flatten().flatten());
        (heap.is_some() || !off_heap.is_empty()).then(|| Self {
            heap,
            off_heap,
            managers: [u64::MAX; 4],
            is_concurrent: jvm.collector.is_concurrent(),
            heap_address,
            cause_address: jvm.member(heap_address, "CollectedHeap::_gc_cause").unwrap_or(0),
            lost_frames: 0,
            stop_signs: stop_signs(jvm, heap_address).ok(),
        })
    }

    pub(super) fn has_heap(&self) -> bool {
        self.heap.is_some()
    }

    /// Whether its collections are cycles beside the application.
    pub(super) fn is_concurrent(&self) -> bool {
        self.is_concurrent
    }

    /// What the kernel starts with.
    pub fn scan(&self) -> Scan {
        let table = self.heap.as_ref().map(|heap| heap.table()).unwrap_or_default();
        Scan { table, managers: self.managers, cause: self.cause_address, ..Scan::zeroed() }
    }

    /// The frame of a scan that a probe made.
    pub fn at_collection(
        &mut self,
        memory: &AddressSpace,
        header: &PartHeader,
        rows: &[Row],
    ) -> HeapFrame {
        let began = Instant::now();
        let raced = header.overlaps != 0;
        let heap = self.heap.as_mut().map(|heap| heap.draw(rows, raced)).unwrap_or_default();
        let moment = match header.edge {
            edge::BEGIN => Moment::BeforeCollection,
            _ => Moment::AfterCollection,
        };
        let frame = self.frame(memory, moment, heap, raced, began);
        HeapFrame { probe_ns: header.ended_ns.saturating_sub(header.began_ns), ..frame }
    }

    /// Reads a frame while the JVM runs. `None` if the heap cannot be read.
    pub fn now(&mut self, memory: &AddressSpace, is_collecting: bool) -> Option<HeapFrame> {
        let frame = self.read(memory, is_collecting);
        // Nothing can be read once the JVM has gone, and that is no loss.
        self.lost_frames += u64::from(frame.is_none() && memory.word(self.heap_address).is_ok());
        frame
    }

    /// Those of the timer.
    pub fn lost_frames(&self) -> u64 {
        self.lost_frames
    }

    fn read(&mut self, memory: &AddressSpace, is_collecting: bool) -> Option<HeapFrame> {
        let began = Instant::now();
        let stops = || {
            let (flag, count) = self.stop_signs?;
            (memory.number(flag, 1).ok()? == 0).then_some(memory.number(count, 4).ok()?)
        };
        let (heap, raced) = match &mut self.heap {
            None => (Vec::new(), false),
            Some(map) => {
                let (table, stops_before) = (map.table(), stops());
                let rows = read_rows(memory, &table)?;
                let is_marking = is_collecting && self.is_concurrent;
                let drawn = map.draw(&rows, is_marking);
                // A cycle frees memory outside its pauses. A second look shows whether it just did.
                let has_shrunk = is_marking
                    && shrinks(&drawn, &map.draw(&read_rows(memory, &table)?, is_marking));
                (drawn, has_shrunk || stops_before.is_none() || stops() != stops_before)
            }
        };
        Some(self.frame(memory, Moment::Timer, heap, raced, began))
    }

    fn frame(
        &mut self,
        memory: &AddressSpace,
        moment: Moment,
        heap: Vec<Drawn>,
        raced: bool,
        began: Instant,
    ) -> HeapFrame {
        let heap = heap.into_iter().map(|Drawn { placement, tiles }| Space {
            placement: Some(placement),
            tiles: Arc::new(Tiles { raced, ..tiles }),
        });
        let others = self.off_heap.iter_mut();
        let others = others.map(|space| Space { placement: None, tiles: space.tiles(memory) });
        let spaces = heap.chain(others).collect();
        HeapFrame { moment, probe_ns: 0, agent_ns: began.elapsed().as_nanos() as u64, spaces }
    }
}

fn stop_signs(jvm: &Jvm, heap: u64) -> Result<(u64, u64)> {
    let flag = jvm.member(heap, "CollectedHeap::_is_stw_gc_active|CollectedHeap::_is_gc_active")?;
    // G1's cleanup frees regions in a pause that is not counted as a collection.
    let count = match jvm.perfdata.address("sun.rt.safepoints") {
        Some(safepoints) => safepoints,
        None => jvm.member(heap, "CollectedHeap::_total_collections")?,
    };
    Ok((flag, count))
}

pub(crate) fn fields(tag: u64, words: &[u64]) -> Result<Fields> {
    Fields::new(tag, words).context("this build lays out its regions in a way that is not known")
}

pub(crate) fn read_rows(memory: &AddressSpace, table: &Table) -> Option<Vec<Row>> {
    // A count of free regions holds only while the JVM stands still.
    let table = &Table { free_count: 0, ..*table };
    let (mut cursor, mut rows) = (Cursor::zeroed(), Vec::new());
    cursor.begin(table, &Remote(memory));
    for _ in 0..ROUNDS * STEPS_PER_ROUND {
        if cursor.is_over() {
            return Some(rows);
        }
        rows.extend(cursor.step(table, &Remote(memory))?);
    }
    None
}

/// Whether anything happened between two looks, other than allocation.
fn shrinks(first: &[Drawn], second: &[Drawn]) -> bool {
    let tiles = |spaces: &[Drawn]| {
        let all = spaces.iter().flat_map(|it| it.tiles.kinds.iter().zip(&it.tiles.used_bytes));
        Vec::from_iter(all.map(|(&kind, &used)| (kind, used)))
    };
    let mut pairs = tiles(first).into_iter().zip(tiles(second));
    pairs.any(|(then, now)| then.0 > TileKind::Free && (now.0 != then.0 || now.1 < then.1))
}
