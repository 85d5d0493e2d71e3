//! Running other programs.

use anyhow::{Context, Result, ensure};
use std::{
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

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

/// Found as it runs, since the checkout may have moved since it was built.
pub fn workspace() -> &'static Path {
    static PACKAGE: LazyLock<PathBuf> = LazyLock::new(|| {
        env::var_os("CARGO_MANIFEST_DIR").expect("xtask is run as `cargo xtask`").into()
    });
    PACKAGE.parent().expect("each package is in the workspace's folder")
}

pub fn cargo(subcommand: &str) -> Command {
    let mut cargo = as_cargo(env!("CARGO"));
    cargo.arg(subcommand);
    cargo
}

/// Cargo, or a program that starts it.
pub fn as_cargo(program: impl AsRef<OsStr>) -> Command {
    let mut cargo = Command::new(program);
    cargo.current_dir(workspace());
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
