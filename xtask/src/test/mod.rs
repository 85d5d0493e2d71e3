//! `cargo xtask test` and `cargo xtask test-extended`: which tests each runs.

mod needs;
mod nextest;

pub use nextest::Tests;

use crate::{cross, kernel};
use anyhow::Result;

/// The tests of packages, clusters and aarch64, which are slow to set up. `test` runs all others.
const EXTENDED: &str = "test(/^(aarch64|image|install|kubernetes)::/) & kind(test)";
/// A part of what `test` runs.
const NO_ROOT: &str = "not kind(test) | test(/^(parsers|snapshots)::/)";

#[derive(clap::Args)]
pub struct Options {
    /// Run the tests whose names contain any of these, such as `sites::`, extended ones too
    filters: Vec<String>,
    /// Only the tests that load no probe
    #[arg(long)]
    no_root: bool,
    /// Show what the tests measure, and run them one at a time
    #[arg(long, alias = "nocapture")]
    no_capture: bool,
    /// Passed on to `cargo nextest run`, such as `--run-ignored=only`
    #[arg(last = true)]
    nextest_arguments: Vec<String>,
}

pub fn run(Options { filters, no_root, no_capture, nextest_arguments }: Options) -> Result<()> {
    let set = match (no_root, filters.is_empty()) {
        (true, _) => NO_ROOT.into(),
        (false, true) => format!("not ({EXTENDED})"),
        (false, false) => "all()".to_owned(),
    };
    let tests = Tests { set, filters, needs_root: !no_root };
    tests.run(|nextest| nextest.args(no_capture.then_some("--no-capture")).args(nextest_arguments))
}

/// Goes on after a failure, as each part takes minutes.
pub fn run_extended() -> Result<()> {
    let tests = Tests { set: EXTENDED.into(), filters: Vec::new(), needs_root: true };
    let outcomes = [
        ("the tests", tests.run(|nextest| nextest)),
        ("the emulated kernels", kernel::run(kernel::Options::default())),
        ("the build for aarch64", cross::build(cross::AARCH64, false).map(drop)),
    ];
    let failed = outcomes.iter().filter_map(|(part, outcome)| {
        outcome.as_ref().err().map(|error| format!("{part}: {error:#}"))
    });
    let failed = Vec::from_iter(failed);
    anyhow::ensure!(failed.is_empty(), "{}", failed.join("\n"));
    Ok(())
}
