//! `--incident-dir`, on JVMs that get into trouble.

use crate::{
    scripts::Launch,
    support::{AGENT, Agent, Jdk, isolated, list, metrics::metric, number, output_of, wait_for},
};
use rustix::process::Signal;
use serde_json::Value;
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

/// The recordings, the oldest first. Each has its page.
fn incidents(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::from_iter(fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()));
    files.retain(|it| it.extension().unwrap() == "gcr");
    files.sort();
    for file in &files {
        assert!(
            fs::read_to_string(file.with_extension("html")).unwrap().contains("id=\"answers\"")
        );
    }
    files
}

fn summary(recording: &Path) -> Value {
    let printed = output_of(Command::new(AGENT).args(["report", "--json"]).arg(recording));
    serde_json::from_str(&printed).unwrap()
}

fn is_named(file: &Path, pid: u32, cause: &str) -> bool {
    file.to_str().unwrap().ends_with(&format!("-{pid}-{cause}.gcr"))
}

#[test]
fn a_full_heap_is_saved_once_with_its_holder_and_nothing_is_gathered_before() {
    let folder = TempDir::new().unwrap();
    let mut java = Jdk::release(17).start_main("Dying", &["-Xmx64m", "-XX:+UseG1GC"]);
    let arguments = ["--json", "--incident-dir", folder.path().to_str().unwrap()];
    let agent = Agent::spawn(java.pid(), &arguments).ready();
    java.ask("churn 200000");
    agent.catch_up();
    assert!(number(&agent.jvm()["gc_pauses"]["count"]) > 0);
    assert_eq!(metric(&agent.get("/metrics").body, "agent_heap_frames_total", &[]), None);
    assert!(incidents(folder.path()).is_empty());

    java.ask("fill 2000");
    wait_for("the incident", || agent.stderr().contains("saved an incident").then_some(()));
    let live = agent.interrupt();
    let [file] = &incidents(folder.path())[..] else { panic!("{:?}", incidents(folder.path())) };
    assert!(is_named(file, java.pid(), "heap_full"), "{file:?}");
    let saved = summary(file);
    assert_eq!(saved["findings"][0]["holder"], "static Dying.kept", "{:#}", saved["findings"]);
    assert_eq!(saved["census"]["holders"][0]["name"], "static Dying.kept");
    assert_eq!(saved["attached_at"], live.summary()["attached_at"]);
    assert!(number(&saved["gathering"]["frames"]) > 0);
    assert_eq!(live.summary()["gathering"]["probe_ns"], 0);
}

#[test]
fn a_run_that_dies_of_its_heap_has_one_incident_and_one_that_ends_well_has_none() {
    let options = ["--incident-dir", "new/incidents"];
    let mut healthy = Launch::java(&options, "-Xmx64m Dying");
    assert_eq!(healthy.status(), 0);
    assert!(incidents(&healthy.path("new/incidents")).is_empty());

    let mut dying = Launch::java(&options, "-Xmx32m -XX:+ExitOnOutOfMemoryError Dying");
    dying.send("heap_space");
    assert_eq!(dying.status(), 3);
    let files = incidents(&dying.path("new/incidents"));
    assert!(
        files.len() == 1 && is_named(&files[0], dying.attached(1), "out_of_memory"),
        "{files:?}"
    );
    let saved = summary(&files[0]);
    assert!(saved["exit"]["status"] == 3 && list(&saved["gaps"]).is_empty(), "{saved:#}");
}

/// Returns the pid of a JVM that was attached to, and has ended.
fn end_one(agent: &Agent, signal: Signal) -> u32 {
    let mut java = Jdk::release(17).start(&["-Xmx32m"]);
    let pid = java.pid();
    let is_listed =
        || list(&agent.get_json("/api/v1/jvms")["jvms"]).iter().any(|it| it["pid"] == pid);
    wait_for("the attach", || is_listed().then_some(()));
    java.ask("gc");
    java.process.signal(signal);
    java.process.wait();
    wait_for("the JVM to expire", || (!is_listed()).then_some(()));
    pid
}

fn observe_all(arguments: &[&str], folder: &Path) -> Agent {
    let mut command = Command::new(AGENT);
    command.args(["--all", "--listen=0", "--expire-after=1ms"]).args(arguments);
    Agent::run(command.env("AGENT_INCIDENT_DIR", folder).current_dir(folder), 0)
}

#[test]
fn a_fleet_saves_bad_ends_and_not_a_loop_of_them() {
    isolated(|| {
        let folder = TempDir::new().unwrap();
        let agent = observe_all(&[], folder.path());
        end_one(&agent, Signal::TERM);
        let killed = [(); 4].map(|()| end_one(&agent, Signal::KILL));
        assert!(agent.stderr().contains("3 such in the last hour"), "{}", agent.stderr());
        agent.interrupt();
        let files = incidents(folder.path());
        assert_eq!(files.len(), 3, "{files:?}");
        for (file, pid) in files.iter().zip(killed) {
            let saved = summary(file);
            assert!(is_named(file, pid, "killed") && saved["exit"]["signal"] == 9, "{file:?}");
            assert_eq!(saved["gc_pauses"]["count"], 1);
        }
    });
}

#[test]
fn neither_incidents_nor_a_fleets_recordings_take_the_last_of_a_disk() {
    isolated(|| {
        let folder = TempDir::new().unwrap();
        let mut mount = Command::new("mount");
        output_of(mount.args(["-t", "tmpfs", "-o", "size=40m", "none"]).arg(folder.path()));
        let ballast = folder.path().join("ballast.bin");
        fs::write(&ballast, vec![1; 38 << 20]).unwrap();
        let agent = observe_all(&["--record", "run.rec"], folder.path());
        end_one(&agent, Signal::KILL);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        assert_eq!(agent.stderr().matches("that are kept free").count(), 2, "{}", agent.stderr());

        fs::remove_file(ballast).unwrap();
        end_one(&agent, Signal::KILL);
        assert_eq!(
            (incidents(folder.path()).len(), fs::read_dir(&folder).unwrap().count()),
            (1, 3)
        );
        agent.interrupt();
        output_of(Command::new("umount").arg(folder.path()));
    });
}
