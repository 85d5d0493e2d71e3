//! `agent top`: wires one observer to the full-screen view.

use super::ending;
use crate::observer::{Choices, Live, Options, census};
use anyhow::{Context, Result, ensure};
use export::{
    printer::{Output, Style},
    top,
};
use hotspot::{Sampling, Usdt};
use model::{Bus, Ending, Kind, Source, fault};
use process::Process;
use std::{
    io::{self, IsTerminal},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};
use store::Observatory;
use tokio::signal::unix::SignalKind;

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
    ending::run(async |ending| {
        // The terminal has to be given back after these too.
        ending.catch([SignalKind::hangup(), SignalKind::quit()])?;
        ending.after(|stop| watch(arguments, stop)).await
    })
}

fn watch(Arguments { pid, duration }: Arguments, stop: &AtomicBool) -> Result<()> {
    let choices = Choices {
        usdt: Usdt::WherePresent,
        sampling: Sampling::default(),
        census_budget: Some(census::USUAL_BUDGET),
    };
    let jvm = Live { process: Process::open(pid)?, options: Options { duration, choices } };
    let observatory = Observatory::default();
    let mut bus = Bus::with_demand(observatory.demand().clone());
    bus.register("analysis", Kind::ALL, observatory.clone())?;

    // On a thread of its own, so that a stalled terminal holds up no ring.
    let observed = thread::scope(|scope| {
        let observing = thread::Builder::new().spawn_scoped(scope, || jvm.drain_into(bus, stop))?;
        let shown = fault::caught(|| top::show(&observatory, pid, || observing.is_finished()));
        stop.store(true, Relaxed);
        let observed = observing.join().unwrap_or_else(|_| fault::check());
        shown.map(|()| observed)
    })?;

    let summary = observatory.history(pid).map(|history| history.summary());
    if let Some(summary) = summary {
        Output::standard(Style::Text)
            .summary(&summary)
            .context("cannot write to standard output")?;
        if summary.ended == Some(Ending::JvmExited) {
            log::info!("the JVM exited");
        }
    }
    observed
}
