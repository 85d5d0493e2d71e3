//! Puts bad JVMs before each command, with the agent's memory and CPU time capped.

use crate::support::{AGENT, Agent, Java, Jdk, fails_with, list, wait_for};
use serde_json::Value;
use std::process::Command;

pub const SMALL: &[&str] = &["-XX:+UseG1GC", "-Xms32m", "-Xmx32m", "-XX:TieredStopAtLevel=1"];

/// Past this the kernel ends the agent, which is not optimised here.
const CPU_SECONDS: u32 = 30;
/// Of private memory, touched or not, and so with whole stacks. `--all` has all the JVMs at once.
const DATA_MIB: u64 = 192;
const DATA_MIB_OF_ALL: u64 = 512;

#[derive(Clone, Copy)]
pub enum Outcome {
    /// By every command, with these words.
    Refused(&'static str),
    /// Only an attach reads what is wrong.
    RefusedAtAttach(&'static str),
    /// Observed but for these figures, each with words of its reason.
    Lacks(&'static [(&'static str, &'static str)]),
    /// Observed, with the spaces of the heap map whose names start so marked as raced.
    Torn(&'static [&'static str]),
}

pub const UNHARMED: Outcome = Outcome::Lacks(&[]);

pub fn capped(arguments: &[&str]) -> Command {
    let mut command = Command::new("prlimit");
    let data_mib = if arguments.contains(&"--all") { DATA_MIB_OF_ALL } else { DATA_MIB };
    command.args([format!("--data={}", data_mib << 20), format!("--cpu={CPU_SECONDS}")]);
    command.arg(AGENT).args(arguments);
    command
}

pub fn on_pid(pid: u32) -> Command {
    capped(&["--json", "--listen", "0", "--pid", &pid.to_string()])
}

/// Only for a test that is `isolated`.
pub fn judge(cases: &[(u32, Outcome)]) {
    // Otherwise it would open and remove other JVMs' files in /tmp.
    let mut bystander = Jdk::release(17).start(&[SMALL, &["-XX:+PerfDisableSharedMem"]].concat());
    // First, as it waits until no process is so new that it could still be starting.
    cases.iter().for_each(|&(pid, outcome)| by_pid(pid, outcome));
    let cases = [cases, &[(bystander.pid(), UNHARMED)]].concat();
    by_list(&cases);
    by_doctor(&cases);
    by_all(&cases, &mut bystander);
}

fn by_pid(pid: u32, outcome: Outcome) {
    match outcome {
        Outcome::Refused(words) | Outcome::RefusedAtAttach(words) => {
            fails_with(&mut on_pid(pid), &[words])
        }
        Outcome::Lacks(_) | Outcome::Torn(_) => {
            let agent = Agent::run(&mut on_pid(pid), pid).ready();
            assert_gaps(&agent.jvm(), outcome);
            assert_map(&agent, pid, outcome);
            agent.interrupt();
        }
    }
}

fn by_list(cases: &[(u32, Outcome)]) {
    let output = capped(&["list", "--json"]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let rows = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let rows = Vec::from_iter(rows.map(Result::unwrap));
    for &(pid, outcome) in cases {
        let row = rows.iter().find(|row| row["pid"] == pid).expect("it is listed");
        match outcome {
            Outcome::Refused(words) => assert_says(&row["error"], words),
            _ => assert_gaps(row, outcome),
        }
    }
}

fn by_doctor(cases: &[(u32, Outcome)]) {
    let output = capped(&["doctor"]).output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
    let report = String::from_utf8(output.stdout).unwrap();
    for &(pid, outcome) in cases {
        let (start, words) = match outcome {
            Outcome::Refused(words) => (format!("FAIL  JVM {pid}:"), words),
            _ => (format!("ok    JVM {pid}:"), ""),
        };
        let is_there = report.lines().any(|line| line.starts_with(&start) && line.contains(words));
        assert!(is_there, "expected {start} {words} in: {report}");
    }
}

fn by_all(cases: &[(u32, Outcome)], bystander: &mut Java) {
    let agent = Agent::run(&mut capped(&["--all", "--json", "--listen", "0"]), bystander.pid());
    let find = |among: &str, pid: u32| {
        list(&agent.get_json("/api/v1/jvms")[among]).iter().find(|it| it["pid"] == pid).cloned()
    };
    for &(pid, outcome) in cases {
        if let Outcome::Refused(words) | Outcome::RefusedAtAttach(words) = outcome {
            let failed = || find("unobserved", pid).filter(|jvm| jvm["state"] == "failed");
            assert_says(&wait_for(words, failed)["reason"], words);
        } else {
            assert_gaps(&wait_for("the attach", || find("jvms", pid)), outcome);
            assert_map(&agent, pid, outcome);
        }
    }
    bystander.ask("gc");
    agent.until("pauses", |pauses| pauses.to_string().contains("System.gc()"));
    agent.interrupt();
}

fn assert_gaps(jvm: &Value, outcome: Outcome) {
    assert!(jvm["error"].is_null(), "{jvm}");
    let Outcome::Lacks(gaps) = outcome else { return };
    for (figure, words) in gaps {
        assert_says(&jvm["unavailable"][figure], words);
    }
    // Whether these can be had depends on the machine's cgroups.
    let is_other = |it: &&String| !["throttling", "container_memory"].contains(&it.as_str());
    let others = jvm["unavailable"].as_object().unwrap().keys().filter(is_other);
    assert_eq!(others.count(), gaps.len(), "{}", jvm["unavailable"]);
}

fn assert_map(agent: &Agent, pid: u32, outcome: Outcome) {
    let Outcome::Torn(names) = outcome else { return };
    let route = format!("/api/v1/jvms/{pid}/heap");
    let frame = wait_for("a frame", || Some(agent.get_json(&route)).filter(|it| it["id"].is_u64()));
    for name in names {
        let is_named = |space: &&Value| space["name"].as_str().unwrap().starts_with(name);
        let space = list(&frame["spaces"]).iter().find(is_named).expect(name);
        assert_eq!(space["raced"], true, "{name}");
    }
}

fn assert_says(reason: &Value, words: &str) {
    assert!(reason.as_str().is_some_and(|it| it.contains(words)), "expected {words:?} in {reason}");
}
