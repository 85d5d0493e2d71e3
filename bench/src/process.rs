//! The programs that the benchmark starts.

use anyhow::{Context, Result, bail, ensure};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use std::{
    fs,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
    thread::sleep,
    time::{Duration, Instant},
};
use tempfile::NamedTempFile;

/// Stopping `--all` takes about a tenth of a second for each JVM.
const PATIENCE: Duration = Duration::from_secs(120);

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Ctrl-C becomes an error at the next step, so that processes and files are cleaned up.
pub fn catch_interrupt() -> Result<()> {
    Ok(ctrlc::set_handler(|| IS_INTERRUPTED.store(true, Ordering::Relaxed))?)
}

pub fn ensure_not_interrupted() -> Result<()> {
    ensure!(!IS_INTERRUPTED.load(Ordering::Relaxed), "interrupted");
    Ok(())
}

pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let [said, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    ensure!(output.status.success(), "{command:?} failed: {said}{errors}");
    Ok(said.into_owned())
}

/// Dropping it kills the process.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Result<Self> {
        ensure_not_interrupted()?;
        command.spawn().map(Self).with_context(|| format!("cannot start {command:?}"))
    }

    pub fn pid(&self) -> i32 {
        self.0.id() as i32
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A process whose output goes to a file, so that no reader runs while it is measured.
pub struct Logged {
    running: Running,
    log: NamedTempFile,
}

impl Logged {
    pub fn start(command: &mut Command) -> Result<Self> {
        let log = NamedTempFile::new()?;
        command.stdin(Stdio::null());
        command.stdout(log.as_file().try_clone()?).stderr(log.as_file().try_clone()?);
        Ok(Self { running: Running::start(command)?, log })
    }

    pub fn pid(&self) -> i32 {
        self.running.pid()
    }

    /// The whole lines so far.
    pub fn said(&self) -> Result<String> {
        let mut said = String::from_utf8_lossy(&fs::read(&self.log)?).into_owned();
        said.truncate(said.rfind('\n').unwrap_or(0));
        Ok(said)
    }

    /// Asks `find`, with the output so far, until it has an answer.
    pub fn wait_for<T>(
        &mut self,
        what: &str,
        mut find: impl FnMut(&str) -> Option<T>,
    ) -> Result<T> {
        let start = Instant::now();
        loop {
            let has_ended = self.running.0.try_wait()?.is_some();
            let said = self.said()?;
            if let Some(found) = find(&said) {
                return Ok(found);
            }
            if has_ended || start.elapsed() > PATIENCE {
                bail!("waited in vain for {what}:\n{said}");
            }
            sleep(Duration::from_millis(2).max(start.elapsed() / 100));
        }
    }

    /// Ctrl-C. Returns how long the process then took to end.
    pub fn interrupt(&mut self) -> Result<Duration> {
        let start = Instant::now();
        kill(Pid::from_raw(self.pid()), Signal::SIGINT)?;
        while start.elapsed() < PATIENCE {
            if let Some(status) = self.running.0.try_wait()? {
                ensure!(status.success(), "an observer failed ({status}):\n{}", self.said()?);
                return Ok(start.elapsed());
            }
            sleep(Duration::from_millis(2));
        }
        bail!("an observer does not end:\n{}", self.said()?)
    }
}
