//! Live bytes and sampled allocation, tile by tile.

use super::*;
use crate::support::{
    NO_BUDGET,
    cells::{RELEASES, cells, check_each},
};
use regex::Regex;

fn live(tiles: &Tiles) -> &[Option<u32>] {
    tiles.live_bytes.as_ref().unwrap_or_else(|| panic!("{:?}", tiles.live_unavailable))
}

#[test]
fn g1s_live_bytes_are_those_of_its_marking() {
    let common = "-XX:+UseG1GC -Xms256m -Xmx256m -XX:+ExplicitGCInvokesConcurrent -XX:MaxTenuringThreshold=0";
    check_each(cells(RELEASES, &[common]), |cell| {
        let logging: &[_] = match cell.jdk.feature {
            8 => &["-XX:+UnlockDiagnosticVMOptions", "-XX:+G1PrintRegionLivenessInfo"],
            _ => &["-Xlog:gc+liveness=trace"],
        };
        let mut java = cell.jdk.start(&[&cell.flags, logging].concat());
        // The second round's objects die in the old generation, among those that stay.
        for command in ["retain 20", "churn 150", "gc", "gc"] {
            java.ask(command);
        }
        let frame = Watcher::attach(&java, &[]).finish().pop().unwrap();
        let (log, tiles) = (java.log(), &frame.spaces[0].tiles);
        let table =
            log.rsplit_once("PHASE Post-Marking").unwrap().1.split("SUMMARY").next().unwrap();
        let row = Regex::new(r"### +(\w+) +0x\w+-0x\w+ +(\d+) +(\d+) +(\d+)?").unwrap();
        let (mut compared, mut with_garbage) = (0, 0);
        for (tile, found) in row.captures_iter(table).enumerate() {
            // Before JDK 20 the marking before it has a column too.
            let column = if cell.jdk.feature < 20 { 4 } else { 3 };
            let [in_use, logged] = [2, column]
                .map(|group| found.get(group).map(|it| it.as_str().parse::<u32>().unwrap()));
            if &found[1] == "OLD" && Some(tiles.used_bytes[tile]) == in_use {
                assert_eq!(live(tiles)[tile], logged, "region {tile}");
                compared += 1;
                with_garbage += usize::from(logged < in_use);
            }
        }
        assert!(compared >= 15 && with_garbage > 0, "{compared}, {with_garbage}");
        format!("{compared} regions, {with_garbage} with garbage")
    });
}

#[test]
fn concurrent_collectors_have_frames_around_each_cycle_with_the_live_bytes() {
    check_each(where_shipped(&at_rest::CONCURRENT), |cell| {
        let mut java = cell.jdk.start(&cell.flags);
        let watcher = Watcher::attach(&java, &[]);
        java.ask("retain 60");
        earn_frames();
        (0..3).for_each(|_| _ = java.ask("gc"));
        // Before the JVM exits, which can end a cycle half way.
        watcher.wait_for_frames(2);
        let frames = watcher.finish();
        let at = |moment| Vec::from_iter(frames.iter().filter(|it| it.moment == moment));
        let (before, after) = (at(Moment::BeforeCollection), at(Moment::AfterCollection));
        assert!(after.len() >= 3 && before.len().abs_diff(after.len()) <= 2);
        let last = after.iter().rfind(|it| heap(it).all(|tiles| !tiles.raced)).unwrap();
        let tiles = heap(last).flat_map(|it| live(it).iter().zip(&it.used_bytes));
        let (mut known, mut unknown) = (0, 0);
        for (live, &used) in tiles {
            *if live.is_some() { &mut known } else { &mut unknown } +=
                u64::from(live.unwrap_or(used));
        }
        // What the workload keeps, and a few MiB of the JDK's own.
        assert!(
            (40 << 20..66 << 20).contains(&known) && known + unknown >= 60 << 20,
            "{known}, {unknown}"
        );
        let allocated =
            after.iter().flat_map(|it| &it.spaces).flat_map(|it| it.allocation.iter().flatten());
        assert!(allocated.map(|it| it.bytes).sum::<u64>() > 100 << 20);
        format!(
            "{known} bytes live, {unknown} not marked; {} µs in the probe",
            median_micros(after.iter().map(|it| it.probe_ns))
        )
    });
}

#[test]
fn zgcs_live_bytes_are_those_in_its_log_in_pages_of_every_size() {
    // So that no page is compacted, which would make its live bytes unknown.
    let flags = [&at_rest::CONCURRENT[0], &at_rest::CONCURRENT[1]]
        .map(|it| &*format!("{it} -XX:ZFragmentationLimit=100 -Xlog:gc+heap").leak());
    check_each(where_shipped(&flags).into_iter().filter(|it| it.jdk.feature >= 17), |cell| {
        let mut java = cell.jdk.start_main("Holder", &cell.flags);
        for command in ["hold 9000 4", "hold 30 600", "hold 6 5000", "gc", "thin", "gc", "gc"] {
            java.ask(command);
        }
        let frame = Watcher::attach(&java, &[]).finish().pop().unwrap();
        let known: u64 = heap(&frame).flat_map(live).flatten().copied().map(u64::from).sum();
        // With generations, all that is held is old by now, and the old one's table comes last.
        let (log, row) = (java.log(), Regex::new(r" Live: +- +(\d+)M").unwrap());
        let logged: u64 = row.captures_iter(&log).last().unwrap()[1].parse().unwrap();
        assert!(logged >= 50);
        assert_eq!(known >> 20, logged);
        format!("{known} bytes live, {logged} MiB in the log")
    });
}

#[test]
fn allocation_lies_in_the_tiles_that_were_filled_and_names_its_sites() {
    let flags = ["-XX:+UseG1GC -Xms256m -Xmx256m", "-XX:+UseSerialGC -Xms256m -Xmx256m"];
    check_each(cells(&[11, 25, 26, 27], &flags), |cell| {
        let mut java = cell.jdk.start(&cell.flags);
        let (watcher, at_start) = (Watcher::attach(&java, &[NO_BUDGET]), java.allocated());
        earn_frames();
        // Under 1,000 samples a second. A faster burst widens the interval, and its sum is then rough.
        for _ in 0..30 {
            java.ask("retain 2");
            std::thread::sleep(std::time::Duration::from_millis(25));
        }
        let allocated = java.allocated() - at_start;
        java.ask("gc");
        let pairs = pairs(&watcher.finish());
        let (mut total, mut named, mut in_one_object) = (0, 0, 0);
        for space in pairs.iter().flat_map(|[before, _]| &before.spaces) {
            assert_eq!(space.allocation.is_some(), space.tiles.is_heap);
            for tile in space.allocation.iter().flatten() {
                let (kind, used) = (
                    space.tiles.kinds[tile.tile as usize],
                    space.tiles.used_bytes[tile.tile as usize],
                );
                assert!(matches!(kind, TileKind::Eden | TileKind::Humongous), "{kind:?}");
                total += tile.bytes;
                let is_own = tile.sites[0].site.frame.to_string().starts_with("Workload.retain:");
                named += if is_own { tile.bytes } else { 0 };
                // A humongous object's weight is about its size, and is spread over its regions.
                in_one_object += usize::from(
                    kind == TileKind::Humongous
                        && tile.bytes.abs_diff(used.into()) <= u64::from(used) / 4,
                );
            }
        }
        assert!(total.abs_diff(allocated) < allocated / 10, "{total} of {allocated}");
        assert!(named > total / 10 * 9);
        assert!(in_one_object >= 250 || cell.flags[0] != "-XX:+UseG1GC", "{in_one_object}");
        format!("{total} of {allocated} bytes")
    });
}
