//! How the agent ends, and what it leaves behind.

use crate::support::{
    AGENT, Agent, Jdk, Owned, in_own_pid_namespace, number, patched_bytes, wait_for,
};
use rustix::process::Signal;
use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

#[test]
fn a_duration_or_a_signal_ends_with_a_summary() {
    let jdk = Jdk::release(17);
    let java = jdk.start(&[]);
    let timed = Agent::spawn(java.pid(), &["--json", "--duration", "300ms"]).finish();
    assert!(number(&timed.summary()["observed_ns"]) >= 300_000_000);
    for signal in [Signal::INT, Signal::TERM] {
        let agent = Agent::attach(java.pid());
        agent.process.signal(signal);
        // The same again, as from a wrapper that also signals the process group.
        std::thread::sleep(std::time::Duration::from_millis(20));
        agent.process.signal(signal);
        assert_eq!(agent.finish().summary()["ended"], "stopped");
    }
    assert_eq!(patched_bytes(jdk, &java), 0);
}

#[test]
fn a_killed_jvm_ends_the_agent_cleanly_with_its_last_pauses() {
    let mut java = Jdk::release(17).start(&[]);
    let agent = Agent::attach(java.pid());
    agent.process.signal(Signal::STOP);
    java.ask("gc");
    java.ask("safepoints 1");
    drop(java);
    agent.process.signal(Signal::CONT);
    let report = agent.finish();
    assert_eq!(report.summary()["ended"], "jvm_exited");
    assert!(report.of_type("pause").iter().any(|pause| pause["cause"] == "System.gc()"));
}

#[test]
fn a_new_jvm_with_the_same_pid_is_not_taken_for_the_old_one() {
    // In a pid namespace of its own, where the next pid can be chosen. The agent sleeps through
    // the swap, so it never sees the pid unused.
    let script = r#"
        mkfifo input; exec 3<>input
        "$1/bin/java" -cp . Workload <input 2>first & old=$!
        "$2" --pid $old --listen 0 --json >report 2>errors & agent=$!
        until [ -s report ]; do sleep 0.05; done
        kill -STOP $agent; kill -KILL $old; wait $old || true
        echo $((old - 1)) >/proc/sys/kernel/ns_last_pid
        "$1/bin/java" -cp . Workload <input 2>second & new=$!
        [ $new = $old ]
        echo safepoints 5 >&3
        until [ "$(grep -c done second)" = 2 ]; do sleep 0.05; done
        kill -CONT $agent; wait $agent; kill -0 $new; cat report"#;
    let home = Jdk::release(17).home.display();
    let report = in_own_pid_namespace(&format!("set -- '{home}' '{AGENT}'; {script}"));
    assert!(
        report.contains(r#""ended":"jvm_exited""#) && !report.contains("FindDeadlocks"),
        "{report}"
    );
}

#[test]
fn a_reader_that_goes_away_ends_the_agent_quietly() {
    let java = Jdk::release(17).start(&[]);
    let mut command = Command::new(AGENT);
    command.args(["--json", "--listen", "0", "--pid", &java.pid().to_string()]);
    let mut agent = Owned::spawn(command.stdout(Stdio::piped()));
    let first = BufReader::new(agent.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(first.contains(r#""type":"attached""#));
    assert!(agent.wait().success());
}

#[test]
fn a_second_signal_ends_an_agent_whose_output_and_messages_have_both_stalled() {
    let mut java = Jdk::release(17).start(&[]);
    let (reader, writer) = std::io::pipe().unwrap();
    let mut command = Command::new(AGENT);
    command.args(["--json", "--listen", "0", "--pid", &java.pid().to_string()]);
    let mut agent = Owned::spawn(command.stdout(writer.try_clone().unwrap()).stderr(writer));
    assert!(BufReader::new(&reader).lines().any(|line| line.unwrap().contains("\"attached\"")));
    java.ask("safepoints 2000");
    let status = wait_for("the agent to end", || {
        agent.0.try_wait().unwrap().or_else(|| {
            agent.signal(Signal::TERM);
            None
        })
    });
    assert_eq!(status.code(), Some(1));
}
