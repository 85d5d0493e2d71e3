//! What the frames cost a JVM that collects without a rest.

use super::*;
use crate::support::{
    cells::{RELEASES, cells, check_each},
    metrics::metric,
};
use agent_ebpf::Peek;
use hotspot::Mapper;
use model::{CollectionKind, What};
use process::{AddressSpace, Memory};
use rustix::process::Signal;
use std::time::Duration;

/// With 400 regions in use, of which each frame has to read every one.
fn crowded() -> Java {
    let flags = "-XX:+UseG1GC -Xms1g -Xmx1g -Xmn4m -XX:G1HeapRegionSize=1m -Xlog:gc";
    let mut java = Jdk::release(17).start_main("Holder", &Vec::from_iter(flags.split(' ')));
    java.ask("hold 400 520");
    java
}

/// By the JVM's log, as a stopped agent can lose pauses as well as frames.
fn collections(java: &Java) -> u64 {
    let log = java.log();
    (log.matches("Pause Young").count() + log.matches("Pause Full").count()) as u64
}

/// Asserts that every collection is accounted for, and that the frames took under 1% of the time.
fn check_account(summary: &Value, frames: &[Arc<TileFrame>], collections: u64) {
    let [skipped, spent_ns] =
        ["skipped_frames", "probe_ns"].map(|it| number(&summary["gathering"][it]));
    let probed = frames.iter().filter(|it| it.moment != Moment::Timer).count() as u64;
    assert_eq!(probed + skipped + number(&summary["lost"]["frames"]), 2 * collections);
    assert!(probed >= 10 && skipped > 0, "{probed} frames, {skipped} skipped");
    // The last pair may have cost more than was foreseen.
    let dearest_ns = frames.iter().map(|it| it.probe_ns).max().unwrap();
    let observed_ns = number(&summary["observed_ns"]);
    assert!(spent_ns - 2 * dearest_ns <= observed_ns / 100, "{spent_ns} of {observed_ns} ns");
}

#[test]
fn a_storm_has_some_of_its_frames_and_a_full_collection_in_it_has_both() {
    let mut java = crowded();
    let before = collections(&java);
    let watcher = Watcher::attach(&java, &[]);
    for command in ["storm 3", "gc"] {
        java.ask(command);
    }
    wait_for("the metric", || {
        let metrics = watcher.agent.get("/metrics").body;
        metric(&metrics, "agent_heap_frames_skipped_total", &[]).filter(|&count| count > 0.0)
    });
    let (summary, history) = watcher.finish_and_replay();
    let frames = super::frames_of(&history);
    check_account(&summary, &frames, collections(&java) - before);
    assert_eq!(summary["lost"]["frames"], 0);

    let full = history.whole().pauses().into_iter().find_map(|event| match &event.what {
        What::Pause(pause) if pause.kind == Some(CollectionKind::Full) => {
            Some(event.time..event.time + Duration::from_nanos(pause.duration_ns))
        }
        _ => None,
    });
    let last = pairs(&frames).pop().unwrap();
    assert!(last.iter().all(|frame| full.as_ref().unwrap().contains(&frame.time)), "{full:?}");
    let said = export::summary::render(&history.summary());
    assert!(
        said.contains(&format!("{} skipped", summary["gathering"]["skipped_frames"])),
        "{said}"
    );
}

#[test]
fn with_the_agent_stopped_the_limit_holds_and_frames_that_find_the_ring_full_are_counted() {
    let mut java = crowded();
    let before = collections(&java);
    let (watcher, mut seconds) = (Watcher::attach(&java, &[]), 2);
    // How long the ring takes to fill goes by what a frame costs on this machine.
    while watcher.agent.jvm()["lost"]["frames"] == 0 {
        seconds *= 2;
        assert!(seconds <= 64, "the ring never filled");
        watcher.agent.process.signal(Signal::STOP);
        java.ask(&format!("storm {seconds}"));
        watcher.agent.process.signal(Signal::CONT);
        let timer_frames = || {
            let frames = watcher.agent.get_json(&watcher.agent.route("heap"));
            (frames["moment"] == "timer").then(|| frames["id"].clone())
        };
        let first = wait_for("the agent to catch up", timer_frames);
        wait_for("the count", || timer_frames().filter(|id| number(id) > number(&first) + 2));
    }
    let (summary, frames) = watcher.finish_with_loss();
    check_account(&summary, &frames, collections(&java) - before);
    let in_frames: u64 = frames.iter().map(|it| it.probe_ns).sum();
    assert!(number(&summary["gathering"]["probe_ns"]) > in_frames, "lost frames cost nothing");
    assert!(frames.iter().all(|it| count(&it.spaces[0].tiles, &[TileKind::Uncommitted]) == 0));
}

#[test]
fn g1s_free_regions_need_not_be_read() {
    check_each(
        cells(RELEASES, &["-XX:+UseG1GC -Xms4g -Xmx4g -Xmn8m -XX:G1HeapRegionSize=1m"]),
        |cell| {
            let mut java = cell.jdk.start_main("Holder", &cell.flags);
            for command in ["hold 90 520", "thin", "gc", "hold 100 16"] {
                java.ask(command);
            }
            let jvm = java.open();
            let mut mapper = Mapper::new(&jvm, |_, _| {}).unwrap();
            // At rest it stands as still as in a pause.
            let (scan, memory) = (mapper.scan(), Counting(&jvm.memory, Default::default()));
            let (mut cursor, thorough) = (scan.cursor, mapper.now(&jvm.memory, false).unwrap());
            assert!(count(&thorough.spaces[0].tiles, &[TileKind::Humongous]) >= 60);
            let reads = [(); 2].map(|()| {
                let mut rows = Vec::new();
                cursor.begin(&scan.table, &memory);
                while !cursor.is_over() {
                    rows.extend(cursor.step(&scan.table, &memory).unwrap());
                }
                let hasty = mapper.at_collection(&jvm.memory, &Default::default(), &rows);
                assert!(hasty.spaces[0] == thorough.spaces[0]);
                memory.1.take()
            });
            // The first scan has to search for what a full collection left in the heap's middle.
            assert!(reads[1] < 4096 / 6, "{reads:?}");
            format!("{reads:?} reads for 4096 regions")
        },
    );
}

struct Counting<'a>(&'a AddressSpace, std::cell::Cell<u32>);

impl Peek for Counting<'_> {
    fn copy(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        self.1.set(self.1.get() + 1);
        self.0.read(address, buffer).ok()
    }
}
