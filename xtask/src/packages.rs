//! Debian's packages of any release and architecture, unpacked. apt keeps their lists apart, so the
//! machine is not changed.

use crate::{
    cargo_command::cache_dir,
    debian,
    run::{Run, step},
};
use anyhow::Result;
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
const MIRROR: &str = "http://deb.debian.org/debian";

pub struct Packages<'a> {
    /// As Debian spells it. With `name`, it names their folder in the cache.
    pub architecture: &'a str,
    pub name: &'a str,
    pub suite: &'a str,
    pub wanted: &'a [&'a str],
}

impl Packages<'_> {
    /// The folder that holds the wanted packages' files, and not their dependencies'.
    pub fn unpacked(&self) -> Result<PathBuf> {
        let name = format!("{}-{}", self.architecture, self.name);
        let root = cache_dir().join(&name);
        if root.exists() {
            return Ok(root);
        }
        step(&format!("Fetching {name} with apt"));
        if !Path::new(KEYRING).exists() {
            debian::install("debian-archive-keyring")?;
        }
        let work = root.with_extension("partial");
        if work.exists() {
            fs::remove_dir_all(&work)?;
        }
        for folder in ["lists/partial", "archives/partial", "downloads", "root"] {
            fs::create_dir_all(work.join(folder))?;
        }
        let source = format!("deb [signed-by={KEYRING}] {MIRROR} {} main\n", self.suite);
        fs::write(work.join("sources.list"), source)?;
        apt(&work, self.architecture).args(["update", "--error-on=any"]).run()?;
        apt(&work, self.architecture)
            .arg("download")
            .args(self.wanted)
            .current_dir(work.join("downloads"))
            .run()?;
        for archive in work.join("downloads").read_dir()? {
            let mut unpack = Command::new("dpkg-deb");
            unpack.arg("--extract").arg(archive?.path()).arg(work.join("root")).run()?;
        }
        fs::rename(work.join("root"), &root)?;
        fs::remove_dir_all(work)?;
        Ok(root)
    }
}

fn apt(state: &Path, architecture: &str) -> Command {
    let state = state.display();
    let mut apt = Command::new("apt-get");
    for option in [
        &format!("APT::Architecture={architecture}"),
        &format!("APT::Architectures={architecture}"),
        "Dir::State::status=/dev/null",
        "Dir::Etc::SourceParts=-",
        &format!("Dir::Etc::SourceList={state}/sources.list"),
        &format!("Dir::State::Lists={state}/lists"),
        &format!("Dir::Cache={state}"),
    ] {
        apt.args(["--option", option]);
    }
    apt
}
