//! What `cargo xtask test` has built.

use crate::support::{output_of, setting};
use std::{
    path::{Path, PathBuf},
    process::Command,
};

pub fn folder() -> PathBuf {
    setting("TEST_PACKAGES").into()
}

/// The file whose name ends so, once its checksum is found right.
pub fn file(ending: &str) -> PathBuf {
    let mut files = folder().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let file = files.find(|path| path.to_str().unwrap().ends_with(ending));
    let file = file.unwrap_or_else(|| panic!("CANNOT RUN: no *{ending} was built"));
    let sum = Path::new(file.file_name().unwrap()).with_added_extension("sha256");
    output_of(
        Command::new("sha256sum").args(["--check", "--strict"]).arg(sum).current_dir(folder()),
    );
    file
}
