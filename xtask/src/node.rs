//! The formatter, type checker and linter of the page's JavaScript, and the Dockerfile's linter.

use crate::{
    debian,
    run::{Run, workspace},
};
use anyhow::Result;
use std::process::Command;

pub fn lint() -> Result<()> {
    let npm = debian::program("npm")?;
    let run =
        |arguments: &[&str]| Command::new(&npm).args(arguments).current_dir(workspace()).run();
    run(&["ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"])?;
    run(&["exec", "--no", "dockerfile-utils", "lint", "deploy/Dockerfile"])?;
    run(&["run", "lint"])
}
