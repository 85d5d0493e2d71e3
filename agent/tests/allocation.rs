//! Allocated and promoted bytes, where they are hardest to get right.

use crate::support::{Agent, Java, Jdk, NO_BUDGET, Report, number};

/// Runs the command, and asserts that the agent counts what `ThreadMXBean` does, within 1%.
fn counted(java: Java, command: &str) -> Report {
    counted_with(java, command, &[])
}

fn counted_with(mut java: Java, command: &str, arguments: &[&str]) -> Report {
    let before = java.allocated();
    let agent = Agent::spawn(java.pid(), &[&["--json"], arguments].concat()).ready();
    java.ask(command);
    let truth = java.allocated() - before;
    agent.catch_up();
    java.exit();
    let report = agent.finish();
    let ours = number(&report.summary()["allocated_bytes"]["total"]);
    assert!(ours.abs_diff(truth) < truth / 100, "{command}: {ours}, not {truth}");
    report
}

#[test]
fn short_threads_count_what_they_used_and_not_their_whole_tlab() {
    for feature in [8, 17, 25] {
        counted(Jdk::release(feature).start(&["-XX:+UseParallelGC"]), "threads 2000");
    }
}

#[test]
fn what_was_allocated_before_the_attach_is_left_out() {
    for feature in [8, 21] {
        let mut java = Jdk::release(feature).start(&[]);
        java.ask("retain 30");
        counted(java, "retain 30");
    }
}

#[test]
fn code_that_refills_tlabs_without_calling_the_vm_is_caught_up_with() {
    counted(Jdk::release(8).start(&["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]), "churn 200");
}

#[test]
fn a_jvm_without_tlabs() {
    for feature in [8, 11, 17] {
        counted(Jdk::release(feature).start(&["-XX:+UseSerialGC", "-XX:-UseTLAB"]), "churn 100");
    }
}

#[test]
fn object_alloc_is_used_only_with_the_budget_off() {
    let flag = ["-XX:+DTraceAllocProbes"];
    let jdks: Vec<_> = Jdk::all().iter().filter(|jdk| jdk.has_usdt_notes()).collect();
    assert!(jdks.len() >= 2);
    for jdk in jdks {
        let report = counted(jdk.start(&flag), "churn 100");
        let summary = report.summary();
        assert!(!summary["probes"].to_string().contains("object__alloc"));
        assert!(summary["allocated_objects"].is_null());

        let report = counted_with(jdk.start(&flag), "churn 100", &[NO_BUDGET]);
        let summary = report.summary();
        let objects = number(&summary["allocated_objects"]);
        // Two threads' arrays, and some more for thread dumps and class loading.
        assert!((204_800..230_000).contains(&objects), "JDK {}: {objects}", jdk.version);
        let sites = &summary["allocation"]["sites"];
        assert!(sites[0]["site"].to_string().contains("Workload.lambda$churn"), "{sites}");

        let arguments = [NO_BUDGET, "--alloc-interval", "off"];
        let report = counted_with(jdk.start(&flag), "churn 100", &arguments);
        let by_tlab = report.summary()["probes"].to_string().contains("AllocTracer");
        assert_eq!(by_tlab, jdk.feature < 21);
    }
}

#[test]
fn promotion_is_what_was_retained() {
    let collectors: [(u32, &[&str]); 6] = [
        (17, &["-XX:+UseSerialGC", "-Xmn40m"]),
        (17, &["-XX:+UseParallelGC", "-Xmn40m"]),
        (8, &["-XX:+UseG1GC", "-Xmn40m"]),
        (17, &["-XX:+UseG1GC", "-Xmn40m"]),
        (25, &["-XX:+UseG1GC", "-Xmn40m"]),
        (25, &["-XX:+UseZGC", "-XX:ZTenuringThreshold=1"]),
    ];
    for (feature, flags) in collectors {
        let common =
            ["-XX:+UnlockDiagnosticVMOptions", "-Xms1g", "-Xmx1g", "-XX:MaxTenuringThreshold=1"];
        let mut java = Jdk::release(feature).start(&[&common[..], flags].concat());
        let agent = Agent::attach(java.pid());
        java.ask("retain 200");
        if flags[0] == "-XX:+UseZGC" {
            // The first promotes the rest, and the second makes the count known.
            java.ask("gc");
            java.ask("gc");
        }
        java.exit();
        // Less what is still young; more by the list that holds it, and garbage caught in flight.
        let mebibytes = number(&agent.finish().summary()["promoted_bytes"]["total"]) >> 20;

        assert!((185..250).contains(&mebibytes), "JDK {feature} {flags:?}: {mebibytes} MiB");
    }
}
