//! A real JVM for a target to damage.

use crate::stopped_jvm::StoppedJvm;
use std::{
    env,
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

/// To compile the service's source takes so long, and has the JVM compile many methods.
const WARM_UP: Duration = Duration::from_secs(4);

#[allow(clippy::zombie_processes)] // It ends with the fuzzer.
pub fn start(collector: &str) -> StoppedJvm {
    let home = env::var_os("JAVA_HOME").expect("CANNOT RUN: use `cargo xtask fuzz`");
    let mut java = Command::new("setpriv");
    java.arg("--pdeathsig=KILL").arg(Path::new(&home).join("bin/java"));
    java.args([&format!("-XX:+Use{collector}GC"), "-Xmx512m", "-XX:+PerfDisableSharedMem"]);
    java.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../demo/OrderService.java"));
    // Or the shell's job control would wake it.
    java.process_group(0);
    let java = java.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let java = java.expect("CANNOT RUN setpriv");
    thread::sleep(WARM_UP);
    StoppedJvm::new(java.id())
}
