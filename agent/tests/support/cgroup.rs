//! A cgroup of a test's own, in the hierarchy that has the CPU controller or that for memory.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

const V1: &str = "/sys/fs/cgroup/cpu";

/// It goes when it is dropped, if its processes have ended.
pub struct Cgroup {
    /// Has a name that no other test's has, and holds `inner`.
    pub outer: PathBuf,
    inner: PathBuf,
}

impl Cgroup {
    /// `name` can have several levels.
    pub fn new(name: &str) -> Self {
        Self::under(V1, name)
    }

    /// Without swap, so that the kernel kills at the limit.
    pub fn with_memory(bytes: u64) -> Self {
        let group = Self::under("/sys/fs/cgroup/memory", "limited");
        let (limit, swap) = match Self::is_v1() {
            true => ("memory.limit_in_bytes", "memory.swappiness"),
            false => ("memory.max", "memory.swap.max"),
        };
        fs::write(group.outer.join(limit), bytes.to_string())
            .expect("CANNOT RUN: no memory controller");
        // A kernel without swap lacks the file.
        let _ = fs::write(group.outer.join(swap), "0");
        group
    }

    /// `program` starts inside it, and so sees its limits.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", r#"echo $$ >"$0" && exec "$@""#]);
        command.arg(self.inner.join("cgroup.procs")).arg(program);
        command
    }

    fn under(v1: &str, name: &str) -> Self {
        let root = if Self::is_v1() { v1 } else { "/sys/fs/cgroup" };
        let outer = TempDir::with_prefix_in("agent-test-", root);
        let outer = outer.expect("CANNOT RUN: no cgroup can be made").keep();
        let inner = outer.join(name);
        fs::create_dir_all(&inner).unwrap();
        Self { outer, inner }
    }

    pub fn is_v1() -> bool {
        Path::new(V1).exists()
    }

    pub fn take_in(&self, pid: u32) {
        fs::write(self.inner.join("cgroup.procs"), pid.to_string()).unwrap();
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let mut own = self.inner.ancestors().take_while(|folder| folder.starts_with(&self.outer));
        let _ = own.try_for_each(fs::remove_dir);
    }
}
