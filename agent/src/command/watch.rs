//! `agent --pid N`: wires one observer to the outputs.

use crate::{
    analysis::Observatory,
    discover::Process,
    event::{Bus, Kind},
    hotspot::Sampling,
    observer::{self, Options},
    output::{
        http,
        metrics::Metrics,
        printer::{self, Printer, Style},
        profiles,
    },
};
use anyhow::{Context, Result, bail};
use prometheus::Registry;
use std::{
    io::ErrorKind,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

const DEFAULT_PORT: u16 = 9847;

/// Wrappers such as `timeout` deliver one signal twice. Within this time it is the same one.
const SIGNAL_ECHO: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Profiling {
    pub sampling: Sampling,
    /// Where to leave the profiles at the end.
    pub folder: Option<PathBuf>,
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
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(watch(pid, listen, style, options, profiling));
    // After a second Ctrl-C, do not wait for output that nobody reads.
    runtime.shutdown_background();
    outcome
}

async fn watch(
    pid: u32,
    listen: Option<SocketAddr>,
    style: Style,
    options: Options,
    profiling: Profiling,
) -> Result<()> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let process = Process::open(pid)?;
    profiling.folder.as_deref().map_or(Ok(()), profiles::check_folder)?;
    let listener = bind(listen).await?;
    log::info!("serving http://{}", listener.local_addr()?);

    let (observatory, registry) = (Observatory::default(), Registry::new());
    let stop = Arc::new(AtomicBool::new(false));
    let mut bus = Bus::default();
    bus.register("analysis", Kind::ALL, observatory.clone())?;
    bus.register("metrics", Kind::ALL, Metrics::new(&registry)?)?;
    bus.register("output", Kind::READABLE, Printer::new(style, stop.clone()))?;
    tokio::spawn(axum::serve(listener, http::router(observatory.clone(), registry)).into_future());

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
        let saved = (profiling.folder.as_deref().zip(observatory.jvms().get(&pid)))
            .map_or(Ok(()), |(folder, history)| profiles::save(folder, pid, history));
        let summary = observatory.jvms().get(&pid).map(|history| history.summary());
        if let Some(summary) = summary {
            printer::print_summary(style, &summary).context("cannot write to standard output")?;
        }
        outcome.and(saved)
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

async fn bind(chosen: Option<SocketAddr>) -> Result<TcpListener> {
    let address = chosen.unwrap_or((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into());
    match TcpListener::bind(address).await {
        // Nobody asked for this port, so another agent on it is no reason to fail.
        Err(error) if error.kind() == ErrorKind::AddrInUse && chosen.is_none() => {
            log::warn!(
                "port {DEFAULT_PORT} is in use, so a free one is taken; --listen chooses it"
            );
            Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?)
        }
        Err(error) => bail!(
            "cannot listen on {address}: {error}; give --listen another, or 0 for any free port"
        ),
        Ok(listener) => Ok(listener),
    }
}
