//! Where the files go, and what pprof makes of an export.

use super::{export, jfr::Totals};
use crate::{
    recording::sample::sample,
    support::{
        AGENT, Agent, Java, Jdk, fails_with, isolated, list, output_of, setting, wait_for,
        workload_classes,
    },
};
use regex::Regex;
use rustix::process::Signal;
use std::{fs, process::Command};
use tempfile::TempDir;

#[test]
fn each_jvm_of_a_fleet_gets_its_own_which_can_be_read_at_once() {
    isolated(|| {
        let (jdk, folder) = (Jdk::release(17), TempDir::new().unwrap());
        let mut jvms =
            ["-XX:+UseSerialGC", "-XX:+UseParallelGC"].map(|it| jdk.start(&[it, "-Xmx64m"]));
        let mut command = Command::new(AGENT);
        command
            .args(["--all", "--listen=0", "--gc-log=gc.log", "--jfr=run.jfr"])
            .current_dir(&folder);
        let agent = Agent::run(&mut command, 0);
        wait_for("both", || {
            (list(&agent.get_json("/api/v1/jvms")["jvms"]).len() == 2).then_some(())
        });
        let file = |start: String| {
            let mut paths = folder.path().read_dir().unwrap().map(|it| it.unwrap());
            paths.find(|it| it.file_name().to_str().unwrap().starts_with(&start)).unwrap().path()
        };
        for (java, using) in jvms.iter_mut().zip(["Using Serial", "Using Parallel"]) {
            java.ask("gc");
            let read = || fs::read_to_string(file(format!("gc-{}-", java.pid()))).unwrap();
            let log = wait_for("the line", || Some(read()).filter(|it| it.contains("Pause Full")));
            assert!(log.contains(using), "{log}");
        }
        let flight = file(format!("run-{}-", jvms[0].pid()));
        wait_for("the first chunk", || (flight.metadata().unwrap().len() > 0).then_some(()));
        // The reader is a JVM too, and the agent is not to see it.
        let early = folder.path().join("early");
        fs::copy(&flight, &early).unwrap();
        agent.process.signal(Signal::INT);
        agent.finish_text();
        assert!(Totals::of(jdk, &early).get("jdk.JVMInformation") > 0);
        assert_eq!(Totals::of(jdk, &flight).get("cause System.gc()"), 1);
    });
}

#[test]
fn a_command_that_is_run_gets_the_given_name_and_its_uptime() {
    let (folder, classes) = (TempDir::new().unwrap(), workload_classes());
    let log = folder.path().join("gc.log");
    let mut command = Command::new(AGENT);
    command.args(["run", "--listen=0", "--gc-log"]).arg(&log);
    command.arg(Jdk::release(17).home.join("bin/java")).arg("-Xlog:gc:stdout:uptime");
    let mut java = Java::start_own(command.arg("-cp").arg(classes.path()).arg("Workload"));
    wait_for("the attach", || log.metadata().ok().filter(|it| it.len() > 0));
    java.ask("gc");
    java.exit();
    let line = Regex::new(r"\[([\d.]+)s\].* GC\((\d+)\) Pause Full").unwrap();
    let [ours, real] = [fs::read_to_string(log).unwrap(), java.log()].map(|it| {
        line.captures(&it).unwrap().extract::<2>().1.map(|it| it.parse::<f64>().unwrap())
    });
    assert!(ours[1] == real[1] && (ours[0] - real[0]).abs() < 1.0, "{ours:?}, logged {real:?}");
    println!("uptime {} s, logged {} s", ours[0], real[0]);
}

#[test]
fn a_bad_file_is_refused_before_the_attach_and_none_is_left() {
    let (java, folder) = (Jdk::release(17).start(&["-Xmx64m"]), TempDir::new().unwrap());
    fs::write(folder.path().join("mine"), "mine").unwrap();
    for (flags, words) in [
        ("--gc-log mine", &["never overwritten", "--gc-log"][..]),
        ("--gc-log new --jfr mine", &["never overwritten", "--jfr"]),
        ("--gc-log new --record mine", &["never overwritten", "--record"]),
        ("--gc-log new --jfr new", &["named twice"]),
        ("--record new --gc-log new", &["named twice"]),
        ("--jfr .", &["names a folder"]),
        ("--gc-log no/such", &["--gc-log", "no/such"]),
    ] {
        let lines = [
            format!("{} --listen=0 {flags}", java.pid()),
            format!("run --listen=0 {flags} touch ran"),
        ];
        for line in lines {
            fails_with(Command::new(AGENT).args(line.split(' ')).current_dir(&folder), words);
            assert_eq!(folder.path().read_dir().unwrap().count(), 1, "{line}");
        }
    }
    assert_eq!(fs::read_to_string(folder.path().join("mine")).unwrap(), "mine");
}

#[test]
fn an_exported_profile_has_the_recordings_total() {
    let (recording, folder) = (sample(4, "gcr"), TempDir::new().unwrap());
    let printed = output_of(Command::new(AGENT).arg("report").arg(&recording).arg("--json"));
    let summary: serde_json::Value = serde_json::from_str(&printed).unwrap();
    let top = |name, flags: &[&str]| {
        let profile = export(&recording, &folder, name, &[&["--format=pprof"], flags].concat());
        let mut pprof = Command::new(setting("TEST_PPROF"));
        output_of(pprof.args(["-symbolize=none", "-top", "-unit=B"]).arg(profile))
    };
    let (allocation, total) = (top("a", &[]), &summary["allocation"]["sampled_bytes"]);
    assert!(allocation.contains(&format!("of {total}B total")), "{total} {allocation}");
    assert!(top("c", &["--profile=cpu"]).contains("Type: cpu"));
    assert!(top("l", &["--profile=live"]).contains("Type: inuse_space"));
}
