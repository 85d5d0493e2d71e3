//! What the tests and lints take from apt.

use crate::{
    cargo_command::cache_dir,
    run::{Run, as_root, step},
};
use anyhow::{Context, Result};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicBool, Ordering},
};

pub fn install(package: &str) -> Result<()> {
    step(&format!("Installing {package} with apt"));
    update()?;
    as_root("apt-get").args(["install", "--yes", "--no-install-recommends", package]).run()
}

/// Once in a run.
fn update() -> Result<()> {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    if IS_DONE.swap(true, Ordering::Relaxed) {
        Ok(())
    } else {
        as_root("apt-get").arg("update").run()
    }
}

/// A program on `PATH`, installed first if need be from the package of the same name.
pub fn program(name: &str) -> Result<PathBuf> {
    program_from(name, name)
}

pub fn program_from(name: &str, package: &str) -> Result<PathBuf> {
    if which::which(name).is_err() {
        install(package)?;
    }
    which::which(name).with_context(|| format!("{name} is needed: put it on PATH"))
}

pub fn promtool() -> Result<PathBuf> {
    if let Ok(found) = which::which("promtool") {
        return Ok(found);
    }
    let root = cache_dir().join("prometheus");
    let promtool = root.join("usr/bin/promtool");
    if !promtool.exists() {
        unpack("prometheus", &root).context("the tests need promtool: put it on PATH")?;
    }
    Ok(promtool)
}

/// Unpacks instead of installing, which would start the package's server.
pub fn unpack(package: &str, root: &Path) -> Result<()> {
    step(&format!("Fetching {package} with apt"));
    update()?;
    let downloads = root.join("downloads");
    fs::create_dir_all(&downloads)?;
    Command::new("apt-get").args(["download", package]).current_dir(&downloads).run()?;
    for archive in downloads.read_dir()? {
        Command::new("dpkg-deb").arg("--extract").arg(archive?.path()).arg(root).run()?;
    }
    Ok(fs::remove_dir_all(downloads)?)
}
