//! How cargo is run on the eBPF programs. agent/probe/build.rs and xtask both include this file.

use std::{env, path::PathBuf, process::Command};

/// Where `cargo xtask setup` keeps what it builds and downloads.
pub fn cache_dir() -> PathBuf {
    let home = || env::home_dir().unwrap_or_default().join(".cache");
    env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from).join("gc-observatory")
}

/// The cargo that rust-toolchain.toml names. `cargo install --git` may itself run on another.
pub fn pinned_cargo() -> Command {
    let mut cargo = Command::new("cargo");
    // Not `env!`: cargo does not rebuild this code when the checkout moves or shares its target folder.
    if let Some(package) = env::var_os("CARGO_MANIFEST_DIR") {
        cargo.current_dir(package);
    }
    cargo.env_remove("RUSTUP_TOOLCHAIN").env_remove("RUSTC").env_remove("CARGO");
    cargo
}

/// Where the bpf-linker that matches rust-toolchain.toml is installed.
pub fn linker_root() -> PathBuf {
    cache_dir().join(concat!("bpf-linker-rust-", env!("CARGO_PKG_RUST_VERSION")))
}

/// The feature that builds each edition of the programs.
pub const EDITIONS: [&str; 2] = ["programs", "basic"];

/// `cargo SUBCOMMAND` for one edition of the programs, on the eBPF target.
pub fn cargo_for_programs(subcommand: &str, edition: &str) -> Command {
    let linker = linker_root().join("bin/bpf-linker");
    // Cargo tells a build script what it builds for.
    let arch = env::var("CARGO_CFG_TARGET_ARCH").unwrap_or_else(|_| env::consts::ARCH.into());
    let flags = [
        &format!("--cfg=bpf_target_arch=\"{arch}\""),
        "-Clink-arg=--btf",
        // For atomic operations that return a value.
        "-Ctarget-cpu=v3",
        &format!("-Clinker={}", linker.display()),
    ];
    let mut cargo = pinned_cargo();
    cargo
        .arg(subcommand)
        .args(["--package=agent-ebpf", "--bin=probes", "--profile=probes", "--features", edition])
        .args(["--target=bpfel-unknown-none", "-Zbuild-std=core"])
        // The target has no prebuilt `core`, and building it is an unstable feature.
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .env_remove("RUSTC_WORKSPACE_WRAPPER");
    cargo
}
