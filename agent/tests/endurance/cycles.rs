//! Agents come and go, by any kind of end, on JVMs that are at work.

use super::rig::{Target, await_objects, random_below, ready, size};
use crate::support::{
    Java, Jdk,
    bpf::{self, Kind, Object},
    patched_bytes, wait_for,
};
use rustix::process::Signal;
use std::{
    collections::BTreeSet,
    fs,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};
use tempfile::TempDir;

/// The quick form takes the first two: one with USDT probes, and one without.
const JVMS: [(u32, &str); 5] = [
    (17, "-XX:+UseG1GC"),
    (21, "-XX:+UseParallelGC"),
    (8, "-XX:+UseParallelGC"),
    (11, "-XX:+UseSerialGC"),
    (25, "-XX:+UseZGC"),
];
/// So that one agent's probes come off while another's go on, at the same places.
const AT_ONCE: u64 = 2;
const FIXED_THREADS: &str = "-Xmx64m -XX:+IgnoreUnrecognizedVMOptions \
    -XX:-UseDynamicNumberOfGCThreads -XX:-UseDynamicNumberOfCompilerThreads";

#[derive(Clone, Copy)]
enum Moment {
    Attaching,
    Attached,
}

const ENDS: [(Signal, Moment); 5] = [
    (Signal::KILL, Moment::Attaching),
    (Signal::KILL, Moment::Attached),
    (Signal::TERM, Moment::Attaching),
    (Signal::INT, Moment::Attached),
    (Signal::TERM, Moment::Attached),
];

struct Cycle {
    objects: BTreeSet<Object>,
    was_killed: bool,
    had_attached: bool,
}

#[test]
fn the_jvms_results_are_unchanged_and_nothing_is_left() {
    let (jvms, began) = (&JVMS[..size(2, 1000).min(5) as usize], Instant::now());
    let each = size(12, 1000).div_ceil(jvms.len() as u64);
    let cycles = Vec::from_iter(jvms.iter().flat_map(|&(jdk, flag)| on_one_jvm(jdk, flag, each)));

    let objects = Vec::from_iter(cycles.iter().flat_map(|cycle| &cycle.objects));
    wait_for("the kernel to be clear", || {
        objects.iter().all(|it| !it.is_in_kernel()).then_some(())
    });
    let killed = Vec::from_iter(cycles.iter().filter(|cycle| cycle.was_killed));
    let early = killed.iter().filter(|cycle| !cycle.had_attached).count();
    let [programs, maps, links] = [Kind::Program, Kind::Map, Kind::Link]
        .map(|kind| objects.iter().filter(|it| it.kind == kind).count());
    println!(
        "{} cycles in {:.0?}; {} ended by kill -9, {early} of those in mid-attach; \
         none is left of {programs} programs, {maps} maps and {links} links",
        cycles.len(),
        began.elapsed(),
        killed.len()
    );
    assert!(programs > 0 && maps > 0 && links > 0);
}

fn on_one_jvm(feature: u32, collector: &str, count: u64) -> Vec<Cycle> {
    let jdk = Jdk::release(feature);
    let flags = Vec::from_iter(FIXED_THREADS.split_whitespace().chain([collector]));
    let [mut unobserved, mut java] = [(); 2].map(|()| jdk.start_main("Endure", &flags));
    unobserved.ask("compute 8");
    java.ask("start compute");
    let (pid, before) = (java.pid(), holdings(&java));

    // This one shows that the checks can see probes, and how many objects an attach makes.
    let first = Target::One(pid).attach(&["--json"]);
    let whole = bpf::objects_of(first.process.0.id());
    assert!(patched_bytes(jdk, &java) > 0 && whole.iter().all(Object::is_in_kernel));
    first.interrupt();

    let lane = |lane| {
        let turns = (lane..count).step_by(AT_ONCE as usize);
        Vec::from_iter(turns.map(|turn| cycle(pid, turn, whole.len() as u64)))
    };
    let cycles = thread::scope(|scope| {
        let lanes = Vec::from_iter((0..AT_ONCE).map(|it| scope.spawn(move || lane(it))));
        Vec::from_iter(lanes.into_iter().flat_map(|lane| lane.join().unwrap()))
    });

    wait_for("libjvm to equal its file", || (patched_bytes(jdk, &java) == 0).then_some(()));
    // The JVM has its cgroup's files open now and then.
    wait_for("the JVM's threads and descriptors to be as before", || {
        let now = holdings(&java);
        (now.0 == before.0 && now.1.is_subset(&before.1)).then_some(())
    });
    java.ask("stop");
    java.ask("compute 8");
    assert_eq!(java.ask("results"), unobserved.ask("results"), "JDK {feature}");
    java.exit();
    cycles
}

fn cycle(pid: u32, turn: u64, objects_when_attached: u64) -> Cycle {
    let (signal, moment) = ENDS[turn as usize % ENDS.len()];
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("run.gcr");
    // A recording has the heap scanned inside each collection.
    let record = ["--json", "--record", file.to_str().unwrap()];
    let mut agent = Target::One(pid).spawn(if turn % 3 == 1 { &record } else { &record[..1] });
    match moment {
        Moment::Attaching => await_objects(&mut agent, 1 + random_below(objects_when_attached)),
        Moment::Attached => {
            agent = ready(agent);
            thread::sleep(Duration::from_millis(random_below(400)));
        }
    }
    let objects = bpf::objects_of(agent.process.0.id());
    agent.process.signal(signal);
    let (status, was_killed) = (agent.process.wait(), signal == Signal::KILL);
    assert!(was_killed || status.success(), "{status}: {}", agent.stderr());
    assert!(!agent.stderr().contains("panicked"), "{}", agent.stderr());
    Cycle { objects, was_killed, had_attached: !agent.stdout().is_empty() }
}

/// The ids of its threads, and what its descriptors are of.
fn holdings(java: &Java) -> (BTreeSet<PathBuf>, BTreeSet<PathBuf>) {
    let entries = |of| {
        fs::read_dir(format!("/proc/{}/{of}", java.pid())).unwrap().map(|it| it.unwrap().path())
    };
    (entries("task").collect(), entries("fd").filter_map(|it| it.read_link().ok()).collect())
}
