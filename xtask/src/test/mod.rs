//! `cargo xtask test` and `cargo xtask test-extended`: which tests each runs.

mod needs;
mod nextest;

pub use nextest::Tests;

use crate::{cross, kernel};
use anyhow::Result;

/// The modules of agent/tests that are slow to set up. `test` runs every test that is not in one.
const EXTENDED: &str =
    "aarch64|census::huge|census::peers|image|install|javac::other_jdks|kubernetes";
/// In these `test` runs each JDK and each collector once, and `test-extended` runs every pair.
const THINNED: &str = "census|lifetimes|matrix|memory|sites|stripped|tiles";
/// These load no probe, and neither does any unit test.
const NO_ROOT: &str = "access::rules|estimates|gcspy::(parser|protocol)|parsers|snapshots|support\
    |history::(comparing|frames|readers|recorded|windows)|recording::(damage|flight|forged|gaps|quota|round_trip)\
    |scripts::conditions";

fn modules(names: &str) -> String {
    format!("(kind(test) & test(/^({names})::/))")
}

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
    let is_usual = filters.is_empty() && !no_root;
    let set = match (no_root, is_usual) {
        (true, _) => format!("not kind(test) | {}", modules(NO_ROOT)),
        (_, true) => format!("not {}", modules(EXTENDED)),
        _ => "all()".to_owned(),
    };
    if is_usual {
        needs::fetch_while(nextest::build)?;
    }
    Tests { set, filters, needs_root: !no_root }.run(|nextest| {
        nextest.envs(is_usual.then_some(("TEST_THINNED", THINNED)));
        nextest.args(no_capture.then_some("--no-capture")).args(nextest_arguments)
    })
}

/// Goes on after a failure, as each part takes minutes.
pub fn run_extended() -> Result<()> {
    let set = format!("{} | {}", modules(EXTENDED), modules(THINNED));
    let tests = Tests { set, filters: Vec::new(), needs_root: true };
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
