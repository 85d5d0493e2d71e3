//! `agent --pid N`: wires one observer to the outputs.

use super::{access::Access, record::Record, serve::Listeners};
use crate::{
    analysis::Observatory,
    discover::Process,
    event::{Bus, Kind},
    hotspot::Sampling,
    observer::{self, Options},
    output::{
        metrics::Metrics,
        printer::{self, Printer, Style},
        profiles,
    },
};
use anyhow::{Context, Result, bail};
use prometheus::Registry;
use std::{
    net::SocketAddr,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};
use tokio::signal::unix::{SignalKind, signal};

/// Wrappers such as `timeout` deliver one signal twice. Within this time it is the same one.
const SIGNAL_ECHO: Duration = Duration::from_secs(2);

#[derive(Default)]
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

pub fn run(pid: u32, listen: Option<SocketAddr>, style: Style, options: Options) -> Result<()> {
    run_profiling(pid, listen, style, options, Profiling::default())
}

pub fn run_profiling(
    pid: u32,
    listen: Option<SocketAddr>,
    style: Style,
    options: Options,
    profiling: Profiling,
) -> Result<()> {
    let listeners = Listeners { listen, ..Listeners::default() };
    run_with(pid, Outputs { listeners, record: Record::default(), style }, options, profiling)
}

pub fn run_with(pid: u32, outputs: Outputs, options: Options, profiling: Profiling) -> Result<()> {
    run_guarded(pid, outputs, Access::default(), options, profiling)
}

pub fn run_guarded(
    pid: u32,
    outputs: Outputs,
    access: Access,
    options: Options,
    profiling: Profiling,
) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(watch(pid, outputs, access, options, profiling));
    // After a second Ctrl-C, do not wait for output that nobody reads.
    runtime.shutdown_background();
    outcome
}

async fn watch(
    pid: u32,
    outputs: Outputs,
    access: Access,
    options: Options,
    profiling: Profiling,
) -> Result<()> {
    let Outputs { listeners, record, style } = outputs;
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let process = Process::open(pid)?;
    profiling.folder.as_deref().map_or(Ok(()), profiles::check_folder)?;
    let (observatory, registry) = (Observatory::default(), Registry::new());
    listeners.start_with(&access, &observatory, &registry).await?;

    let stop = Arc::new(AtomicBool::new(false));
    let mut bus = Bus::with_demand(observatory.demand().clone());
    bus.register("analysis", Kind::ALL, observatory.clone())?;
    bus.register("metrics", Kind::ALL, Metrics::new(&registry)?)?;
    bus.register("output", Kind::READABLE, Printer::new(style, stop.clone()))?;
    let recording = record.start(&mut bus)?;

    // On a thread of its own, so that no HTTP client can keep it from the ring.
    let stop_asked = stop.clone();
    let mut observing = tokio::task::spawn_blocking(move || {
        let outcome = observer::observe_sampling(
            &process,
            &options,
            profiling.sampling,
            &mut bus,
            &stop_asked,
        );
        bus.close();
        let recorded = recording.finish();
        let saved = (profiling.folder.as_deref().zip(observatory.jvms().get(&pid)))
            .map_or(Ok(()), |(folder, history)| profiles::save(folder, pid, history));
        let summary = observatory.jvms().get(&pid).map(|history| history.summary());
        if let Some(summary) = summary {
            printer::print_summary(style, &summary).context("cannot write to standard output")?;
        }
        outcome.and(saved).and(recorded)
    });
    let mut first_signal = None;
    loop {
        tokio::select! {
            outcome = &mut observing => return outcome?,
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        if first_signal.get_or_insert_with(Instant::now).elapsed() > SIGNAL_ECHO {
            bail!("stopped by a second signal, before the summary was written");
        }
        stop.store(true, Relaxed);
    }
}
