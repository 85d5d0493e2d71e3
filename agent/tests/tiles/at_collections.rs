//! The frames that the probes take.

use super::*;
use crate::support::{
    Agent, Jdk,
    cells::{RELEASES, cells, check_each},
    log, number, output_of,
};
use TileKind::*;
use hotspot::Mapper;
use regex::Regex;
use std::process::Command;

const WORK: [&str; 5] = ["retain 30", "churn 300", "gc", "churn 200", "gc"];

/// From JDK 21 on, G1's remark and cleanup have frames too. The log has no sizes for them.
fn without_phases(log: &str, pairs: &[Option<Pair>], jdk: u32) -> Vec<Option<Pair>> {
    let pause = Regex::new(r"(?m)Pause (Young|Full|Remark|Cleanup).*ms$").unwrap();
    let has_sizes = pause.captures_iter(log).map(|found| matches!(&found[1], "Young" | "Full"));
    let has_sizes = Vec::from_iter(has_sizes.filter(|&has_sizes| has_sizes || jdk >= 21));
    assert_eq!(pairs.len(), has_sizes.len());
    pairs.iter().zip(has_sizes).filter(|it| it.1).map(|it| it.0.clone()).collect()
}

/// Compares the region counts of every young, mixed and full collection that has frames, and returns
/// how many do.
fn check_region_counts(log: &str, pairs: &[Option<Pair>], jdk: u32) -> usize {
    let line = Regex::new(r"(Eden|Survivor|Old|Archive|Humongous) regions: (\d+)->(\d+)").unwrap();
    let mut logged: Vec<Vec<(&[TileKind], [u64; 2])>> = Vec::new();
    for found in line.captures_iter(log) {
        let kinds: &[_] = match &found[1] {
            "Eden" => &[Eden],
            "Survivor" => &[Survivor],
            // JDK 11 counts archive regions as old.
            "Old" if jdk == 11 => &[Old, Archive],
            "Old" => &[Old],
            "Archive" => &[Archive],
            _ => &[Humongous],
        };
        if kinds == [Eden] {
            logged.push(Vec::new());
        }
        logged.last_mut().unwrap().push((kinds, [2, 3].map(|group| found[group].parse().unwrap())));
    }
    let pairs = without_phases(log, pairs, jdk);
    assert_eq!(pairs.len(), logged.len());
    for (number, (pair, logged)) in pairs.iter().zip(&logged).enumerate() {
        let Some(pair) = pair else { continue };
        assert!(logged.len() >= 4);
        for (kinds, counts) in logged {
            let seen = pair.each_ref().map(|frame| count(&frame.spaces[0].tiles, kinds));
            assert_eq!(seen, *counts, "{kinds:?} in collection {number}");
        }
    }
    pairs.into_iter().flatten().count()
}

#[test]
fn g1_has_as_many_regions_of_each_kind_as_its_log_says() {
    let flags = "-XX:+UseG1GC -Xms64m -Xmx256m -XX:InitiatingHeapOccupancyPercent=10 \
        -XX:MaxTenuringThreshold=2 -Xlog:gc,gc+heap";
    check_each(cells(&RELEASES[1..], &[flags]), |cell| {
        let mut java = cell.jdk.start(&cell.flags);
        let (watcher, logged_before) = (Watcher::attach(&java, &[]), java.log().len());
        WORK.iter().for_each(|command| drop(java.ask(command)));
        java.exit();
        let pairs = watcher.finish_by_collection();
        let collections =
            check_region_counts(&java.log()[logged_before..], &pairs, cell.jdk.feature);
        assert!(collections >= 10);
        for kind in [Uncommitted, Free, Eden, Survivor, Old, Humongous] {
            assert!(
                pairs.iter().flatten().flatten().any(|it| count(&it.spaces[0].tiles, &[kind]) > 0),
                "{kind:?}"
            );
        }
        format!("{collections} of {} collections", pairs.len())
    });
}

#[test]
fn on_jdk_8_g1_has_the_young_regions_that_its_log_counts() {
    let mut java = Jdk::release(8).start_logged(&["-XX:+UseG1GC", "-Xms64m", "-Xmx256m"]);
    let (watcher, logged_before) = (Watcher::attach(&java, &[]), java.log().len());
    WORK.iter().for_each(|command| drop(java.ask(command)));
    java.exit();
    let pairs = watcher.finish_by_collection();
    let (log, line) = (java.log(), Regex::new(r"(\d+) young \(\d+K\), (\d+) survivors").unwrap());
    let logged = line.captures_iter(&log[logged_before..]);
    let logged = logged.map(|found| [1, 2].map(|group| found[group].parse::<u64>().unwrap()));
    let logged = Vec::from_iter(logged);
    assert_eq!(2 * pairs.len(), logged.len());
    let young = |frame: &Arc<TileFrame>| {
        [&[Eden, Survivor][..], &[Survivor]].map(|kinds| count(&frame.spaces[0].tiles, kinds))
    };
    for (pair, logged) in pairs.iter().zip(logged.chunks(2)) {
        pair.iter().for_each(|pair| assert_eq!(pair.each_ref().map(young), logged));
    }
    assert!(pairs.iter().flatten().count() >= 10);
}

