//! Builds tests as the user, sets up what the chosen ones need, and has cargo-nextest run them.

use super::needs;
use crate::{
    PACKAGES,
    conda::Package,
    run::{Run, as_cargo, cargo, is_root, workspace},
    scratch_dir,
};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::{
    env,
    fs::File,
    path::PathBuf,
    process::{Command, Stdio},
    thread::available_parallelism,
};

const NEXTEST: Package = Package {
    platform: "linux-64",
    name: "cargo-nextest-0.9.132-hb17b654_0",
    sha256: "a77214b86490ccf69d3f3fe90cdd25fb537d9b55a717b9ba86cc1b7ade0e45a1",
};

const THREADS: &str = "NEXTEST_TEST_THREADS";

pub struct Tests {
    /// In nextest's language of filtersets.
    pub set: String,
    /// If there are any, a test's name has to contain one.
    pub filters: Vec<String>,
    pub needs_root: bool,
}

impl Tests {
    pub fn named(filter: &str) -> Self {
        Self { set: "kind(test)".into(), filters: vec![filter.into()], needs_root: true }
    }

    /// `adjust` adds nextest's options, and `TEST_` variables.
    pub fn run(&self, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Result<()> {
        let (program, built) = (program()?, build()?);
        let nextest = |subcommand| {
            let mut nextest = Command::new(&program);
            nextest.args(["nextest", subcommand]).current_dir(workspace());
            nextest.arg("--binaries-metadata").arg(built.join("binaries.json"));
            nextest.arg("--cargo-metadata").arg(built.join("cargo.json"));
            nextest.args(["--filterset", &self.set]).args(&self.filters);
            nextest
        };
        let names = names(nextest("list"))?;
        ensure!(!names.is_empty(), "no test's name contains any of {:?}", self.filters);
        let mut run = nextest("run");
        needs::provide(&names, self.needs_root, &mut run)?;
        if run.get_envs().any(|(name, _)| name == "TEST_PACKAGES") {
            // The packages' static binary has taken the place of the tests' own.
            build()?;
        }
        if env::var_os(THREADS).is_none() {
            run.env(THREADS, (available_parallelism()?.get() * 3).div_ceil(2).to_string());
        }
        adjust(&mut run);
        if self.needs_root && !is_root() { under_sudo(&run).run() } else { run.run() }
    }
}

fn program() -> Result<PathBuf> {
    which::which("cargo-nextest").or_else(|_| Ok(NEXTEST.unpacked()?.join("bin/cargo-nextest")))
}

/// Returns the folder that describes the build. With that, nextest starts no cargo, as root must not.
pub fn build() -> Result<PathBuf> {
    // nextest's own folder, which would otherwise be root's.
    let folder = scratch_dir("nextest/default")?;
    let mut list = as_cargo(program()?);
    list.args(["nextest", "list", "--list-type=binaries-only", "--message-format=json"]);
    list.args(PACKAGES).stdout(File::create(folder.join("binaries.json"))?).run()?;
    let mut metadata = cargo("metadata");
    metadata.args(["--format-version=1", "--no-deps"]);
    metadata.stdout(File::create(folder.join("cargo.json"))?).run()?;
    Ok(folder)
}

/// Those of the chosen tests, with `agent/tests`' apart from unit tests by a leading `::`.
fn names(mut list: Command) -> Result<Vec<String>> {
    list.args(["--message-format=json", "--run-ignored=all"]).stderr(Stdio::inherit());
    let listed: Value =
        serde_json::from_slice(&list.output()?.stdout).context("no list of tests")?;
    let members = |value: &Value| value.as_object().cloned().unwrap_or_default();
    let mut names = Vec::new();
    for binary in members(&listed["rust-suites"]).values() {
        let prefix = if binary["kind"] == "test" { "::" } else { "" };
        let tests = members(&binary["testcases"]).into_iter();
        let chosen = tests.filter(|(_, test)| test["filter-match"]["status"] == "matches");
        names.extend(chosen.map(|(name, _)| format!("{prefix}{name}")));
    }
    Ok(names)
}

/// All of nextest, and not each test: it has to be able to signal them.
fn under_sudo(command: &Command) -> Command {
    let given = command.get_envs().map(|(name, _)| name.to_owned());
    let names = env::vars_os().map(|(name, _)| name).chain(given).flat_map(|it| it.into_string());
    let kept = names.filter(|it| ["TEST_", "NEXTEST_", "RUST_"].iter().any(|&p| it.starts_with(p)));
    let mut sudo = Command::new("sudo");
    sudo.arg(format!("--preserve-env={}", Vec::from_iter(kept).join(",")));
    sudo.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    sudo.arg(command.get_program()).args(command.get_args()).current_dir(workspace());
    sudo
}
