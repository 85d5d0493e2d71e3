//! `agent list` and `agent doctor`, in a pid namespace that holds only the test's own JVMs.

use crate::support::{AGENT, Jdk, in_own_pid_namespace};
use serde_json::Value;

/// Runs the agent beside a JDK 17 with G1 and a JDK 21 with ZGC.
fn beside_two_jvms(arguments: &str) -> String {
    let script = format!(
        r#"mkfifo input; exec 3<>input
        "{}/bin/java" -XX:+UseG1GC -Xmx64m -cp . Workload --password=hunter2 <input 2>first &
        "{}/bin/java" -XX:+UseZGC -cp . Workload <input 2>second &
        until grep -qs done first && grep -qs done second; do sleep 0.05; done
        "{AGENT}" {arguments}"#,
        Jdk::release(17).home.display(),
        Jdk::release(21).home.display(),
    );
    let printed = in_own_pid_namespace(&script);
    assert!(!printed.contains("hunter2"), "the command line leaked");
    printed
}

#[test]
fn list_shows_each_jvm_and_nothing_else() {
    let table = beside_two_jvms("list");
    let rows: Vec<Vec<_>> = table
        .lines()
        .map(|row| row.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).skip(1).collect())
        .collect();
    assert_eq!(rows.len(), 3, "{table}");
    assert_eq!(
        rows[1],
        ["root", &Jdk::release(17).version, "G1", "64.0M", "USDT and uprobes", "Workload"]
    );
    assert_eq!((rows[2][2], rows[2][4]), ("ZGC", "uprobes"));

    let lines = beside_two_jvms("list --json");
    let collectors: Vec<_> = lines
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["collector"].take())
        .collect();
    assert_eq!(collectors, ["G1", "ZGC"]);
}

#[test]
fn list_says_so_when_there_is_none() {
    assert_eq!(in_own_pid_namespace(&format!("'{AGENT}' list")), "No JVM was found.\n");
}

#[test]
fn doctor_passes_and_names_each_jvms_gaps() {
    let report = beside_two_jvms("doctor");
    assert_eq!(report.matches("ok    JVM ").count(), 2, "{report}");
    assert!(
        report.contains("ok    eBPF") && report.contains("promotion unavailable: "),
        "{report}"
    );
}