#[test]
fn a_heap_of_32_gib_has_a_tile_for_each_of_its_regions() {
    let flags = ["4m", "1m"].map(|size| {
        &*format!(
            "-XX:+UseG1GC -Xms2g -Xmx32g -Xmn256m -XX:G1HeapRegionSize={size} -Xlog:gc,gc+heap"
        )
        .leak()
    });
    check_each(cells(&[17], &flags), |cell| {
        let mut java = cell.jdk.start(&cell.flags);
        let (watcher, logged_before) = (Watcher::attach(&java, &[]), java.log().len());
        // One collection at a time, so that the agent need not keep pace.
        for _ in 0..4 {
            java.ask("churn 100");
            watcher.wait_for_frames(3);
        }
        java.exit();
        let pairs = watcher.finish_by_collection();
        assert!(check_region_counts(&java.log()[logged_before..], &pairs, 17) >= 3);
        let frames = Vec::from_iter(pairs.iter().flatten().flatten());
        let tiles = &frames[0].spaces[0].tiles;
        assert_eq!(tiles.kinds.len() as u64 * u64::from(tiles.tile_bytes), 32 << 30);
        let micros = median_micros(frames.iter().map(|it| it.probe_ns));
        format!("{} tiles; {micros} µs in the probe", tiles.kinds.len())
    });
}

#[test]
fn the_bytes_in_tiles_are_those_in_the_log() {
    let flags = ["Serial", "Parallel", "G1"]
        .map(|name| &*format!("-XX:+Use{name}GC -Xms64m -Xmx256m").leak());
    check_each(cells(RELEASES, &flags), |cell| {
        let mut java = cell.jdk.start_logged(&cell.flags);
        let (watcher, logged_before) = (Watcher::attach(&java, &[]), java.log().len());
        WORK.iter().for_each(|command| drop(java.ask(command)));
        java.exit();
        let mut pairs = watcher.finish_by_collection();
        if cell.flags[0] == "-XX:+UseG1GC" && cell.jdk.feature >= 21 {
            pairs = without_phases(&java.log()[logged_before..], &pairs, cell.jdk.feature);
        }
        let kib = |frame: &TileFrame| match Vec::from_iter(heap(frame).map(used))[..] {
            [eden, first, second, old] => vec![(eden + first + second) >> 10, old >> 10],
            ref regions => vec![regions[0] >> 10],
        };
        // A stop can hold several collections, and the log has its first and last sizes.
        let mut seen = pairs.iter().map(|pair| pair.as_ref().map(|it| [kib(&it[0]), kib(&it[1])]));
        let mut compared = 0;
        let mut stops = log::safepoints(&java.log()[logged_before..]);
        stops.retain(|stop| !stop.before_kib.is_empty());
        for stop in &stops {
            // G1 leaves the regions that are being filled out of its first size.
            let begins = |it: &[Vec<u64>; 2]| it[0].len() == 1 || it[0] == stop.before_kib[..2];
            let first = seen.by_ref().take(3).find(|it| it.as_ref().is_none_or(begins));
            // Only G1's frames are dear enough to be skipped, and its stops have one collection each.
            let Some(first) = first.unwrap_or_else(|| panic!("{stop:?}")) else { continue };
            let mut rest = [first.clone()].into_iter().chain(seen.by_ref().take(3).flatten());
            assert!(rest.any(|it| it[1] == stop.after_kib), "{stop:?}; the frames have {first:?}");
            compared += 1;
        }
        assert!(compared >= 10);
        format!(
            "{compared} of {} stops; {} µs in the probe",
            stops.len(),
            median_micros(pairs.iter().flatten().flatten().map(|it| it.probe_ns))
        )
    });
}

#[test]
fn a_libjvm_with_no_symbols_is_scanned_at_its_usdt_probes() {
    let folder = TempDir::new().unwrap();
    let jdk = Jdk::release(8).copy_into(folder.path());
    output_of(Command::new("strip").arg(jdk.libjvm()));
    let mut java = jdk.start(&["-XX:+UseSerialGC", "-Xmx128m"]);
    let watcher = Watcher::attach(&java, &[]);
    java.ask("churn 100");
    java.exit();
    let pairs = pairs(&watcher.finish());
    assert!(pairs.len() >= 3);
    for [before, after] in pairs {
        // By then eden may hold the allocation that failed.
        assert!(used(&after.spaces[0].tiles) < used(&before.spaces[0].tiles) / 2);
    }
}

#[test]
fn with_no_symbols_g1s_free_regions_are_counted_all_the_same() {
    let folder = TempDir::new().unwrap();
    let jdk = Jdk::release(17).copy_into(folder.path());
    output_of(
        Command::new("objcopy")
            .args(["--strip-all", "-R", ".gnu_debuglink", "-R", ".note.gnu.build-id"])
            .arg(jdk.libjvm()),
    );
    let flags = "-XX:+UseG1GC -Xms2g -Xmx2g -Xmn16m -XX:G1HeapRegionSize=1m -Xlog:gc,gc+heap";
    let mut java = jdk.start(&Vec::from_iter(flags.split(' ')));
    assert_ne!(Mapper::new(&java.open(), |_, _| {}).unwrap().scan().table.free_count, 0);
    let (watcher, logged_before) = (Watcher::attach(&java, &[]), java.log().len());
    java.ask("churn 100");
    java.exit();
    assert!(
        check_region_counts(&java.log()[logged_before..], &watcher.finish_by_collection(), 17) >= 3
    );
}

#[test]
fn nothing_is_gathered_while_nobody_watches() {
    let mut java = Jdk::release(17).start(&["-XX:+UseG1GC", "-Xmx128m"]);
    let agent = Agent::attach(java.pid());
    let frames = || number(&agent.jvm()["gathering"]["frames"]);
    let mut collect = || {
        let pauses = || agent.jvm()["pauses"]["count"].as_u64();
        let before = pauses();
        java.ask("gc");
        wait_for("the pause", || (pauses() > before).then_some(()));
        frames()
    };
    assert_eq!([collect(), collect()], [0, 0]);
    assert_eq!(agent.get(&agent.route("heap")).status, 200);
    assert!(frames() > 0);
    wait_for("the gathering to end", || {
        (collect() == collect() && collect() == collect()).then_some(())
    });
}
