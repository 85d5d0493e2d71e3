//! A JVM that takes another's place in a pod is told how that one ended.

use super::{SMALL, attached, entry, of_jvm, ready};
use crate::{
    dashboards::pod::Pod,
    support::{AGENT, Agent, Java, Jdk, isolated, metrics::promtool_accepts, number, wait_for},
};
use rustix::process::Signal;
use serde_json::{Value, json};
use std::process::Command;

const PREVIOUS: &str = "jvm_previous_exit_timestamp_seconds";

/// Waits until the agent knows its container, and has read its memory.
fn start_in(pod: &Pod, agent: &Agent) -> Java {
    let java = Java::start(pod.java(Jdk::release(17)).args(SMALL));
    wait_for("its pod and memory", || {
        let jvm = attached(agent, java.pid());
        (jvm["labels"]["container"] == "app" && !jvm["memory"].is_null()).then_some(())
    });
    java
}

fn ended(agent: &Agent, pid: u32) -> Value {
    wait_for("its end", || entry(agent, "jvms", pid).filter(|it| !it["ended"].is_null()))
}

fn previous(agent: &Agent, pid: u32) -> Value {
    wait_for("its predecessor", || {
        Some(entry(agent, "jvms", pid)?["previous"].take()).filter(|it| !it.is_null())
    })
}

#[test]
fn each_jvm_of_a_restarted_container_has_the_end_of_the_one_before_it() {
    isolated(|| {
        let mut pod = Pod::new();
        let mut command = Command::new(AGENT);
        command.args(["--all", "--kubernetes", "--node", "n1", "--listen", "0"]);
        let agent = ready(Agent::run(pod.configure(&mut command), 0));
        let mut first = start_in(&pod, &agent);
        let mut beside = start_in(&pod, &agent);
        first.process.signal(Signal::KILL);
        first.process.wait();
        let killed = json!({ "how": "killed", "status": null, "signal": 9 });
        assert_eq!(ended(&agent, first.pid())["exit"], killed);

        // The kubelet makes a new container, with another id.
        let _old = pod.restart();
        let mut second = start_in(&pod, &agent);
        let end = previous(&agent, second.pid());
        assert_eq!((number(&end["pid"]), &end["exit"]), (first.pid().into(), &killed));
        assert!(number(&end["memory"]["parts"]["heap"]) > 0, "{end}");
        let time: jiff::Timestamp = end["time"].as_str().unwrap().parse().unwrap();
        let labels = [r#"how="killed""#, r#"signal="9""#, r#"pod="orders-0""#];
        assert_eq!(of_jvm(&agent, PREVIOUS, second.pid(), &labels), Some(time.as_second() as f64));
        promtool_accepts(&agent.get("/metrics").body);

        let stranger = Jdk::release(17).start(SMALL);
        for pid in [first.pid(), beside.pid(), stranger.pid()] {
            let jvm = wait_for("the attach", || entry(&agent, "jvms", pid));
            assert_eq!(
                (&jvm["previous"], of_jvm(&agent, PREVIOUS, pid, &[])),
                (&Value::Null, None)
            );
        }

        // Later ends in that place, its own among them, do not take it away.
        for java in [&mut beside, &mut second] {
            java.exit();
            ended(&agent, java.pid());
        }
        let third = start_in(&pod, &agent);
        let last = previous(&agent, third.pid());
        assert_eq!(
            (number(&last["pid"]), &last["exit"]["status"]),
            (second.pid().into(), &json!(0))
        );
        assert_eq!(entry(&agent, "jvms", second.pid()).unwrap()["previous"], end);
    });
}
