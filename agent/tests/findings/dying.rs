//! Findings of a JVM that has run out of memory, or is about to.

use super::run::{Run, line_in, says};
use crate::support::{
    Agent, Java, Jdk,
    cells::{Cell, cells, check_each},
    list, number,
};
use serde_json::Value;
use std::{thread, time::Duration};

fn start(cell: &Cell, usual: &str) -> Java {
    Run::java_of("Dying", cell, usual)
}

fn line(mark: &str) -> usize {
    line_in(include_str!("../java/Dying.java"), mark)
}

fn kinds(summary: &Value) -> Vec<&str> {
    list(&summary["findings"]).iter().map(|it| it["kind"].as_str().unwrap()).collect()
}

#[test]
fn a_heap_that_filled_before_the_attach_ranks_above_its_symptoms() {
    let all = [
        cells(&[8], &["-XX:+UseParallelGC", "-XX:+UseG1GC"]),
        cells(&[17], &["-XX:+UseSerialGC", "-XX:+UseZGC", "-XX:+UseShenandoahGC"]),
        cells(&[27], &["-XX:+UseG1GC", "-XX:+UseZGC"]),
    ];
    check_each(all.into_iter().flatten(), |cell| {
        let mut java = start(cell, "-Xms128m -Xmx128m -XX:-UseGCOverheadLimit");
        java.ask(if cell.flags[0].contains("ZGC") { "fill 8000" } else { "fill 3000" });
        let mut run = Run::attach(java);
        run.until("heap_full", |run| run.ask(&["strain 1"]));
        run.until("gc_thrashing", |run| run.ask(&["strain 1"]));
        let metrics = run.metrics();
        let ended = run.finish();
        let summary = ended.report.summary();
        assert_eq!(kinds(summary)[0], "heap_full", "{:#}", summary["findings"]);
        says(ended.finding("heap_full"), "severity", "critical");
        ended.finding("out_of_memory");
        for blame in ["G1ReservePercent", "allocate faster", "Allocate less"] {
            assert!(!summary["findings"].to_string().contains(blame), "{:#}", summary["findings"]);
        }
        let pid = &summary["pid"];
        let series =
            format!(r#"agent_finding{{kind="heap_full",pid="{pid}",severity="critical"}} 1"#);
        assert!(metrics.lines().any(|line| line == series), "{metrics}");
        assert_eq!(metrics.contains("jvm_allocation_stall_seconds"), cell.flags[0].contains("ZGC"));
        format!(
            "{} {}",
            ended.finding("heap_full")["evidence"],
            ended.finding("gc_thrashing")["evidence"]
        )
    });
}

#[test]
fn an_idle_jvm_with_a_full_heap_is_not_called_healthy() {
    let mut java = Jdk::release(17).start_main("Dying", &["-Xmx64m", "-XX:+UseSerialGC"]);
    java.ask("fill 2000");
    let mut run = Run::attach(java);
    says(&run.until("heap_full", |_| {}), "title", "seems");
    says(run.finish().finding("out_of_memory"), "evidence", "had thrown 1 OutOfMemoryError before");
}

#[test]
fn a_leak_stays_found_once_it_has_filled_the_heap_and_after_that_is_over() {
    let java = Jdk::release(17).start_main("Dying", &["-Xmx96m", "-XX:+UseSerialGC"]);
    let mut run = Run::attach(java);
    run.until("growing_live_set", |run| {
        run.ask(&["leak 250"]);
        thread::sleep(Duration::from_millis(100));
    });
    while run.java.ask("leak 2000").is_empty() {}
    run.until("out_of_memory", |run| run.ask(&["churn 1000"]));
    let jvm = run.until_summary("the suspect to go", |run, jvm| {
        run.ask(&["churn 1000"]);
        thread::sleep(Duration::from_millis(200));
        list(&jvm["allocation"]["suspects"]).is_empty()
    });
    assert_eq!(kinds(&jvm)[..3], ["heap_full", "growing_live_set", "out_of_memory"], "{jvm:#}");
    for finding in &list(&jvm["findings"])[..2] {
        assert_eq!(finding["site"], format!("Dying.keep:{}", line("keep")), "{finding:#}");
        assert_eq!(finding["is_active"], true);
    }

    run.ask(&["release", "churn 100000"]);
    run.until_summary("the heap to be free", |_, jvm| kinds(jvm)[0] != "heap_full");
    let ended = run.finish();
    let full = ended.finding("heap_full");
    let time = |field: &str| full[field].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert!(full["is_active"] == false && time("first_seen") < time("last_seen"), "{full:#}");
    assert_eq!(ended.finding("growing_live_set")["is_active"], false);
    let told = ended.report.of_type("finding");
    assert!(told.iter().any(|it| it["kind"] == "heap_full" && it["is_active"] == true), "{told:?}");
}

#[test]
fn each_error_is_counted_with_its_kind_and_line_though_it_is_caught() {
    let all = [
        cells(&[8], &["-XX:+UseParallelGC"]),
        cells(&[11], &["-XX:+UseG1GC -XX:-UseCompressedClassPointers"]),
        cells(&[17], &["-XX:+UseShenandoahGC"]),
        cells(&[21], &["-XX:+UseZGC -XX:+ZGenerational"]),
        cells(&[25], &["-XX:+UseSerialGC -XX:+UseCompactObjectHeaders"]),
    ];
    let commands = [
        ("heap_space", "heap_space", 3),
        ("array_size", "array_size", 2),
        ("direct_buffer", "direct_buffer", 1),
        ("subclass", "direct_buffer", 4),
        ("native_thread", "native_thread", 2),
        ("native_memory", "native_memory", 1),
        ("other", "other", 5),
    ];
    check_each(all.into_iter().flatten(), |cell| {
        let mut run = Run::attach(start(cell, "-Xmx64m -XX:MaxDirectMemorySize=8m"));
        run.ask(&["prepare", "throw 1"]);
        for (command, _, times) in commands {
            assert_eq!(run.java.ask(&format!("{command} {times}")), [times.to_string()]);
        }
        let ended = run.finish();
        let errors = ended.report.of_type("trouble");
        for (command, kind, times) in commands {
            let site = format!("Dying.provoke:{}", line(command));
            let here = errors.iter().filter(|it| it["site"] == site && it["kind"] == kind);
            let count: u64 = here.map(|it| number(&it["count"])).sum();
            assert_eq!(count, times, "{command}: {errors:#?}");
        }
        assert_eq!(
            ended.sum("out_of_memory", "/count"),
            commands.iter().map(|it| it.2).sum::<u64>()
        );
        assert!(!ended.has("heap_full") && !ended.report.summary().to_string().contains("hunter2"));
        let site = format!("3 errors, first met at Dying.provoke:{}", line("heap_space"));
        says(ended.finding("out_of_memory"), "evidence", &site)
    });
}

#[test]
fn an_error_that_ends_the_jvm_is_in_the_summary() {
    for flag in ["-XX:-ExitOnOutOfMemoryError", "-XX:+ExitOnOutOfMemoryError"] {
        let mut java = Jdk::release(21).start_main("Dying", &["-Xmx64m", "-XX:+UseG1GC", flag]);
        let agent = Agent::spawn(java.pid(), &[]).ready();
        java.send("die");
        assert!(!java.process.wait().success());
        let text = agent.finish_text();
        let (_, findings) = text.split_once("\nFINDINGS\n").expect(&text);
        println!("{findings}");
        assert!(findings.starts_with("CRITICAL: The heap is full"), "{findings}");
        assert!(
            findings.contains("CRITICAL: The JVM threw OutOfMemoryError (Java heap space)"),
            "{findings}"
        );
    }
}

#[test]
fn a_storm_of_exceptions_takes_only_their_probe_off_and_that_is_said() {
    let mut run = Run::attach(Jdk::release(17).start_main("Dying", &["-Xmx64m"]));
    run.until_summary("the probe to come off", |run, jvm| {
        run.ask(&["throw 100"]);
        list(&jvm["unchecked"]).iter().any(|it| it["kind"] == "out_of_memory")
    });
    run.ask(&["heap_space 2"]);
    let ended = run.finish();
    says(ended.finding("out_of_memory"), "evidence", "at least 2 errors");
}
