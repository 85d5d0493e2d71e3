//! The observers that are compared. Each must prove at its end that it saw something.

pub mod agent;
pub mod async_profiler;
mod bpftrace;
mod clients;
pub mod jfr;
mod script;

use crate::{jvm::Jvm, setup::Setup, usage};
use agent::Agent;
use anyhow::Result;
use async_profiler::Profiling;
use bpftrace::Bpftrace;
use jfr::Recording;
use serde::Serialize;
use std::time::Duration;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Observer {
    Nothing,
    Agent,
    AgentWithoutBudget,
    AgentWithoutSites,
    AgentWithWatcher,
    AgentWithEverything,
    JfrDefault,
    JfrProfile,
    AsyncProfiler,
    Bpftrace,
}

/// An observer at work.
pub enum Watch {
    Nothing,
    Agent(Box<Agent>),
    Jfr(Recording),
    AsyncProfiler(Profiling),
    Bpftrace(Bpftrace),
}

impl Observer {
    pub fn name(self) -> &'static str {
        match self {
            Self::Nothing => "none",
            Self::Agent => "agent",
            Self::AgentWithoutBudget => "agent, budget off",
            Self::AgentWithoutSites => "agent, sites off",
            Self::AgentWithWatcher => "agent, tile watcher",
            Self::AgentWithEverything => "agent, everything on",
            Self::JfrDefault => "JFR default",
            Self::JfrProfile => "JFR profile",
            Self::AsyncProfiler => "async-profiler",
            Self::Bpftrace => "bpftrace",
        }
    }

    /// Returns once it is observing.
    pub fn start(self, setup: &Setup, jvm: &Jvm) -> Result<Watch> {
        let agent = |options| Agent::attach(setup, jvm, options);
        let agent = match self {
            Self::Nothing => return Ok(Watch::Nothing),
            Self::JfrDefault => return Recording::start(setup, jvm, "default").map(Watch::Jfr),
            Self::JfrProfile => return Recording::start(setup, jvm, "profile").map(Watch::Jfr),
            Self::AsyncProfiler => return Profiling::start(setup, jvm).map(Watch::AsyncProfiler),
            Self::Bpftrace => return Bpftrace::attach(setup, jvm).map(Watch::Bpftrace),
            Self::Agent => agent(&[])?,
            Self::AgentWithoutBudget => agent(&["--overhead-budget=off"])?,
            Self::AgentWithoutSites => agent(&["--alloc-interval=off"])?,
            Self::AgentWithWatcher => agent(&[])?.watched()?,
            Self::AgentWithEverything => Agent::recording(setup, jvm)?.watched()?.scraped(),
        };
        Ok(Watch::Agent(Box::new(agent)))
    }

    pub fn settling(self, setup: &Setup) -> Duration {
        match self {
            Self::Nothing => Duration::ZERO,
            Self::AgentWithoutBudget | Self::AsyncProfiler | Self::Bpftrace => setup.settling() / 5,
            _ => setup.settling(),
        }
    }
}

impl Watch {
    /// Of the observer, if it is a process.
    pub fn pid(&self) -> Option<i32> {
        match self {
            Self::Agent(agent) => Some(agent.pid()),
            Self::Bpftrace(bpftrace) => Some(bpftrace.pid()),
            Self::Nothing | Self::Jfr(_) | Self::AsyncProfiler(_) => None,
        }
    }

    /// Its own so far, apart from what it costs the JVM's threads.
    pub fn cpu_ns(&self) -> Result<f64> {
        match self {
            Self::Jfr(recording) => usage::threads_cpu_ns(recording.jvm, jfr::THREADS),
            _ => self.pid().map_or(Ok(0.0), usage::cpu_ns),
        }
    }

    /// Stops it. An error if it saw nothing, for its cost would then mean nothing.
    pub fn finish(self, setup: &Setup) -> Result<()> {
        match self {
            Self::Nothing => Ok(()),
            Self::Agent(agent) => agent.finish(),
            Self::Jfr(recording) => recording.finish(setup),
            Self::AsyncProfiler(profiling) => profiling.finish(setup),
            Self::Bpftrace(bpftrace) => bpftrace.finish(),
        }
    }

    /// Stops it without asking what it saw. Returns how long a process took to end.
    pub fn stop(self) -> Result<Duration> {
        match self {
            Self::Agent(agent) => agent.stop(),
            Self::Bpftrace(bpftrace) => bpftrace.stop(),
            Self::Nothing | Self::Jfr(_) | Self::AsyncProfiler(_) => {
                anyhow::bail!("this observer is not a process")
            }
        }
    }

    /// From its exec until it observed.
    pub fn start_time(&self) -> Option<Duration> {
        match self {
            Self::Agent(agent) => Some(agent.start_time),
            Self::Bpftrace(bpftrace) => Some(bpftrace.start_time),
            Self::Nothing | Self::Jfr(_) | Self::AsyncProfiler(_) => None,
        }
    }
}
