//! `cargo xtask fuzz`: runs the targets in fuzz/targets, each for a while.

mod seeds;

use crate::{
    cargo_command::cache_dir,
    jdks,
    run::{Run, cargo, step, workspace},
    scratch_dir,
};
use anyhow::{Result, ensure};
use std::{env, fs, path::Path, process::Command};

const CARGO_FUZZ: &str = "0.13.2";
/// An input that takes more seconds or MiB than these is a failure, as a crash is.
const LIMITS: [&str; 3] = ["-timeout=20", "-rss_limit_mb=1024", "-malloc_limit_mb=256"];

#[derive(clap::Args)]
pub struct Options {
    /// Such as `usdt`; with none, each runs in turn
    target: Option<String>,
    /// For each target
    #[arg(long, default_value = "30", value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
}

pub fn run(Options { target, seconds }: Options) -> Result<()> {
    let mut targets = targets()?;
    if let Some(chosen) = &target {
        ensure!(targets.contains(chosen), "choose one of {}", targets.join(", "));
        targets.retain(|name| name == chosen);
    }
    cargo_fuzz("build")?.args(target).run()?;
    let (jdk, mut rows, mut has_failed) = (jdks::any()?, Vec::new(), false);
    for target in targets {
        step(&format!("Fuzzing {target} for {seconds} s"));
        let corpus = workspace().join("fuzz/corpus").join(&target);
        fs::create_dir_all(&corpus)?;
        for (index, seed) in seeds::of(&target, &jdk)?.iter().enumerate() {
            fs::write(corpus.join(format!("seed-{index}")), seed)?;
        }
        let (has_passed, figures) = fuzz(&target, seconds, &jdk)?;
        rows.push(format!("{target:12}{figures}  {}", if has_passed { "ok" } else { "FAILED" }));
        has_failed |= !has_passed;
    }
    println!("{:12}{:>12}{:>8}\n{}", "TARGET", "EXECUTIONS", "EDGES", rows.join("\n"));
    ensure!(!has_failed, "the inputs that failed are in fuzz/artifacts");
    Ok(())
}

fn targets() -> Result<Vec<String>> {
    let files = workspace().join("fuzz/targets").read_dir()?.flatten();
    let names = files.filter_map(|file| Some(file.path().file_stem()?.to_str()?.to_owned()));
    let mut names = Vec::from_iter(names);
    names.sort();
    Ok(names)
}

/// Returns whether it passed, and its executions and covered edges.
fn fuzz(target: &str, seconds: u32, jdk: &Path) -> Result<(bool, String)> {
    let mut run = cargo_fuzz("run")?;
    run.args([target, "--", "-print_final_stats=1", "-entropic_scale_per_exec_time=1"])
        .args(LIMITS)
        .env("JAVA_HOME", jdk)
        .env("CLASSPATH", jdks::test_classes()?);
    let output = run.arg(format!("-max_total_time={seconds}")).output()?;
    let log = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        log.lines().filter(|line| !line.starts_with('#')).for_each(|line| eprintln!("{line}"));
    }
    let last = |label| log.rsplit_once(label).and_then(|(_, rest)| rest.split_whitespace().next());
    let [runs, edges] = ["executed_units:", " cov:"].map(|label| last(label).unwrap_or("?"));
    Ok((output.status.success(), format!("{runs:>12}{edges:>8}")))
}

fn cargo_fuzz(subcommand: &str) -> Result<Command> {
    let root = cache_dir().join(format!("cargo-fuzz-{CARGO_FUZZ}"));
    if !root.join("bin/cargo-fuzz").exists() {
        step("Building cargo-fuzz (once)");
        let mut install = cargo("install");
        install.args(["cargo-fuzz", "--version", CARGO_FUZZ, "--locked", "--debug", "--force"]);
        install.arg("--root").arg(&root).run()?;
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([root.join("bin")].into_iter().chain(env::split_paths(&path)))?;
    let mut fuzz = cargo("fuzz");
    // The parsers have no unsafe code for a sanitizer to check. Overflow is checked.
    fuzz.args([subcommand, "--dev", "--sanitizer=none", "--codegen-units=16", "--target-dir"]);
    fuzz.arg(scratch_dir("fuzz")?).current_dir(workspace().join("fuzz")).env("PATH", path);
    Ok(fuzz)
}
