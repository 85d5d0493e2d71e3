//! What it takes to build eBPF programs: the source of `core`, and bpf-linker.

use crate::{
    cargo_command::linker_root,
    conda::Package,
    run::{Run, cargo, step, workspace},
};
use anyhow::{Context, Result, ensure};
use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

/// These three follow rust-toolchain.toml.
const RUST_SOURCE: Package = Package {
    platform: "noarch",
    name: "rust-src-1.95.0-unix_1",
    sha256: "a7b1e29ef7ed01394b4df8a74dc26a75b51107cad1a9a3140b784ae12e78c97e",
};
const LINKER: &str = "bpf-linker@0.13.0";
const LINKER_FEATURE: &str = "--features=llvm-22";

pub fn install() -> Result<()> {
    let printed = Command::new("rustc").arg("--print=sysroot").current_dir(workspace()).output()?;
    let sysroot = PathBuf::from(String::from_utf8(printed.stdout)?.trim());
    install_rust_source(&sysroot)?;
    install_linker(&sysroot)
}

fn install_rust_source(sysroot: &Path) -> Result<()> {
    let source = sysroot.join("lib/rustlib/src");
    if source.join("rust/library/core").exists() {
        return Ok(());
    }
    step("Installing Rust's library source");
    let mut rustup = Command::new("rustup");
    if rustup.args(["component", "add", "rust-src"]).current_dir(workspace()).run().is_ok() {
        return Ok(());
    }
    step("rustup cannot supply it here");
    let fetched = RUST_SOURCE.unpacked()?.join("lib/rustlib/src");
    if source.is_symlink() {
        fs::remove_file(&source)?;
    }
    symlink(fetched, &source).with_context(|| format!("cannot create {}", source.display()))
}

/// Links against the LLVM inside rustc: it is the right version, and spares a system package.
fn install_linker(sysroot: &Path) -> Result<()> {
    let linker = linker_root().join("bin/bpf-linker");
    if Command::new(linker).arg("--version").output().is_ok_and(|run| run.status.success()) {
        return Ok(());
    }
    step("Building bpf-linker (about a minute, once)");
    let libraries = linker_root().join("lib");
    if libraries.exists() {
        fs::remove_dir_all(&libraries)?;
    }
    fs::create_dir_all(&libraries)?;
    let for_linking = libraries.join("libLLVM.so");
    for entry in sysroot.join("lib").read_dir()? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with("libLLVM.so.") {
            symlink(entry.path(), libraries.join(entry.file_name()))?;
            symlink(entry.path(), &for_linking)?;
        }
    }
    ensure!(for_linking.exists(), "this rustc brings no LLVM library: install Rust with rustup");
    cargo("install")
        .args([LINKER, LINKER_FEATURE, "--no-default-features", "--locked", "--debug", "--force"])
        .arg("--root")
        .arg(linker_root())
        .env("LLVM_PREFIX", linker_root())
        .run()
}
