//! Builds the eBPF programs, which the binary embeds.

#[path = "../agent-ebpf/cargo_command.rs"]
mod cargo_command;

use std::{env, fs, path::PathBuf, process::ExitCode};

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=../agent-ebpf");
    if !cargo_command::linker_root().exists() {
        eprintln!("The eBPF linker is not installed. Run `cargo xtask setup` once.");
        return ExitCode::FAILURE;
    }
    // A target directory of its own, because the outer cargo holds the lock on the usual one.
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let target_dir = out_dir.ancestors().nth(4).unwrap_or(&out_dir).join("ebpf");
    let mut cargo = cargo_command::cargo_for_programs("build");
    if !cargo.arg("--target-dir").arg(&target_dir).status().is_ok_and(|status| status.success()) {
        eprintln!(
            "The eBPF programs did not build. If `core` is missing, run `cargo xtask setup`."
        );
        return ExitCode::FAILURE;
    }
    let object = target_dir.join("bpfel-unknown-none/probes/probes");
    fs::copy(object, out_dir.join("probes")).expect("the object was just built");
    ExitCode::SUCCESS
}
