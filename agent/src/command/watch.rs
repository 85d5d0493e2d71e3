//! `agent --pid N`: wires one observer to the outputs.

use super::{
    access::Access,
    ending,
    record::{Record, Recording},
    serve::Listeners,
};
use crate::observer::{self, Budget, Options};
use anyhow::{Context, Result};
use export::{
    metrics::{self, Metrics},
    printer::{self, Printer, Style},
    profiles,
};
use hotspot::Sampling;
use model::{Bus, Kind, fault};
use process::Process;
use std::{
    path::{Path, PathBuf},
    time::Duration,
};
use store::{History, Observatory};

/// For an open page to fetch the last figures of a JVM that has exited, which tell why it did.
const LAST_LOOK: Duration = Duration::from_secs(2);

pub struct Profiling {
    pub sampling: Sampling,
    /// Where to leave the profiles at the end.
    pub folder: Option<PathBuf>,
}

pub struct Outputs {
    pub listeners: Listeners,
    pub record: Record,
    pub style: Style,
}

pub fn run(
    pid: u32,
    outputs: Outputs,
    access: Access,
    options: Options,
    profiling: Profiling,
    budget: Budget,
) -> Result<()> {
    let Outputs { listeners, record, style } = outputs;
    ending::run(async |ending| {
        let process = Process::open(pid)?;
        let Profiling { sampling, folder } = profiling;
        folder.as_deref().map_or(Ok(()), profiles::check_folder)?;
        let (observatory, registry) = (Observatory::default(), metrics::own_registry()?);
        observatory.set_owner(pid, process.owner());
        listeners.start(&access, &observatory, &registry).await?;

        let mut bus = Bus::with_demand(observatory.demand().clone());
        bus.register("analysis", Kind::ALL, observatory.clone())?;
        bus.register("metrics", Kind::ALL, Metrics::new(&registry, &observatory)?)?;
        let printer = Printer::new(style, &observatory, ending.stop.clone());
        bus.register("output", Kind::READABLE, printer)?;
        let recording = record.start(&mut bus)?;
        let observing = ending.after(move |stop| {
            let outcome = fault::caught(|| {
                observer::observe_within(&process, &options, sampling, budget, &mut bus, stop)
            });
            bus.close();
            let concluded = conclude(&observatory, pid, recording, folder.as_deref(), Some(style));
            if observatory.was_exit_heard() {
                ending::rest(LAST_LOOK, stop);
            }
            outcome.and(concluded)
        });
        observing.await
    })
}

/// Once a JVM's bus has closed: ends its recording, saves its profiles, and prints its summary.
pub(super) fn conclude(
    observatory: &Observatory,
    pid: u32,
    recording: Recording,
    folder: Option<&Path>,
    style: Option<Style>,
) -> Result<()> {
    let recorded = recording.finish();
    let saved = folder.map_or(Ok(()), |folder| profiles::save_observed(folder, pid, observatory));
    let summary = style.and_then(|_| observatory.jvms().get(&pid).map(History::summary));
    if let Some((style, summary)) = style.zip(summary) {
        printer::print_news(style, observatory, pid)
            .and_then(|()| printer::print_summary(style, &summary))
            .context("cannot write to standard output")?;
    }
    saved.and(recorded)
}
