//! `agent run`.

use super::{FAILED, Launch, agent_run, java, status_and_words};
use crate::support::{AGENT, Agent, Jdk, fails_with, isolated, number, output_of, wait_for};
use procfs::process::Process;
use rustix::process::{Pid, Signal, kill_process};
use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
    process::{Command, Stdio},
};
use tempfile::TempDir;

const NOBODY: u32 = 65534;

#[test]
fn the_jvm_is_the_callers_and_unchanged_and_its_status_is_passed_on() {
    let mut command = agent_run();
    command.envs(["SUDO_UID", "SUDO_GID"].map(|it| (it, NOBODY.to_string())));
    command.env("AGENT_TOKEN", "hunter2").args(["--record", "run.gcr"]);
    let mut launch = Launch::start(&mut command, "exec $JAVA -Xmx64m Workload --password=hunter2");
    let jvm = Process::new(launch.attached(1) as i32).unwrap();
    let status = jvm.status().unwrap();
    assert_eq!([status.ruid, status.euid, status.suid, status.rgid, status.sgid], [NOBODY; 5]);
    assert_eq!((status.groups, status.capeff, status.tracerpid), (vec![NOBODY], 0, 0));
    assert_eq!(jvm.cmdline().unwrap()[1..], ["-Xmx64m", "Workload", "--password=hunter2"]);
    let environment = format!("{:?}", jvm.environ().unwrap());
    assert!(!["SUDO_UID", "AGENT_TOKEN"].iter().any(|it| environment.contains(it)));
    let descriptors = format!("{:?}", Vec::from_iter(jvm.fd().unwrap().flatten()));
    assert!(!["bpf", "perf_event", "output"].iter().any(|it| descriptors.contains(it)));

    // A command that it does not know ends it with status 1.
    launch.send("gc\ngc\nfail");
    assert_eq!(launch.status(), 1);
    let report = launch.report();
    assert_eq!(report.pauses("G1CollectFull").len() + report.pauses("GenCollectFull").len(), 2);
    assert_eq!(report.summary()["exit"]["status"], 1);
    assert!(!report.summary().to_string().contains("hunter2"));
    for file in ["output", "run.gcr"] {
        assert_eq!(launch.path(file).metadata().unwrap().uid(), NOBODY);
    }
}

#[test]
fn standard_output_is_the_commands_alone_and_a_short_program_has_a_summary() {
    let folder = TempDir::new().unwrap();
    let source = r#"class Hello { public static void main(String[] a) throws Exception {
        System.out.println("hello"); System.in.read(); System.exit(7); } }"#;
    fs::write(folder.path().join("Hello.java"), source).unwrap();
    let mut command = agent_run();
    command.args(["--", &java(21), "Hello.java"]).current_dir(&folder);
    let mut agent = Agent::run(command.stdin(Stdio::piped()), 0);
    wait_for("the attach", || (!agent.jvm().is_null()).then_some(()));
    drop(agent.process.0.stdin.take());
    assert_eq!((agent.process.wait().code(), &*agent.stdout()), (Some(7), "hello\n"));
    assert!(agent.stderr().contains(", Hello: JDK 21"), "{}", agent.stderr());
}

#[test]
fn each_jvm_of_a_script_is_observed_and_no_other() {
    isolated(|| {
        let _bystander = Jdk::release(17).start_main("Dying", &["-Xmx32m"]);
        let script = "$JAVA -Xmx64m Workload; $JAVA -Xmx64m Workload; exit 5";
        let mut launch = Launch::start(agent_run().args(["--record", "run.gcr"]), script);
        let first = launch.attached(1);
        launch.send("fail");
        let second = launch.attached(2);
        assert_eq!(launch.status(), 5);
        let report = launch.report();
        let pids = report.of_type("summary").into_iter().map(|it| number(&it["pid"]) as u32);
        assert_eq!(Vec::from_iter(pids), [first, second]);
        let names = fs::read_dir(&launch.folder).unwrap().map(|it| it.unwrap().file_name());
        let of_second = format!("run-{second}-");
        assert_eq!(names.filter(|it| it.to_str().unwrap().starts_with(&of_second)).count(), 1);
        assert!(launch.path("run.gcr").exists());
    });
}

