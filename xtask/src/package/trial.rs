//! What the tests of the packages and of the image are given. They run as root, so they build nothing.

use super::{
    Binary, Options,
    tree::{Tree, output},
};
use crate::{
    debian,
    run::{Run, cargo, step, workspace},
    scratch_dir, target_dir,
};
use anyhow::Result;
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

/// Each program, and the package that has it.
const PACKAGE_TOOLS: &[(&str, &str)] = &[
    ("lintian", "lintian"),
    ("man", "man-db"),
    ("zsh", "zsh"),
    ("fish", "fish"),
    ("systemd-analyze", "systemd"),
    ("runc", "runc"),
];
const IMAGE_TOOLS: &[(&str, &str)] = &[("runc", "runc"), ("skopeo", "skopeo"), ("umoci", "umoci")];

/// Returns a folder of all that can be installed.
pub fn prepare(image: bool, packages: bool) -> Result<PathBuf> {
    // The tests must find no other version's files.
    fs::remove_dir_all(scratch_dir("package-debug")?)?;
    let binary = Binary::build(&Options { debug: true, target: None })?;
    if image {
        install_tools(IMAGE_TOOLS)?;
        let first = binary.image()?;
        fs::rename(first, binary.folder.join("earlier-build"))?;
        binary.image()?;
    }
    if packages {
        install_tools(PACKAGE_TOOLS)?;
        binary.package()?;
        install_from_git(&binary.folder.join("cargo-root"))?;
    }
    Ok(binary.folder)
}

fn install_tools(tools: &[(&str, &str)]) -> Result<()> {
    let mut missing = tools.iter().filter(|(program, _)| which::which(program).is_err());
    missing.try_for_each(|(_, package)| debian::install(package))
}

/// As a user with only a URL would. The repository holds the working tree, committed or not.
fn install_from_git(root: &Path) -> Result<()> {
    step("Installing with `cargo install --git`");
    let repository = scratch_dir("from-git/repository")?;
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        // The same files give the same commit, so that cargo keeps no second copy.
        for (field, value) in [("NAME", "test"), ("EMAIL", "test"), ("DATE", "@0 +0000")] {
            git.env(format!("GIT_AUTHOR_{field}"), value);
            git.env(format!("GIT_COMMITTER_{field}"), value);
        }
        git.env("GIT_DIR", &repository).current_dir(workspace());
        output(git.args(arguments)).map(|line| line.trim().to_owned())
    };
    git(&["-c", "init.defaultBranch=main", "init", "--bare"])?;
    git(&["--work-tree=.", "add", "--all"])?;
    let commit = git(&["commit-tree", "-m", "Snapshot", &git(&["write-tree"])?])?;
    git(&["update-ref", "HEAD", &commit])?;

    let mut install = cargo("install");
    install.args(["--locked", "--debug", "--git", &format!("file://{}", repository.display())]);
    let target = built_dependencies()?;
    install.arg("agent").arg("--root").arg(root).arg("--target-dir").arg(&target);
    // A cache of its own, so that the build has to set itself up.
    install.env("XDG_CACHE_HOME", scratch_dir("from-git/cache")?).run()?;
    Ok(fs::remove_dir_all(target)?)
}

/// A target folder that has only those. In the usual one, cargo would take the workspace's own
/// crates for those from the repository.
fn built_dependencies() -> Result<PathBuf> {
    let folder = Tree::new("from-git")?.0;
    let copy = |what: &[&str]| {
        let mut cp = Command::new("cp");
        cp.args(["--archive", "--parents"]).args(what).arg(&folder).current_dir(target_dir()).run()
    };
    copy(&["debug/.fingerprint", "debug/build"])?;
    copy(&["--link", "debug/deps"])?;
    let mut clean = cargo("clean");
    clean.args(["--workspace", "--target-dir"]).arg(&folder).run()?;
    Ok(folder)
}
