//! `agent top`: wires one observer to the full-screen view.

use crate::observer::{self, Options};
use anyhow::{Context, Result, ensure};
use export::{
    printer::{self, Style},
    top,
};
use hotspot::Usdt;
use model::{Bus, Ending, Kind, fault};
use process::Process;
use std::{
    io::{self, IsTerminal},
    sync::atomic::Ordering::Relaxed,
    time::Duration,
};
use store::{History, Observatory};
use tokio::{
    signal::unix::{SignalKind, signal},
    task::spawn_blocking,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The JVM to observe; `agent list` shows them
    #[arg(long)]
    pid: u32,
    /// Stop after this long, such as 30s or 5m
    #[arg(long, value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    ensure!(
        io::stdout().is_terminal(),
        "`agent top` needs a terminal, and standard output is not one; \
         over SSH use `ssh -t`, and for a pipe or file use `agent --pid {}`",
        arguments.pid
    );
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(watch(arguments))
}

async fn watch(Arguments { pid, duration }: Arguments) -> Result<()> {
    let stop = fault::stop_flag();
    for kind in [SignalKind::interrupt, SignalKind::terminate, SignalKind::hangup, SignalKind::quit]
    {
        let (mut signal, stop) = (signal(kind())?, stop.clone());
        tokio::spawn(async move { signal.recv().await.inspect(|()| stop.store(true, Relaxed)) });
    }
    let process = Process::open(pid)?;
    let observatory = Observatory::default();
    let mut bus = Bus::with_demand(observatory.demand().clone());
    bus.register("analysis", Kind::ALL, observatory.clone())?;

    // Each on a thread of its own, so that a stalled terminal holds up neither ring nor signals.
    let stop_asked = stop.clone();
    let observing = spawn_blocking(move || {
        let options = Options { duration, usdt: Usdt::WherePresent };
        let outcome = observer::observe(&process, &options, &mut bus, &stop_asked);
        bus.close();
        outcome
    });
    let (shown, observer) = (observatory.clone(), observing.abort_handle());
    let showing = spawn_blocking(move || top::show(&shown, pid, || observer.is_finished())).await;
    stop.store(true, Relaxed);
    let observed = observing.await?;
    showing??;

    let summary = observatory.jvms().get(&pid).map(History::summary);
    if let Some(summary) = summary {
        printer::print_summary(Style::Text, &summary).context("cannot write to standard output")?;
        if summary.ended == Some(Ending::JvmExited) {
            log::info!("the JVM exited");
        }
    }
    observed
}
