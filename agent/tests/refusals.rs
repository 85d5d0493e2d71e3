//! Each thing that cannot work gets a message with the cause and the fix.

use crate::support::{AGENT, Jdk, Owned, fails_with, in_own_pid_namespace, output_of};
use std::{
    fs,
    net::TcpListener,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    process::Command,
};
use tempfile::TempDir;

fn agent_on(pid: impl ToString) -> Command {
    let mut command = Command::new(AGENT);
    command.args(["--listen", "0", "--pid", &pid.to_string()]);
    command
}

#[test]
fn a_pid_that_does_not_exist() {
    for pid in [0, 1 << 30, u32::MAX] {
        fails_with(&mut agent_on(pid), &[&format!("no process {pid}"), "agent list"]);
    }
}

#[test]
fn a_thread_id() {
    let java = Jdk::release(17).start(&[]);
    let tasks = fs::read_dir(format!("/proc/{}/task", java.pid())).unwrap();
    let tid = tasks.map(|task| task.unwrap().file_name()).nth(1).unwrap();
    fails_with(
        &mut agent_on(tid.display()),
        &["is a thread", &format!("use --pid {}", java.pid())],
    );
}

#[test]
fn a_process_that_is_no_jvm() {
    let process = Owned::spawn(Command::new("sleep").arg("600"));
    fails_with(&mut agent_on(process.0.id()), &["(sleep) is not a JVM", "agent list"]);
}

/// The agent, under a kernel that goes by this name. It sees no JVM but its own, `$java`.
fn under_linux(release: &str, commands: &str) -> String {
    let home = Jdk::release(17).home.display();
    in_own_pid_namespace(&format!(
        "echo {release} >release; mount --bind release /proc/sys/kernel/osrelease
        mkfifo input; exec 3<>input
        '{home}/bin/java' -cp . Workload <input 2>said & java=$!
        until grep -qs done said; do sleep 0.05; done
        agent() {{ echo \"== $1\"; '{AGENT}' \"$@\" 2>&1 || echo failed; }}
        {commands}"
    ))
}

#[test]
fn every_command_holds_the_kernel_to_the_oldest_that_is_tested() {
    let commands = "agent doctor; agent list; agent --pid $java --listen 0 --duration 1ms
        agent --all --listen 0 --duration 1ms";
    let said = under_linux("5.15.91-generic", commands);
    let answers = Vec::from_iter(said.split("== ").skip(1));
    assert_eq!(answers.len(), 4, "{said}");
    for answer in answers {
        assert!(answer.contains("Linux 5.15.91 is older than 6.1"), "{answer}");
        assert_eq!(answer.ends_with("failed\n"), !answer.starts_with("list"), "{answer}");
    }
}

#[test]
fn a_kernel_that_the_timer_can_freeze_has_no_hot_methods() {
    let commands = "agent doctor; agent list --json
        agent --pid $java --listen 0 --duration 1ms --json";
    let said = under_linux("6.1.35", commands);
    let answers = Vec::from_iter(said.split("== ").skip(1));
    assert_eq!(answers.len(), 3, "{said}");
    for answer in answers {
        let is_doctor = answer.starts_with("doctor");
        let topic = if is_doctor { "no hot methods: " } else { r#""methods":""# };
        assert!(answer.contains(&format!("{topic}Linux 6.1.35 can freeze")), "{answer}");
        assert_eq!(answer.ends_with("failed\n"), is_doctor, "{answer}");
    }
    let said = under_linux("6.1.36", "agent doctor");
    assert!(said.contains("ok    kernel: Linux 6.1.36") && !said.contains("freeze"), "{said}");
}

#[test]
fn a_port_in_use() {
    let (java, taken) = (Jdk::release(17).start(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap().to_string();
    let mut agent = Command::new(AGENT);
    fails_with(
        agent.args(["--pid", &java.pid().to_string(), "--listen", &address]),
        &[&address, "in use", "--listen"],
    );
}

#[test]
fn malformed_flags() {
    fails_with(Command::new(AGENT).args(["--pid", "x"]), &["--pid"]);
    fails_with(agent_on(0).args(["--duration", "30"]), &["--duration", "unit"]);
    for size in ["0", "2g", "often", "1 parsec"] {
        fails_with(
            agent_on(0).args(["--alloc-interval", size]),
            &["--alloc-interval", "from 1 to 1g"],
        );
    }
    for time in ["10", "1us", "1h"] {
        fails_with(
            agent_on(0).args(["--cpu-interval", time]),
            &["--cpu-interval", "from 1ms to 10s"],
        );
    }
    fails_with(
        Command::new(AGENT).args(["--pid", "0", "--listen", "99999"]),
        &["--listen", "give a port"],
    );
}

#[test]
fn no_privileges() {
    let java = Jdk::release(17).start(&[]);
    let pid = java.pid().to_string();
    let folder = TempDir::new().unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
    // By another process: a fork here, in another test's thread, could hold the copy open for writing.
    output_of(Command::new("cp").arg(AGENT).arg(folder.path()));
    let as_nobody = |arguments: &[&str]| {
        let mut command = Command::new(folder.path().join("agent"));
        command.args(arguments).uid(65534).gid(65534);
        command
    };
    fails_with(
        &mut as_nobody(&["--listen", "0", "--pid", &pid]),
        &["no permission to look into", "sudo"],
    );
    fails_with(
        &mut as_nobody(&["doctor", "--pid", &pid]),
        &["ok    kernel", "FAIL  privileges", "FAIL  eBPF", "sudo"],
    );
}
