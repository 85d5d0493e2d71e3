//! Each finding on a real JVM that earns it, against the JVM's own log, and none on a healthy one.

mod causes;
mod collector;
mod dying;
mod kernel;
mod native;
mod program;
pub mod run;

use crate::support::{
    Agent, Jdk,
    cells::{cells, check_each},
    list, output_of,
};
use run::Run;
use std::process::Command;

#[test]
fn a_healthy_service_has_no_finding_under_any_collector() {
    let all = [
        cells(&[8], &["-XX:+UseParallelGC", "-XX:+UseG1GC"]),
        cells(&[17], &["-XX:+UseSerialGC", "-XX:+UseZGC"]),
        cells(&[25], &["-XX:+UseG1GC", "-XX:+UseZGC", "-XX:+UseShenandoahGC"]),
    ];
    check_each(all.into_iter().flatten(), |cell| {
        // The heap starts small, so that pauses touch its pages for the first time.
        let mut run = Run::start(cell, "-Xms32m -Xmx1g");
        run.ask(&["keep 40", "serve 1500"]);
        let ended = run.finish();
        let summary = ended.report.summary();
        assert!(summary["gc_pauses"]["count"].as_u64() >= Some(3), "{}", summary["gc_pauses"]);
        assert!(list(&summary["findings"]).is_empty(), "{:#}", summary["findings"]);
        assert!(list(&summary["unchecked"]).is_empty(), "{:#}", summary["unchecked"]);
        let checked = summary["checked"].to_string();
        for kind in ["heap_full", "gc_thrashing", "out_of_memory", "growing_live_set"] {
            assert!(checked.contains(kind), "{checked}");
        }
        format!("{} pauses", summary["pauses"]["count"])
    });
}

#[test]
fn the_terminal_ends_with_the_findings_and_what_could_not_be_checked() {
    let mut java = Jdk::release(8).start_main("Troubles", &["-XX:+UseConcMarkSweepGC"]);
    let agent = Agent::spawn(java.pid(), &[]).ready();
    java.ask("gc");
    java.exit();
    let text = agent.finish_text();
    let (_, findings) = text.split_once("\nFINDINGS\n").expect(&text);
    for words in [
        ": Calls of System.gc() stop the application",
        "\n  System.gc() caused 1 collection in ",
        "\n  - Set -XX:+ExplicitGCInvokesConcurrent",
        "\nAlso checked for a kill for lack of memory, a crash, ",
        ", metaspace pressure, OutOfMemoryErrors, ",
        "\nNot checked for premature promotion: the heap of CMS",
        "\nNot checked for a growing live set: ",
    ] {
        assert!(findings.contains(words), "no {words:?} in {findings}");
    }
}

#[test]
fn a_stripped_libjvm_names_what_could_not_be_looked_for() {
    let folder = tempfile::TempDir::new().unwrap();
    let jdk = Jdk::release(17).copy_into(folder.path());
    output_of(Command::new("strip").arg(jdk.libjvm()));
    for (flag, kind, impossible) in [
        ("-XX:+UseG1GC", "evacuation_failure", "allocation_stall"),
        ("-XX:+UseZGC", "allocation_stall", "evacuation_failure"),
    ] {
        let ended = Run::attach(jdk.start_main("Troubles", &[flag])).finish();
        let unchecked = list(&ended.report.summary()["unchecked"]);
        let reason =
            |kind| Some(unchecked.iter().find(|it| it["kind"] == kind)?["reason"].to_string());
        assert!(reason(kind).is_some_and(|it| it.contains("debug symbols")), "{unchecked:?}");
        assert_eq!(reason(impossible), None);
    }
}
