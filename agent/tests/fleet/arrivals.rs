//! JVMs come and go.

use super::{SMALL, attached, collects, entry, in_state, observe_all, of_jvm, start_attached};
use crate::support::{
    Agent, Java, Jdk, isolated, list, log, metrics::promtool_accepts, number, wait_for,
};
use aya::maps::MapInfo;
use rustix::process::Signal;
use std::{fs, process::Command};

#[test]
fn each_jdk_has_its_own_figures_whether_it_came_before_the_agent_or_after() {
    isolated(|| {
        let (early, late) = Jdk::all().split_at(2);
        let start = |jdk: &'static Jdk| (jdk, jdk.start_logged(&["-Xmx128m", "-XX:+UseG1GC"]));
        let mut jvms = Vec::from_iter(early.iter().map(start));
        let agent = observe_all(&["--json"]);
        jvms.extend(late.iter().map(start));
        let mut before = Vec::new();
        for (jdk, java) in &mut jvms {
            assert_eq!(attached(&agent, java.pid())["jdk"], jdk.version);
            before.push(java.allocated());
        }
        // All at once, and each by another amount.
        (1..).zip(&mut jvms).for_each(|(n, (_, java))| java.send(&format!("churn {}", 100 * n)));
        jvms.iter_mut().for_each(|(_, java)| _ = java.answer());
        for ((n, (_, java)), before) in (1..).zip(&mut jvms).zip(before) {
            let pid = java.pid();
            collects(&agent, java, pid, n);
            java.ask(&format!("safepoints {}", 10 * n));
            let truth = (java.allocated() - before) as f64;
            let labels = [r#"main="Workload""#, r#"node="n1""#];
            let total = || of_jvm(&agent, "jvm_memory_allocated_bytes_total", pid, &labels);
            let seen = wait_for("the allocation", || total().filter(|&it| it > 0.97 * truth));
            assert!(seen < 1.03 * truth, "{seen} for {truth}");
            // So short a burst can fall into a gap of the overhead budget.
            wait_for("its line", || {
                let sites = agent.get_json(&format!("/api/v1/jvms/{pid}/sites"));
                let is_known = sites["sites"][0]["site"].to_string().contains("Workload.");
                if !is_known {
                    java.ask("churn 100");
                }
                is_known.then_some(())
            });
        }
        let metrics = agent.get("/metrics").body;
        promtool_accepts(&metrics);
        assert!(
            metrics
                .contains(&format!("agent_attach_seconds_count{{node=\"n1\"}} {}\n", late.len()))
        );

        let report = agent.interrupt();
        for (n, (jdk, java)) in (1..).zip(&jvms) {
            let is_own = |line: &&serde_json::Value| line["pid"] == java.pid();
            let logged = log::safepoints(&java.log());
            let logged =
                logged.iter().filter(|it| it.operation.as_deref() == Some("FindDeadlocks"));
            // JDK 8's log does not name the operations.
            assert!(jdk.feature == 8 || logged.count() == 10 * n);
            assert_eq!(report.pauses("FindDeadlocks").into_iter().filter(is_own).count(), 10 * n);
            let summary = report.of_type("summary").into_iter().find(is_own).unwrap();
            let (sites, gaps) = (&summary["allocation"]["sites"], &summary["unavailable"]);
            // A burst that was unlike all that was sampled is `[unknown]`, and widens the ranges.
            let top = list(sites).iter().find(|it| it["site"] != "[unknown]").unwrap();
            assert!(
                top["site"].to_string().contains("Workload.")
                    && top["share_interval"][1].as_f64() > Some(0.5),
                "JDK {}: {sites} {gaps}",
                jdk.version
            );
            assert_eq!(
                (&summary["labels"]["node"], number(&summary["lost"]["records"])),
                (&"n1".into(), 0)
            );
        }
    });
}

#[test]
fn jvms_that_are_each_pid_1_of_a_container_are_told_apart() {
    isolated(|| {
        let agent = observe_all(&["--cpu-interval", "1ms"]);
        let [(mut busy, busy_pid), (_idle, idle_pid)] = [21, 17].map(|feature| {
            let mut command = Command::new("unshare");
            command.args(["--pid", "--fork", "--kill-child", "--mount-proc"]);
            command.arg(Jdk::release(feature).home.join("bin/java")).args(SMALL);
            let java = Java::start(command.arg("-XX:+PerfDisableSharedMem"));
            let children = format!("/proc/{0}/task/{0}/children", java.pid());
            let pid = fs::read_to_string(children).unwrap().trim().parse().unwrap();
            attached(&agent, pid);
            (java, pid)
        });
        busy.ask("churn 1000");
        collects(&agent, &mut busy, busy_pid, 2);
        let in_workload = |pid| of_jvm(&agent, "jvm_method_cpu_seconds_total", pid, &["Workload."]);
        wait_for("a hot method", || in_workload(busy_pid));
        assert_eq!(in_workload(idle_pid), None);
        assert_eq!(of_jvm(&agent, "jvm_gc_duration_seconds_count", idle_pid, &[]), None);
    });
}

#[test]
fn a_start_script_is_attached_to_when_it_becomes_java() {
    isolated(|| {
        let mut script = Command::new("sh");
        script.args(["-c", r#"read -r go; exec "$0" "$@""#]);
        let mut java = Java::spawn(script.arg(Jdk::release(11).home.join("bin/java")).args(SMALL));
        let (agent, pid) = (observe_all(&[]), java.pid());
        assert!(list(&agent.get_json("/api/v1/jvms")["unobserved"]).is_empty());
        java.ask("go");
        attached(&agent, pid);
        collects(&agent, &mut java, pid, 1);
    });
}

/// The agent's eBPF links, and the entries in its hash maps.
fn held_in_kernel(agent: &Agent) -> (usize, usize) {
    let (mut links, mut entries) = (0, 0);
    for file in fs::read_dir(format!("/proc/{}/fdinfo", agent.process.0.id())).unwrap() {
        let text = fs::read_to_string(file.unwrap().path()).unwrap_or_default();
        links += usize::from(text.contains("link_id:"));
        if text.contains("map_type:\t1\n") {
            let id = text.split_once("map_id:\t").unwrap().1.lines().next().unwrap();
            entries += usize::from(has_entries(id.parse().unwrap()));
        }
    }
    (links, entries)
}

fn has_entries(id: u32) -> bool {
    fn any<const KEY: usize, const VALUE: usize>(id: u32) -> Option<bool> {
        let map = aya::maps::Map::HashMap(aya::maps::MapData::from_id(id).unwrap());
        let map = aya::maps::HashMap::<_, [u8; KEY], [u8; VALUE]>::try_from(map).ok()?;
        Some(map.keys().next().is_some())
    }
    use agent_ebpf::{Counters, Spec, ThreadBytes, follow::Chunk, sample::Profile, tiles::Scan};
    let shapes = [
        any::<8, { size_of::<Spec>() }>,
        any::<8, { size_of::<Chunk>() }>,
        any::<4, { size_of::<Counters>() }>,
        any::<4, { size_of::<Profile>() }>,
        any::<4, { size_of::<Scan>() }>,
        any::<4, 4>,
        any::<4, 1>,
        any::<16, { size_of::<ThreadBytes>() }>,
    ];
    let found = shapes.iter().find_map(|any| any(id));
    found.unwrap_or_else(|| panic!("a map of unknown shape: {:?}", MapInfo::from_id(id)))
}

#[test]
fn an_ended_jvm_is_shown_for_a_while_and_then_leaves_nothing() {
    isolated(|| {
        let agent = observe_all(&["--expire-after", "8s"]);
        let (mut exits, killed) = (start_attached(&agent, 17), start_attached(&agent, 21));
        let pids = [exits.pid(), killed.pid()];
        assert_eq!(agent.get(&format!("/api/v1/jvms/{}/heap", pids[1])).status, 200);
        wait_for("an entry in every map", || (held_in_kernel(&agent).1 == 7).then_some(()));
        exits.ask("gc");
        exits.exit();
        drop(killed);
        wait_for("both to end", || (in_state(&agent, "ended") == 2.0).then_some(()));
        // The last scrape still finds the last pause.
        wait_for("its pause", || of_jvm(&agent, "jvm_gc_duration_seconds_count", pids[0], &[]));
        wait_for("its ending", || {
            entry(&agent, "jvms", pids[1]).filter(|it| it["ended"] == "jvm_exited")
        });

        wait_for("both to expire", || (in_state(&agent, "ended") == 0.0).then_some(()));
        let metrics = agent.get("/metrics").body;
        assert!(
            !metrics.contains("pid=") && metrics.contains("failures_total{node=\"n1\"} 0\n"),
            "{metrics}"
        );
        assert_eq!(agent.get(&format!("/api/v1/jvms/{}/pauses", pids[0])).status, 404);
        wait_for("the kernel to be clear", || (held_in_kernel(&agent) == (0, 0)).then_some(()));
        assert_eq!(agent.get("/readyz").status, 200);

        // The timer has stopped, and has to start anew.
        let mut java = start_attached(&agent, 17);
        java.send("churn 3000");
        wait_for("a sample", || of_jvm(&agent, "jvm_sampled_cpu_seconds_total", java.pid(), &[]));
    });
}

#[test]
fn a_new_jvm_with_an_ended_ones_pid_starts_from_nothing() {
    isolated(|| {
        let agent = observe_all(&["--expire-after", "1h"]);
        let mut old = start_attached(&agent, 17);
        let pid = old.pid();
        collects(&agent, &mut old, pid, 3);
        // The agent sleeps through the swap, so it never sees the pid unused.
        agent.process.signal(Signal::STOP);
        drop(old);
        fs::write("/proc/sys/kernel/ns_last_pid", (pid - 1).to_string()).unwrap();
        let mut new = Jdk::release(21).start(SMALL);
        assert_eq!(new.pid(), pid);
        agent.process.signal(Signal::CONT);
        wait_for("the new JVM", || of_jvm(&agent, "agent_jvm_info", pid, &[r#"jdk="21"#]));
        assert_eq!(of_jvm(&agent, "agent_jvm_info", pid, &[]), Some(1.0));
        assert_eq!(of_jvm(&agent, "jvm_gc_duration_seconds_count", pid, &[]), None);
        collects(&agent, &mut new, pid, 1);
    });
}
