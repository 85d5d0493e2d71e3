//! A kill that falls while the kernel patches the JVM's code leaves no breakpoint there.

use super::{Outcomes, PATIENCE};
use crate::guest::{Boot, Guest, Linux};
use anyhow::{Result, ensure};

pub fn run(guest: &Guest, linux: Linux) -> Result<Outcomes> {
    // The second processor stays idle, so that every grace period waits for RCU to notice that.
    let boot = Boot { linux, processors: 2, parameters: "isolcpus=1", limit: Some(PATIENCE) };
    guest.run(include_str!("kills.sh"), &boot)?;
    let patched = |moment| anyhow::Ok(guest.read(&format!("/results/{moment}"))?.trim().parse()?);
    Ok(vec![
        ("at work", some(patched("at_work")?)),
        ("whole cgroup killed as probes come off", none(patched("coming_off")?)),
        ("agent killed as probes go on", none(patched("going_on")?)),
    ])
}

/// This shows that the comparison can see a breakpoint.
fn some(bytes: u32) -> Result<String> {
    let finding = format!("{bytes} bytes of libjvm's code differ from its file");
    ensure!(bytes > 0, finding);
    Ok(finding)
}

fn none(bytes: u32) -> Result<String> {
    ensure!(bytes == 0, "{bytes} breakpoints are left in libjvm's code");
    Ok("libjvm's code equals its file".into())
}
