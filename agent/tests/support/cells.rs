//! Runs one check on several JVMs, and fails only once all have run.

use super::Jdk;
use std::{env, panic, thread};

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

pub const RELEASES: &[u32] = &[8, 11, 17, 21, 25, 26, 27];

/// These differ little, so in a thinned run they take turns: each test has one of them.
pub const RECENT: &[u32] = &[25, 26, 27];

/// `check` returns what it measured, which `--no-capture` shows.
pub fn check_each(cells: impl IntoIterator<Item = Cell>, check: impl Fn(&Cell) -> String) {
    let mut cells = Vec::from_iter(cells);
    if let Some(test) = thinned_test().filter(|_| env::var_os("TEST_CELLS").is_none()) {
        let turn = RECENT[test.bytes().map(usize::from).sum::<usize>() % RECENT.len()];
        let taken = cells.iter().filter(|it| it.jdk.feature == turn).map(|it| it.flags.clone());
        let taken = Vec::from_iter(taken);
        let waits = |release| release != turn && RECENT.contains(&release);
        cells.retain(|it| !(waits(it.jdk.feature) && taken.contains(&it.flags)));
    }
    let mut failed = Vec::new();
    for (name, cell) in chosen(cells, |cell| (cell.jdk.version.clone(), cell.flags.join(" "))) {
        match panic::catch_unwind(panic::AssertUnwindSafe(|| check(&cell))) {
            Ok(measured) => println!("{name}: {measured}"),
            Err(_) => failed.push(name),
        }
    }
    assert!(failed.is_empty(), "failed: {failed:#?}");
}

/// A JDK's version, and a collector or flags.
type Axes = (String, String);

/// The cells to run, with their names; at least one. `TEST_CELLS` picks by name, and in the modules
/// that `TEST_THINNED` lists each JDK and each set of flags comes once, not each pair.
pub fn chosen<T>(
    cells: impl IntoIterator<Item = T>,
    axes: impl Fn(&T) -> Axes,
) -> Vec<(String, T)> {
    let filter = env::var("TEST_CELLS").unwrap_or_default();
    let name = |cell: &T| <[_; 2]>::from(axes(cell)).join(" ");
    let mut cells = Vec::from_iter(cells.into_iter().filter(|cell| name(cell).contains(&filter)));
    assert!(!cells.is_empty(), "CANNOT RUN: there is no cell; TEST_CELLS is {filter:?}");
    if thinned_test().is_some() {
        let kept = cover(&Vec::from_iter(cells.iter().map(&axes)));
        cells.retain(|cell| kept.contains(&axes(cell)));
    }
    cells.into_iter().map(|cell| (name(&cell), cell)).collect()
}

/// The running test's name, if `TEST_THINNED` lists its module.
fn thinned_test() -> Option<String> {
    let (test, modules) = (thread::current().name()?.to_owned(), env::var("TEST_THINNED").ok()?);
    modules.split('|').any(|module| test.starts_with(&format!("{module}::"))).then_some(test)
}

/// A diagonal, from the newest JDK down, and then what that has missed.
fn cover(cells: &[Axes]) -> Vec<Axes> {
    let mut kept = Vec::<Axes>::new();
    for wanted in [2, 1] {
        for cell in cells.iter().rev() {
            let is_new_jdk = kept.iter().all(|it| it.0 != cell.0);
            let are_new_flags = kept.iter().all(|it| it.1 != cell.1);
            if u8::from(is_new_jdk) + u8::from(are_new_flags) == wanted {
                kept.push(cell.clone());
            }
        }
    }
    kept
}

#[test]
fn a_cover_has_each_jdk_and_each_set_of_flags() {
    let grid = ["8 G1", "8 Serial", "17 G1", "17 Serial", "17 Z", "17 Shenandoah", "25 G1", "25 Z"];
    let grid = grid.map(|name| name.split_once(' ').map(|(a, b)| (a.into(), b.into())).unwrap());
    let kept = Vec::from_iter(cover(&grid).into_iter().map(|(a, b)| format!("{a} {b}")));
    assert_eq!(kept, ["25 Z", "17 Shenandoah", "8 Serial", "25 G1"]);
}

#[test]
#[should_panic = "CANNOT RUN"]
fn a_check_with_no_cell_fails() {
    check_each([], |_| String::new());
}
