//! JVMs that are hard to reach, or that hide something.

use crate::support::{Agent, Java, Jdk, Report, java_agent, list, number, output_of, wait_for};
use serde_json::Value;
use std::{fs, os::unix::fs::PermissionsExt, process::Command};
use tempfile::TempDir;

/// Three collections and five other safepoints; then the JVM exits.
fn exercise(java: &mut Java, agent: Agent) -> Report {
    for command in ["churn 20", "gc", "gc", "safepoints 5", "gc"] {
        java.ask(command);
    }
    agent.catch_up();
    java.exit();
    let report = agent.finish();
    assert_eq!(report.pauses("FindDeadlocks").len(), 5);
    assert_eq!(full_collections(&report).len(), 3);
    report
}

fn full_collections(report: &Report) -> Vec<&Value> {
    report.of_type("pause").into_iter().filter(|pause| pause["kind"] == "full").collect()
}

fn unavailable(report: &Report) -> Vec<&String> {
    report.summary()["unavailable"].as_object().unwrap().keys().collect()
}

fn assert_pauses_are_whole(report: &Report) {
    for pause in full_collections(report) {
        assert_eq!(pause["cause"], "System.gc()");
        assert!(
            (1..number(&pause["duration_ns"])).contains(&number(&pause["time_to_safepoint_ns"])),
            "{pause}"
        );
        let old = list(&pause["pools"]).iter().find(|pool| pool["role"] == "old").unwrap();
        assert!(number(&old["after"]["used_bytes"]) > 0);
    }
}

fn assert_nothing_is_missing(report: &Report) {
    assert_pauses_are_whole(report);
    let is_parallel = report.summary()["collector"] == "Parallel";
    assert_eq!(
        unavailable(report),
        Vec::from_iter(is_parallel.then_some("ages")),
        "{}",
        report.summary()["unavailable"]
    );
    assert!(report.summary()["allocation"]["sites"].to_string().contains("Workload."));
    assert!(number(&report.summary()["allocated_bytes"]["total"]) > 40 << 20);
}

fn observe(mut java: Java) -> Report {
    let agent = Agent::attach(java.pid());
    exercise(&mut java, agent)
}

#[test]
fn a_jvm_with_no_flags() {
    for jdk in Jdk::all() {
        assert_nothing_is_missing(&observe(jdk.start(&[])));
    }
}

/// `--all` comes as early. The JVM makes some of its counters only after its Java agents have run.
#[test]
fn a_jvm_that_has_not_finished_starting() {
    let folder = TempDir::new().unwrap();
    let slow_start = java_agent("SlowStart", folder.path());
    for jdk in Jdk::all() {
        let mut java = jdk.start(&[&slow_start]);
        let agent = Agent::attach(java.pid());
        java.ask("");
        assert_nothing_is_missing(&exercise(&mut java, agent));
    }
}

#[test]
fn a_jdk_with_usdt_notes_works_by_symbols_alone() {
    for jdk in [Jdk::release(8), Jdk::release(17)] {
        let mut java = jdk.start(&[]);
        let agent = Agent::spawn(java.pid(), &["--json", "--no-usdt"]).ready();
        let report = exercise(&mut java, agent);
        assert_nothing_is_missing(&report);
        assert!(!report.summary()["probes"].to_string().contains("usdt:"));
    }
}

#[test]
fn without_shared_or_any_performance_counters() {
    for jdk in [8, 11, 17].map(Jdk::release) {
        assert_nothing_is_missing(&observe(jdk.start(&["-XX:+PerfDisableSharedMem"])));
        let report = observe(jdk.start(&["-XX:-UsePerfData"]));
        assert_pauses_are_whole(&report);
        let ages = (report.summary()["collector"] == "Parallel").then_some("ages");
        assert_eq!(
            unavailable(&report),
            Vec::from_iter(ages.into_iter().chain(["threads_and_classes"]))
        );
    }
}

#[test]
fn another_users_jvm_in_its_own_mount_and_pid_namespaces() {
    for jdk in [8, 21].map(Jdk::release) {
        // The JDK is at this path only inside the namespace.
        let mount = TempDir::new().unwrap();
        let script = r#"mount --bind "$0" "$1" && home="$1" && shift &&
            exec setpriv --reuid=65534 --regid=65534 --clear-groups "$home/bin/java" "$@""#;
        let mut command = Command::new("unshare");
        command.args([
            "--mount",
            "--pid",
            "--fork",
            "--kill-child",
            "--mount-proc",
            "sh",
            "-c",
            script,
        ]);
        let mut java = Java::start(command.arg(&jdk.home).arg(mount.path()).current_dir("/"));
        let children =
            fs::read_to_string(format!("/proc/{0}/task/{0}/children", java.pid())).unwrap();
        let pid: u32 = children.trim().parse().unwrap();
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        assert!(
            status.contains("Uid:\t65534") && status.contains(&format!("NSpid:\t{pid}\t1\n")),
            "{status}"
        );
        assert!(!mount.path().join("bin").exists());
        assert_nothing_is_missing(&exercise(&mut java, Agent::attach(pid)));
    }
}

