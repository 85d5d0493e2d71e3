//! Whether a kernel's log is clean.

use anyhow::{Result, ensure};

const WARNING: u32 = 4;

/// What the kernel says when the emulator has had to wait for its own host.
const OF_THE_EMULATOR: [&str; 2] =
    ["hrtimer: interrupt took", "clocksource: Long readout interval"];

/// `log` is as `dmesg -r` prints it. Any other warning, or worse, is a fault.
pub fn judge(log: &str) -> Result<String> {
    let log = &without_kill(log);
    let is_bad = |line: &&str| {
        let priority = line.strip_prefix('<').and_then(|it| it.split_once('>')?.0.parse().ok());
        priority.is_none_or(|priority: u32| priority % 8 <= WARNING)
            && !OF_THE_EMULATOR.iter().any(|excuse| line.contains(excuse))
    };
    let bad = Vec::from_iter(log.lines().filter(is_bad));
    ensure!(bad.is_empty(), "it has\n{}", bad.join("\n"));
    Ok(format!("clean; it has only\n{}", log.trim_end()))
}

/// The main job has one JVM killed at its cgroup's limit, which the kernel reports as a warning.
fn without_kill(log: &str) -> String {
    let mut lines = Vec::from_iter(log.lines());
    let find = |words| lines.iter().position(|line| line.contains(words));
    if let Some(first) = find("Thread-0 invoked oom-killer")
        && let Some(last) =
            find("Memory cgroup out of memory: Killed process").filter(|&it| it > first)
    {
        lines.drain(first..=last);
    }
    lines.join("\n")
}
