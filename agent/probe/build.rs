//! Builds the eBPF programs, which the binary embeds. The first build installs their linker.

#[path = "../../agent-ebpf/cargo_command.rs"]
mod cargo_command;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=../../agent-ebpf");
    // A target directory of its own, because the outer cargo holds the lock on the usual one.
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let target_dir = out_dir.ancestors().nth(4).unwrap_or(&out_dir).join("ebpf");
    if !cargo_command::linker_root().join("bin/bpf-linker").exists() && !set_up(&target_dir) {
        eprintln!("The eBPF linker could not be installed. It needs rustup and a C compiler.");
        return ExitCode::FAILURE;
    }
    for edition in cargo_command::EDITIONS {
        let mut cargo = cargo_command::cargo_for_programs("build", edition);
        if !succeeds(cargo.arg("--target-dir").arg(&target_dir)) {
            eprintln!(
                "The eBPF programs did not build. If `core` is missing, remove {:?} and build again.",
                cargo_command::linker_root()
            );
            return ExitCode::FAILURE;
        }
        let object = target_dir.join("bpfel-unknown-none/probes/probes");
        fs::copy(object, out_dir.join(edition)).expect("the object was just built");
    }
    ExitCode::SUCCESS
}

/// `cargo xtask setup`, for one who has no checkout to run it in, as with `cargo install --git`.
fn set_up(target_dir: &Path) -> bool {
    let mut cargo = cargo_command::pinned_cargo();
    cargo.args(["run", "--locked", "--package=xtask", "--", "setup"]);
    cargo.env("CARGO_TARGET_DIR", target_dir.join("setup"));
    // These are meant for the agent.
    for name in ["CARGO_BUILD_TARGET", "CARGO_ENCODED_RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER"] {
        cargo.env_remove(name);
    }
    // Cargo would take what it prints for instructions.
    succeeds(cargo.stdout(std::io::stderr()))
}

fn succeeds(command: &mut Command) -> bool {
    command.status().is_ok_and(|status| status.success())
}
