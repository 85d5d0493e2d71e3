//! Runs one check on several JVMs, and fails only once all have run.

use super::Jdk;
use std::{env, panic};

pub struct Cell {
    pub jdk: &'static Jdk,
    pub flags: Vec<&'static str>,
}

/// Each of these releases with each of these sets of flags, given as on a command line.
pub fn cells(releases: &[u32], flag_sets: &[&'static str]) -> Vec<Cell> {
    let cell = |&release, flags: &&'static str| Cell {
        jdk: Jdk::release(release),
        flags: flags.split_whitespace().collect(),
    };
    releases
        .iter()
        // The emulated aarch64 machine has one JDK at a time.
        .filter(|&&release| cfg!(target_arch = "x86_64") || Jdk::all()[0].feature == release)
        .flat_map(|release| flag_sets.iter().map(move |flags| cell(release, flags)))
        .collect()
}

pub const RELEASES: &[u32] = &[8, 11, 17, 21, 25];

/// `check` returns what it measured, which `--nocapture` shows. `TEST_CELLS` picks cells by name.
pub fn check_each(cells: impl IntoIterator<Item = Cell>, check: impl Fn(&Cell) -> String) {
    let filter = env::var("TEST_CELLS").unwrap_or_default();
    let (mut checked, mut failed) = (0, Vec::new());
    for cell in cells {
        let name = format!("{} {}", cell.jdk.version, cell.flags.join(" "));
        if name.contains(&filter) {
            checked += 1;
            match panic::catch_unwind(panic::AssertUnwindSafe(|| check(&cell))) {
                Ok(measured) => println!("{name}: {measured}"),
                Err(_) => failed.push(name),
            }
        }
    }
    assert!(checked > 0, "CANNOT RUN: no cell is left; TEST_CELLS is {filter:?}");
    assert!(failed.is_empty(), "failed: {failed:#?}");
}
