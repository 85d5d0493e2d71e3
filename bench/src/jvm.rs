//! A JVM that runs one of the workloads in `bench/java`.

use crate::{
    process::{Running, ensure_not_interrupted, output_of},
    setup::Setup,
};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{ChildStdout, Command, Stdio},
};
use tempfile::TempDir;

const LIBRARY: &str = "lib/server/libjvm.so";

pub struct Jvm {
    running: Running,
    answers: BufReader<ChildStdout>,
    own_jdk: Option<TempDir>,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Progress {
    pub work: u64,
    pub ns: u64,
    /// Of the requests since the last look.
    pub latency: Option<Latency>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Latency {
    pub p50_ns: f64,
    pub p99_ns: f64,
    pub p999_ns: f64,
}

impl Jvm {
    /// With a `libjvm.so` of its own: despite `-p`, bpftrace 0.17 puts a uprobe on every process
    /// that has the file mapped.
    pub fn start(setup: &Setup, arguments: &[String]) -> Result<Self> {
        let (shared, own) = (&setup.options.jdk, TempDir::new_in(&setup.options.output)?);
        let mut link = Command::new("cp");
        output_of(link.args(["-R", "--symbolic-link"]).arg(shared.join(".")).arg(own.path()))?;
        // The launcher and the VM find their JDK by these files' real paths.
        for file in ["bin/java", "lib/libjli.so", LIBRARY] {
            fs::remove_file(own.path().join(file))?;
            fs::copy(shared.join(file), own.path().join(file))?;
            // Or it would be written back in the middle of a trial.
            fs::File::open(own.path().join(file))?.sync_all()?;
        }
        let mut jvm = Self::start_from(own.path(), setup, arguments)?;
        jvm.own_jdk = Some(own);
        Ok(jvm)
    }

    pub fn start_from(jdk: &Path, setup: &Setup, arguments: &[String]) -> Result<Self> {
        // Where the scheduler groups by session, twins then alternate however many threads they have.
        Self::start_behind(Command::new("setsid"), jdk, setup, arguments)
    }

    /// `java` is a program that runs its arguments.
    pub fn start_behind(
        mut java: Command,
        jdk: &Path,
        setup: &Setup,
        arguments: &[String],
    ) -> Result<Self> {
        java.arg(jdk.join("bin/java")).arg("-cp").arg(&setup.options.classes).args(arguments);
        let mut running = Running::start(java.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        let answers = BufReader::new(running.0.stdout.take().context("no pipe")?);
        let mut jvm = Self { running, answers, own_jdk: None };
        jvm.answer()?;
        Ok(jvm)
    }

    pub fn pid(&self) -> i32 {
        self.running.pid()
    }

    /// A file that no other process has mapped.
    pub fn own_library(&self) -> Result<PathBuf> {
        let jdk = self.own_jdk.as_ref().context("this JVM shares its library")?;
        let library = jdk.path().join(LIBRARY).canonicalize()?;
        let maps = fs::read_to_string(format!("/proc/{}/maps", self.pid()))?;
        ensure!(maps.contains(&*library.to_string_lossy()), "the JVM passed over its own library");
        Ok(library)
    }

    /// Gives the threads whose names start this way the lowest priority.
    pub fn renice(&self, name: &str) -> Result<()> {
        let threads = procfs::process::Process::new(self.pid())?.tasks()?.flatten();
        let named = threads.filter(|it| it.stat().is_ok_and(|stat| stat.comm.starts_with(name)));
        let ids = named.map(|thread| thread.tid.to_string());
        output_of(Command::new("renice").args(["--priority", "19", "--pid"]).args(ids)).map(drop)
    }

    pub fn ask(&mut self, command: &str) -> Result<Value> {
        let input = self.running.0.stdin.as_mut().context("no pipe")?;
        input.write_all(format!("{command}\n").as_bytes()).context("a JVM has ended")?;
        self.answer()
    }

    pub fn progress(&mut self) -> Result<Progress> {
        Ok(serde_json::from_value(self.ask("progress")?)?)
    }

    fn answer(&mut self) -> Result<Value> {
        ensure_not_interrupted()?;
        let mut line = String::new();
        ensure!(self.answers.read_line(&mut line)? > 0, "a JVM has ended");
        serde_json::from_str(&line).with_context(|| format!("a JVM said: {line}"))
    }
}

impl Drop for Jvm {
    /// The end of its input ends it cleanly, and it then removes its files from `/tmp`.
    fn drop(&mut self) {
        drop(self.running.0.stdin.take());
        let _ = self.running.0.wait();
    }
}
