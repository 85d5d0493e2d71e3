//! Java Flight Recorder, switched on and off by `jcmd`.

use crate::{jvm::Jvm, process::output_of, setup::Setup};
use anyhow::{Result, ensure};
use std::process::Command;
use tempfile::TempDir;

/// A recording of an idle JVM has many events too, but none of these.
const SIGNS_OF_WORK: [&str; 3] =
    ["jdk.ObjectAllocationSample", "jdk.GarbageCollection", "jdk.ExecuteVMOperation"];

/// How their names start.
pub const THREADS: &[&str] = &["JFR "];

pub struct Recording {
    pub jvm: i32,
}

impl Recording {
    pub fn start(setup: &Setup, jvm: &Jvm, settings: &str) -> Result<Self> {
        let settings = format!("settings={settings}");
        let said = jcmd(setup, jvm.pid(), &["JFR.start", "name=bench", &settings])?;
        ensure!(said.contains("Started recording"), "JFR did not start: {said}");
        Ok(Self { jvm: jvm.pid() })
    }

    pub fn finish(self, setup: &Setup) -> Result<()> {
        let folder = TempDir::new()?;
        let file = folder.path().join("run.jfr");
        jcmd(
            setup,
            self.jvm,
            &["JFR.stop", "name=bench", &format!("filename={}", file.display())],
        )?;
        let summary = output_of(tool(setup, "jfr").arg("summary").arg(file))?;
        ensure!(summary.lines().any(shows_work), "JFR recorded no work:\n{summary}");
        Ok(())
    }
}

/// The first recording rewrites classes, which throws compiled code away. Done before the warm-up,
/// that costs no trial anything.
pub fn prime(setup: &Setup, jvm: &Jvm) -> Result<()> {
    Recording::start(setup, jvm, "profile")?;
    jcmd(setup, jvm.pid(), &["JFR.stop", "name=bench"]).map(drop)
}

fn shows_work(line: &str) -> bool {
    let words = Vec::from_iter(line.split_whitespace());
    matches!(words[..], [event, count, _] if SIGNS_OF_WORK.contains(&event) && count != "0")
}

pub(super) fn jcmd(setup: &Setup, jvm: i32, command: &[&str]) -> Result<String> {
    output_of(tool(setup, "jcmd").arg(jvm.to_string()).args(command))
}

pub(super) fn tool(setup: &Setup, name: &str) -> Command {
    let mut tool = Command::new(setup.options.jdk.join("bin").join(name));
    tool.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-J-XX:+PerfDisableSharedMem"]);
    tool
}

#[cfg(test)]
mod tests {
    use super::shows_work;

    #[test]
    fn only_events_of_the_workload_count() {
        assert!(shows_work(" jdk.GarbageCollection        3       72"));
        assert!(!shows_work(" jdk.GarbageCollection        0        0"));
        assert!(!shows_work(" jdk.BooleanFlag            536    15846"));
    }
}
