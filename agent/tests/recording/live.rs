//! Real JVMs, recorded and replayed.

use super::{json, play, replay, replay_with};
use crate::support::*;
use rustix::process::Signal;
use serde_json::Value;
use std::{
    fs,
    os::unix::{
        fs::{MetadataExt, PermissionsExt},
        process::CommandExt,
    },
    path::Path,
    process::Command,
};
use tempfile::TempDir;

const NOBODY: u32 = 65534;

fn recording(mut agent: Command, java: &Java, file: &Path, arguments: &[&str]) -> Agent {
    agent.args(["--pid", &java.pid().to_string(), "--listen", "0", "--json", "--record"]);
    Agent::run(agent.arg(file).args(arguments), java.pid()).ready()
}

/// Rows that tie come in any order, and any of them may be the last that is shown.
fn without_ties(summary: &Value) -> Value {
    let mut summary = summary.clone();
    summary.as_object_mut().unwrap().remove("type");
    for (ranking, size) in [
        ("/allocation/sites", "/bytes"),
        ("/allocation/large_sites", "/large_bytes"),
        ("/allocation/live_sites", "/lifetime/live_bytes"),
        ("/allocation/suspects", "/live_bytes"),
        ("/allocation/classes", "/bytes"),
        ("/allocation/threads", "/bytes"),
        ("/cpu/methods", "/self_ns"),
        ("/cpu/native_methods", "/self_ns"),
    ] {
        let rows = summary.pointer_mut(ranking).and_then(Value::as_array_mut);
        rows.into_iter().flatten().for_each(|row| *row = row.pointer(size).unwrap().clone());
    }
    summary
}

#[test]
fn the_user_who_ran_sudo_replays_what_the_live_run_saw() {
    let folder = workload_classes();
    output_of(Command::new("cp").arg(AGENT).arg(folder.path()));
    // In a folder that is not the user's, the file stays root's.
    for (collector, mode, owner) in
        [("-XX:+UseG1GC", 0o1777, NOBODY), ("-XX:+UseSerialGC", 0o755, 0)]
    {
        let mut java = Jdk::release(17).start(&["-Xmx128m", collector]);
        let (place, profiles) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        fs::set_permissions(&place, fs::Permissions::from_mode(mode)).unwrap();
        let file = place.path().join("run.gcr");
        let mut sudo = Command::new(AGENT);
        sudo.env("SUDO_UID", NOBODY.to_string()).env("SUDO_GID", NOBODY.to_string());
        let profile_dir = profiles.path().to_str().unwrap();
        let flags = ["--record-limit=16k", "--record-files=500", "--profile-dir", profile_dir];
        let agent = recording(sudo, &java, &file, &flags);
        for command in ["churn 300", "retain 20", "gc", "safepoints 5", "churn 100"] {
            java.ask(command);
        }
        java.exit();
        let live = agent.finish();
        let made = file.metadata().unwrap();
        assert_eq!((made.uid(), made.gid(), made.mode() & 0o137), (owner, NOBODY, 0));

        let mut user = Command::new(folder.path().join("agent"));
        user.uid(NOBODY).gid(NOBODY);
        let replay = replay_with(user, &file, java.pid());
        assert!(replay.stderr().contains(r#"read in order from "run.gcr.1" to "run.gcr""#));
        assert_eq!(replay.get("/readyz").status, 200);
        assert_eq!(without_ties(&replay.jvm()), without_ties(live.summary()));
        assert!(number(&live.summary()["gathering"]["frames"]) >= 2);
        let pauses = replay.get_json(&replay.route("pauses"));
        assert_eq!(Vec::from_iter(list(&pauses["pauses"])), live.of_type("pause"));
        let count = format!("sync_seconds_count{{pid=\"{}\"}} {}\n", java.pid(), pauses["total"]);
        assert!(replay.get("/metrics").body.contains(&count));
        let saved = profiles.path().read_dir().unwrap().map(|it| it.unwrap().path());
        let folded = Vec::from_iter(saved.filter(|it| it.extension().unwrap() == "folded"));
        assert_eq!(folded.len(), 3);
        for path in folded {
            let name = path.to_str().unwrap().rsplit('-').next().unwrap();
            let served = replay.get(&replay.route(&format!("profiles/{name}"))).body;
            assert!(served == fs::read_to_string(&path).unwrap(), "{name} differs");
        }
        replay.interrupt();

        let oldest = place.path().join("run.gcr.1");
        let mut bytes = fs::read(&oldest).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle..][..8].iter_mut().for_each(|byte| *byte ^= 0xff);
        fs::write(oldest, bytes).unwrap();
        let damaged = super::replay(&file, java.pid()).jvm();
        let read_or_lost = number(&damaged["pauses"]["count"]) + number(&damaged["lost"]["pauses"]);
        assert_eq!((read_or_lost, list(&damaged["gaps"]).len()), (number(&pauses["total"]), 1));
    }
}

#[test]
fn a_killed_agent_leaves_what_it_had_flushed() {
    let (mut java, folder) = (Jdk::release(21).start(&["-Xmx64m"]), TempDir::new().unwrap());
    let file = folder.path().join("r");
    let mut agent = recording(Command::new(AGENT), &java, &file, &[]);
    (0..3).for_each(|_| _ = java.ask("gc"));
    let explicit =
        |pauses: &[Value]| pauses.iter().filter(|it| it["cause"] == "System.gc()").count();
    wait_for("a flush", || (explicit(&json(&play(&file).ok()?.0)) == 3).then_some(()));
    agent.process.signal(Signal::KILL);
    agent.process.wait();

    let replay = replay(&file, java.pid());
    assert!(replay.stderr().contains("is cut short"), "{}", replay.stderr());
    assert_eq!(explicit(list(&replay.get_json(&replay.route("pauses"))["pauses"])), 3);
    assert_eq!(replay.jvm()["ended"], Value::Null);
}

#[test]
fn a_full_disk_ends_the_recording_but_not_the_observation() {
    let (mut java, folder) = (Jdk::release(17).start(&["-Xmx64m"]), TempDir::new().unwrap());
    // The mount is in a namespace of its own, and ends with the agent.
    let mut small = Command::new("unshare");
    let script = r#"mount -t tmpfs -o size=64k tmpfs "$0" && exec "$@""#;
    small.args(["--mount", "sh", "-c", script]).arg(folder.path()).arg(AGENT);
    let file = folder.path().join("r");
    let mut agent = recording(small, &java, &file, &[]);
    wait_for("the disk to fill", || {
        java.ask("churn 50");
        agent.stderr().contains("No space left on device").then_some(())
    });
    java.ask("gc");
    agent.until("pauses", |it| list(&it["pauses"]).iter().any(|it| it["cause"] == "System.gc()"));
    fs::copy(format!("/proc/{}/root{}", agent.process.0.id(), file.display()), &file).unwrap();
    agent.process.signal(Signal::INT);
    assert_eq!(agent.process.wait().code(), Some(1));
    let said = agent.stderr();
    assert!(said.matches("No space").count() == 1 && said.contains("stopped early"), "{said}");

    let live = Report(agent.stdout().lines().map(|it| serde_json::from_str(it).unwrap()).collect());
    assert_eq!(live.summary()["lost"]["handlers"]["record"], 0);
    let (events, notes) = play(&file).unwrap();
    let recorded = Report(json(&events));
    let pauses = recorded.of_type("pause");
    assert!(!pauses.is_empty() && live.of_type("pause").starts_with(&pauses));
    assert!(notes.contains("is cut short"), "{notes}");
}
