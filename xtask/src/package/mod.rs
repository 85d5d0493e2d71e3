//! `cargo xtask package` and `cargo xtask image`: the static binary, and what carries it.

mod deb;
mod image;
mod tarball;
mod tree;
pub mod trial;

use crate::{
    cross,
    run::{Run, cargo, step, workspace},
    scratch_dir, target_dir,
};
use anyhow::Result;
use std::{
    env::consts::ARCH,
    fs,
    path::{Path, PathBuf},
};
use tree::{Tree, sha256};

const NAME: &str = "gc-observatory";
const VERSION: &str = env!("CARGO_PKG_VERSION");
const SUMMARY: &str = "observer of garbage collection in unmodified JVMs";

#[derive(clap::Args)]
pub struct Options {
    /// Such as aarch64-unknown-linux-gnu [default: this machine]
    #[arg(long)]
    pub target: Option<String>,
    /// Do not optimise; the results go to target/package-debug
    #[arg(long)]
    pub debug: bool,
}

/// The static binary.
pub struct Binary {
    path: PathBuf,
    /// As Rust and `uname -m` spell it.
    machine: String,
    /// Where the results go.
    folder: PathBuf,
}

impl Binary {
    pub fn build(options: &Options) -> Result<Self> {
        step("Building the static binary");
        let (mut rustc, built, machine) = match &options.target {
            Some(target) => {
                let machine = target.split('-').next().unwrap_or(target);
                (cross::cargo("rustc", target)?, target_dir().join(target), machine)
            }
            None => (cargo("rustc"), target_dir(), ARCH),
        };
        rustc.args(["--package=agent", "--bin=agent", "--locked"]);
        rustc.args((!options.debug).then_some("--release"));
        // Only the last link differs, so all else is shared with ordinary builds.
        rustc.args(["--", "-Ctarget-feature=+crt-static", "-Cstrip=symbols"]);
        let names = workspace().join("xtask/src/package/static_names.c");
        rustc.arg(format!("-Clink-arg={}", names.display()));
        rustc.arg("-Clink-args=-Wall -Wextra -Werror").run()?;

        let (profile, folder) =
            if options.debug { ("debug", "package-debug") } else { ("release", "package") };
        let folder = scratch_dir(folder)?;
        let path = folder.join(format!("agent-{VERSION}-{machine}-linux"));
        fs::copy(built.join(profile).join("agent"), &path)?;
        Ok(Self { path, machine: machine.into(), folder })
    }

    /// Leaves the tarball and the .deb beside the binary.
    pub fn package(&self) -> Result<()> {
        // Completions and manual pages come from a binary that runs here.
        let native = if self.machine == ARCH { self.path.clone() } else { crate::build(false)? };
        for made in [&self.path, &tarball::build(self, &native)?, &deb::build(self, &native)?] {
            publish(made)?;
        }
        Ok(())
    }

    /// Returns the archive's path.
    pub fn image(&self) -> Result<PathBuf> {
        let archive = image::build(self)?;
        publish(&archive)?;
        Ok(archive)
    }

    /// As Debian and OCI spell it.
    fn architecture(&self) -> &str {
        match &*self.machine {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        }
    }

    /// The binary and its licence, below a prefix such as `usr`.
    fn install(&self, tree: &Tree, prefix: &str) -> Result<()> {
        tree.copy(&self.path, &format!("{prefix}/bin/agent"))?;
        let licence = [source("LICENSE")?, source("deploy/NOTICE")?].join("\n");
        tree.write(&format!("{prefix}/share/doc/{NAME}/copyright"), licence)
    }
}

fn source(path: &str) -> Result<String> {
    Ok(fs::read_to_string(workspace().join(path))?)
}

/// Writes FILE.sha256, as `sha256sum --check` reads it.
fn publish(file: &Path) -> Result<()> {
    let name = file.file_name().unwrap_or_default().display();
    fs::write(file.with_added_extension("sha256"), format!("{}  {name}\n", sha256(file)?))?;
    println!("{}", file.display());
    Ok(())
}
