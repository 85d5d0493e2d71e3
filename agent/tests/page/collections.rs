//! What the inspector and the timeline's tooltip say of a pause or cycle.

use super::{
    browser::{Browser, in_each_browser},
    input::PAUSE_LANE,
    stage::{Stage, attached, frame_using},
};
use crate::support::{Agent, Jdk, list, number, wait_for};
use model::{
    CollectionKind, Cycle, CycleKind, HeapFrame, Moment, Pause, PoolChange, Role, Usage, Vm, What,
};
use std::sync::Arc;
use store::Observatory;

fn change(before_mib: u64, after_mib: u64) -> Arc<[PoolChange]> {
    let usage = |mib: u64| Usage { used_bytes: mib << 20, committed_bytes: 900 << 20 };
    let (before, after) = (usage(before_mib), usage(after_mib));
    [PoolChange { name: "heap".into(), role: Role::Heap, before, after }].into()
}

fn pause(kind: CollectionKind, micros: u64, pools: Arc<[PoolChange]>) -> What {
    let bare = Pause::new(1000 * micros, None, "Collect".into(), Vec::new());
    What::Pause(Pause { kind: Some(kind), pools, ..bare })
}

fn frame(moment: Moment) -> What {
    What::Heap(HeapFrame { moment, ..frame_using(4, false, |_| 1) })
}

fn a_frame_of_a_concurrent_collector_is_given_its_own_cycle(browser: Browser) {
    let mut stage = Stage::new(Observatory::for_replay());
    stage.send_at(0, attached(Vm { collector: "Generational ZGC".into(), ..Vm::default() }));
    // A minor cycle inside a long major one, and a third that has only begun.
    let cycles = [(CycleKind::Major, 1_000_000, 30_000_000), (CycleKind::Minor, 9_000_000, 51_000)];
    for (kind, began, micros) in cycles {
        let (collector, cause, pools) = ("ZGC".into(), None, change(500, 100));
        let cycle = Cycle { id: None, kind, collector, cause, duration_ns: 1000 * micros, pools };
        stage.send_at(began, What::Cycle(cycle));
    }
    for began in [1_000_000, 9_000_000, 31_500_000] {
        stage.send_at(began + 100, pause(CollectionKind::Phase, 74, Arc::default()));
    }
    let (before, after) = (Moment::BeforeCollection, Moment::AfterCollection);
    for (micros, moment) in [
        (1_000_010, before),
        (9_000_010, before),
        (9_051_010, after),
        (31_000_010, after),
        (31_500_010, before),
    ] {
        stage.send_at(micros, frame(moment));
    }
    let page = browser.open(&stage.url);
    page.shows("#frame", "Frame 5");
    let (major, minor) = ("major cycle, 30.0 s", "minor cycle, 51.0 ms");
    for expected in [major, minor, minor, major] {
        page.frame_after("ArrowLeft");
        page.shows("#frame", expected);
    }
    let tip = page.tip_at(9.0 / 31.5);
    assert!(["Phase pause, 74.0 µs", major, minor].iter().all(|it| tip.contains(it)), "{tip}");
    page.click_at(9.0 / 31.5, PAUSE_LANE);
    page.shows("#pause", "The frames are those of its cycle");
    page.shows("#frame", minor);
    assert_eq!(page.frame(), 2);
    page.choose("pause", "after_collection");
    assert_eq!(page.frame(), 3);

    // The major cycle began long before these ten seconds.
    page.press("l");
    page.choose("spans", "10000");
    page.until("(await import('./page/state.js')).state.session.timeline.pauses.length === 1");
    assert_eq!(page.frame_after("ArrowLeft"), 4);
    page.shows("#frame", major);
    page.assert_clean(&stage.url);
}

fn zoomed_out_a_pause_has_its_own_heap_use(browser: Browser) {
    let mut stage = Stage::new(Observatory::for_replay());
    stage.send_at(0, attached(Vm::default()));
    // The longest pause is at neither a low nor a high of the heap, which is all that thinning keeps.
    for turn in 1..=10_000 {
        let (micros, pools) = match turn {
            5000 => (9000, change(333, 222)),
            _ => (1000, change(800, 10)),
        };
        stage.send_at(10_000 * turn, pause(CollectionKind::Young, micros, pools));
    }
    let page = browser.open(&stage.url);
    let tip = wait_for("a pause", || Some(page.tip_at(0.5)).filter(|it| it.contains("pause")));
    assert!(tip.contains("Young pause, 9.00 ms") && tip.contains("The longest of"), "{tip}");
    let of_heap = Vec::from_iter(tip.lines().filter(|line| line.contains("MiB")));
    assert_eq!(of_heap, ["Heap 333 MiB → 222 MiB of 900 MiB committed"]);
}

fn the_inspector_gives_a_real_cycle_as_the_api_does(browser: Browser) {
    for (release, collector) in [(25, "-XX:+UseZGC"), (17, "-XX:+UseShenandoahGC")] {
        let mut java = Jdk::release(release).start(&[collector, "-Xmx256m"]);
        let agent = Agent::attach(java.pid());
        let page = browser.open(&agent.url());
        page.frame();
        page.choose("moments", "timer");
        // The next may come before the page has the one before, or be skipped.
        wait_for("the latest cycle in the inspector", || {
            java.ask("gc");
            let timeline = agent.until("timeline", |it| !list(&it["cycles"]).is_empty());
            let shown = page.text("#frame");
            assert!(!shown.contains("phase"), "{shown}");
            let durations = list(&timeline["cycles"]).iter().map(|it| number(&it["duration_ns"]));
            let durations = page.value(&format!(
                "{:?}.map((await import('./page/format.js')).duration)",
                Vec::from_iter(durations)
            ));
            let (_, duration) = shown.lines().find_map(|line| line.split_once("major cycle, "))?;
            list(&durations).iter().any(|it| it == duration).then_some(())
        });
        page.assert_clean(&agent.url());
    }
}

in_each_browser!(
    a_frame_of_a_concurrent_collector_is_given_its_own_cycle,
    zoomed_out_a_pause_has_its_own_heap_use,
    the_inspector_gives_a_real_cycle_as_the_api_does
);