#[test]
fn a_signal_for_the_agent_is_the_jvms_and_one_for_the_jvm_gives_a_shells_status() {
    let mut launch = Launch::java(&[], "-Xmx64m Workload");
    wait_for("the JVM's handlers", || launch.agent.stderr().contains("> done").then_some(()));
    launch.agent.process.signal(Signal::TERM);
    assert_eq!(launch.agent.process.wait().code(), Some(143));
    assert_eq!(launch.report().summary()["exit"]["status"], 143);

    launch = Launch::java(&[], "-Xmx64m Workload");
    kill_process(Pid::from_raw(launch.attached(1) as i32).unwrap(), Signal::KILL).unwrap();
    assert_eq!(launch.agent.process.wait().code(), Some(137));
}

#[test]
fn the_jvm_outlives_an_agent_that_is_killed() {
    let mut launch = Launch::java(&[], "-Xmx64m Workload");
    launch.agent.process.signal(Signal::KILL);
    wait_for("the agent's end", || launch.agent.process.0.try_wait().unwrap());
    launch.send("churn 20\ngc");
    wait_for("its answers", || {
        (launch.agent.stderr().matches("> done").count() == 3).then_some(())
    });
}

#[test]
fn fail_on_has_a_status_of_its_own_and_lets_a_healthy_jvm_pass() {
    let limits = "critical,pause-p99>1h,allocation>1000g/s,stopped>100%";
    let mut healthy = Launch::java(&["--fail-on", limits], "-Xmx64m Workload");
    healthy.send("churn 20");
    assert_eq!(healthy.status(), 0, "{}", healthy.agent.stderr());

    let conditions = ["explicit_gc", "pause-max>1us", "allocation>1k/s"];
    let mut launch = Launch::java(&["--fail-on", &conditions.join(",")], "-Xmx64m Workload");
    launch.send("churn 20\nspin 1\ngc");
    assert_eq!(launch.status(), FAILED);
    let said = launch.agent.stderr();
    for condition in conditions {
        assert!(said.contains(&format!("--fail-on {condition} is met by JVM")), "{said}");
    }
}

#[test]
fn any_user_gets_what_reading_allows_and_no_pass_for_what_it_does_not() {
    let folder = TempDir::new().unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
    output_of(Command::new("cp").arg(AGENT).arg(folder.path()));
    for (condition, expected) in [("pause-max>1h", 0), ("out_of_memory", FAILED)] {
        // A parent may read its child, whatever Yama says.
        let mut command = Command::new("setpriv");
        command.args(["--reuid=65534", "--regid=65534", "--clear-groups"]).env_remove("SUDO_UID");
        command.arg(folder.path().join("agent")).args(agent_run().get_args());
        let mut launch =
            Launch::start(command.args(["--fail-on", condition]), "exec $JAVA Workload");
        launch.attached(1);
        launch.send("gc");
        let is_shown =
            || launch.report().of_type("pause").iter().any(|it| it["cause"] == "System.gc()");
        wait_for("the collection", || is_shown().then_some(()));
        let (status, said) = (launch.status(), launch.agent.stderr());
        assert!(
            status == expected && said.contains("reading alone") && said.contains("sudo"),
            "{said}"
        );
    }
}

#[test]
fn what_cannot_work_is_refused_before_the_command_starts() {
    let folder = TempDir::new().unwrap();
    let run = |arguments: &str| {
        let mut command = agent_run();
        command.args(arguments.split(' ')).current_dir(&folder);
        command
    };
    output_of(&mut run("-- touch taken"));
    for (options, words) in [
        ("--output taken", &["--output", "new file"][..]),
        ("--record taken", &["taken", "exists"]),
        ("--incident-dir taken", &["--incident-dir", "folder"]),
        ("--incident-dir new --incident-limit 1k", &["--incident-limit", "1m or more"]),
        ("--fail-on regression", &["agent diff"]),
    ] {
        fails_with(&mut run(&format!("{options} -- touch started")), words);
    }
    fails_with(run("-- touch started").env("SUDO_UID", "me"), &["SUDO_UID", "sudo"]);
    assert!(!folder.path().join("started").exists());

    for (program, expected, words) in
        [("no-such-java", 127, "PATH"), ("./taken", 126, "mode"), ("KEY=hunter2", 127, "`env`")]
    {
        let (status, said) = status_and_words(run(program).output().unwrap());
        assert!(status == expected && said.contains(words) && !said.contains("hunter2"), "{said}");
    }
}
