//! The timeline's thinning.

use jiff::Timestamp;
use model::{CollectionKind, Event, Pause, Pool, Role, Usage, What};
use proptest::{prelude::*, test_runner::RngSeed};
use store::timeline::Timeline;

const CAPACITY: usize = 80;
const KINDS: [Option<CollectionKind>; 5] = {
    use CollectionKind::*;
    [None, Some(Young), Some(Mixed), Some(Full), Some(Phase)]
};

fn at(second: i64, what: What) -> Event {
    Event { pid: 1, time: Timestamp::from_second(second).unwrap(), what }
}

fn pause(duration_ns: u64, kind: Option<CollectionKind>) -> What {
    What::Pause(Pause { kind, ..Pause::new(duration_ns, None, "operation".into(), Vec::new()) })
}

fn pools(used_bytes: u64) -> What {
    let usage = Usage { used_bytes, committed_bytes: used_bytes };
    let pool = |role| Pool { name: "pool".into(), role, usage, limit_bytes: None };
    What::Pools { pools: vec![pool(Role::Heap), pool(Role::NonHeap)] }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn totals_and_extremes_survive_whatever_the_clock_does(
        points in prop::collection::vec((0..100_000i64, 1..1u64 << 40, 0..KINDS.len()), 1..1000),
        limit in 0..2 * CAPACITY,
    ) {
        let mut timeline = Timeline::new(CAPACITY);
        for &(second, size, kind) in &points {
            timeline.add(&at(second, pause(size, KINDS[kind])));
            timeline.add(&at(second, pools(size)));
            prop_assert!(timeline.pauses.len().max(timeline.heap.len()) <= CAPACITY);
        }
        let Timeline { pauses, heap, .. } = timeline.thinned(limit);
        prop_assert!(pauses.len().max(heap.len()) <= limit.max(5));
        prop_assert!(pauses.is_sorted_by_key(|it| it.time) && heap.is_sorted_by_key(|it| it.time));
        for (index, kind) in KINDS.into_iter().enumerate() {
            let sent = || points.iter().filter(|it| it.2 == index).map(|it| it.1);
            let kept = || pauses.iter().filter(|it| it.kind == kind);
            prop_assert_eq!(kept().map(|it| it.count).sum::<u64>(), sent().count() as u64);
            prop_assert_eq!(kept().map(|it| it.total_ns).sum::<u64>(), sent().sum::<u64>());
            prop_assert_eq!(kept().map(|it| it.duration_ns).max(), sent().max());
        }
        let (sent, kept) = (points.iter().map(|it| it.1), heap.iter().map(|it| it.usage.used_bytes));
        prop_assert_eq!((kept.clone().min(), kept.max()), (sent.clone().min(), sent.max()));
    }
}

#[test]
fn a_long_run_keeps_points_from_every_part_and_its_latest_exactly() {
    let (mut timeline, seconds) = (Timeline::new(4096), 200_000);
    let scattered = |second: i64| (second as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
    (0..seconds).for_each(|second| timeline.add(&at(second, pause(scattered(second), None))));
    let times = Vec::from_iter(timeline.pauses.iter().map(|it| it.time.as_second()));
    assert!(times[0] < seconds / 50 && times.windows(2).all(|it| it[1] - it[0] < seconds / 50));
    assert!(times.ends_with(&Vec::from_iter(seconds - 2048..seconds)));
}
