//! What the figures were measured on.

use crate::{process::output_of, setup::Options};
use anyhow::Result;
use procfs::{CpuInfo, Current, LoadAverage, Meminfo};
use std::{fs, process::Command};

pub fn describe(options: &Options) -> Result<String> {
    let cpus = CpuInfo::current()?;
    let is_virtual = cpus.flags(0).is_some_and(|flags| flags.contains(&"hypervisor"));
    Ok(format!(
        "{} {}cores of {}, {:.0} GiB, Linux {}; load {:.2} at the start.\n{}; {}; {}.",
        cpus.num_cores(),
        if is_virtual { "virtual " } else { "" },
        cpus.model_name(0).unwrap_or(std::env::consts::ARCH),
        Meminfo::current()?.mem_total as f64 / f64::from(1 << 30),
        fs::read_to_string("/proc/sys/kernel/osrelease")?.trim(),
        LoadAverage::current()?.one,
        version(&mut Command::new(&options.agent))?,
        version(Command::new(options.jdk.join("bin/java")).arg("-XX:-UsePerfData"))?,
        version(&mut Command::new(&options.bpftrace))?,
    ))
}

fn version(program: &mut Command) -> Result<String> {
    let said = output_of(program.arg("--version"))?;
    Ok(said.lines().next().unwrap_or_default().to_owned())
}
