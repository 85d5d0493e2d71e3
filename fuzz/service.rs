//! A real JVM for a target to damage.

use crate::stopped_jvm::StoppedJvm;
use std::{
    env,
    io::Write,
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

/// To compile the service's source takes so long, and has the JVM compile many methods.
const WARM_UP: Duration = Duration::from_secs(4);

#[allow(dead_code)] // A target may run a program of its own.
pub fn start(collector: &str) -> StoppedJvm {
    run(collector, &[concat!(env!("CARGO_MANIFEST_DIR"), "/../demo/OrderService.java")], "")
}

#[allow(clippy::zombie_processes)] // It ends with the fuzzer.
pub fn run(collector: &str, program: &[&str], input: &str) -> StoppedJvm {
    let home = env::var_os("JAVA_HOME").expect("CANNOT RUN: use `cargo xtask fuzz`");
    let mut java = Command::new("setpriv");
    java.arg("--pdeathsig=KILL").arg(Path::new(&home).join("bin/java"));
    java.args([&format!("-XX:+Use{collector}GC"), "-Xmx512m", "-XX:+PerfDisableSharedMem"]);
    java.args(program);
    // Or the shell's job control would wake it.
    java.process_group(0);
    let java = java.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let java = java.expect("CANNOT RUN setpriv");
    java.stdin.as_ref().unwrap().write_all(input.as_bytes()).unwrap();
    thread::sleep(WARM_UP);
    StoppedJvm::new(java.id())
}
