//! Real JVMs and the real agent, for the tests. Each ends when its handle is dropped.

mod agent;
pub mod bpf;
pub mod cells;
mod cgroup;
mod isolation;
mod java;
pub mod log;
pub mod metrics;
mod patches;
pub mod recordings;
pub mod servers;
pub mod sites;

pub use agent::{AGENT, Agent, NO_BUDGET, Report, fails_with};
pub use cgroup::Cgroup;
pub use isolation::isolated;
pub use java::{Java, Jdk, java_agent, workload_classes};
pub use patches::patched_bytes;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use std::{
    process::{Child, Command},
    thread,
    time::{Duration, Instant},
};

/// Only a guard against hanging: no test depends on how fast anything is.
const PATIENCE: Duration =
    Duration::from_secs(if cfg!(target_arch = "aarch64") { 900 } else { 120 });

pub fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let since = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(since.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

pub fn setting(name: &str) -> std::ffi::OsString {
    std::env::var_os(name)
        .unwrap_or_else(|| panic!("CANNOT RUN: {name} is not set; use `cargo xtask test`"))
}

/// Runs a helper program, and returns what it printed.
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("CANNOT RUN {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed: {output:?}");
    String::from_utf8_lossy(&output.stdout).into()
}

/// Runs a shell script beside Workload.class. It sees only its own processes, and they end with it.
pub fn in_own_pid_namespace(script: &str) -> String {
    let classes = workload_classes();
    let mut command = Command::new("timeout");
    command.args(["--signal=KILL", &PATIENCE.as_secs().to_string()]);
    command.args([
        "unshare",
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
        "sh",
        "-ec",
        script,
    ]);
    // Pids here repeat those outside, and /tmp/hsperfdata is shared with them.
    command.env("JAVA_TOOL_OPTIONS", "-XX:+PerfDisableSharedMem");
    output_of(command.current_dir(classes.path()))
}

pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is not a number"))
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}

/// A child that is killed when dropped.
pub struct Owned(pub Child);

impl Owned {
    pub fn spawn(command: &mut Command) -> Self {
        Self(command.spawn().unwrap_or_else(|error| panic!("CANNOT RUN {command:?}: {error}")))
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub fn wait(&mut self) -> std::process::ExitStatus {
        wait_for("a process to end", || self.0.try_wait().unwrap())
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
