//! OpenTelemetry's published protobuf definitions, with which the tests decode what the agent sends.

use crate::{
    cargo_command::cache_dir,
    debian,
    run::{Run, step},
};
use anyhow::{Result, ensure};
use std::{fs, path::PathBuf, process::Command};

const PACKAGES: [&str; 2] = ["opentelemetry-proto==1.46.2", "protobuf==7.37.1"];

/// The interpreter itself, as a version manager's stand-in may not work under sudo.
pub fn python() -> Result<PathBuf> {
    let mut python = Command::new(debian::program("python3")?);
    let output = python.args(["-c", "import sys; print(sys.executable)"]).output()?;
    ensure!(output.status.success(), "the tests need a python3 on PATH that runs");
    Ok(String::from_utf8(output.stdout)?.trim().into())
}

/// The folder for `PYTHONPATH`.
pub fn definitions() -> Result<PathBuf> {
    let folder = cache_dir().join(PACKAGES[0].replace("==", "-"));
    if !folder.exists() {
        step("Fetching opentelemetry-proto from PyPI");
        let (python, partial) = (python()?, folder.with_added_extension("partial"));
        if !Command::new(&python).args(["-m", "pip", "--version"]).output()?.status.success() {
            debian::install("python3-pip")?;
        }
        let mut pip = Command::new(python);
        pip.args(["-m", "pip", "install", "--quiet", "--upgrade", "--no-deps"]);
        pip.args(["--only-binary=:all:", "--target"]).arg(&partial).args(PACKAGES).run()?;
        fs::rename(partial, &folder)?;
    }
    Ok(folder)
}
