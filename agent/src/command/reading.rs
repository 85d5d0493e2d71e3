//! What the commands that read a recording share.

use anyhow::{Context, Result, ensure};
use model::{Bus, Kind, Source};
use std::{
    fs::{self, File},
    io::Write,
    path::Path,
    sync::atomic::AtomicBool,
};
use store::{History, Instant, Observatory, Window, recording::Recording};

#[derive(clap::Args)]
pub struct Span {
    /// Read only from this time on: such as 2030-01-31T12:00:00Z, or 5m before the recording's end
    #[arg(long, value_name = "TIME")]
    since: Option<Instant>,
    /// Read only up to this time
    #[arg(long, value_name = "TIME")]
    until: Option<Instant>,
}

impl Span {
    pub fn window(&self) -> Window {
        Window { since: self.since, until: self.until }
    }
}

/// With the events of these kinds. `bus` has whatever else wants them.
pub fn read(
    recording: Recording,
    observatory: &Observatory,
    kinds: &'static [Kind],
    mut bus: Bus,
    stop: &AtomicBool,
) -> Result<(History, Vec<String>)> {
    bus.register("analysis", kinds, observatory.clone())?;
    let file = recording.file.clone();
    let notes = recording.drain_into(bus, stop)?;
    let history = observatory.histories().next();
    Ok((history.with_context(|| format!("{file:?} holds no JVM"))?, notes))
}

/// Without the heap map.
pub fn figures(recording: Recording, stop: &AtomicBool) -> Result<(History, Vec<String>)> {
    read(recording, &Observatory::for_replay(), Kind::FIGURES, Bus::inline(), stop)
}

/// All that was to be judged has been read by then, whether or not the reader has left.
pub fn unless_unread(shown: Result<()>) -> Result<()> {
    shown.or_else(|error| if super::is_broken_pipe(&error) { Ok(()) } else { Err(error) })
}

/// A long recording takes a while to read, so this is said first.
pub fn check_new(path: &Path, flag: &str) -> Result<()> {
    ensure!(!path.exists(), "{path:?} exists; remove it, or give {flag} another path");
    Ok(())
}

pub fn write_new(path: &Path, page: &str, flag: &str) -> Result<()> {
    let write = || {
        // Half a page would be in the way of the next try.
        File::create_new(path)?
            .write_all(page.as_bytes())
            .inspect_err(|_| _ = fs::remove_file(path))
    };
    write().with_context(|| format!("give {flag} a path that can be written; {path:?} cannot"))?;
    log::info!("the report is in {path:?}");
    Ok(())
}
