//! The agent's binary, seen through its output and its HTTP routes.

use super::clients::{self, Client};
use crate::{jvm::Jvm, process::Logged, setup::Setup};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::{
    env, fs,
    process::Command,
    time::{Duration, Instant},
};
use tempfile::TempDir;

const RECORDING: &str = "run.gcr";

pub struct Agent {
    process: Logged,
    url: String,
    jvm: Option<i32>,
    samples_sites: bool,
    clients: Vec<Client>,
    recording: Option<TempDir>,
    /// From the exec until `/readyz` said 200.
    pub start_time: Duration,
}

impl Agent {
    pub fn attach(setup: &Setup, jvm: &Jvm, options: &[&str]) -> Result<Self> {
        let agent = Self::start(setup, &[&["--pid", &jvm.pid().to_string()], options].concat())?;
        Ok(Self { jvm: Some(jvm.pid()), ..agent })
    }

    pub fn recording(setup: &Setup, jvm: &Jvm) -> Result<Self> {
        let folder = TempDir::new()?;
        let file = folder.path().join(RECORDING).display().to_string();
        Ok(Self { recording: Some(folder), ..Self::attach(setup, jvm, &["--record", &file])? })
    }

    pub fn start(setup: &Setup, options: &[&str]) -> Result<Self> {
        let mut command = Command::new(&setup.options.agent);
        command.arg("--listen=0").args(options);
        // They would change the agent's defaults.
        for (name, _) in env::vars_os().filter(|it| it.0.as_encoded_bytes().starts_with(b"AGENT_"))
        {
            command.env_remove(name);
        }
        let start = Instant::now();
        let mut process = Logged::start(&mut command)?;
        let url = process.wait_for("the agent's address", |said| {
            let address = said.split_once("http://127.0.0.1:")?.1;
            let port = address.split(|it: char| !it.is_ascii_digit()).next()?;
            Some(format!("http://127.0.0.1:{port}"))
        })?;
        process.wait_for("/readyz", |_| clients::get(&format!("{url}/readyz")).ok())?;
        Ok(Self {
            start_time: start.elapsed(),
            process,
            url,
            jvm: None,
            samples_sites: !options.contains(&"--alloc-interval=off"),
            clients: Vec::new(),
            recording: None,
        })
    }

    /// With a live client of the heap map.
    pub fn watched(mut self) -> Result<Self> {
        let jvm = self.jvm.context("no one JVM to watch")?;
        self.clients.push(clients::watch_tiles(format!("{}/api/v1/jvms/{jvm}", self.url))?);
        Ok(self)
    }

    pub fn scraped(mut self) -> Self {
        self.clients.push(clients::scrape(format!("{}/metrics", self.url)));
        self
    }

    pub fn pid(&self) -> i32 {
        self.process.pid()
    }

    /// Needs `--json`.
    pub fn wait_for_jvms(&mut self, count: usize) -> Result<()> {
        self.process.wait_for(&format!("{count} JVMs"), |said| {
            (said.matches(r#""type":"attached""#).count() >= count).then_some(())
        })
    }

    pub fn folded(&self, profile: &str) -> Result<String> {
        let jvm = self.jvm.context("no one JVM to ask about")?;
        clients::get(&format!("{}/api/v1/jvms/{jvm}/profiles/{profile}.folded", self.url))
    }

    pub fn summaries(&self) -> Result<Vec<Value>> {
        summaries(&self.url)
    }

    pub fn finish(mut self) -> Result<()> {
        // The agent drains its rings only now and then, and a short trial can end before a pause.
        let summary = self.process.wait_for("the agent to see a pause", |_| {
            summaries(&self.url).ok()?.pop().filter(|it| is_positive(&it["pauses"]["count"]))
        })?;
        let gaps = &summary["unavailable"];
        for figure in ["allocation"].into_iter().chain(self.samples_sites.then_some("sites")) {
            ensure!(gaps[figure].is_null(), "the agent has no {figure}: {}", gaps[figure]);
        }
        if self.samples_sites && is_positive(&summary["gc_pauses"]["count"]) {
            ensure!(is_positive(&summary["allocation"]["samples"]), "the agent sampled no object");
        }
        self.clients.drain(..).try_for_each(Client::finish)?;
        self.process.interrupt()?;
        if let Some(folder) = &self.recording {
            ensure!(fs::metadata(folder.path().join(RECORDING))?.len() > 0, "nothing was recorded");
        }
        Ok(())
    }

    pub fn stop(mut self) -> Result<Duration> {
        self.process.interrupt()
    }
}

fn summaries(url: &str) -> Result<Vec<Value>> {
    let mut answer: Value = serde_json::from_str(&clients::get(&format!("{url}/api/v1/jvms"))?)?;
    Ok(serde_json::from_value(answer["jvms"].take())?)
}

fn is_positive(count: &Value) -> bool {
    count.as_u64() > Some(0)
}
