//! `agent replay`: serves a recording as if it were a JVM's history.

use super::{access::Access, ending, serve::Listeners};
use anyhow::Result;
use export::metrics::Metrics;
use model::{Event, Handler};
use prometheus::Registry;
use std::{path::PathBuf, time::Duration};
use store::{History, Observatory, recording};

#[derive(clap::Args)]
pub struct Arguments {
    /// What --record wrote. The files that were rotated out of it are read too
    file: PathBuf,
    #[command(flatten)]
    listeners: Listeners,
    #[command(flatten)]
    access: Access,
    /// Stop serving after this long, such as 30s or 5m
    #[arg(long, value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
}

/// Not a bus, which would drop events when the file is read faster than they are handled.
struct Outputs(Observatory, Metrics);

impl Handler for Outputs {
    fn handle(&mut self, event: &Event) {
        self.0.handle(event);
        self.1.handle(event);
    }
}

pub fn run(arguments: Arguments) -> Result<()> {
    let (observatory, registry) = (Observatory::for_replay(), Registry::new());
    let mut outputs = Outputs(observatory.clone(), Metrics::new(&registry, &observatory)?);
    log::info!("reading {:?}", arguments.file);
    for note in recording::play(&arguments.file, &mut outputs)? {
        log::warn!("{note}");
    }
    observatory.jvms().iter().for_each(|(&pid, history)| describe(pid, history));

    ending::run(async |ending| {
        arguments.listeners.start(&arguments.access, &observatory, &registry).await?;
        let serving = ending.after(move |stop| {
            ending::rest(arguments.duration.unwrap_or(Duration::MAX), stop);
            Ok(())
        });
        serving.await
    })
}

fn describe(pid: u32, history: &History) {
    let ((since, ns), frames) = (history.observed(), history.frames());
    log::info!(
        "pid {pid}, from {since:.0} for {}: {} pauses, {} frames of the heap",
        humantime::format_duration(Duration::from_secs(ns / 1_000_000_000)),
        history.pause_count(),
        frames.gathering().frames,
    );
    if let Some(first) = frames.first().filter(|first| first.id > 1) {
        log::warn!(
            "the first {} frames do not fit in memory, so the heap map begins at {:.0}; all other \
             figures are whole. To see earlier frames, replay one rotated file by itself",
            first.id - 1,
            first.time,
        );
    }
}
