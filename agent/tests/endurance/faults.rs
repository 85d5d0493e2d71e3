//! A panic in each kind of thread and task of the real binary, brought about by `faults.c`.

use super::{
    footprint::is_clear_of_jvms,
    gcspy,
    rig::{Target, await_pauses, has_ended, quiet_jvm, ready, replayed, seen_pauses},
};
use crate::support::{AGENT, Agent, Jdk, isolated, list, output_of, patched_bytes, wait_for};
use rustix::process::Signal;
use std::{
    fs,
    io::Write,
    net::TcpStream,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

struct Fault {
    folder: TempDir,
    thread: &'static str,
    call: &'static str,
}

/// Whose request leads to the call, where a timer does not.
enum Client {
    Http,
    Gcspy,
}

impl Fault {
    fn new(thread: &'static str, call: &'static str) -> Self {
        let fault = Self { folder: TempDir::new().unwrap(), thread, call };
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/endurance/faults.c");
        let mut cc = Command::new("cc");
        output_of(cc.args(["-shared", "-fPIC", source, "-o"]).arg(fault.path("faults.so")));
        fault
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn agent(&self) -> Command {
        let mut command = Command::new(AGENT);
        command
            .env("LD_PRELOAD", self.path("faults.so"))
            .env("FAULT_TRIGGER", self.path("trigger"));
        command.env("FAULT_THREAD", self.thread).env("FAULT_CALL", self.call);
        command
    }

    /// With every output on.
    fn attach(&self, target: Target) -> Agent {
        let recording = self.path("run.gcr");
        let flags = ["--json", "--gcspy", "0", "--record", recording.to_str().unwrap()];
        let agent = ready(target.run(&mut self.agent(), &flags));
        assert_eq!(agent.get("/healthz").status, 200);
        agent
    }

    fn strike(&self, agent: &Agent, client: Client) {
        let (words, request) = match client {
            Client::Http => ("serving http://", b"GET /api/v1/jvms HTTP/1.0\r\n\r\n".to_vec()),
            Client::Gcspy => ("serving GCspy on ", gcspy::greeting(false)),
        };
        fs::write(self.path("trigger"), "").unwrap();
        // It may find that the agent has ended.
        let _socket = TcpStream::connect(agent.logged_after(words))
            .and_then(|mut it| it.write_all(&request).map(|()| it));
        let what = format!("a panic in {} at {}", self.thread, self.call);
        wait_for(&what, || agent.stderr().contains("panicked").then_some(()));
    }

    fn assert_has_failed(&self, agent: &mut Agent) {
        let (status, said) = (agent.process.wait(), agent.stderr());
        let thread = if self.thread == "agent" { "main" } else { self.thread };
        let words = format!("error: the agent had a fault in its thread `{thread}");
        assert!(status.code() == Some(1) && said.contains(&words), "{status}: {said}");
    }

    fn recordings(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(&self.folder).unwrap().map(|entry| entry.unwrap().path());
        files.filter(|path| path.extension().is_some_and(|it| it == "gcr")).collect()
    }
}

fn recorded_pauses(file: &Path) -> u64 {
    seen_pauses(&replayed(file))
}

#[test]
fn a_fault_anywhere_ends_the_agent_with_status_1_its_probes_off_and_its_recording_whole() {
    let mut java = quiet_jvm(17, "-XX:+UseG1GC");
    for (thread, call, client) in [
        ("output", "write", Client::Http),
        ("tokio", "clock", Client::Http),
        ("agent", "writev", Client::Http),
        ("agent", "writev", Client::Gcspy),
        ("answer", "clock", Client::Http),
        ("record-writer", "clock", Client::Http),
    ] {
        let fault = Fault::new(thread, call);
        let mut agent = fault.attach(Target::One(java.pid()));
        java.ask("safepoints 5");
        await_pauses(&agent, 5);
        fault.strike(&agent, client);
        fault.assert_has_failed(&mut agent);
        assert_eq!(patched_bytes(Jdk::release(17), &java), 0);
        if thread == "record-writer" {
            // It has what was written until then.
            output_of(Command::new(AGENT).arg("report").arg(fault.path("run.gcr")));
        } else {
            assert_eq!(recorded_pauses(&fault.path("run.gcr")), 5, "{thread}");
        }
    }
}

#[test]
fn a_fault_ends_a_replay_too() {
    let fault = Fault::new("answer", "clock");
    let recording = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recording/samples/v1.gcr");
    let arguments = ["replay", recording, "--listen", "0", "--gcspy", "0"];
    let mut agent = ready(Agent::run(fault.agent().args(arguments), 0));
    fault.strike(&agent, Client::Http);
    fault.assert_has_failed(&mut agent);
}

#[test]
fn under_all_a_fault_over_one_jvm_fails_health_and_lets_go_of_that_jvm_only() {
    isolated(|| {
        let mut jvms = [(); 2].map(|()| quiet_jvm(17, "-XX:+UseSerialGC"));
        let fault = Fault::new("output", "write");
        let mut agent = fault.attach(Target::All(0));
        let among = |key| list(&agent.get_json("/api/v1/jvms")[key]).to_vec();
        wait_for("both", || (among("jvms").len() == 2).then_some(()));
        fault.strike(&agent, Client::Http);

        let health = agent.get("/healthz");
        assert!(health.status == 503 && health.body.contains("`output`"), "{}", health.body);
        let failed = wait_for("one to fail", || among("unobserved").pop());
        assert_eq!(failed["state"], "failed");
        assert!(failed["reason"].as_str().unwrap().contains("fault"), "{failed}");
        let other = jvms.iter_mut().find(|java| failed["pid"] != java.pid()).unwrap();
        other.ask("safepoints 5");
        let pauses = format!("/api/v1/jvms/{}/pauses", other.pid());
        wait_for("its pauses", || (agent.get_json(&pauses)["total"] == 5).then_some(()));

        drop(jvms);
        wait_for("the kernel to be clear", || is_clear_of_jvms(&agent).then_some(()));
        assert!(!has_ended(&mut agent));
        agent.process.signal(Signal::TERM);
        fault.assert_has_failed(&mut agent);
        assert_eq!(fault.recordings().iter().map(|it| recorded_pauses(it)).sum::<u64>(), 5);
    });
}

#[test]
fn under_all_a_fault_in_what_all_jvms_share_ends_the_agent() {
    isolated(|| {
        let mut java = quiet_jvm(17, "-XX:+UseSerialGC");
        let fault = Fault::new("remains", "sleep");
        let mut agent = fault.attach(Target::All(java.pid()));
        wait_for("the attach", || (!agent.jvm().is_null()).then_some(()));
        java.ask("safepoints 5");
        await_pauses(&agent, 5);
        fault.strike(&agent, Client::Http);
        fault.assert_has_failed(&mut agent);
        assert_eq!(fault.recordings().iter().map(|it| recorded_pauses(it)).sum::<u64>(), 5);
    });
}
