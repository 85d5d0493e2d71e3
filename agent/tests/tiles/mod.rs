//! The heap's tiles, against the JVM's own log and MXBeans.

mod at_collections;
mod at_rest;
mod budget;
mod streams;

use crate::support::{Agent, Java, Jdk, cells::Cell, number, recordings::history_of, wait_for};
use model::{Moment, TileKind, Tiles};
use serde_json::Value;
use std::sync::Arc;
use store::{History, TileFrame, Window};
use tempfile::TempDir;

/// An agent that records, and so watches every moment.
struct Watcher {
    agent: Agent,
    folder: TempDir,
}

fn frames_of(history: &History) -> Vec<Arc<TileFrame>> {
    history.frames().after(0).map(|kept| kept.unpack().into()).collect()
}

impl Watcher {
    fn attach(java: &Java, arguments: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("run");
        let arguments = [&["--json", "--record", file.to_str().unwrap()], arguments].concat();
        let watcher = Self { agent: Agent::spawn(java.pid(), &arguments).ready(), folder };
        watcher.wait_for_frames(1);
        watcher
    }

    fn wait_for_frames(&self, more: u64) {
        let count = || number(&self.agent.jvm()["gathering"]["frames"]);
        let before = count();
        wait_for("frames", || (count() >= before + more).then_some(()));
    }

    fn finish(self) -> Vec<Arc<TileFrame>> {
        let (summary, frames) = self.finish_with_loss();
        assert_eq!(summary["lost"]["frames"], 0);
        frames
    }

    /// With the summary.
    fn finish_with_loss(self) -> (Value, Vec<Arc<TileFrame>>) {
        let (summary, history) = self.finish_and_replay();
        (summary, frames_of(&history))
    }

    fn finish_and_replay(self) -> (Value, History) {
        let summary = self.agent.interrupt().summary().clone();
        let history = history_of(&self.folder.path().join("run"), Window::WHOLE);
        let replayed = history.frames().gathering();
        assert_eq!(serde_json::json!(replayed), summary["gathering"]);
        (summary, history)
    }

    /// An entry for each collection: its frames, unless they were skipped.
    fn finish_by_collection(self) -> Vec<Option<Pair>> {
        let (summary, frames) = self.finish_with_loss();
        assert_eq!(summary["lost"]["frames"], 0);
        let (taken, skipped) = (pairs(&frames), number(&summary["gathering"]["skipped_frames"]));
        let mut all = vec![None; taken.len() + skipped as usize / 2];
        for (earlier, pair) in taken.into_iter().enumerate() {
            let place = earlier + pair[0].skipped_frames as usize / 2;
            all[place] = Some(pair);
        }
        all
    }
}

/// The frames before and after a collection.
type Pair = [Arc<TileFrame>; 2];

/// Lets the map earn 9 ms, for a test that needs the frames of every collection to come.
fn earn_frames() {
    std::thread::sleep(std::time::Duration::from_secs(1));
}

/// Each JDK with each of these collectors that it has.
fn where_shipped(flag_sets: &[&'static str]) -> Vec<Cell> {
    let cells = Jdk::all().iter().flat_map(|jdk| {
        flag_sets.iter().map(move |flags| Cell { jdk, flags: flags.split_whitespace().collect() })
    });
    let is_new =
        |cell: &Cell| cell.jdk.feature == 21 || !cell.flags.contains(&"-XX:+ZGenerational");
    Vec::from_iter(cells.filter(|cell| is_new(cell) && cell.jdk.accepts(&cell.flags)))
}

fn pairs(frames: &[Arc<TileFrame>]) -> Vec<Pair> {
    let probed = Vec::from_iter(frames.iter().filter(|it| it.moment != Moment::Timer).cloned());
    let (pairs, rest) = probed.as_chunks::<2>();
    assert!(rest.is_empty());
    for [before, after] in pairs {
        assert_eq!(
            [before.moment, after.moment],
            [Moment::BeforeCollection, Moment::AfterCollection]
        );
        assert_eq!(before.skipped_frames, after.skipped_frames);
        assert!(
            !before.raced || before.spaces.iter().all(|it| !(it.tiles.is_heap && it.tiles.raced))
        );
    }
    pairs.to_vec()
}

fn heap(frame: &TileFrame) -> impl Iterator<Item = &Tiles> {
    frame.spaces.iter().map(|space| &*space.tiles).filter(|tiles| tiles.is_heap)
}

fn used(tiles: &Tiles) -> u64 {
    tiles.used_bytes.iter().copied().map(u64::from).sum()
}

fn count(tiles: &Tiles, kinds: &[TileKind]) -> u64 {
    tiles.kinds.iter().filter(|kind| kinds.contains(kind)).count() as u64
}

fn median_micros(times_ns: impl Iterator<Item = u64>) -> u64 {
    let mut times = Vec::from_iter(times_ns);
    times.sort_unstable();
    times[times.len() / 2] / 1000
}
