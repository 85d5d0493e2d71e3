//! Builds and starts stand_in.c.

use crate::support::{Owned, output_of};
use std::{
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

pub struct StandIn(PathBuf);

impl StandIn {
    pub fn build(folder: &Path) -> Self {
        let program = folder.join("stand-in");
        let mut cc = Command::new("cc");
        cc.args(["-Wall", "-Wextra", "-Werror", "-pthread", "-o"]).arg(&program);
        output_of(cc.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/untrusted/stand_in.c")));
        Self(program)
    }

    /// Returns once it has done each verb to its path.
    pub fn start(&self, steps: &[(&str, &Path)]) -> Owned {
        let mut command = Command::new(&self.0);
        for (verb, path) in steps {
            command.arg(verb).arg(path);
        }
        let mut process = Owned::spawn(command.stdout(Stdio::piped()));
        let said = BufReader::new(process.0.stdout.take().unwrap()).lines().next();
        assert!(said.is_some(), "CANNOT RUN: the stand-in could not {steps:?}");
        process
    }
}
