//! `agent replay`: serves a recording as if it were a JVM's history.

use super::{
    access::Access,
    ending, otlp,
    reading::{self, Span},
    serve::Listeners,
};
use anyhow::Result;
use export::metrics::Metrics;
use model::{Bus, Kind};
use prometheus::Registry;
use std::{path::PathBuf, time::Duration};
use store::{History, Observatory, recording::Recording};

#[derive(clap::Args)]
pub struct Arguments {
    /// What --record wrote. The files that were rotated out of it are read too
    file: PathBuf,
    #[command(flatten)]
    span: Span,
    #[command(flatten)]
    listeners: Listeners,
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    otlp: otlp::Flag,
    /// Stop serving after this long, such as 30s or 5m
    #[arg(long, value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
}

pub fn run(Arguments { file, span, listeners, access, otlp, duration }: Arguments) -> Result<()> {
    let (observatory, registry) = (Observatory::for_replay(), Registry::new());
    let mut bus = Bus::inline();
    let (otlp, metrics) = (otlp.start(&observatory)?, Metrics::new(&registry, &observatory)?);
    otlp.join(&registry, None)?;
    let feed = otlp.follow_recorded(&metrics, &mut bus)?;
    bus.register("metrics", Kind::ALL, metrics)?;
    log::info!("reading {file:?}");
    let (recording, filled) = (Recording { file, window: span.window() }, observatory.clone());
    ending::run(async |ending| {
        let reading = ending.after(move |stop| {
            let (history, notes) = reading::read(recording, &filled, Kind::ALL, bus, stop)?;
            notes.iter().for_each(|note| log::warn!("{note}"));
            describe(&history);
            feed.finish();
            otlp.finish()?;
            crate::footprint::trim();
            Ok(())
        });
        reading.await?;
        listeners.start(&access, &observatory, &registry).await?;
        let serving = ending.after(move |stop| {
            ending::rest(duration.unwrap_or(Duration::MAX), stop);
            Ok(())
        });
        serving.await
    })
}

fn describe(history: &History) {
    let (pid, whole, frames) = (history.pid(), history.whole(), history.frames());
    let (since, ns) = (whole.coverage().since, history.observed_ns());
    log::info!(
        "pid {pid}, from {since:.0} for {}: {} pauses, {} frames of the heap",
        humantime::format_duration(Duration::from_secs(ns / 1_000_000_000)),
        whole.statistics().pauses.map_or(0, |it| it.count),
        frames.gathering().frames,
    );
    if let Some(first) = frames.first_recent().filter(|first| first.id > 1) {
        log::warn!(
            "the first {} frames do not fit in memory, so before {:.0} only the longest collections \
             have any; all other figures are whole. To see earlier frames, give --since and --until",
            first.id - 1,
            first.time,
        );
    }
}
