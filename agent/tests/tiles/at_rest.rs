//! The frames that the timer takes.

use super::*;
use crate::support::cells::{RELEASES, cells, check_each};
use std::collections::HashMap;

pub const CONCURRENT: [&str; 3] = [
    "-XX:+UseZGC -Xmx512m",
    "-XX:+UseZGC -XX:+ZGenerational -Xmx512m",
    "-XX:+UseShenandoahGC -Xmx512m",
];

/// The used and committed bytes of each pool, and a frame taken while those whose names start
/// with one of `steady` held.
fn rest(cell: &Cell, steady: &[&str]) -> (HashMap<String, [u64; 2]>, Arc<TileFrame>) {
    let mut java = cell.jdk.start(&cell.flags);
    // Until it has been compiled, asking for the pools changes the code cache.
    let warming = std::iter::repeat_n("pools", 3000);
    for command in warming.chain(["loaders 600", "retain 30", "churn 100", "gc", "gc"]) {
        java.ask(command);
    }
    let held = |mut pools: Vec<String>| {
        pools.retain(|pool| steady.iter().any(|start| pool.starts_with(start)));
        pools
    };
    wait_for("the JVM to rest", || {
        // ZGC goes on collecting after a burst. A page that it frees is soon taken again, so equal
        // pools alone do not show a rest.
        let (collections, before) = (java.ask("collections"), java.ask("pools"));
        let frame = Watcher::attach(&java, &[]).finish().pop().unwrap();
        let after = java.ask("pools");
        let has_collected = java.ask("collections") != collections;
        let pools = after.iter().map(|pool| {
            let fields = Vec::from_iter(pool.split('|'));
            (fields[0].to_owned(), [1, 2].map(|field| fields[field].parse().unwrap()))
        });
        let pools = pools.collect();
        (!has_collected && held(before) == held(after)).then_some((pools, frame))
    })
}

#[test]
fn the_code_cache_and_metaspace_hold_what_their_pools_say() {
    let flags = ["-XX:+UseG1GC -Xmx256m"];
    let others = ["-XX:+UseG1GC -Xmx256m -XX:-UseCompressedClassPointers -XX:-SegmentedCodeCache"];
    check_each(cells(RELEASES, &flags).into_iter().chain(cells(&[17], &others)), |cell| {
        let (pools, frame) = rest(cell, &["Code", "Metaspace", "Compressed"]);
        assert!(!frame.raced);
        let space = |name: &str| {
            frame.spaces.iter().find(|it| &*it.tiles.name == name).map(|it| &*it.tiles)
        };
        let code = Vec::from_iter(pools.iter().filter(|(name, _)| name.starts_with("Code")));
        assert!(!code.is_empty());
        for (name, [in_use, _]) in code {
            assert_eq!(used(space(name).unwrap()), *in_use, "{name}");
        }
        let classes = space("Class space").map(used);
        assert_eq!(classes, pools.get("Compressed Class Space").map(|pool| pool[0]));
        assert_eq!(used(space("Metaspace").unwrap()) + classes.unwrap_or(0), pools["Metaspace"][0]);

        let regions = &frame.spaces[0].tiles;
        let committed = (regions.kinds.len() as u64 - count(regions, &[TileKind::Uncommitted]))
            * u64::from(regions.tile_bytes);
        let g1 = pools.iter().filter(|(name, _)| name.starts_with("G1"));
        assert_eq!(committed, g1.map(|(_, pool)| pool[1]).sum::<u64>());
        format!("{} spaces", frame.spaces.len())
    });
}

#[test]
fn concurrent_collectors_hold_what_their_pools_say() {
    check_each(where_shipped(&CONCURRENT), |cell| {
        let (pools, frame) = rest(cell, &["Z", "Shenandoah"]);
        let pool = |part: &str| {
            pools.iter().filter(|(name, _)| name.contains(part)).map(|(_, it)| it[0]).sum::<u64>()
        };
        let bytes_of = |kinds: &[TileKind]| {
            heap(&frame).map(|it| count(it, kinds) * u64::from(it.tile_bytes)).sum::<u64>()
        };
        let in_tiles: u64 = heap(&frame).map(used).sum();
        assert!(in_tiles > 30 << 20);
        if cell.flags.contains(&"-XX:+UseZGC") {
            // ZGC counts whole pages.
            assert_eq!(bytes_of(&TileKind::ALL[2..]), pool("Z"));
            assert!(
                (bytes_of(&[TileKind::Old])..=bytes_of(&[TileKind::Old, TileKind::Humongous]))
                    .contains(&pool("ZGC Old"))
                    || pool("ZGC Old") == 0
            );
        } else {
            // Shenandoah counts the ends of the regions that it has retired, too.
            assert!(
                (in_tiles..=bytes_of(&TileKind::ALL[2..])).contains(&pool("Shenandoah")),
                "{in_tiles}, {pools:?}"
            );
        }
        format!("{in_tiles} bytes in tiles, {} in the pools", pool("Z") + pool("Shenandoah"))
    });
}

#[test]
fn the_first_zgc_has_no_heap_tiles_and_says_why() {
    let java =
        Jdk::release(11).start(&["-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC", "-Xmx128m"]);
    let watcher = Watcher::attach(&java, &[]);
    let why = watcher.agent.jvm()["unavailable"]["heap_tiles"].take();
    assert!(why.as_str().unwrap().contains("the pools give the totals"), "{why}");
    assert!(
        watcher.finish().iter().all(|frame| heap(frame).count() == 0 && !frame.spaces.is_empty())
    );
}

#[test]
fn a_frame_that_meets_a_collection_is_marked() {
    let mut java = Jdk::release(17).start(&["-XX:+UseSerialGC", "-Xmx512m"]);
    java.ask("retain 100");
    let watcher = Watcher::attach(&java, &[]);
    let raced = || number(&watcher.agent.jvm()["gathering"]["raced_frames"]);
    wait_for("a race", || (java.ask("gc").is_empty() && raced() > 0).then_some(()));
    watcher.wait_for_frames(4);
    let frames = watcher.finish();
    let mut is_collecting = false;
    for frame in &frames {
        match frame.moment {
            Moment::Timer => assert!(heap(frame).all(|it| it.raced) || !is_collecting),
            moment => is_collecting = moment == Moment::BeforeCollection,
        }
    }
    assert!(!frames.last().unwrap().spaces[0].tiles.raced);
}
