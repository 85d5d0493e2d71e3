//! A space outside the heap. It changes slowly and is slow to read, so its tiles are kept.

use super::canvas::{Canvas, tile_size};
use crate::formula::{Formula, read_word};
use model::{TileKind, Tiles};
use process::AddressSpace;
use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

const TILES: usize = 512;
const LEAST_TILE_BYTES: u64 = 16 << 10;

const LEAST_REST: Duration = Duration::from_secs(1);
/// After a read, it rests at least this many times as long as that took.
const REST_RATIO: u32 = 200;

/// What a walk of the VM's own lists found. Offsets are from the space's start.
#[derive(Default)]
pub struct Survey {
    pub length: u64,
    pub committed: Vec<Range<u64>>,
    pub used: Vec<Range<u64>>,
    /// The walk met something that made no sense, and stopped.
    pub is_torn: bool,
}

pub struct OffHeap {
    name: String,
    kind: TileKind,
    survey: Box<dyn Fn(&AddressSpace) -> Survey + Send>,
    /// The VM's own count of the bytes in use. While it stands still, so does the layout.
    used: Option<Formula>,
    latest: Option<Reading>,
}

struct Reading {
    tiles: Arc<Tiles>,
    used: Option<u64>,
    rest_until: Instant,
}

impl OffHeap {
    pub fn new(
        name: &str,
        kind: TileKind,
        used: Option<Formula>,
        survey: impl Fn(&AddressSpace) -> Survey + Send + 'static,
    ) -> Self {
        Self { name: name.into(), kind, survey: Box::new(survey), used, latest: None }
    }

    pub fn tiles(&mut self, memory: &AddressSpace) -> Arc<Tiles> {
        let began = Instant::now();
        let count = || self.used.as_ref()?.evaluate(|word| read_word(memory, word));
        if let Some(latest) = &self.latest
            && (began < latest.rest_until
                || !latest.tiles.raced && latest.used.is_some() && latest.used == count())
        {
            return latest.tiles.clone();
        }
        let (used, survey) = (count(), (self.survey)(memory));
        // Once the JVM has gone, its last layout is the best that there is.
        if let Some(latest) = self.latest.as_ref().filter(|_| survey.length == 0 && survey.is_torn)
        {
            return latest.tiles.clone();
        }
        // Growth alone does not spoil what was read before it.
        let raced = survey.is_torn || count() < used;
        let tiles = Arc::new(Tiles { raced, ..survey.draw(&self.name, self.kind) });
        let rest_until = Instant::now() + LEAST_REST.max(began.elapsed() * REST_RATIO);
        self.latest = Some(Reading { tiles: tiles.clone(), used, rest_until });
        tiles
    }
}

impl Survey {
    pub fn draw(self, name: &str, kind: TileKind) -> Tiles {
        let tile_bytes = tile_size(self.length, TILES, LEAST_TILE_BYTES);
        let mut canvas = Canvas::new(name, 0..self.length, tile_bytes, TileKind::Uncommitted)
            .with_live(Some("the JVM does not count live bytes outside the heap"));
        self.committed.into_iter().for_each(|range| canvas.set_kind(range, TileKind::Free));
        self.used.into_iter().for_each(|range| canvas.fill(range, kind));
        canvas.tiles
    }

    /// Joins it to the range before it, if they touch.
    pub fn add_used(&mut self, range: Range<u64>) {
        match self.used.last_mut() {
            Some(last) if last.end == range.start => last.end = range.end,
            _ => self.used.push(range),
        }
    }
}
