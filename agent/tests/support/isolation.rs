//! For tests that look for JVMs, and must find none but their own.

use std::{env, process::Command, thread};

/// Runs the calling test again in a new pid namespace, where `body` runs.
pub fn isolated(body: impl FnOnce()) {
    if env::var_os("IS_ISOLATED").is_some() {
        return body();
    }
    assert_root();
    let mut again = Command::new("unshare");
    again.args(["--pid", "--fork", "--kill-child", "--mount-proc"]).env("IS_ISOLATED", "1");
    // Pids here repeat those outside, so the JVMs' files, which are named by pid, are kept apart.
    // The shell stays, and reaps orphans; otherwise a container could not end.
    let script = r#"mkdir -p "$0"; mount -t tmpfs -o mode=755 none "$0"; "$@"; exit"#;
    again.args(["bash", "-ec", script, "/tmp/hsperfdata_root"]).arg(env::current_exe().unwrap());
    again.args(["--exact", thread::current().name().unwrap(), "--include-ignored", "--nocapture"]);
    let output = again.output().expect("CANNOT RUN unshare");
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && said.contains("1 passed"), "{said}");
    print!("{said}");
}

pub fn assert_root() {
    let is_root = rustix::process::geteuid().is_root();
    assert!(is_root, "CANNOT RUN: this needs root; use `cargo xtask test`");
}
