//! `agent --all`, each time in a pid namespace that holds only the test's own JVMs.

mod arrivals;
mod choice;
mod environment;
mod failures;
mod outputs;
mod restarts;
mod sharing;

use crate::support::{AGENT, Agent, Java, Jdk, list, metrics::metric, wait_for};
use serde_json::Value;
use std::process::Command;

const SMALL: &[&str] = &["-Xmx64m"];

fn observe_all(arguments: &[&str]) -> Agent {
    let mut command = Command::new(AGENT);
    ready(Agent::run(command.args(["--all", "--listen", "0", "--node", "n1"]).args(arguments), 0))
}

fn ready(agent: Agent) -> Agent {
    wait_for("/readyz", || (agent.get("/readyz").status == 200).then_some(()));
    agent
}

/// Its entry among the `jvms` or the `unobserved`.
fn entry(agent: &Agent, among: &str, pid: u32) -> Option<Value> {
    list(&agent.get_json("/api/v1/jvms")[among]).iter().find(|jvm| jvm["pid"] == pid).cloned()
}

fn attached(agent: &Agent, pid: u32) -> Value {
    wait_for("the attach", || entry(agent, "jvms", pid).filter(|jvm| jvm["ended"].is_null()))
}

/// Waits for a JVM to be in this state, and returns the reason.
fn unobserved(agent: &Agent, pid: u32, state: &str) -> String {
    let jvm = wait_for(state, || entry(agent, "unobserved", pid).filter(|it| it["state"] == state));
    jvm["reason"].as_str().unwrap().into()
}

fn of_jvm(agent: &Agent, name: &str, pid: u32, labels: &[&str]) -> Option<f64> {
    let pid = format!("pid=\"{pid}\"");
    metric(&agent.get("/metrics").body, name, &[labels, &[&pid]].concat())
}

fn in_state(agent: &Agent, state: &str) -> f64 {
    metric(&agent.get("/metrics").body, "agent_jvms", &[&format!("state=\"{state}\"")]).unwrap()
}

/// Has the JVM collect, and waits until the agent has counted just that for it.
fn collects(agent: &Agent, java: &mut Java, pid: u32, times: u32) {
    let counted = || {
        let labels = [r#"jvm_gc_cause="System.gc()""#, "end of major GC"];
        of_jvm(agent, "jvm_gc_duration_seconds_count", pid, &labels).unwrap_or(0.0)
    };
    let expected = counted() + f64::from(times);
    (0..times).for_each(|_| _ = java.ask("gc"));
    assert_eq!(
        wait_for("the collections", || Some(counted()).filter(|&it| it >= expected)),
        expected
    );
}

fn start_attached(agent: &Agent, feature: u32) -> Java {
    let java = Jdk::release(feature).start(SMALL);
    attached(agent, java.pid());
    java
}
