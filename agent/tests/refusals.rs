//! Each thing that cannot work gets a message with the cause and the fix.

mod support;

use std::{
    fs,
    net::TcpListener,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::PathBuf,
    process::Command,
};
use support::{AGENT, Jdk, Owned, fails_with, output_of};
use tempfile::TempDir;

fn agent_on(pid: impl ToString) -> Command {
    let mut command = Command::new(AGENT);
    command.args(["--listen", "0", "--pid", &pid.to_string()]);
    command
}

/// A process that is no JVM, but has an empty library of each name loaded.
fn process_with(libraries: &[&str], folder: &TempDir) -> Owned {
    let paths: Vec<PathBuf> = libraries.iter().map(|name| folder.path().join(name)).collect();
    for path in &paths {
        output_of(Command::new("cc").args(["-shared", "-x", "c", "/dev/null", "-o"]).arg(path));
    }
    Owned::spawn(
        Command::new("sleep").arg("600").env("LD_PRELOAD", std::env::join_paths(paths).unwrap()),
    )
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
fn processes_that_are_not_hotspot() {
    for (libraries, words) in [
        (&[][..], ["(sleep) is not a JVM", "agent list"]),
        (&["libjvm.so"], ["not a usable HotSpot", "gHotSpotVM"]),
        (&["libjvm.so", "libj9vm29.so"], ["runs OpenJ9", "HotSpot JDK"]),
    ] {
        let folder = TempDir::new().unwrap();
        let process = process_with(libraries, &folder);
        fails_with(&mut agent_on(process.0.id()), &words);
    }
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

    // It may read the JVM, as the JVM's own user could, but not load probes.
    let mut reader = Command::new("setpriv");
    reader.args(["--bounding-set=-sys_admin,-bpf,-perfmon", AGENT, "--listen", "0", "--pid", &pid]);
    fails_with(&mut reader, &["no permission to load eBPF", "sudo"]);
}
