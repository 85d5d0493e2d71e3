//! For tests that look for JVMs, and must find none but their own.

use std::{env, process::Command, thread};

/// Runs the calling test again as the first process of a new pid namespace, where `body` runs.
pub fn isolated(body: impl FnOnce()) {
    if std::process::id() == 1 {
        return body();
    }
    let mut again = Command::new("unshare");
    again.args(["--pid", "--fork", "--kill-child", "--mount-proc"]);
    // Pids here repeat those outside, so the JVMs' files, which are named by pid, are kept apart.
    let script = r#"mkdir -p "$0"; mount -t tmpfs -o mode=755 none "$0"; exec "$@""#;
    again.args(["sh", "-ec", script, "/tmp/hsperfdata_root"]).arg(env::current_exe().unwrap());
    again.args(["--exact", thread::current().name().unwrap(), "--include-ignored", "--nocapture"]);
    let output = again.output().expect("CANNOT RUN unshare");
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && said.contains("1 passed"), "{said}");
    print!("{said}");
}
