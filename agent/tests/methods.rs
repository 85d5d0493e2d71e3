//! Hot methods, and CPU time by kind of thread.

use crate::support::{
    AGENT, Jdk,
    cells::{RELEASES, cells, check_each},
    in_own_pid_namespace, list, number,
    sites::{folded, share_of, start},
};
use serde_json::Value;

const OFTEN: &[&str] = &["--cpu-interval", "1ms"];

fn share(report: &Value, method: &str, share: &str) -> f64 {
    let row = list(&report["methods"]).iter().find(|row| row["method"] == method);
    100.0 * row.unwrap_or_else(|| panic!("no {method} in {report}"))[share].as_f64().unwrap()
}

#[test]
fn self_and_total_time_are_right_at_every_tier() {
    // Inlined loops have no records of their own unless they poll for safepoints.
    let tiers = ["-Xint", "-XX:TieredStopAtLevel=1", "-XX:CompileCommand=dontinline,Sites::*"];
    check_each(cells(&[8, 17, 27], &tiers), |cell| {
        let (mut java, agent) = start(cell, "", OFTEN);
        java.ask("start spin");
        let report = agent.until("methods", |report| {
            report["threads_ns"]["application"].as_u64() > Some(2_500_000_000)
        });
        let [heavy, light] =
            ["Sites.heavy", "Sites.light"].map(|method| share(&report, method, "self_share"));
        assert!((heavy - 75.0).abs() < 7.0 && (light - 25.0).abs() < 7.0, "{report}");
        let by_total = agent.get_json(&agent.route("methods?order=total&limit=8"));
        assert!(share(&by_total, "Sites.spin", "self_share") < 3.0, "{by_total}");
        assert!(share(&by_total, "Sites.spin", "total_share") > 90.0, "{by_total}");
        format!("{heavy:.1} and {light:.1}%")
    });
}

#[test]
fn stacks_are_whole_wherever_the_timer_finds_a_thread() {
    check_each(cells(RELEASES, &["-XX:CompileCommand=dontinline,Sites::*"]), |cell| {
        let (mut java, agent) = start(cell, "-XX:+UseG1GC", OFTEN);
        java.ask("start calls");
        agent.until("methods", |report| {
            report["threads_ns"]["application"].as_u64() > Some(1_500_000_000)
        });
        let mut stacks = folded(&agent, "cpu");
        stacks
            .retain(|(stack, _)| !stack.ends_with(" thread]") && !stack.starts_with("Sites.main"));
        // Each method has one caller, so a frame that is skipped or made up shows.
        let order = regex::Regex::new(r"^java.lang.Thread.run:.*;Sites.run:\d+;Sites.calls(:\d+)?(;Sites.outer(:\d+)?(;Sites.inner(:\d+)?)?)?(;\[(vm|stub)\])?$").unwrap();
        let whole = share_of(&stacks, |stack| order.is_match(stack));
        let wrong = share_of(&stacks, |stack| {
            stack.contains("Sites.inner") && !stack.contains("[unknown]") && !order.is_match(stack)
        });
        assert!(whole > 0.93 && wrong < 0.005, "{stacks:#?}");
        format!("{:.1}% whole, {:.1}% wrong", 100.0 * whole, 100.0 * wrong)
    });
}

#[test]
fn the_vms_own_threads_are_apart() {
    check_each(cells(&[8, 21, 26], &["-XX:+UseParallelGC -Xmn4m -Xcomp"]), |cell| {
        let (mut java, agent) = start(cell, "", OFTEN);
        java.ask("start leaking");
        let roles = ["application", "gc", "compiler", "vm"];
        let report = agent.until("methods?limit=9999", |report| {
            roles.iter().all(|role| report["threads_ns"][role].as_u64() > Some(20_000_000))
        });
        let own: u64 = ["methods", "native_methods"]
            .iter()
            .flat_map(|kind| list(&report[kind]))
            .map(|row| number(&row["self_ns"]))
            .sum();
        let marked: u64 = report["unattributed_ns"].as_object().unwrap().values().map(number).sum();
        assert_eq!(own + marked, report["threads_ns"]["application"]);
        let ranked =
            Vec::from_iter(list(&report["ranking"]).iter().map(|it| number(&it["self_ns"])));
        assert_eq!(
            (ranked.iter().sum(), ranked.len() as u64),
            (own + marked, number(&report["row_count"]))
        );
        assert!(ranked.is_sorted_by(|a, b| a >= b));
        assert!(!report["methods"].to_string().contains("thread]"));
        assert!(share_of(&folded(&agent, "cpu"), |stack| stack == "[gc thread]") > 0.0);
        report["threads_ns"].to_string()
    });
}

#[test]
fn the_timer_finds_its_jvm_and_no_other_across_pid_namespaces() {
    let java = Jdk::release(8).home.join("bin/java");
    let script = format!(
        "yes churn 50 | {0:?} -cp . Workload 2>/dev/null &
        (echo start spin; sleep 100) | unshare --pid --fork {0:?} -cp . Sites 2>said & outer=$!
        until grep -q done said; do sleep 0.05; done
        {AGENT:?} --pid $(cat /proc/$outer/task/$outer/children) --listen 0 --json --duration 2s 2>/dev/null | tail -1",
        java
    );
    let summary: Value = serde_json::from_str(&in_own_pid_namespace(&script)).unwrap();
    assert_eq!(summary["cpu"]["methods"][0]["method"], "Sites.heavy", "{summary}");
    assert!(!summary.to_string().contains("Workload"));
}
