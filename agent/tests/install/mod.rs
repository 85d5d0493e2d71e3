//! Each way to install the agent gives one that does the main job, away from the source.

pub mod built;
pub mod container;
mod help;
pub mod main_job;
mod service;

use crate::support;
use crate::support::isolated;
use crate::support::{Agent, output_of};
use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

const SETTINGS: &str = "etc/default/gc-observatory";
const UNIT: &str = "lib/systemd/system/gc-observatory.service";

/// A root of its own, into which dpkg has installed the .deb.
struct Installed(TempDir);

impl Installed {
    fn new() -> Self {
        let root = Self(TempDir::new().unwrap());
        fs::create_dir_all(root.path("var/lib/dpkg")).unwrap();
        root.dpkg("--install", built::file(".deb"));
        root
    }

    fn path(&self, below: &str) -> PathBuf {
        self.0.path().join(below)
    }

    fn dpkg(&self, action: &str, subject: impl AsRef<Path>) -> String {
        let mut dpkg = Command::new("dpkg");
        // This machine's settings may leave manuals out.
        dpkg.args(["--force-script-chrootless", "--path-include=*", "--log=/dev/null", "--root"]);
        output_of(dpkg.arg(self.0.path()).arg(action).arg(subject.as_ref()))
    }
}

fn does_the_main_job(binary: &Path) {
    let mut java = main_job::jdk().start(&main_job::java_flags());
    let mut command = Command::new(binary);
    command.args(["--listen=0", &format!("--pid={}", java.pid())]).env_clear().current_dir("/");
    let agent = Agent::run(&mut command, java.pid());
    main_job::check(&agent, &mut java);
    assert!(agent.get("/").body.contains("<html"));
    java.exit();
    assert!(agent.finish_text().contains("G1CollectFull"));
}

#[test]
fn the_deb() {
    let root = Installed::new();
    assert_eq!(root.dpkg("--verify", "gc-observatory"), "");
    assert!(!root.path("etc/systemd").exists(), "the service was enabled");
    does_the_main_job(&root.path("usr/bin/agent"));

    fs::write(root.path(SETTINGS), "AGENT_LISTEN=1234\n").unwrap();
    root.dpkg("--install", built::file(".deb"));
    root.dpkg("--remove", "gc-observatory");
    assert_eq!(fs::read_to_string(root.path(SETTINGS)).unwrap(), "AGENT_LISTEN=1234\n");
    root.dpkg("--purge", "gc-observatory");
    assert!(!root.path("usr").exists() && !root.path(SETTINGS).exists());
}

#[test]
fn lintian_finds_no_fault() {
    output_of(Command::new("lintian").arg("--fail-on=error,warning").arg(built::file(".deb")));
}

#[test]
fn the_tarball() {
    let prefix = TempDir::new().unwrap();
    let mut tar = Command::new("tar");
    tar.args(["--extract", "--strip-components=1", "--file"]).arg(built::file(".tar.gz"));
    output_of(tar.current_dir(&prefix));
    does_the_main_job(&prefix.path().join("bin/agent"));

    let unit = fs::read_to_string(prefix.path().join(UNIT)).unwrap();
    assert!(unit.contains("\nExecStart=/usr/local/bin/agent --all\n"));
    for file in ["man/man1/agent.1.gz", "zsh/site-functions/_agent", "doc/gc-observatory/copyright"]
    {
        assert!(prefix.path().join("share").join(file).exists(), "no {file}");
    }
}

#[test]
fn cargo_install_from_git() {
    let elsewhere = TempDir::new().unwrap();
    // By another process: a fork in another test could hold the copy open for writing.
    output_of(
        Command::new("cp").arg(built::folder().join("cargo-root/bin/agent")).arg(elsewhere.path()),
    );
    does_the_main_job(&elsewhere.path().join("agent"));
}

/// The module that nsswitch.conf names here ends any program that loads it.
#[test]
fn the_static_binary_loads_no_module_to_look_up_names() {
    isolated(|| {
        let folder = TempDir::new().unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
        let (source, settings) =
            (folder.path().join("trap.c"), folder.path().join("nsswitch.conf"));
        let trap = "#include <unistd.h>\n__attribute__((constructor)) void f(void) { _exit(99); }";
        fs::write(&source, trap).unwrap();
        let module = folder.path().join("libnss_trap.so.2");
        output_of(Command::new("cc").args(["-shared", "-fPIC", "-o"]).arg(module).arg(source));
        fs::write(&settings, "passwd: trap files\nhosts: trap files\n").unwrap();
        output_of(Command::new("mount").arg("--bind").arg(settings).arg("/etc/nsswitch.conf"));

        let java = main_job::jdk().start(&main_job::java_flags());
        let pid = format!("--pid={}", java.pid());
        for (arguments, expected) in [
            (&["list", "--json"][..], r#""user":"root""#),
            (&[&pid, "--listen=localhost:0", "--duration=1s"], "Workload"),
        ] {
            let agent = |binary: &Path| {
                let mut command = Command::new(binary);
                command.args(arguments).env("LD_LIBRARY_PATH", folder.path());
                command
            };
            let dynamic = agent(Path::new(support::AGENT)).output().unwrap();
            assert_eq!(dynamic.status.code(), Some(99), "the trap is not set");
            assert!(output_of(&mut agent(&built::file("-linux"))).contains(expected));
        }
    });
}
