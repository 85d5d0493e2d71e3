//! The parts of resident memory, against NMT, the MXBeans and the kernel.

use super::nmt::Nmt;
use crate::support::{
    Agent,
    cells::{Cell, RELEASES, cells, check_each},
    list, number, wait_for,
};
use serde_json::Value;
use std::fs;

const MIB: u64 = 1 << 20;
const FLAGS: [&str; 5] = [
    "-XX:NativeMemoryTracking=detail",
    "-XX:+UnlockExperimentalVMOptions",
    "-XX:+AlwaysPreTouch",
    "-Xms512m",
    "-Xmx512m",
];

fn kibibytes(text: &str, name: &str) -> u64 {
    let line = text.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    line.trim().trim_end_matches(" kB").parse::<u64>().unwrap() << 10
}

fn kernel_bytes(pid: u32) -> u64 {
    kibibytes(&fs::read_to_string(format!("/proc/{pid}/status")).unwrap(), "VmRSS:")
}

/// Of the file that the JVM has mapped. The kernel may take its pages back at any time.
fn mapped_bytes(pid: u32) -> u64 {
    let smaps = fs::read_to_string(format!("/proc/{pid}/smaps")).unwrap();
    kibibytes(smaps.split_once("/mapped").unwrap().1, "Rss:")
}

/// A reading of a JVM that has come to rest.
fn settled(agent: &Agent, pid: u32) -> Value {
    wait_for("a reading of all of it", || {
        let memory = agent.until("memory", |it| it["resident_bytes"].is_u64());
        (number(&memory["resident_bytes"]).abs_diff(kernel_bytes(pid)) < MIB / 2).then_some(memory)
    })
}

fn check(cell: &Cell) -> String {
    let mut java = cell.jdk.start_main("Native", &[&FLAGS[..], &cell.flags].concat());
    let (pid, agent) = (java.pid(), Agent::attach(java.pid()));
    // The first report and the first use of the MXBeans take memory and load classes.
    let (_, _) = (java.ask("counts"), Nmt::of(cell.jdk, pid));
    let (nmt_before, before) = (Nmt::of(cell.jdk, pid), settled(&agent, pid));
    java.ask("fill");
    let nmt = Nmt::of(cell.jdk, pid);
    let memory = settled(&agent, pid);
    let part = |name: &str| number(&memory["parts"][name]);
    let parts = memory["parts"].as_object().unwrap();
    assert_eq!(parts.values().map(number).sum::<u64>(), number(&memory["resident_bytes"]));

    let malloc =
        |it: &Value| number(&it["parts"]["malloc"]) + number(&it["parts"]["direct_buffers"]);
    let truths = [
        ("heap", part("heap"), nmt.committed("Java Heap")),
        ("metaspace", part("metaspace"), nmt.resident("Class|Metaspace")),
        ("code", part("code"), nmt.resident("Code")),
        ("thread_stacks", part("thread_stacks"), nmt.resident("Thread Stack")),
        // ZGC has its tables from malloc.
        ("gc_tables", memory["parts"]["gc_tables"].as_u64().unwrap_or(0), nmt.resident("GC")),
        ("malloc's growth", malloc(&memory) - malloc(&before), nmt.malloc() - nmt_before.malloc()),
        ("mapped_buffers", part("mapped_buffers"), mapped_bytes(pid)),
    ];
    let told = truths.map(|(name, ours, truth)| {
        format!("{name} {:.1}/{:.1}", ours as f64 / MIB as f64, truth as f64 / MIB as f64)
    });
    for (name, ours, truth) in truths {
        assert!(ours.abs_diff(truth) <= (truth / 10).max(MIB / 2), "{name}, among {told:?}");
    }

    let counts = Vec::from_iter(java.ask("counts").iter().map(|it| it.parse::<u64>().unwrap()));
    let ours = ["/threads", "/direct_buffers/used_bytes", "/mapped_buffers/used_bytes"];
    let classes =
        |it: &Value| number(&it["classes"]["loaded"]) - number(&it["classes"]["unloaded"]);
    let memory = agent.until("memory", |it| Some(&classes(it)) == counts.last());
    assert_eq!(ours.map(|it| number(memory.pointer(it).unwrap())), counts[..3]);
    let loaders = agent.until("memory", |it| number(&it["class_loaders"]["count"]) >= 1600);
    assert!(number(&loaders["class_loaders"]["count"]) < 1610, "{}", loaders["class_loaders"]);
    assert_eq!(loaders["class_loaders"]["commonest"], "Native$Loader");
    assert!(
        list(&memory["history"]).len() >= 2 && memory["growth"]["parts"][0]["part"] == "malloc"
    );
    let metrics = agent.get("/metrics").body;
    let series = format!("jvm_thread_count{{pid=\"{pid}\"}} {}", counts[0]);
    assert!(metrics.lines().any(|line| line == series), "{metrics}");
    assert!(metrics.contains("\njvm_process_resident_bytes{"), "{metrics}");
    told.join(", ")
}

#[test]
fn the_parts_agree_with_nmt_and_add_up_to_the_kernels_figure() {
    let all = [
        cells(RELEASES, &["-XX:+UseSerialGC", "-XX:+UseParallelGC", "-XX:+UseG1GC"]),
        cells(&[17, 21, 25, 26, 27], &["-XX:+UseZGC", "-XX:+UseShenandoahGC"]),
    ];
    check_each(all.into_iter().flatten(), check);
}
