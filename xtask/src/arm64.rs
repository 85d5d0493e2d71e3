//! Tests of aarch64 on another machine: what they read, and the emulated machine that runs them.

use crate::{
    cross::{self, AARCH64},
    debian,
    guest::{ARM64, Boot, Guest},
    packages::Packages,
    run::{Run, workspace},
    target_dir,
};
use anyhow::Result;
use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

/// A libjvm with USDT notes, and the header that makes such notes.
const FOR_TESTS: Packages = Packages {
    architecture: "arm64",
    name: "usdt",
    suite: "bookworm",
    wanted: &["openjdk-17-jre-headless", "systemtap-sdt-dev"],
};

/// Installs what agent/tests/aarch64 runs, and returns the folder of what it reads.
pub fn for_tests() -> Result<PathBuf> {
    cross::install_compiler()?;
    debian::program_from("qemu-aarch64", "qemu-user")?;
    FOR_TESTS.unpacked()
}

/// The C program of those tests, by its compiler's warnings and analyser.
pub fn lint() -> Result<()> {
    let headers = for_tests()?.join("usr/include/aarch64-linux-gnu");
    Command::new(cross::AARCH64_GCC)
        .args(["-Wall", "-Wextra", "-Werror", "-fanalyzer", "-S", "-o", "/dev/null", "-isystem"])
        .arg(headers)
        .arg(workspace().join("agent/tests/aarch64/subject.c"))
        .run()
}

/// `cargo test`, with each test binary handed to [`boot`].
pub fn test(jdk: u32, cargo_arguments: &[String]) -> Result<()> {
    ARM64.install(jdk)?;
    let runner = format!("[{:?}, 'boot', '{jdk}']", env::current_exe()?);
    cross::cargo("test", AARCH64)?
        .arg(format!("--config=target.{AARCH64}.runner = {runner}"))
        // Emulated and unoptimised, the agent would fall behind the JVM.
        .arg("--config=profile.dev.opt-level = 1")
        .arg(r#"--config=profile.dev.package."*".opt-level = 0"#)
        .args(["--package=agent", "--test=all"])
        .args(cargo_arguments)
        .run()
}

/// Boots a machine that runs one program, and has the files that the tests expect.
pub fn boot(jdk: u32, program: &Path, arguments: &[String]) -> Result<()> {
    let guest = Guest::new(&ARM64, jdk)?;
    let agent = target_dir().join(AARCH64).join("debug/agent");
    for path in [program, &agent, &workspace().join("agent/tests/java")] {
        guest.add(path, path)?;
    }
    let script = format!(
        "export TEST_CLASSES=/classes TEST_JDKS=$JAVA_HOME TEST_CELLS={cells}
        ln -s aarch64-linux-gnu-readelf /usr/bin/readelf
        {program} --list {arguments} | grep -q ': test$' || {{ echo 'no test matches'; exit 1; }}
        {program} {arguments}",
        cells = quoted(&env::var("TEST_CELLS").unwrap_or_default()),
        program = quoted(&program.to_string_lossy()),
        arguments = Vec::from_iter(arguments.iter().map(|it| quoted(it))).join(" "),
    );
    guest.run(&script, &Boot::PLAIN)
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
