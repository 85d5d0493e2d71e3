//! What the trials share: their size, the agent on trial, and a JVM that stops only when asked.

use crate::support::{AGENT, Agent, Java, Jdk, Owned, bpf, number, wait_for};
use rustix::process::Signal;
use serde_json::Value;
use std::{
    env,
    ffi::OsString,
    hash::{BuildHasher, RandomState},
    path::Path,
    process::Command,
    thread,
    time::Duration,
};

fn scale() -> Option<f64> {
    env::var("TEST_SCALE").ok().map(|scale| scale.parse().expect("TEST_SCALE is a number"))
}

pub fn is_full() -> bool {
    scale().is_some()
}

pub fn size(quick: u64, full: u64) -> u64 {
    scale().map_or(quick, |scale| quick.max((full as f64 * scale) as u64))
}

pub fn random_below(limit: u64) -> u64 {
    RandomState::new().hash_one(()) % limit
}

fn program() -> OsString {
    env::var_os("TEST_AGENT").unwrap_or(AGENT.into())
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    One(u32),
    /// Only inside `isolated`. The routes are those of this pid.
    All(u32),
}

impl Target {
    /// Does not wait for the probes.
    pub fn spawn(self, arguments: &[&str]) -> Agent {
        self.run(&mut Command::new(program()), arguments)
    }

    pub fn attach(self, arguments: &[&str]) -> Agent {
        ready(self.spawn(arguments))
    }

    pub fn attach_printing_to(self, output: &Path, arguments: &[&str]) -> Agent {
        let mut shell = Command::new("sh");
        ready(
            self.run(
                shell.args(["-c", r#"exec "$@" >"$0""#]).arg(output).arg(program()),
                arguments,
            ),
        )
    }

    pub fn run(self, command: &mut Command, arguments: &[&str]) -> Agent {
        let (Self::One(pid) | Self::All(pid)) = self;
        match self {
            Self::One(_) => command.args(["--pid", &pid.to_string()]),
            Self::All(_) => {
                assert!(env::var_os("IS_ISOLATED").is_some(), "--all would probe others' JVMs");
                command.arg("--all")
            }
        };
        Agent::run(command.args(["--listen", "0"]).args(arguments), pid)
    }
}

pub fn ready(mut agent: Agent) -> Agent {
    wait_for("/readyz", || {
        assert!(!has_ended(&mut agent), "the agent ended: {}", agent.stderr());
        (agent.get("/readyz").status == 200).then_some(())
    });
    agent
}

pub fn has_ended(agent: &mut Agent) -> bool {
    agent.process.0.try_wait().unwrap().is_some()
}

/// Returns as soon as an attach has got this far, or has finished with fewer. Needs `--json`.
pub fn await_objects(agent: &mut Agent, count: u64) {
    let mut hurry = || {
        assert!(!has_ended(agent), "the agent ended: {}", agent.stderr());
        thread::sleep(Duration::from_millis(1));
        bpf::objects_of(agent.process.0.id()).len() as u64 >= count || !agent.stdout().is_empty()
    };
    wait_for("the attach to get on", || (0..1000).any(|_| hurry()).then_some(()));
}

/// Returns once every thread has stopped, or the process has ended.
pub fn freeze(process: &Owned) {
    process.signal(Signal::STOP);
    let process = procfs::process::Process::new(process.0.id() as i32).unwrap();
    wait_for("the threads to stop", || {
        let mut states = process.tasks().unwrap().flatten().filter_map(|task| task.stat().ok());
        states.all(|stat| matches!(stat.state, 'T' | 'Z')).then_some(())
    });
}

/// With no compiler and no periodic safepoints, its log has only those asked for.
pub fn quiet_jvm(feature: u32, collector: &str) -> Java {
    let flags = "-Xmx64m -Xint -XX:+UnlockDiagnosticVMOptions -XX:GuaranteedSafepointInterval=0 \
        -Xlog:safepoint,gc,gc+start:stdout:tags";
    let flags = Vec::from_iter(flags.split_whitespace().chain([collector]));
    Jdk::release(feature).start_main("Endure", &flags)
}

pub fn logged_pauses(java: &Java) -> u64 {
    java.log().matches("Safepoint \"").count() as u64
}

pub fn seen_pauses(summary: &Value) -> u64 {
    summary["pauses"]["count"].as_u64().unwrap_or(0)
}

/// Waits until each of so many pauses has been seen, or counted as lost.
pub fn await_pauses(agent: &Agent, count: u64) {
    wait_for("the agent to catch up", || {
        let jvm = agent.jvm();
        let lost = &jvm["lost"];
        let dropped = lost["handlers"]["analysis"].as_u64().unwrap_or(0);
        (seen_pauses(&jvm) + number(&lost["pauses"]) + dropped >= count).then_some(())
    });
}

pub fn assert_no_pause_is_lost(summary: &Value) {
    let lost = &summary["lost"];
    let handlers = lost["handlers"].as_object().unwrap().values();
    assert!(handlers.chain([&lost["records"], &lost["pauses"]]).all(|it| it == 0), "{lost}");
}

/// The summary that a recording gives when it is played.
pub fn replayed(file: &Path) -> Value {
    let mut command = Command::new(program());
    let replay = ready(Agent::run(command.arg("replay").arg(file).args(["--listen", "0"]), 0));
    assert!(!replay.stderr().contains("cut short"), "{}", replay.stderr());
    replay.jvm()
}
