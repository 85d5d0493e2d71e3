//! JVMs and agents that are killed, or stopped and continued, at the worst moments.

use super::rig::{
    Target, assert_no_pause_is_lost, await_objects, await_pauses, freeze, has_ended, logged_pauses,
    quiet_jvm, random_below, ready, replayed, seen_pauses, size,
};
use crate::support::{Java, bpf, log, number, wait_for};
use rustix::process::Signal;
use std::{thread, time::Duration};
use tempfile::TempDir;

const JVMS: [(u32, &str); 3] =
    [(17, "-XX:+UseG1GC"), (21, "-XX:+UseSerialGC"), (25, "-XX:+UseParallelGC")];
/// Longer than the agent's longest interval.
const STOP: Duration = Duration::from_millis(1200);

fn jvms(quick: u64, full: u64) -> impl Iterator<Item = Java> {
    let chosen = JVMS.iter().cycle().take(size(quick, full) as usize);
    chosen.map(|&(feature, collector)| quiet_jvm(feature, collector))
}

/// Has it collect without end, and stops it inside one of those pauses.
fn freeze_in_pause(java: &mut Java) {
    java.ask("gc 1");
    java.ask("start gc");
    wait_for("a stop inside a pause", || {
        thread::sleep(Duration::from_micros(random_below(20_000)));
        freeze(&java.process);
        let is_inside = java.log().lines().last().is_some_and(|it| it.starts_with("[gc,start"));
        if !is_inside {
            java.process.signal(Signal::CONT);
        }
        is_inside.then_some(())
    });
}

#[test]
fn a_jvm_killed_in_mid_pause_leaves_its_whole_pauses_and_a_whole_recording() {
    for mut java in jvms(2, 30) {
        let folder = TempDir::new().unwrap();
        let (file, before) = (folder.path().join("run.gcr"), logged_pauses(&java));
        let outputs = [file.to_str().unwrap(), "--profile-dir", folder.path().to_str().unwrap()];
        let agent =
            Target::One(java.pid()).attach(&[&["--json", "--record"], &outputs[..]].concat());
        freeze_in_pause(&mut java);
        java.process.signal(Signal::KILL);

        let (report, logged) = (agent.finish(), logged_pauses(&java) - before);
        let summary = report.summary();
        assert_eq!(summary["ended"], "jvm_exited");
        assert_eq!(seen_pauses(summary), logged);
        assert!(report.of_type("pause").iter().all(|pause| pause["cause"] == "System.gc()"));
        assert_no_pause_is_lost(summary);
        assert_eq!(replayed(&file)["pauses"], summary["pauses"]);
    }
    println!("{} JVMs killed in mid-pause", size(2, 30));
}

#[test]
fn a_pause_in_which_the_jvm_was_stopped_is_as_long_as_its_log_says() {
    for mut java in jvms(2, 15) {
        let before = logged_pauses(&java);
        let agent = Target::One(java.pid()).attach(&["--json"]);
        freeze_in_pause(&mut java);
        thread::sleep(STOP);
        for route in ["heap", "findings", "sites"] {
            assert_eq!(agent.get(&agent.route(route)).status, 200);
        }
        // The agent sleeps through the pause's end.
        freeze(&agent.process);
        java.process.signal(Signal::CONT);
        java.ask("stop");
        agent.process.signal(Signal::CONT);

        let report = agent.interrupt();
        let summary = report.summary();
        assert_eq!(seen_pauses(summary), logged_pauses(&java) - before);
        assert_no_pause_is_lost(summary);
        let logged = log::safepoints(&java.log()).iter().map(|it| it.duration_ns).max().unwrap();
        let longest = number(&summary["pauses"]["max_ns"]);
        println!("a stopped pause of {longest} ns; the log has {logged}");
        assert!(longest.abs_diff(logged) < logged / 10);
    }
}

#[test]
fn an_attach_goes_through_though_either_side_is_stopped_meanwhile() {
    for mut java in jvms(2, 30) {
        let undisturbed = Target::One(java.pid()).attach(&["--json"]).interrupt();
        freeze_in_pause(&mut java);
        let mut agent = Target::One(java.pid()).spawn(&["--json"]);
        await_objects(&mut agent, 1);
        // Often enough to meet the kernel's verifier, which gives up at any signal.
        for _ in 0..100 {
            if has_ended(&mut agent) || !agent.stdout().is_empty() {
                break;
            }
            freeze(&agent.process);
            agent.process.signal(Signal::CONT);
            thread::sleep(Duration::from_millis(random_below(20)));
        }
        let agent = ready(agent);
        let before = logged_pauses(&java);
        java.process.signal(Signal::CONT);
        java.ask("stop");
        java.ask("gc 2");

        // The pause that began before the attach is not reported, not even in part.
        let expected = logged_pauses(&java) - before - 1;
        await_pauses(&agent, expected);
        let report = agent.interrupt();
        for field in ["unavailable", "probes"] {
            assert_eq!(report.summary()[field], undisturbed.summary()[field]);
        }
        assert_eq!(seen_pauses(report.summary()), expected);
        assert!(report.of_type("pause").iter().all(|pause| pause["cause"] == "System.gc()"));
        assert_no_pause_is_lost(report.summary());
    }
}

#[test]
fn a_jvm_killed_during_the_attach_is_said_to_have_exited() {
    let mut objects_when_attached = None;
    for java in jvms(4, 100) {
        let whole = *objects_when_attached.get_or_insert_with(|| {
            bpf::objects_of(Target::One(java.pid()).attach(&[]).process.0.id()).len() as u64
        });
        let mut agent = Target::One(java.pid()).spawn(&["--json"]);
        agent.url();
        await_objects(&mut agent, random_below(whole + 10).saturating_sub(10));
        java.process.signal(Signal::KILL);
        let (status, said) = (agent.process.wait(), agent.stderr());
        match status.code() {
            Some(0) => assert_eq!(agent.finish().summary()["ended"], "jvm_exited"),
            code => assert!(code == Some(1) && said.contains("exited"), "{status}: {said}"),
        }
    }
    println!("{} JVMs killed during the attach", size(4, 100));
}
