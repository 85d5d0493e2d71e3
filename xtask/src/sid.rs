//! JDKs from Debian's unstable release, made to run on any other: they bring their own glibc.

use crate::{cargo_command::cache_dir, debian, packages::Packages, run::Run};
use anyhow::{Context, Result};
use std::{
    fs::{self, File},
    io::Read,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

const RUNTIME: [&str; 4] = ["libc6", "libgcc-s1", "libstdc++6", "zlib1g"];
/// The launchers load these, so that the JDK's libraries need no patch to get sid's.
const LIBRARIES: [&str; 4] = ["libm.so.6", "libgcc_s.so.1", "libstdc++.so.6", "libz.so.1"];

/// The home of whichever update of this release sid had when it was first asked for.
pub fn jdk(release: u32) -> Result<PathBuf> {
    let name = format!("sid-jdk-{release}");
    let root = cache_dir().join(format!("amd64-{name}"));
    let (home, ready) =
        (root.join(format!("usr/lib/jvm/java-{release}-openjdk-amd64")), root.join("ready"));
    // Checkouts share the cache.
    fs::create_dir_all(cache_dir())?;
    let lock = File::create(root.with_extension("lock"))?;
    lock.lock()?;
    if ready.exists() {
        return Ok(home);
    }
    if root.exists() {
        fs::remove_dir_all(&root)?;
    }
    let [jre, tools] = ["jre", "jdk"].map(|part| format!("openjdk-{release}-{part}-headless"));
    let wanted = [&RUNTIME[..], &[&jre, &tools]].concat();
    Packages { architecture: "amd64", name: &name, suite: "sid", wanted: &wanted }
        .unpacked()
        .with_context(|| format!("cannot fetch JDK {release} from Debian's sid"))?;
    for link in find(&home, &["-lname", "/*"])? {
        let target = root.join(fs::read_link(&link)?.strip_prefix("/")?);
        fs::remove_file(&link)?;
        if target.exists() {
            symlink(target, link)?;
        }
    }
    for program in find(&home, &["-type", "f", "-executable", "!", "-name", "*.so"])? {
        let mut magic = [0; 4];
        if File::open(&program)?.read_exact(&mut magic).is_ok() && &magic == b"\x7fELF" {
            patch(&program, &root.join("usr/lib/x86_64-linux-gnu"))?;
        }
    }
    Command::new(home.join("bin/java")).arg("-version").run()?;
    File::create(ready)?;
    Ok(home)
}

fn patch(program: &Path, libraries: &Path) -> Result<()> {
    let patchelf = debian::program("patchelf")?;
    let patch = || Command::new(&patchelf);
    let own = String::from_utf8(patch().arg("--print-rpath").arg(program).output()?.stdout)?;
    let mut path = vec![libraries.display().to_string()];
    path.extend(own.lines().filter(|it| !it.is_empty()).map(String::from));
    patch().args(["--force-rpath", "--set-rpath", &path.join(":")]).arg(program).run()?;
    patch().args(LIBRARIES.iter().flat_map(|it| ["--add-needed", it])).arg(program).run()?;
    patch().arg("--set-interpreter").arg(libraries.join("ld-linux-x86-64.so.2")).arg(program).run()
}

fn find(folder: &Path, tests: &[&str]) -> Result<Vec<PathBuf>> {
    let found = Command::new("find").arg(folder).args(tests).output()?.stdout;
    Ok(String::from_utf8(found)?.lines().map(PathBuf::from).collect())
}
