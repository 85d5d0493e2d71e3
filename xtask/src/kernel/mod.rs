//! `cargo xtask kernel`: agents on emulated machines, where a kernel's crash harms nobody.

mod job;
mod kills;
mod log;
mod stress;

use crate::{
    build,
    guest::{AMD64, Boot, Guest, Linux},
    run::step,
};
use anyhow::{Result, ensure};
use serde_json::Value;
use std::{
    path::{Path, PathBuf},
    time::Duration,
};

/// Debian's build has both USDT notes and symbols.
const JDK: u32 = 17;
/// Only a guard against hanging.
const PATIENCE: Duration = Duration::from_secs(20 * 60);

#[derive(clap::Args, Default)]
pub struct Options {
    /// With none, all are run
    trial: Option<Trial>,
    /// The binary to try, instead of a new debug build
    #[arg(long, value_name = "PATH")]
    agent: Option<PathBuf>,
    /// The kernel to boot [default: those that differ in what the trial is about]
    #[arg(long)]
    linux: Option<Linux>,
    /// Load the basic edition of the programs on any kernel, as Linux 5.15 does with its helpers
    #[arg(long)]
    basic: bool,
    /// Go on with the stress for this long, and not only until each kind of end has come once
    #[arg(long, default_value = "0")]
    minutes: u32,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Trial {
    /// One agent's figures, against the JVM's own word
    Job,
    /// Several agents come and go on busy JVMs, under full preemption
    Stress,
    /// Agents are killed while the kernel puts their probes on, and while it takes them off
    Kills,
}

impl Trial {
    fn usual_kernels(self) -> Vec<Linux> {
        match self {
            // Each is the oldest for its edition of the programs.
            Self::Job => vec![Linux::Oldest, Linux::Realtime, Linux::Bookworm],
            Self::Stress => vec![Linux::Recent],
            // They have different kinds of link.
            Self::Kills => vec![Linux::Oldest, Linux::Bookworm, Linux::Recent],
        }
    }
}

/// Each topic, and what was found or what is wrong.
type Outcomes = Vec<(&'static str, Result<String>)>;

pub fn run(Options { trial, agent, linux, basic, minutes }: Options) -> Result<()> {
    let agent = agent.map_or_else(|| build(false), Ok)?;
    let trials = trial.map_or(vec![Trial::Job, Trial::Stress, Trial::Kills], |it| vec![it]);
    let boots = trials.into_iter().flat_map(|trial| {
        let kernels = linux.map_or_else(|| trial.usual_kernels(), |it| vec![it]);
        kernels.into_iter().map(move |linux| (trial, linux))
    });
    for (trial, linux) in boots {
        let mut guest = Guest::new(&AMD64, JDK)?;
        if basic {
            guest.prelude = "export AGENT_BASIC_PROGRAMS=1\n";
        }
        guest.add(&agent, Path::new("/agent"))?;
        let mut outcomes = match trial {
            Trial::Job => {
                step("Booting for the main job");
                guest.run(job::SCRIPT, &Boot { linux, limit: Some(PATIENCE), ..Boot::PLAIN })?;
                job::judge(&guest, basic || matches!(linux, Linux::Oldest | Linux::Realtime))?
            }
            Trial::Stress => {
                step("Booting for the stress");
                let length = Duration::from_secs(60 * u64::from(minutes));
                stress::run(&guest, linux, length)?
            }
            Trial::Kills => {
                step("Booting for the kills");
                kills::run(&guest, linux)?
            }
        };
        outcomes.push(("kernel's log", log::judge(&guest.read("/script.log")?)));
        for (topic, outcome) in &outcomes {
            match outcome {
                Ok(finding) => println!("ok    {topic}: {finding}"),
                Err(problem) => println!("FAIL  {topic}: {problem:#}"),
            }
        }
        ensure!(outcomes.iter().all(|(_, outcome)| outcome.is_ok()), "the trial failed");
    }
    Ok(())
}

/// What is no number fails every comparison.
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(f64::NAN)
}
