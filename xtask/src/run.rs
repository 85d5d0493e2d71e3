//! Running other programs.

use anyhow::{Context, Result, ensure};
use std::{ffi::OsStr, path::Path, process::Command};

pub trait Run {
    /// Runs to the end, with its output shown; an error unless it succeeds.
    fn run(&mut self) -> Result<()>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let program = self.get_program().display().to_string();
        let status = self.status().with_context(|| format!("cannot start {program}"))?;
        ensure!(status.success(), "{program} failed ({status})");
        Ok(())
    }
}

pub fn step(what: &str) {
    eprintln!("==> {what}");
}

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

pub fn cargo(subcommand: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.arg(subcommand).current_dir(workspace());
    // These describe xtask's own package. Passed on, they would rebuild dependencies that watch them.
    for (name, _) in std::env::vars_os() {
        if name
            .to_str()
            .is_some_and(|n| n.starts_with("CARGO_PKG_") || n.starts_with("CARGO_MANIFEST_"))
        {
            cargo.env_remove(name);
        }
    }
    cargo
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

pub fn as_root(program: impl AsRef<OsStr>) -> Command {
    if is_root() {
        return Command::new(program);
    }
    let mut sudo = Command::new("sudo");
    sudo.arg(program);
    sudo
}
