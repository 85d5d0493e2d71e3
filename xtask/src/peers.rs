//! Real programs to observe, and the tools that a census is compared with.

use crate::{
    cargo_command::cache_dir,
    debian,
    run::{Run, cargo, step},
};
use anyhow::Result;
use std::path::PathBuf;

const HPROF_ANALYZER: &str = "0.3.2";

/// The `/usr/share` that has Tomcat, H2 and VisualVM.
pub fn jars() -> Result<PathBuf> {
    let root = cache_dir().join("jars");
    let packages = [
        ("libtomcat10-java", "java/tomcat10-catalina.jar"),
        ("libh2-java", "java/h2.jar"),
        ("visualvm", "visualvm"),
    ];
    for (package, sign) in packages {
        if !root.join("usr/share").join(sign).exists() {
            debian::unpack(package, &root)?;
        }
    }
    Ok(root.join("usr/share"))
}

/// The class path of Tomcat and H2.
pub fn class_path() -> Result<String> {
    Ok(format!("{}/java/*", jars()?.display()))
}

pub fn hprof_analyzer() -> Result<PathBuf> {
    let root = cache_dir().join(format!("hprof-analyzer-{HPROF_ANALYZER}"));
    let program = root.join("bin/hprof-analyzer");
    if !program.exists() {
        step("Building hprof-analyzer (once)");
        cargo("install")
            .args(["hprof-analyzer", "--version", HPROF_ANALYZER, "--locked", "--root"])
            .arg(&root)
            .run()?;
    }
    Ok(program)
}
