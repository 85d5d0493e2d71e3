//! One JVM, `agent run` and `--all`.

use super::{
    INTERVAL, agent, assert_add_up_to, attach,
    receiver::{METRICS, PROFILES, Receiver},
    total,
};
use crate::support::{Agent, Cgroup, Java, Jdk, isolated, number, wait_for, workload_classes};
use rustix::process::Signal;
use std::{io::Write, process::Stdio};

const SMALL: &[&str] = &["-XX:+UseSerialGC", "-Xmx64m"];
const EXPLICIT: &[(&str, &str)] = &[("jvm.gc.cause", "System.gc()")];
/// Longer than any test, so that only the end can send.
const NEVER: &str = "3600000";

#[test]
fn each_interval_and_the_end_of_a_jvm_arrive_and_add_up() {
    let (mut java, receiver) = (Jdk::release(17).start(SMALL), Receiver::start());
    let mut command = agent();
    command.env(INTERVAL, "1000").env("OTEL_SERVICE_NAME", "shop");
    command.env("OTEL_RESOURCE_ATTRIBUTES", "service.name=other, team = a%2Cb%20c,");
    let agent = attach(command, java.pid(), &["--otlp", &receiver.url]);
    for _ in 0..3 {
        let before = receiver.at(PROFILES).len();
        ["churn 100", "spin 1", "gc"].iter().for_each(|it| _ = java.ask(it));
        wait_for("a profile", || (receiver.at(PROFILES).len() > before).then_some(()));
    }
    let (pid, agent_pid) = (java.pid(), agent.process.0.id());
    java.ask("gc");
    java.exit();
    let report = agent.finish();
    let (summary, exports, profiles) =
        (report.summary(), receiver.exports_of(pid), receiver.profiles());

    let last = exports.last().unwrap();
    assert_eq!(last.sum("jvm.gc.duration", EXPLICIT), Some(4.0));
    assert_eq!(last.sum("jvm.memory.allocated", &[]), summary["allocated_bytes"]["total"].as_f64());
    let pauses = number(&summary["pauses"]["count"]) as f64;
    assert_eq!(last.sum("jvm.safepoint.duration", &[]), Some(pauses));
    assert!(last.sum("jvm.exit.timestamp", &[("how", "exited")]).is_some());
    assert!(exports.len() >= 4 && exports.is_sorted_by(|a, b| a.time < b.time));

    assert_add_up_to(&profiles, summary);
    let cpu = Vec::from_iter(profiles.iter().filter(|it| it.kind == "cpu/nanoseconds"));
    assert!(cpu.len() > 1 && cpu.is_sorted_by(|a, b| a.until <= b.since));
    let mut samples = cpu.iter().flat_map(|it| &it.samples);
    assert!(samples.any(|it| {
        it.frames[0].starts_with("Workload.spin:")
            && it.frames.last().unwrap().starts_with("Workload.main:")
    }));

    let host = rustix::system::uname();
    for (key, value) in [
        ("service.name", "shop"),
        ("team", "a,b c"),
        ("host.name", host.nodename().to_str().unwrap()),
        ("process.runtime.version", summary["jdk"].as_str().unwrap()),
    ] {
        assert_eq!(last.resource[key], value);
    }
    // The JVM has it among its arguments.
    let bodies = Vec::from_iter(receiver.all().into_iter().flat_map(|it| it.body));
    assert!(!String::from_utf8_lossy(&bodies).contains("hunter2"));

    assert!(last.metric("process.cpu.time").is_none(), "the agent's time is not the JVM's");
    let own = receiver.exports_of(agent_pid).pop().unwrap();
    assert_eq!(own.resource["service.name"], "gc-observatory");
    assert!(own.sum("agent.otlp.requests", &[("outcome", "sent")]) > Some(0.0));
    assert!(own.metric("process.cpu.time").is_some() && own.metric("jvm.memory.used").is_none());
}