#[test]
fn a_jvm_whose_libjvm_was_replaced_on_disk() {
    let folder = TempDir::new().unwrap();
    let jdk = Jdk::release(17).copy_into(folder.path());
    let java = jdk.start(&[]);
    fs::remove_file(jdk.libjvm()).unwrap();
    fs::copy(Jdk::release(21).libjvm(), jdk.libjvm()).unwrap();
    assert!(
        fs::read_to_string(format!("/proc/{}/maps", java.pid()))
            .unwrap()
            .contains("libjvm.so (deleted)")
    );
    assert_nothing_is_missing(&observe(java));
}

#[test]
fn a_stripped_libjvm_with_usdt_notes_has_its_pauses_probed() {
    for feature in [8, 17] {
        let folder = TempDir::new().unwrap();
        let jdk = Jdk::release(feature).copy_into(folder.path());
        output_of(Command::new("objcopy").arg("--strip-all").arg(jdk.libjvm()));
        // The copy links to the original's other files, its debug symbols perhaps among them.
        let _ = fs::remove_file(jdk.libjvm().with_extension("debuginfo"));
        let report = observe(jdk.start(&["-XX:+UseParallelGC"]));
        assert_pauses_are_whole(&report);
        let summary = report.summary();
        assert!(summary["estimated"]["pauses"].is_null(), "{summary}");
        assert!(summary["estimated"]["allocation"].to_string().contains("polled"), "{summary}");
        let why = summary["unavailable"]["lifetimes"].as_str().unwrap();
        assert!(why.contains("stripped") && why.contains("debug symbols"), "{why}");
    }
}

#[test]
fn a_jvm_that_is_still_starting_is_waited_for() {
    let folder = TempDir::new().unwrap();
    let gate = folder.path().join("gate");
    let mut command = Jdk::release(17).tool("java");
    command.args(["-XX:+UnlockDiagnosticVMOptions", "-XX:+PauseAtStartup"]);
    let mut java = Java::spawn(command.arg(format!("-XX:PauseAtStartupFile={}", gate.display())));
    wait_for("the JVM to pause", || gate.exists().then_some(()));

    let agent = Agent::spawn(java.pid(), &["--json"]);
    wait_for("the agent to say so", || agent.stderr().contains("still starting").then_some(()));
    assert_eq!((agent.get("/healthz").status, agent.get("/readyz").status), (200, 503));
    fs::remove_file(gate).unwrap();
    java.answer();
    assert_nothing_is_missing(&exercise(&mut java, agent.ready()));
}

#[test]
fn a_start_script_that_has_yet_to_run_java_is_waited_for() {
    let folder = TempDir::new().unwrap();
    let script = folder.path().join("start");
    fs::write(
        &script,
        format!("sleep 0.3; exec {}/bin/java \"$@\"", Jdk::release(21).home.display()),
    )
    .unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    let mut java = Java::spawn(Command::new("sh").arg(script));
    let agent = Agent::attach(java.pid());
    java.answer();
    assert_nothing_is_missing(&exercise(&mut java, agent));
}

#[test]
fn two_jvms_that_share_a_libjvm_are_kept_apart() {
    let [mut first, mut second] = [(); 2].map(|()| Jdk::release(17).start(&[]));
    let agents = [&first, &second].map(|java| Agent::attach(java.pid()));
    first.ask("safepoints 3");
    second.ask("safepoints 8");
    assert_eq!(agents.map(|agent| agent.interrupt().pauses("FindDeadlocks").len()), [3, 8]);
}

#[test]
fn a_collector_whose_heap_is_not_read_still_shows_its_pauses() {
    let report = observe(Jdk::release(8).start(&["-XX:+UseConcMarkSweepGC"]));
    assert_pauses_are_whole(&report);
    assert_eq!(
        unavailable(&report),
        ["ages", "cycles", "heap_pools", "heap_tiles", "lifetimes", "promotion"]
    );
}
