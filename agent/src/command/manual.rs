//! `agent completions` and `agent manual`: help that is made from the command line's definition.

use super::line::definition;
use anyhow::{Context, Result};
use clap_complete::Shell;
use std::{
    fs,
    io::{self, Write},
    path::Path,
};

pub fn print_completions(shell: Shell) -> Result<()> {
    // Into memory first: the generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut definition(), "agent", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

/// agent.1, and agent-COMMAND.1 for each command.
pub fn write_pages(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(definition(), folder))
        .with_context(|| format!("cannot write the manual to {folder:?}; choose another folder"))
}