#[test]
fn what_is_unavailable_has_no_point_and_no_profile() {
    let (mut java, receiver) = (Jdk::release(17).start(SMALL), Receiver::start());
    let mut command = agent();
    command.env(INTERVAL, NEVER).env("AGENT_OTLP", &receiver.url);
    let agent = attach(command, java.pid(), &["--alloc-interval=off", "--cpu-interval=off"]);
    java.ask("churn 100");
    agent.interrupt();
    let [export] = &receiver.exports()[..] else { panic!("one export is due, at Ctrl-C") };
    assert_eq!(export.resource["service.name"], "Workload");
    assert_eq!(export.sum("agent.unavailable", &[("figure", "methods")]), Some(1.0));
    assert!(export.sum("jvm.memory.allocated", &[]) > Some(0.0));
    assert!(export.metric("jvm.allocation.site").or(export.metric("jvm.sampled.cpu")).is_none());
    assert!(receiver.at(PROFILES).is_empty());
}

#[test]
fn a_command_has_sent_all_by_the_time_it_returns() {
    let (receiver, classes) = (Receiver::start(), workload_classes());
    let mut command = agent();
    command.args(["run", "--listen=0", "--otlp=env", "--"]).env_remove("SUDO_UID");
    command.arg(Jdk::release(17).home.join("bin/java")).args(SMALL).arg("Workload");
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &receiver.url).env(INTERVAL, NEVER);
    let mut agent = Agent::run(command.current_dir(&classes).stdin(Stdio::piped()), 0);
    let pid = wait_for("the attach", || agent.jvm()["pid"].as_u64());
    writeln!(agent.process.0.stdin.take().unwrap(), "churn 100\ngc\ngc").unwrap();
    agent.finish_text();
    let [export] = &receiver.exports_of(pid as u32)[..] else { panic!("one export is due") };
    assert_eq!(export.sum("jvm.gc.duration", EXPLICIT), Some(2.0));
    let bytes = total(&receiver.profiles(), "alloc_space/bytes") as f64;
    assert_eq!(export.sum("jvm.allocation.site", &[]), Some(bytes));
}

#[test]
fn each_jvm_of_a_node_is_a_resource_with_its_container_and_pod() {
    isolated(|| {
        let (id, uid) = ("0123456789abcdef".repeat(4), "8f3c1a52-6d1e-4b7a-9c20-5e8d7f6a4b31");
        let pod = Cgroup::new(&format!("kubepods/burstable/pod{uid}/{id}"));
        let jdk = Jdk::release(17);
        let mut inside = Java::start(pod.command(&jdk.home.join("bin/java")).args(SMALL));
        let (mut outside, receiver) = (jdk.start(SMALL), Receiver::start());
        let mut command = agent();
        command.args(["--all", "--listen=0", "--node=n1", "--otlp", &receiver.url]);
        let agent = Agent::run(command.env(INTERVAL, NEVER), 0);
        wait_for("both attaches", || agent.get_json("/api/v1/jvms")["jvms"].get(1).map(drop));
        let pids = [inside.pid(), outside.pid()];
        inside.ask("gc");
        inside.exit();
        wait_for("the end of one, while the agent runs on", || receiver.at(METRICS).pop());
        (0..2).for_each(|_| _ = outside.ask("gc"));
        agent.process.signal(Signal::TERM);
        agent.finish_text();

        let [inside, outside] = pids.map(|pid| receiver.exports_of(pid).pop().unwrap());
        assert_eq!(inside.sum("jvm.gc.duration", EXPLICIT), Some(1.0));
        assert_eq!(outside.sum("jvm.gc.duration", EXPLICIT), Some(2.0));
        let [inside, outside] = [inside.resource, outside.resource];
        for (key, value) in [("container.id", &*id), ("k8s.pod.uid", uid), ("host.name", "n1")] {
            assert_eq!(inside[key], value);
        }
        assert_eq!(outside.get("k8s.pod.uid"), None);
        assert_ne!(inside["service.instance.id"], outside["service.instance.id"]);
    });
}
