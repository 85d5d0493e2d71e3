//! A folder of files on their way into an archive. The same files always give the same bytes.

use crate::{run::Run, target_dir};
use anyhow::{Result, ensure};
use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

/// The time of every file, in seconds and as an image and a changelog have it.
pub const EPOCH: &str = "1767225600";
pub const CREATED: &str = "2026-01-01T00:00:00Z";
pub const DATE: &str = "Thu, 01 Jan 2026 00:00:00 +0000";

pub struct Tree(pub PathBuf);

impl Tree {
    /// An empty folder, `target/staging/NAME`.
    pub fn new(name: &str) -> Result<Self> {
        let root = target_dir().join("staging").join(name);
        if root.exists() {
            fs::remove_dir_all(&root)?;
        }
        fs::create_dir_all(&root)?;
        Ok(Self(root))
    }

    /// The full path, in a folder that exists.
    pub fn place(&self, path: &str) -> Result<PathBuf> {
        let path = self.0.join(path);
        fs::create_dir_all(path.parent().unwrap_or(&self.0))?;
        Ok(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> Result<()> {
        Ok(fs::write(self.place(path)?, content)?)
    }

    pub fn copy(&self, from: &Path, path: &str) -> Result<()> {
        Ok(fs::copy(from, self.place(path)?).map(drop)?)
    }

    /// Undoes the builder's umask.
    pub fn settle_modes(&self) -> Result<()> {
        Command::new("chmod").args(["-R", "u=rwX,go=rX,a-s"]).arg(&self.0).run()
    }

    pub fn tar(&self, members: &[&str], archive: &Path) -> Result<()> {
        self.settle_modes()?;
        let mut tar = Command::new("tar");
        tar.args(["--create", "--format=ustar", "--sort=name", &format!("--mtime=@{EPOCH}")]);
        tar.args(["--owner=0", "--group=0", "--numeric-owner", "--file"]).arg(archive);
        tar.arg("--directory").arg(&self.0).args(members).run()
    }

    /// Completions and manual pages below `prefix`. Systems differ on the folder for zsh.
    pub fn add_help(&self, agent: &Path, prefix: &str, zsh_folder: &str) -> Result<()> {
        for (shell, path) in [
            ("bash", "bash-completion/completions/agent"),
            ("fish", "fish/vendor_completions.d/agent.fish"),
            ("zsh", &format!("zsh/{zsh_folder}/_agent")),
        ] {
            let script = output(Command::new(agent).args(["completions", shell]))?;
            self.write(&format!("{prefix}/share/{path}"), script)?;
        }
        let pages = self.0.join(prefix).join("share/man/man1");
        Command::new(agent).arg("manual").arg(&pages).run()?;
        let pages = pages.read_dir()?.collect::<Result<Vec<_>, _>>()?;
        pages.iter().try_for_each(|page| gzip(&page.path()).map(drop))
    }
}

/// Replaces FILE by FILE.gz, and returns that.
pub fn gzip(file: &Path) -> Result<PathBuf> {
    Command::new("gzip").args(["--best", "--no-name", "--force"]).arg(file).run()?;
    Ok(file.with_added_extension("gz"))
}

pub fn sha256(file: &Path) -> Result<String> {
    let line = output(Command::new("sha256sum").stdin(fs::File::open(file)?))?;
    Ok(line.chars().take_while(char::is_ascii_hexdigit).collect())
}

pub fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "{command:?} failed ({})", output.status);
    Ok(String::from_utf8(output.stdout)?)
}
