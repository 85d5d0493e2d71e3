//! An agent that may read a JVM's memory, and load no program.

use super::pauses::agrees;
use crate::support::{
    AGENT, Agent, Jdk,
    cells::{cells, check_each},
    isolated, list,
    metrics::metric,
    wait_for,
};
use std::process::Command;

/// Root, but with no leave for eBPF.
fn without_ebpf() -> Command {
    let mut command = Command::new("setpriv");
    command.args(["--bounding-set=-sys_admin,-bpf,-perfmon", AGENT]);
    command
}

#[test]
fn reading_alone_agrees_with_the_jvm_and_names_what_is_missing() {
    let all = [cells(&[8], &["-XX:+UseParallelGC"]), cells(&[21], &["-XX:+UseG1GC"])];
    check_each(all.into_iter().flatten(), |cell| {
        let java = cell.jdk.start_logged(&[&["-Xms128m", "-Xmx256m"], &cell.flags[..]].concat());
        agrees(cell.jdk, java, |pid| {
            let mut command = without_ebpf();
            command.args(["--json", "--listen", "0", "--pid", &pid.to_string()]);
            let agent = Agent::run(&mut command, pid).ready();
            assert!(agent.stderr().contains("reading alone: no permission"), "{}", agent.stderr());
            let jvm = agent.jvm();
            assert!(list(&jvm["probes"]).is_empty());
            for figure in ["sites", "lifetimes", "methods", "out_of_memory_errors", "exit"] {
                assert!(jvm["unavailable"][figure].to_string().contains("no eBPF"), "{jvm}");
            }
            let metrics = agent.get("/metrics").body;
            assert_eq!(metric(&metrics, "agent_estimated", &["pauses"]), Some(1.0));
            agent.until("heap", |frame| frame["id"].is_u64());
            agent
        })
    });
}

#[test]
fn a_fleet_is_read_too() {
    isolated(|| {
        let mut java = Jdk::release(17).start(&[]);
        let agent =
            Agent::run(without_ebpf().args(["--all", "--json", "--listen", "0"]), java.pid());
        wait_for("the attach", || agent.jvm()["estimated"]["pauses"].is_string().then_some(()));
        java.ask("gc");
        agent.until("pauses", |pauses| pauses.to_string().contains("System.gc()"));
        java.exit();
        wait_for("the end", || agent.stdout().contains(r#""how":"unknown""#).then_some(()));
    });
}
