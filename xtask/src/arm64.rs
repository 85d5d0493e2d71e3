//! Debian's arm64 packages, unpacked. apt keeps their lists apart, so the machine is not changed.

use crate::{
    cargo_command::cache_dir,
    cross, debian,
    run::{Run, step, workspace},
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
    /// Of their folder in the cache.
    pub name: &'a str,
    pub suite: &'a str,
    pub wanted: &'a [&'a str],
}

/// A libjvm with USDT notes, and the header that makes such notes.
const FOR_TESTS: Packages = Packages {
    name: "arm64-usdt",
    suite: "bookworm",
    wanted: &["openjdk-17-jre-headless", "systemtap-sdt-dev"],
};

/// Installs what agent/tests/aarch64 runs, and returns the folder of what it reads.
pub fn for_tests() -> Result<PathBuf> {
    cross::install_compiler()?;
    debian::program_from("qemu-aarch64", "qemu-user")?;
    FOR_TESTS.unpacked()
}

/// The C program of those tests, by its compiler's warnings and analyser.
pub fn lint() -> Result<()> {
    let headers = for_tests()?.join("usr/include/aarch64-linux-gnu");
    Command::new(cross::AARCH64_GCC)
        .args(["-Wall", "-Wextra", "-Werror", "-fanalyzer", "-S", "-o", "/dev/null", "-isystem"])
        .arg(headers)
        .arg(workspace().join("agent/tests/aarch64/subject.c"))
        .run()
}

impl Packages<'_> {
    /// The folder that holds the wanted packages' files, and not their dependencies'.
    pub fn unpacked(&self) -> Result<PathBuf> {
        let root = cache_dir().join(self.name);
        if root.exists() {
            return Ok(root);
        }
        step(&format!("Fetching {} with apt", self.name));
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
        apt(&work).args(["update", "--error-on=any"]).run()?;
        apt(&work).arg("download").args(self.wanted).current_dir(work.join("downloads")).run()?;
        for archive in work.join("downloads").read_dir()? {
            let mut unpack = Command::new("dpkg-deb");
            unpack.arg("--extract").arg(archive?.path()).arg(work.join("root")).run()?;
        }
        fs::rename(work.join("root"), &root)?;
        fs::remove_dir_all(work)?;
        Ok(root)
    }
}

fn apt(state: &Path) -> Command {
    let state = state.display();
    let mut apt = Command::new("apt-get");
    for option in [
        "APT::Architecture=arm64",
        "APT::Architectures=arm64",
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
