//! async-profiler, sampling CPU time and allocation at its default intervals, as the agent does both.

use super::jfr::{jcmd, tool};
use crate::{jvm::Jvm, process::output_of, setup::Setup};
use anyhow::{Context, Result, ensure};
use std::{fs, path::PathBuf};
use tempfile::TempDir;

pub struct Profiling {
    jvm: i32,
    file: PathBuf,
    _folder: TempDir,
}

impl Profiling {
    /// Only a JFR file takes two kinds of event.
    pub fn start(setup: &Setup, jvm: &Jvm) -> Result<Self> {
        Self::start_with(setup, jvm, "event=cpu,alloc=512k,jfr", "out.jfr")
    }

    pub fn of_allocation(setup: &Setup, jvm: &Jvm) -> Result<Self> {
        Self::start_with(setup, jvm, "event=alloc,alloc=512k", "out")
    }

    fn start_with(setup: &Setup, jvm: &Jvm, events: &str, file: &str) -> Result<Self> {
        let folder = TempDir::new()?;
        let profiling = Self { jvm: jvm.pid(), file: folder.path().join(file), _folder: folder };
        profiling.order(setup, &format!("start,{events}")).map(|()| profiling)
    }

    pub fn finish(self, setup: &Setup) -> Result<()> {
        self.order(setup, "stop")?;
        let summary = output_of(tool(setup, "jfr").arg("summary").arg(&self.file))?;
        let has = |event: &str| {
            let mut counts = summary.lines().filter_map(|it| it.trim().strip_prefix(event));
            counts.any(|rest| rest.split_whitespace().next() != Some("0"))
        };
        let saw_work = has("jdk.ExecutionSample ") && has("jdk.ObjectAllocationInNewTLAB ");
        ensure!(saw_work, "async-profiler recorded no work:\n{summary}");
        Ok(())
    }

    /// Stops it. Returns folded stacks, weighted by bytes.
    pub fn folded(self, setup: &Setup) -> Result<String> {
        self.order(setup, "stop,collapsed,total,dot")?;
        Ok(fs::read_to_string(&self.file)?)
    }

    fn order(&self, setup: &Setup, order: &str) -> Result<()> {
        let library = setup.options.async_profiler.as_ref().context("no --async-profiler")?;
        let library = library.display().to_string();
        let order = format!("\"{order},quiet,file={}\"", self.file.display());
        let said = jcmd(setup, self.jvm, &["JVMTI.agent_load", &library, &order])?;
        ensure!(said.contains("return code: 0"), "async-profiler refused {order}: {said}");
        Ok(())
    }
}
