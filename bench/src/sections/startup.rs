//! How long an observer takes from its exec until it observes, and from Ctrl-C until it has ended.

use crate::{
    jvm::Jvm,
    observer::Observer::{self, Agent, Bpftrace},
    report,
    setup::Setup,
    stats::Median,
    workloads::Workload,
};
use anyhow::{Context, Result};
use serde::Serialize;
use std::thread::sleep;

#[derive(Serialize)]
struct Trial {
    observer: Observer,
    start_seconds: f64,
    exit_seconds: f64,
}

pub fn run(setup: &Setup) -> Result<()> {
    eprintln!("==> Footprint: start and exit");
    let jvm = Jvm::start(setup, &Workload::Service.arguments(setup))?;
    sleep(setup.seconds(2.0));
    let mut trials = Vec::new();
    // A median needs six trials for an interval.
    let rounds = if setup.options.quick { 1 } else { setup.rounds().max(6) };
    for _ in 0..rounds {
        for observer in [Agent, Agent, Agent, Bpftrace] {
            let watch = observer.start(setup, &jvm)?;
            let start_seconds = watch.start_time().context("not a process")?.as_secs_f64();
            trials.push(Trial {
                observer,
                start_seconds,
                exit_seconds: watch.stop()?.as_secs_f64(),
            });
        }
    }
    report::save(setup, "startup", &trials)?;
    let rows = [Agent, Bpftrace].map(|observer| {
        let own = || trials.iter().filter(|trial| trial.observer == observer);
        vec![
            observer.name().into(),
            own().count().to_string(),
            format!("{:.3}", Median::of(own().map(|trial| trial.start_seconds))),
            format!("{:.3}", Median::of(own().map(|trial| trial.exit_seconds))),
        ]
    });
    let heads = ["Observer", "Trials", "Exec to ready, s", "Ctrl-C to exit, s"];
    report::table("Start and exit, beside the service: medians", &heads, rows);
    Ok(())
}
