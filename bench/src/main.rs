//! Measures what the agent costs, by driving its binary as a user does. `cargo xtask bench` runs it.

mod bpf;
mod container;
mod jvm;
mod machine;
mod observer;
mod process;
mod report;
mod sections;
mod setup;
mod stats;
mod twins;
mod usage;
mod workloads;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use sections::Section;
use setup::{Options, Setup};
use std::{env, os::unix::process::CommandExt, process::Command, time::Instant};

fn main() -> Result<()> {
    let options = Options::parse();
    if std::process::id() != 1 {
        return restart_in_own_namespace();
    }
    process::catch_interrupt()?;
    let sections = match options.sections.as_slice() {
        [] => Section::value_variants().to_vec(),
        named => named.to_vec(),
    };
    let setup = Setup::new(options)?;
    println!("# What observing costs\n\n{}", setup.machine);
    println!("\nEach ± or range is a 95% confidence interval.");
    for section in sections {
        let start = Instant::now();
        section.run(&setup)?;
        eprintln!("==> {section:?} took {} s", start.elapsed().as_secs());
    }
    Ok(())
}

/// There, `agent --all` finds our JVMs alone, and nothing that we start can outlive us.
fn restart_in_own_namespace() -> Result<()> {
    let mut unshare = Command::new("unshare");
    unshare.args(["--pid", "--fork", "--kill-child", "--mount-proc"]);
    Err(unshare.arg(env::current_exe()?).args(env::args_os().skip(1)).exec())
        .context("cannot start unshare")
}
