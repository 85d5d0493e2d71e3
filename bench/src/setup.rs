//! The command line, and what every section shares.

use crate::{machine, sections::Section, workloads::Workload};
use anyhow::Result;
use std::{
    num::NonZeroUsize,
    path::PathBuf,
    time::{Duration, SystemTime},
};

#[derive(clap::Parser)]
pub struct Options {
    pub sections: Vec<Section>,
    #[arg(long, default_value = "5")]
    rounds: NonZeroUsize,
    #[arg(long)]
    workload: Vec<Workload>,
    #[arg(long)]
    pub quick: bool,
    #[arg(long)]
    pub agent: PathBuf,
    #[arg(long)]
    pub bpftrace: PathBuf,
    #[arg(long)]
    pub async_profiler: Option<PathBuf>,
    #[arg(long)]
    pub hprof_analyzer: Option<PathBuf>,
    /// The JDK that is observed
    #[arg(long)]
    pub jdk: PathBuf,
    /// The JDK whose sources javac compiles
    #[arg(long)]
    pub jdk8: PathBuf,
    /// The class path of the workloads
    #[arg(long)]
    pub classes: PathBuf,
    /// The folder for the raw trials
    #[arg(long)]
    pub output: PathBuf,
}

pub struct Setup {
    pub options: Options,
    pub machine: String,
    /// Seconds since 1970. It tells this run's files from those of others.
    pub started: u64,
}

impl Setup {
    pub fn new(options: Options) -> Result<Self> {
        Ok(Self {
            machine: machine::describe(&options)?,
            started: SystemTime::UNIX_EPOCH.elapsed()?.as_secs(),
            options,
        })
    }

    pub fn workloads(&self) -> &[Workload] {
        if self.options.workload.is_empty() { &Workload::ALL } else { &self.options.workload }
    }

    pub fn rounds(&self) -> usize {
        if self.options.quick { 1 } else { self.options.rounds.get() }
    }

    /// A time that a quick run cuts short.
    pub fn seconds(&self, seconds: f64) -> Duration {
        Duration::from_secs_f64(if self.options.quick { (seconds / 8.0).min(2.0) } else { seconds })
    }

    /// Two whole cycles of the agent's overhead budget.
    pub fn window(&self) -> Duration {
        self.seconds(2.0)
    }

    /// By then the agent has spent its first credit, and JFR has written its opening events.
    pub fn settling(&self) -> Duration {
        self.seconds(2.5)
    }
}
