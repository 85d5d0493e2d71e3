//! JVMs with neither symbols nor USDT notes, and agents that can load no program.

mod debug_files;
mod pauses;
mod sites;
mod unprivileged;

use crate::support::{
    Jdk,
    cells::{Cell, check_each},
};
use tempfile::TempDir;

/// Runs `check` on each cell with a stripped JDK of its release: for JDK 8, the one that Debian ships.
fn check_stripped(cells: impl IntoIterator<Item = Cell>, check: impl Fn(&Jdk, &[&str]) -> String) {
    check_each(cells, |cell| {
        let folder = TempDir::new().unwrap();
        let jdk = match cell.jdk.feature {
            8 => Jdk::shipped_stripped(),
            _ => cell.jdk.stripped_into(folder.path()),
        };
        check(&jdk, &cell.flags)
    });
}
