//! Reads recordings in this process.

use model::{Bus, Handler, Kind, Source};
use std::{path::Path, sync::atomic::AtomicBool};
use store::{History, Observatory, Window, recording::Recording};

/// Returns the notes.
pub fn play_into(
    file: &Path,
    window: Window,
    handler: impl Handler + Send + 'static,
) -> anyhow::Result<Vec<String>> {
    let mut bus = Bus::inline();
    bus.register("test", Kind::ALL, handler)?;
    Recording { file: file.into(), window }.drain_into(bus, &AtomicBool::default())
}

pub fn history_of(file: &Path, window: Window) -> History {
    let observatory = Observatory::for_replay();
    play_into(file, window, observatory.clone()).unwrap();
    observatory.histories().next().unwrap()
}
