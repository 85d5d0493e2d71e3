//! GC logs, JFR files and exported profiles, beside the JVM's own word and in others' readers.

mod files;
mod gc_log;
mod jfr;
mod names;
mod recorded;

use crate::support::{
    AGENT, Agent, Jdk,
    cells::{Cell, RELEASES, cells, check_each},
    output_of,
};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

const COLLECTORS: [&str; 6] = [
    "-XX:+UseSerialGC",
    "-XX:+UseParallelGC",
    // Otherwise a heap that has just grown gets a "mixed" pause that takes no old region.
    "-XX:+UseG1GC -XX:InitiatingHeapOccupancyPercent=10 -XX:MaxTenuringThreshold=2 -XX:G1HeapWastePercent=0",
    "-XX:+UseZGC",
    "-XX:+UseZGC -XX:+ZGenerational",
    "-XX:+UseShenandoahGC -XX:-ExplicitGCInvokesConcurrent",
];
const COMMON: [&str; 3] = ["-XX:+UnlockExperimentalVMOptions", "-Xms64m", "-Xmx256m"];

/// Returns the file that it wrote, in `folder`.
fn export(recording: &Path, folder: &TempDir, name: &str, flags: &[&str]) -> PathBuf {
    let path = folder.path().join(name);
    output_of(Command::new(AGENT).arg("export").arg(recording).args(flags).arg("-o").arg(&path));
    path
}

#[test]
fn a_runs_files_and_names_agree_with_the_jvm() {
    let shipped = cells(RELEASES, &COLLECTORS).into_iter().filter(|Cell { jdk, flags }| {
        (jdk.feature == 21 || !flags.contains(&"-XX:+ZGenerational"))
            && jdk.accepts(&[&COMMON, &flags[..]].concat())
    });
    check_each(shipped, |Cell { jdk, flags }| run_cell(jdk, flags));
}

fn run_cell(jdk: &Jdk, flags: &[&str]) -> String {
    let logging = match jdk.feature {
        8 => "-XX:+PrintGCApplicationStoppedTime",
        _ => "-Xlog:gc,gc+phases,safepoint:stdout:utctime,uptime,level,tags",
    };
    let mut java = jdk.start(&[&COMMON, flags, &[logging]].concat());
    let folder = TempDir::new().unwrap();
    let [log, flight, recording] =
        ["gc.log", "run.jfr", "run.gcr"].map(|it| folder.path().join(it));
    let files = [("--gc-log", &log), ("--jfr", &flight), ("--record", &recording)];
    let files = files.map(|(flag, path)| format!("{flag}={}", path.display()));
    let agent = Agent::spawn(java.pid(), &["--json", &files[0], &files[1], &files[2]]).ready();
    let unobserved = java.ask("actions").len();
    for command in ["gc", "churn 400", "safepoints 3", "gc", "gc"] {
        java.ask(command);
    }
    let names = names::check(&agent, &java.ask("actions")[unobserved..]);
    agent.catch_up();
    java.exit();
    let (report, ours) = (agent.finish(), fs::read_to_string(&log).unwrap());

    gc_log::check_safepoints(&ours, &java.log(), &report);
    let compared = (jdk.feature > 8).then(|| gc_log::compare(&ours, &java.log(), jdk.feature));
    gc_log::check_with_other_parser(&log, &report);
    jfr::check_against_events(&jfr::Totals::of(jdk, &flight), &report);
    for (live, format) in [(&log, "gc-log"), (&flight, "jfr")] {
        let exported = export(&recording, &folder, format, &["--format", format]);
        match format {
            "jfr" => assert_eq!(jfr::Totals::of(jdk, &exported), jfr::Totals::of(jdk, live)),
            _ => assert_eq!(fs::read_to_string(exported).unwrap(), ours),
        }
    }
    assert!(!String::from_utf8_lossy(&fs::read(flight).unwrap()).contains("hunter2"));
    format!("{names} sets of names; {}", compared.unwrap_or("no unified log".into()))
}
