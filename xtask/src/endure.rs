//! `cargo xtask endure`: the trials of docs/reliability.md, at full size.

use crate::{build, test::Tests};
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Options {
    /// With none, all are run, one at a time
    trial: Option<Trial>,
    /// The binary to try [default: a release build]
    #[arg(long, value_name = "PATH")]
    agent: Option<PathBuf>,
    /// Multiplies each count and length: 0.1 is 100 cycles, and a soak of 3 minutes
    #[arg(long, default_value = "1")]
    scale: f64,
}

/// The modules of agent/tests/endurance.
#[derive(Clone, Copy, ValueEnum)]
enum Trial {
    Cycles,
    Signals,
    Crowd,
    Churn,
    Disk,
    Stalls,
    Downloads,
    Faults,
    Storm,
    Soak,
}

pub fn run(Options { trial, agent, scale }: Options) -> Result<()> {
    ensure!(scale.is_finite() && scale > 0.0, "give --scale a number above 0");
    let agent = agent.map_or_else(|| build(true), Ok)?;
    let agent = agent.canonicalize().with_context(|| format!("cannot find {agent:?}"))?;
    let module =
        trial.and_then(|it| it.to_possible_value()).map(|it| format!("{}::", it.get_name()));
    Tests::named(&format!("endurance::{}", module.unwrap_or_default())).run(|nextest| {
        nextest.env("TEST_AGENT", agent).env("TEST_SCALE", scale.to_string()).arg("--no-capture")
    })
}
