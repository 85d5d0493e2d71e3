//! A cgroup with a memory limit, as a container has.

use anyhow::{Context, Result};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

const V1: &str = "/sys/fs/cgroup/memory";

/// It goes when it is dropped, if its processes have ended.
pub struct Container(PathBuf);

impl Container {
    pub fn new(limit_bytes: u64) -> Result<Self> {
        let (root, limit) = match Path::new(V1).exists() {
            true => (V1, "memory.limit_in_bytes"),
            false => ("/sys/fs/cgroup", "memory.max"),
        };
        let folder = tempfile::TempDir::with_prefix_in("agent-bench-", root)?;
        let container = Self(folder.keep());
        fs::write(container.0.join(limit), limit_bytes.to_string())
            .context("no memory controller")?;
        Ok(container)
    }

    /// Runs its arguments inside.
    pub fn launcher(&self) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"echo $$ >"$0" && exec "$@""#]).arg(self.0.join("cgroup.procs"));
        shell
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}
