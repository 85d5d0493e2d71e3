//! Tomcat and H2 under load, beside a real heap dump and the tools that read one.

use super::{Census, assert_near, heap, histogram};
use crate::support::{Java, Jdk, list, number, output_of, setting};
use serde_json::Value;
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/census");

fn analysis(dump: &Path) -> Value {
    let report = dump.with_extension("json");
    output_of(Command::new(setting("TEST_HPROF_ANALYZER")).args([dump, &report]));
    serde_json::from_slice(&fs::read(report).unwrap()).unwrap()
}

fn retained(analysis: &Value, class: &str) -> u64 {
    let mut objects = list(&analysis["top"]["biggest_objects"]).iter();
    number(&objects.find(|it| it["display_class"] == class).unwrap()["retained"])
}

#[test]
fn sessions_and_a_table_weigh_what_the_analyzer_finds_and_our_dump_opens() {
    let (jdk, folder, share) =
        (Jdk::release(17), TempDir::new().unwrap(), PathBuf::from(setting("TEST_JARS")));
    let path = format!(
        "{}/java/*:{}/visualvm/visualvm/modules/*:{}",
        share.display(),
        share.display(),
        folder.path().display()
    );
    let sources = ["Shop.java", "Opener.java"].map(|it| Path::new(SOURCES).join(it));
    output_of(
        jdk.tool("javac").args(["-proc:none", "-cp", &path, "-d"]).arg(folder.path()).args(sources),
    );
    let base = format!("-Dbase={}", folder.path().display());
    let mut java = Java::start_own(jdk.tool("java").args([
        "-Xmx512m",
        "-Xmn16m",
        "-XX:+UseG1GC",
        &base,
        "-cp",
        &path,
        "Shop",
    ]));
    ["sessions 4000", "rows 200000", "load"].iter().for_each(|command| drop(java.ask(command)));

    let [ours, real] = ["ours.hprof", "real.hprof"].map(|it| folder.path().join(it));
    let census = Census::of(&java);
    let class_error = census.check_classes(&histogram(jdk, &java));
    // In mid-request a thread shares the table, and the analyzer then gives it to no holder.
    java.ask("rest");
    output_of(heap(&java).arg("--hprof").arg(&ours));
    output_of(jdk.tool("jcmd").args([&java.pid().to_string(), "GC.heap_dump"]).arg(&real));
    drop(java);

    let (truth, of_ours) = (analysis(&real), analysis(&ours));
    let holders = [
        (
            "StandardManager.sessions → ConcurrentHashMap (400",
            "org.apache.catalina.session.StandardManager",
        ),
        ("MVMap.root", "org.h2.engine.Database"),
    ];
    for (step, class) in holders {
        let error = assert_near(step, census.retained(step), retained(&truth, class), 0.1);
        let dump_error =
            assert_near(class, retained(&of_ours, class), retained(&truth, class), 0.1);
        println!(
            "{}: off by {:.2}%, and in our dump by {:.2}%",
            census.holder(step)["name"],
            100.0 * error,
            100.0 * dump_error
        );
    }
    println!(
        "classes within {:.2}%, in {} movements",
        100.0 * class_error,
        census.0["collections"]
    );

    let opened =
        output_of(jdk.tool("java").args(["-cp", &path, "Opener"]).arg(&ours).arg(holders[0].1));
    let (instances, bytes) = opened.trim().split_once(' ').unwrap();
    assert_eq!(instances, "1");
    // VisualVM guesses at the sizes of headers and references.
    assert_near("VisualVM", bytes.parse().unwrap(), retained(&truth, holders[0].1), 0.25);
}
