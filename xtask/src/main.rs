//! `cargo xtask`: every command first sets up what it needs.

mod arm64;
mod bench;
#[path = "../../agent-ebpf/cargo_command.rs"]
mod cargo_command;
mod compose;
mod conda;
mod cross;
mod debian;
mod demo;
mod endure;
mod fuzz;
mod guest;
mod jdks;
mod kernel;
mod kubernetes;
mod node;
mod otlp;
mod package;
mod packages;
mod peers;
mod pprof;
mod run;
mod sid;
mod test;
mod toolchain;

use anyhow::Result;
use clap::Parser;
use run::{Run, cargo, workspace};
use std::{env, path::PathBuf, process::Command};

/// Tests and lints take the same, so that they share features and what is built for the host.
/// The fetcher stays apart, as it would turn on features that the agent is not released with.
const PACKAGES: [&str; 2] = ["--workspace", "--exclude=xtask-fetch"];

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install the eBPF linker and Rust's library source
    Setup,
    /// Build the agent
    Build {
        #[arg(long)]
        release: bool,
        /// Such as aarch64-unknown-linux-gnu; the binary is left under target/TARGET
        #[arg(long)]
        target: Option<String>,
    },
    /// Build, start a sample Java service, and attach to it
    Demo {
        /// Passed on to the agent, such as `--duration 30s`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        agent_arguments: Vec<String>,
    },
    /// Run the tests, on real JVMs through real probes
    Test(test::Options),
    /// Run what `test` leaves out: the full matrix, packages, clusters, emulated kernels, aarch64
    TestExtended,
    /// Compare the agent with the JVM's own word on every JDK and collector, and print the table
    Matrix,
    /// Measure what the agent costs, beside JFR and other peers, and print the tables
    Bench(bench::Options),
    /// Run the reliability trials at full size, and print their figures
    Endure(endure::Options),
    /// Run tests on an emulated aarch64 machine, on its JVMs through its probes
    Emulate {
        /// 11, 17, 21 or 25
        #[arg(long, default_value = "17")]
        jdk: u32,
        /// Passed on to `cargo test`, such as `matrix:: -- --nocapture`; with none, the unit tests run
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        cargo_arguments: Vec<String>,
    },
    /// How `emulate` has cargo start each test binary
    #[command(hide = true)]
    Boot {
        jdk: u32,
        program: PathBuf,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Run agents on real JVMs under the oldest supported kernel and a recent one, on emulated machines
    Kernel(kernel::Options),
    /// Fuzz the parsers of what a JVM, a client or a file controls
    Fuzz(fuzz::Options),
    /// Make a static binary, a tarball and a .deb, in target/package
    Package(package::Options),
    /// Make an OCI image archive, in target/package
    Image(package::Options),
    /// Write deploy/daemonset.yaml from the Helm chart
    Manifest,
    /// Check formatting, and lint the Rust, eBPF, Java and JavaScript code
    Lint,
}

fn main() -> Result<()> {
    let task = Task::parse();
    toolchain::install()?;
    match task {
        Task::Setup => Ok(()),
        Task::Build { release, target: None } => build(release).map(drop),
        Task::Build { release, target: Some(target) } => cross::build(&target, release).map(drop),
        Task::Demo { agent_arguments } => demo::run(&agent_arguments),
        Task::Test(options) => test::run(options),
        Task::TestExtended => test::run_extended(),
        Task::Matrix => test::Tests::named("matrix::").run(|nextest| nextest.arg("--no-capture")),
        Task::Bench(options) => bench::run(options),
        Task::Endure(options) => endure::run(options),
        Task::Emulate { cargo_arguments, .. } if cargo_arguments.is_empty() => cross::test_units(),
        Task::Emulate { jdk, cargo_arguments } => arm64::test(jdk, &cargo_arguments),
        Task::Boot { jdk, program, arguments } => arm64::boot(jdk, &program, &arguments),
        Task::Kernel(options) => kernel::run(options),
        Task::Fuzz(options) => fuzz::run(options),
        Task::Package(options) => package::Binary::build(&options)?.package(),
        Task::Image(options) => package::Binary::build(&options)?.image().map(drop),
        Task::Manifest => kubernetes::write_manifest(),
        Task::Lint => lint(),
    }
}

fn target_dir() -> PathBuf {
    env::var_os("CARGO_TARGET_DIR").map_or_else(|| workspace().join("target"), PathBuf::from)
}

fn scratch_dir(name: &str) -> Result<PathBuf> {
    let folder = target_dir().join(name);
    std::fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// Returns the binary's path.
fn build(release: bool) -> Result<PathBuf> {
    cargo("build").arg("--package=agent").args(release.then_some("--release")).run()?;
    Ok(target_dir().join(if release { "release" } else { "debug" }).join("agent"))
}

fn lint() -> Result<()> {
    let deny = ["--", "-D", "warnings"];
    cargo("fmt").args(["--all", "--check"]).run()?;
    let no_client = ["--package=agent-kubernetes", "--package=agent-otlp", "--no-default-features"];
    for packages in [&PACKAGES[..], &no_client, &["--package=xtask-fetch"]] {
        let mut clippy = cargo("clippy");
        // Nothing is linked, so libFuzzer need not be compiled.
        clippy.env("CUSTOM_LIBFUZZER_PATH", "/dev/null");
        clippy.args(packages).arg("--all-targets").args(deny).run()?;
    }
    let mut clippy = cargo_command::cargo_for_programs("clippy");
    // Beside the programs' own build, which has made their macros.
    clippy.arg("--target-dir").arg(target_dir().join("ebpf"));
    clippy.current_dir(workspace()).args(deny).run()?;
    let mut javac = Command::new(jdks::any()?.join("bin/javac"));
    javac
        .args(["-Xlint:all,-path", "-Werror", "-proc:none", "-encoding", "UTF-8"])
        .args(["-cp", &peers::class_path()?, "-d"])
        .arg(scratch_dir("java-lint")?);
    for folder in ["demo", "agent/tests/java", "bench/java"] {
        for source in workspace().join(folder).read_dir()? {
            javac.arg(source?.path());
        }
    }
    javac.run()?;
    arm64::lint()?;
    kubernetes::lint()?;
    node::lint()
}
