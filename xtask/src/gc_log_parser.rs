//! The parser that the tests read GC logs with: JVMind's, which needs nothing beside Python.

use crate::{
    cargo_command::cache_dir,
    debian,
    run::{Run, step},
};
use anyhow::Result;
use std::{fs, path::PathBuf, process::Command};

const VERSION: &str = "0.1.30";
const SHA256: &str = "32a9879f7a6d7da6009a78b9aa98b2c7d07a40cf5ac08f66c0a4ddff9bd8dc08";

/// The folder that holds its `gc_analyzer`. Nothing else of the package is ever imported.
pub fn folder() -> Result<PathBuf> {
    let (python, root) =
        (debian::program("python3")?, cache_dir().join(format!("jvmind-ce-{VERSION}")));
    let folder = root.join("react_agent");
    if !folder.exists() {
        step("Fetching jvmind-ce from PyPI");
        if !Command::new(&python).args(["-m", "pip", "--version"]).output()?.status.success() {
            debian::install("python3-pip")?;
        }
        let wanted = root.join("requirements.txt");
        fs::create_dir_all(&root)?;
        fs::write(&wanted, format!("jvmind-ce=={VERSION} --hash=sha256:{SHA256}\n"))?;
        let mut pip = Command::new(python);
        pip.args(["-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target"]);
        pip.arg(&root).arg("--requirement").arg(wanted).run()?;
    }
    Ok(folder)
}
