//! Builds for aarch64 on another machine.

use crate::{
    debian,
    run::{self, Run},
    target_dir,
};
use anyhow::{Result, ensure};
use std::{env::consts::ARCH, path::PathBuf, process::Command};

pub const AARCH64: &str = "aarch64-unknown-linux-gnu";
pub const AARCH64_GCC: &str = "aarch64-linux-gnu-gcc";

/// Returns the binary's path.
pub fn build(target: &str, release: bool) -> Result<PathBuf> {
    cargo("build", target)?.arg("--package=agent").args(release.then_some("--release")).run()?;
    Ok(target_dir().join(target).join(if release { "release" } else { "debug" }).join("agent"))
}

/// `cargo SUBCOMMAND --target=TARGET`, whose results land in `target/TARGET`.
pub fn cargo(subcommand: &str, target: &str) -> Result<Command> {
    let mut cargo = run::cargo(subcommand);
    cargo.arg(format!("--target={target}"));
    let host = format!("{ARCH}-unknown-linux-gnu");
    if target == host {
        return Ok(cargo);
    }
    ensure!(target == AARCH64, "cannot build for {target} here: choose {host} or {AARCH64}");
    install_compiler()?;
    cargo
        .arg(format!("--config=target.{AARCH64}.linker = '{AARCH64_GCC}'"))
        // The library's source is here for the eBPF programs anyway, so rustup need fetch no target.
        .arg("-Zbuild-std")
        .env("RUSTC_BOOTSTRAP", "1")
        // Build scripts watch that variable, so a shared folder would be rebuilt at every switch.
        .arg(format!("--config=build.build-dir = {:?}", target_dir().join("cross")));
    Ok(cargo)
}

pub fn install_compiler() -> Result<()> {
    if which::which(AARCH64_GCC).is_err() {
        debian::install("libc6-dev-arm64-cross")?;
        debian::install("gcc-aarch64-linux-gnu")?;
    }
    Ok(())
}

/// The unit tests need no probes, so an emulator of one process will do.
pub fn test_units() -> Result<()> {
    let qemu = debian::program_from("qemu-aarch64", "qemu-user")?;
    let runner = format!("[{qemu:?}, '-L', '/usr/aarch64-linux-gnu']");
    let mut test = cargo("test", AARCH64)?;
    test.arg(format!("--config=target.{AARCH64}.runner = {runner}")).arg("--lib").run()
}
