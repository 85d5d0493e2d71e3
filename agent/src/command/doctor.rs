//! `agent doctor`: what kernel, privileges and JDK allow, and how to fix what they do not.

use super::list::{inspect, probe_kinds};
use crate::observer::NO_PROGRAMS;
use anyhow::{Context, Result, ensure};
use export::{format, printer::print};
use hotspot::{Reach, Usdt};
use probe::{Kernel, Linux, Program};
use process::Process;
use rustix::{
    process::geteuid,
    thread::{CapabilitySet, capabilities},
};
use std::{fs, os::unix::fs::MetadataExt, path::Path};

/// The kernel gives its first namespaces fixed inodes.
const HOST_USER_NAMESPACE: u64 = 0xEFFF_FFFD;
const HOST_PID_NAMESPACE: u64 = 0xEFFF_FFFC;

/// Without `pid`, it looks at every running JVM. It attaches to none.
pub fn run(pid: Option<u32>) -> Result<()> {
    let mut failures = 0;
    let mut report = |topic: &str, outcome: Result<String>| match outcome {
        Ok(finding) => print(&format!("ok    {topic}: {finding}")),
        Err(problem) => {
            failures += 1;
            print(&format!("FAIL  {topic}: {problem:#}"))
        }
    };
    report("kernel", Linux::running().map(|linux| linux.to_string()))?;
    report("uprobes", uprobes())?;
    report("lockdown", lockdown())?;
    report("privileges", privileges())?;
    let reach = match Kernel::load() {
        Ok(kernel) => {
            report("eBPF", Ok("the kernel accepts the programs".into()))?;
            report("sampling", samplers(kernel))?;
            Reach::Probes(Usdt::WherePresent)
        }
        Err(why) => {
            report("eBPF", Err(why))?;
            print(
                "note  eBPF: without it, a JVM whose memory may be read is observed by reading alone",
            )?;
            Reach::Nothing(NO_PROGRAMS)
        }
    };

    let jvms = match pid {
        Some(pid) => vec![Process::open(pid)?],
        None => visible_jvms()?,
    };
    if jvms.is_empty() {
        print("note  JDK: no running JVM was found, so none was checked")?;
    }
    for process in jvms {
        report(&format!("JVM {}", process.pid()), jdk(&process, reach))?;
    }
    ensure!(failures == 0, "{failures} of the checks failed");
    Ok(())
}

fn uprobes() -> Result<String> {
    ensure!(
        Path::new("/sys/bus/event_source/devices/uprobe/type").exists(),
        "not offered; mount /sys, and use a kernel built with CONFIG_UPROBE_EVENTS"
    );
    Ok("offered by the kernel".into())
}

fn lockdown() -> Result<String> {
    let modes = fs::read_to_string("/sys/kernel/security/lockdown").unwrap_or_default();
    ensure!(
        !modes.contains("[confidentiality]"),
        "its confidentiality mode bars probes from reading; boot with lockdown=integrity"
    );
    Ok("nothing reported that bars probes".into())
}

fn privileges() -> Result<String> {
    ensure!(
        !is_outside("user", HOST_USER_NAMESPACE),
        "in a user namespace no capability allows probes; use the host's (a rootful container)"
    );
    let held = capabilities(None)?.effective;
    let needed = [
        (CapabilitySet::SYS_ADMIN, "CAP_SYS_ADMIN (to load and attach probes)"),
        (CapabilitySet::SYS_PTRACE, "CAP_SYS_PTRACE (to read the JVM's memory)"),
        (
            CapabilitySet::DAC_READ_SEARCH | CapabilitySet::DAC_OVERRIDE,
            "CAP_DAC_READ_SEARCH (to open another user's JVM)",
        ),
    ];
    let missing: Vec<_> =
        needed.iter().filter(|(any, _)| !held.intersects(*any)).map(|(_, name)| *name).collect();
    let fix = match geteuid().is_root() {
        true => "add to the capabilities of the container or the service",
        false => "run as root (sudo)",
    };
    ensure!(missing.is_empty(), "missing {}; {fix}", missing.join(", "));
    Ok("sufficient".into())
}

fn is_outside(namespace: &str, hosts_inode: u64) -> bool {
    fs::metadata(format!("/proc/self/ns/{namespace}")).is_ok_and(|own| own.ino() != hosts_inode)
}

/// Says why there may be more than it finds.
fn visible_jvms() -> Result<Vec<Process>> {
    if is_outside("pid", HOST_PID_NAMESPACE) {
        print("note  processes: only this pid namespace's are seen; use hostPID or --pid=host")?;
    }
    let scan = process::scan()?;
    if scan.hidden > 0 {
        print(&format!(
            "note  processes: {} cannot be looked into; if privileges are sufficient, \
             AppArmor or SELinux may confine the agent",
            scan.hidden
        ))?;
    }
    Ok(scan.jvms)
}

fn samplers(mut kernel: Kernel) -> Result<String> {
    kernel.prepare(Program::ThreadSamples).context("no allocation sites")?;
    kernel.prepare(Program::FollowObjects).context("no lifetimes")?;
    kernel.prepare(Program::ScanHeap).context("no heap map at collections")?;
    kernel.prepare(Program::Caller).context("no OutOfMemoryErrors")?;
    kernel.prepare_timer().context("no hot methods")?;
    kernel.prepare_faults().context("no lines behind native growth")?;
    kernel.prepare_exits().context("no word of how a JVM ends")?;
    Ok("the kernel accepts those for sites, lifetimes, the heap map, errors, hot methods, page faults \
        and exits".into())
}

fn jdk(process: &Process, reach: Reach) -> Result<String> {
    let vm = inspect(process, reach)?;
    let gaps: String =
        format::shortfalls(&vm).iter().map(|gap| format!("\nnote    {gap}")).collect();
    Ok(format!("{}; by {}{gaps}", format::title(&vm), probe_kinds(&vm)))
}
