//! What a script or a newcomer types: `agent run`, `--fail-on`, and the short ways to name a JVM.

mod conditions;
mod run;
mod short;

use crate::support::{AGENT, Agent, Jdk, Report, wait_for, workload_classes};
use serde_json::Value;
use std::{
    fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::{Command, Output, Stdio},
};
use tempfile::TempDir;

/// That of `--fail-on`.
const FAILED: i32 = 99;

/// `agent run`, in a folder that has the tests' classes and that anyone may write to.
pub struct Launch {
    pub agent: Agent,
    pub folder: TempDir,
}

fn agent_run() -> Command {
    let mut command = Command::new(AGENT);
    command.args(["run", "--listen", "0"]).env_remove("SUDO_UID");
    command
}

fn java(feature: u32) -> String {
    Jdk::release(feature).home.join("bin/java").to_str().unwrap().into()
}

fn status_and_words(Output { status, stderr, .. }: Output) -> (i32, String) {
    (status.code().unwrap(), String::from_utf8(stderr).unwrap())
}

impl Launch {
    /// Returns once the probes are on `java ARGUMENTS`.
    pub fn java(options: &[&str], arguments: &str) -> Self {
        let launch = Self::start(agent_run().args(options), &format!("exec $JAVA {arguments}"));
        launch.attached(1);
        launch
    }

    fn start(agent_run: &mut Command, script: &str) -> Self {
        let folder = workload_classes();
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        agent_run.args(["--json", "--output", "output", "--", "sh", "-c", script]);
        agent_run.env("JAVA", java(17)).current_dir(&folder).stdin(Stdio::piped());
        Self { agent: Agent::run(agent_run, 0), folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn report(&self) -> Report {
        let text = fs::read_to_string(self.path("output")).unwrap_or_default();
        Report(text.lines().flat_map(serde_json::from_str::<Value>).collect())
    }

    /// The pid of the JVM with this number, from 1.
    pub fn attached(&self, number: usize) -> u32 {
        wait_for("the attach", || {
            self.report().of_type("attached").get(number - 1)?["pid"].as_u64()
        }) as u32
    }

    pub fn send(&self, command: &str) {
        writeln!(self.agent.process.0.stdin.as_ref().unwrap(), "{command}").unwrap();
    }

    /// Ends the input, and so the JVM.
    pub fn status(&mut self) -> i32 {
        drop(self.agent.process.0.stdin.take());
        self.agent.process.wait().code().unwrap()
    }
}
