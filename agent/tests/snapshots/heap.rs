//! Pools and tiles.

use super::Specimen;
use model::{Collector, Figure, TileKind, Tiles};
use std::collections::BTreeMap;

/// Each pool's used and committed bytes, and its limit or -1.
fn truth(specimen: &Specimen) -> BTreeMap<&str, [i64; 3]> {
    let pools = specimen.says("pool").into_iter().map(|line| {
        let fields = Vec::from_iter(line.split('|'));
        (fields[0], [1, 2, 3].map(|field| fields[field].parse().unwrap()))
    });
    pools.collect()
}

pub fn pools(specimen: &Specimen) {
    let pools = specimen.plan.decoder.sample_pools(&specimen.memory());
    let ours = pools.iter().map(|pool| {
        let limit = pool.limit_bytes.map_or(-1, |bytes| bytes as i64);
        (&*pool.name, [pool.usage.used_bytes as i64, pool.usage.committed_bytes as i64, limit])
    });
    assert_eq!(BTreeMap::from_iter(ours), truth(specimen));
}

pub fn tiles(specimen: &mut Specimen) {
    let frame = specimen.plan.mapper.as_mut().unwrap().now(&specimen.jvm.memory, false).unwrap();
    let (truth, vm) = (truth(specimen), &specimen.plan.vm);
    let spaces = || frame.spaces.iter().map(|space| &*space.tiles);
    assert!(spaces().all(|space| !space.raced));
    let in_spaces = |part: &str| -> u64 {
        let used = spaces().filter(|it| it.name.contains(part)).flat_map(|it| &it.used_bytes);
        used.map(|&bytes| u64::from(bytes)).sum()
    };
    let in_pools = |part: &str, column: usize| -> u64 {
        truth.iter().filter(|(name, _)| name.contains(part)).map(|(_, it)| it[column] as u64).sum()
    };
    let (used, committed) = (|part| in_pools(part, 0), |part| in_pools(part, 1));
    let whole_tiles = |is_counted: fn(TileKind) -> bool| -> u64 {
        let count = |it: &Tiles| it.kinds.iter().filter(|&&kind| is_counted(kind)).count() as u64;
        spaces().filter(|it| it.is_heap).map(|it| count(it) * u64::from(it.tile_bytes)).sum()
    };

    for name in truth.keys().filter(|name| name.starts_with("Code")) {
        assert_eq!(in_spaces(name), used(name), "{name}");
    }
    assert_eq!(in_spaces("Class space"), used("Class Space"));
    assert_eq!(in_spaces("Metaspace") + in_spaces("Class space"), used("Metaspace"));

    let taken = whole_tiles(|kind| kind > TileKind::Free);
    match vm.collector_kind() {
        Collector::Serial | Collector::Parallel => {
            let pools = [used("Eden"), used("Survivor"), used("Old") + used("Tenured")];
            assert_eq!(["Eden", "Survivor", "Old"].map(in_spaces), pools);
        }
        Collector::G1 => {
            assert_eq!(whole_tiles(|kind| kind != TileKind::Uncommitted), committed("G1"));
            // The array has 3 MiB and a header, and a region 1 MiB.
            assert_eq!(whole_tiles(|kind| kind == TileKind::Humongous), 4 << 20);
            assert!((used("G1 Old")..=taken).contains(&in_spaces("G1")));
        }
        Collector::Z { .. } if vm.feature_release() == 11 => {
            assert!(vm.unavailable[&Figure::HeapTiles].contains("the pools give the totals"))
        }
        // ZGC counts whole pages, and Shenandoah the ends of the regions that it has retired.
        Collector::Z { .. } => assert_eq!(taken, used("Z")),
        Collector::Shenandoah => {
            let in_regions = in_spaces("Shenandoah");
            assert!(in_regions > 4 << 20 && (in_regions..=taken).contains(&used("Shenandoah")));
        }
        other => panic!("no check for {other:?}"),
    }
}
