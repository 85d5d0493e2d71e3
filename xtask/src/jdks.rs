//! The JDKs that the demo and the tests run.

use crate::{
    conda::Package,
    debian,
    run::{Run, workspace},
    scratch_dir, sid,
};
use anyhow::Result;
use std::{
    collections::BTreeSet,
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    process::Command,
};

const fn openjdk(name: &'static str, sha256: &'static str) -> Package {
    Package { platform: "linux-64", name, sha256 }
}

// Of conda-forge's, only JDK 8 has USDT notes.
const JDK_8: Package = openjdk(
    "openjdk-8.0.472-h4d9bdce_0",
    "e59d670ce17e1b7aefd336f183690a1782d613070b1cf00bfb2ec66761651cc8",
);
const JDK_11: Package = openjdk(
    "openjdk-11.0.30-ha668962_0",
    "8b1634c3474618a4e60ca0198fac15bbc63b5fe901c6af254f411b3a207007c5",
);
const JDK_21: Package = openjdk(
    "openjdk-21.0.10-ha668962_0",
    "87126a0022812fb81df02f6807a6c844bf43bffbf51a1320fbc41647cae0fcb2",
);
const JDK_25: Package = openjdk(
    "openjdk-25.0.2-h1602c4f_26",
    "703aa71462f1b7b8804e1ba6f2663073c47808c693e8a912eb0ce3191ebe90fb",
);

/// A JDK that is already installed, or else a fetched one.
pub fn any() -> Result<PathBuf> {
    let chosen = env::var_os("JAVA_HOME").map(PathBuf::from).filter(|home| is_jdk(home));
    chosen.or_else(|| installed().pop_first()).map_or_else(|| fetch(&JDK_21), Ok)
}

/// The fetched JDKs, and the installed ones, among which there must be a JDK 17.
pub fn for_tests() -> Result<Vec<PathBuf>> {
    let release = |home: &PathBuf| fs::read_to_string(home.join("release")).unwrap_or_default();
    if !installed().iter().any(|home| release(home).contains("JAVA_VERSION=\"17")) {
        debian::install("openjdk-17-jdk-headless")?;
    }
    let fetched = [JDK_8, JDK_11, JDK_21, JDK_25];
    let newest = [26, 27].map(sid::jdk);
    fetched.iter().map(fetch).chain(newest).chain(installed().into_iter().map(Ok)).collect()
}

/// Debian's JDK 8, whose libjvm has neither symbols nor USDT notes.
pub fn stripped() -> Result<PathBuf> {
    sid::jdk(8)
}

pub fn are_fetched() -> bool {
    JDK_25.folder().exists()
}

/// The folder of agent/tests/java's classes. The oldest JDK builds them, so that all can run them.
pub fn test_classes() -> Result<PathBuf> {
    let (mut sources, mut hasher) = (BTreeSet::new(), DefaultHasher::new());
    for source in workspace().join("agent/tests/java").read_dir()? {
        sources.insert(source?.path());
    }
    for source in &sources {
        fs::read(source)?.hash(&mut hasher);
    }
    let classes = scratch_dir("test-classes")?.join(format!("{:x}", hasher.finish()));
    if !classes.exists() {
        let partial = scratch_dir(&format!("test-classes/partial-{}", std::process::id()))?;
        let mut javac = Command::new(fetch(&JDK_8)?.join("bin/javac"));
        javac.args(["-encoding", "UTF-8", "-d"]).arg(&partial).args(sources).run()?;
        fs::rename(partial, &classes)?;
    }
    Ok(classes)
}

fn fetch(package: &Package) -> Result<PathBuf> {
    let root = package.unpacked()?;
    Ok(Some(root.join("lib/jvm")).filter(|home| is_jdk(home)).unwrap_or(root))
}

fn installed() -> BTreeSet<PathBuf> {
    let entries = fs::read_dir("/usr/lib/jvm").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.path().canonicalize().ok())
        .filter(|home| is_jdk(home))
        .collect()
}

fn is_jdk(home: &Path) -> bool {
    home.join("bin/javac").exists()
}
