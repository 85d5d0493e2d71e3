//! A full disk under each thing that the agent writes.

use super::rig::{Target, await_pauses, quiet_jvm, replayed, seen_pauses};
use crate::support::{Agent, Jdk, isolated, number, output_of, wait_for};
use rustix::process::Signal;
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

/// Only inside `isolated`, whose mounts nobody else sees.
struct Disk(TempDir);

impl Disk {
    fn mount() -> Self {
        let folder = TempDir::new().unwrap();
        let mut mount = Command::new("mount");
        output_of(mount.args(["-t", "tmpfs", "-o", "size=1m", "none"]).arg(folder.path()));
        Self(folder)
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    fn fill(&self) {
        let refusal = fs::write(self.path("ballast"), vec![1; 2 << 20]).unwrap_err();
        assert_eq!(refusal.kind(), std::io::ErrorKind::StorageFull);
    }

    fn make_room(&self) {
        fs::remove_file(self.path("ballast")).unwrap();
    }

    fn files(&self) -> Vec<PathBuf> {
        let all = fs::read_dir(&self.0).unwrap().map(|entry| entry.unwrap().path());
        all.filter(|path| !path.ends_with("ballast")).collect()
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(self.0.path()).status();
    }
}

fn assert_fails_for_space(agent: &mut Agent) {
    let (status, said) = (agent.process.wait(), agent.stderr());
    assert!(status.code() == Some(1) && said.contains("No space left"), "{status}: {said}");
}

#[test]
fn no_part_of_a_profile_is_left_and_the_summary_is_still_printed() {
    isolated(|| {
        let (disk, mut java) = (Disk::mount(), Jdk::release(17).start_main("Endure", &[]));
        let mut agent =
            Target::One(java.pid()).attach(&["--json", "--profile-dir", &disk.path("")]);
        java.ask("start compute");
        agent.until("sites", |report| number(&report["samples"]) > 0);
        disk.fill();
        agent.process.signal(Signal::INT);
        assert_fails_for_space(&mut agent);
        assert!(agent.stdout().contains(r#""type":"summary""#));
        assert_eq!(disk.files(), Vec::<PathBuf>::new());
    });
}

#[test]
fn standard_output_that_cannot_be_written_ends_the_agent_as_a_failure() {
    isolated(|| {
        let mut java = quiet_jvm(21, "-XX:+UseSerialGC");
        let (one, all) = (Target::One(java.pid()), Target::All(java.pid()));
        for (target, arguments) in [(one, &[][..]), (all, &["--json"])] {
            let disk = Disk::mount();
            let mut agent = target.attach_printing_to(Path::new(&disk.path("output")), arguments);
            disk.fill();
            java.ask("gc 60");
            assert_fails_for_space(&mut agent);
        }
    });
}

#[test]
fn a_fleet_observes_jvms_that_it_cannot_record_and_records_again_once_there_is_room() {
    isolated(|| {
        let disk = Disk::mount();
        let outputs = ["--record", &disk.path("run.gcr"), "--profile-dir", &disk.path("")];
        let agent = Target::All(0).attach(&[&outputs[..], &["--expire-after", "100ms"]].concat());
        let observe_one = || {
            let mut java = quiet_jvm(21, "-XX:+UseSerialGC");
            wait_for("the attach", || {
                assert!(!agent.stderr().contains(" failed: "), "{}", agent.stderr());
                (!agent.jvm().is_null()).then_some(())
            });
            java.ask("gc 3");
            await_pauses(&agent, 3);
            drop(java);
            wait_for("the JVM to expire", || agent.jvm().is_null().then_some(()));
        };
        disk.fill();
        observe_one();
        assert!(agent.stderr().contains("No space left"), "{}", agent.stderr());
        assert_eq!(disk.files(), Vec::<PathBuf>::new());

        disk.make_room();
        observe_one();
        let recording = disk.files().into_iter().find(|it| it.extension().unwrap() == "gcr");
        assert_eq!(seen_pauses(&replayed(&recording.unwrap())), 3);
        agent.interrupt();
    });
}
