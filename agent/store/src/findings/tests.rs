//! The edges of the rules, which a real JVM takes too long to reach. tests/findings has the JVMs.

use super::{
    FindingKind::{self, *},
    Severity::{Critical, Warning},
    words::{MILLISECOND, SECOND},
};
use crate::{Retention, Writer};
use jiff::Timestamp;
use model::{
    Collection, CollectionKind, Cycle, CycleKind, Event, Figure, Footprint, Pause, PoolChange,
    Role, Tally, Trouble, Usage, Vm, What,
    settings::{Flag, Origin, Value},
};
use proptest::{prelude::*, test_runner::RngSeed};
use std::sync::Arc;

const MIB: u64 = 1 << 20;

fn vm(collector: &str) -> Vm {
    let (jdk, collector) = ("21.0.1".into(), collector.into());
    let (max_heap_bytes, earlier_out_of_memory_errors) = (Some(1000 * MIB), Some(0));
    let flags =
        vec![Flag { name: "UseTLAB".into(), value: Value::Switch(true), origin: Origin::Default }];
    Vm { jdk, collector, flags, max_heap_bytes, earlier_out_of_memory_errors, ..Vm::default() }
}

fn history(vm: Vm, seconds_apart: i64, events: impl IntoIterator<Item = What>) -> Writer {
    let vm = Arc::new(vm);
    let mut history = Writer::new(1, vm.clone(), Timestamp::UNIX_EPOCH, Retention::LIVE);
    for (index, what) in (0..).zip([What::Attached(vm)].into_iter().chain(events)) {
        history.add(&Event { pid: 1, time: Timestamp::constant(index * seconds_apart, 0), what });
    }
    history
}

fn found(vm: Vm, seconds_apart: i64, events: impl IntoIterator<Item = What>) -> Vec<FindingKind> {
    let all = history(vm, seconds_apart, events).findings().findings;
    all.iter().filter(|it| it.is_active).map(|it| it.kind).collect()
}

fn pool(role: Role, before: u64, after: u64) -> PoolChange {
    let usage = |used_bytes| Usage { used_bytes, committed_bytes: used_bytes };
    PoolChange { name: "pool".into(), role, before: usage(before), after: usage(after) }
}

fn cycle(left_bytes: u64) -> What {
    What::Cycle(Cycle {
        id: None,
        kind: CycleKind::Major,
        collector: "ZGC Cycles".into(),
        cause: None,
        duration_ns: 1,
        pools: [pool(Role::Heap, 0, left_bytes)].into(),
    })
}

fn pause(kind: CollectionKind, cause: &str, ns: u64, pools: &[PoolChange]) -> What {
    let (collector, cause) = ("any".into(), Some(cause.into()));
    let collection = Collection {
        id: None,
        starts_cycle: false,
        kind,
        collector,
        cause,
        duration_ns: ns,
        pools: pools.into(),
    };
    What::Pause(Pause::new(ns, Some(ns), "any".into(), vec![collection]))
}

#[test]
fn only_a_floor_that_is_still_rising_is_growth() {
    let grows = |count: u64, mib: fn(u64) -> u64| {
        // Floating garbage comes and goes on top of the live data.
        let cycles = (0..count).map(|n| cycle((mib(n) + n % 3 * 150) * MIB));
        found(vm("ZGC"), 5, cycles) == [GrowingLiveSet]
    };
    assert!(grows(40, |n| 100 + 10 * n));
    assert!(grows(100_000, |n| 100 + n.saturating_sub(80_000) / 50), "it began late");
    assert!(!grows(40, |_| 100));
    assert!(!grows(40, |n| 100 + 20 * n.min(15)), "a cache has filled");
    assert!(!grows(40, |n| if n < 20 { 100 } else { 500 }), "one step");
    assert!(!grows(40, |n| 100 + n), "too little");
}

/// Whether a finding is active, each time that changes.
fn states(kind: FindingKind, events: impl Iterator<Item = What>) -> Vec<bool> {
    let news = history(vm("ZGC"), 1, events).take_news();
    let mut states =
        Vec::from_iter(news.iter().filter(|it| it.kind == kind).map(|it| it.is_active));
    states.dedup();
    states
}

#[test]
fn a_rise_by_fits_and_starts_begins_once_and_ends_once() {
    for period in 1..=20 {
        let stairs = |n: u64| n.min(100) / period * period;
        let floors = (0..300).map(|n| cycle((100 + 7 * stairs(n)) * MIB));
        let threads = |n| Footprint { threads: Some(30 * stairs(n)), ..Footprint::default() };
        let readings = (0..300).map(|n| What::Memory(threads(n).into()));
        let both = [states(GrowingLiveSet, floors), states(NativeGrowth, readings)];
        assert_eq!(both, [[true, false]; 2], "a step each {period} s");
    }
}

#[test]
fn growth_is_over_as_soon_as_the_floor_falls() {
    let floors = (0..31).map(|n| cycle((100 + n % 30 * 20) * MIB));
    assert_eq!(states(GrowingLiveSet, floors), [true, false]);
}

#[test]
fn a_finalizer_backlog_lasts_until_the_queue_is_short_though_it_stops_growing() {
    let of_queue = |length: fn(u64) -> u64| {
        let reading = |n| Footprint { pending_finalizers: Some(length(n)), ..Footprint::default() };
        states(FinalizerBacklog, (0..100).map(|n| What::Memory(reading(n).into())))
    };
    assert_eq!(of_queue(|n| 30_000 * (1 + n.min(15))), [true]);
    assert_eq!(of_queue(|n| 30_000 * (1 + n.min(15)) * u64::from(n < 99)), [true, false]);
}

#[test]
fn slow_safepoints_that_are_rare_enough_are_no_finding() {
    let slow = |count, ms| vec![pause(CollectionKind::Young, "any", ms * MILLISECOND, &[]); count];
    assert_eq!(found(vm("G1"), 60, slow(3, 150)), [LongTimeToSafepoint]);
    assert_eq!(found(vm("G1"), 86_400, slow(1, 1500)), [LongTimeToSafepoint]);
    for (seconds_apart, pauses) in [(60, slow(2, 150)), (1, slow(99, 90)), (86_400, slow(9, 150))] {
        assert_eq!(found(vm("G1"), seconds_apart, pauses), []);
    }
}

#[test]
fn what_is_promoted_and_stays_is_not_premature() {
    let promotes = |old_mib: fn(u64) -> u64| {
        let collection = |n| {
            let eden = pool(Role::Eden, 100 * MIB, 0);
            let old = pool(Role::Old, old_mib(n) * MIB, old_mib(n + 1) * MIB);
            let promotion = What::Promotion { promoted_bytes: n * 30 * MIB };
            [promotion, pause(CollectionKind::Young, "any", 1, &[eden, old])]
        };
        found(vm("Serial"), 1, (0..30).flat_map(collection))
    };
    assert_eq!(promotes(|n| n % 10 * 30), [PrematurePromotion]);
    assert_eq!(promotes(|n| n * 30), []);
}

#[test]
fn the_first_touch_of_a_heap_is_no_finding_however_slow() {
    let touch = |mib: u64| {
        let pauses = Tally { count: 10, total_ns: 3 * SECOND, max_ns: SECOND };
        [What::Trouble(Trouble::MinorFaults { pauses, faults: mib * 256, delay_ns: 2 * SECOND })]
    };
    assert_eq!(found(vm("G1"), 10, touch(1200)), []);
    assert_eq!(found(vm("G1"), 10, touch(5000)), [PageFaults]);
}

#[test]
fn what_cannot_happen_under_a_collector_is_not_called_unchecked() {
    let unchecked = |collector| {
        let unavailable = [(Figure::Promotion, "why".into())].into();
        let vm = Vm { unavailable, ..vm(collector) };
        let all = history(vm, 1, [What::Memory(Arc::default())]).findings().unchecked;
        Vec::from_iter(all.into_iter().map(|it| (it.kind, it.reason)))
    };
    assert_eq!(unchecked("CMS"), [(PrematurePromotion, "why".into())]);
    assert_eq!(unchecked("ZGC"), []);
}

fn failure() -> What {
    What::Trouble(Trouble::EvacuationFailures { pauses: Tally::one(2 * SECOND) })
}

fn full_collection(ns: u64, left_mib: u64) -> What {
    let pools = [pool(Role::Old, 1000 * MIB, left_mib * MIB)];
    let What::Pause(full) = pause(CollectionKind::Full, "any", ns, &pools) else { unreachable!() };
    What::Pause(Pause { time_to_safepoint_ns: Some(0), ..full })
}

#[test]
fn a_full_heap_comes_first_and_is_the_only_advice_on_its_symptoms() {
    let after =
        |left_mib| history(vm("G1"), 2, [full_collection(1, left_mib), failure()]).findings();
    let advises_tuning = |all: &super::Findings| {
        all.findings.iter().any(|it| it.advice.concat().contains("G1ReservePercent"))
    };
    assert!(advises_tuning(&after(600)) && !advises_tuning(&after(910)));
    let ranked = Vec::from_iter(after(910).findings.iter().map(|it| (it.kind, it.severity)));
    assert_eq!(ranked, [(HeapFull, Critical), (EvacuationFailure, Critical)]);
}

#[test]
fn a_heap_that_only_seems_full_is_the_advice_on_its_symptoms_too() {
    let usage = Usage { used_bytes: 950 * MIB, committed_bytes: 1000 * MIB };
    let pool = model::Pool { name: "pool".into(), role: Role::Heap, usage, limit_bytes: None };
    let stalls = Tally { count: 99, total_ns: 900_000_000, max_ns: 50_000_000 };
    let stalls = Trouble::AllocationStalls { stalls, stalled_ns: Some(900_000_000) };
    let round = |_| [What::Pools { pools: vec![pool.clone()] }, What::Trouble(stalls.clone())];
    let vm = Vm { earlier_out_of_memory_errors: Some(1), ..vm("ZGC") };
    let all = history(vm, 1, (0..4).flat_map(round)).findings().findings;
    assert_eq!(all[0].title, "The heap seems to be full.");
    let symptom = all.iter().find(|it| it.kind == FindingKind::AllocationStall).unwrap();
    assert!(matches!(&symptom.advice[..], [only] if only.contains("full heap")));
}

#[test]
fn an_old_error_does_not_make_a_heap_full_that_has_room() {
    let found = |events: Vec<What>| {
        found(Vm { earlier_out_of_memory_errors: Some(1), ..vm("G1") }, 2, events)
    };
    assert_eq!(found(vec![full_collection(1, 800)]), [OutOfMemory]);
    assert_eq!(found(vec![full_collection(1, 800), failure()])[0], HeapFull);
}

#[test]
fn thrashing_takes_half_the_time_in_three_pauses_of_any_length() {
    let thrashes = |seconds_apart, ms: u64, count| {
        let pauses = vec![full_collection(ms * MILLISECOND, 500); count];
        found(vm("Serial"), seconds_apart, pauses.into_iter().chain([cycle(0)])) == [GcThrashing]
    };
    assert!(thrashes(1, 600, 5) && thrashes(60, 40_000, 3));
    assert!(!thrashes(1, 400, 100) && !thrashes(60, 59_000, 2));
}

#[test]
fn what_is_allocated_during_a_cycle_is_not_taken_for_live() {
    let with_rate = |mib_per_cycle: u64| {
        let stalls = Trouble::AllocationStalls { stalls: Tally::one(1), stalled_ns: Some(1) };
        let round = |n: u64| {
            let allocated_bytes = n * mib_per_cycle * MIB;
            let count = What::Allocation { allocated_bytes, allocated_objects: None };
            [cycle(980 * MIB), count, What::Trouble(stalls.clone())]
        };
        let all = history(vm("ZGC"), 1, (0..5).flat_map(round)).findings().findings;
        Vec::from_iter(all.iter().map(|it| (it.kind, it.title.contains("allocate faster"))))
    };
    assert_eq!(with_rate(300), [(AllocationStall, true)]);
    assert_eq!(with_rate(3), [(HeapFull, false), (AllocationStall, false)]);
}

#[test]
fn a_finding_is_over_after_five_minutes_without_a_sign_and_keeps_its_times() {
    let after = |minutes| {
        let events = [failure(), failure()].into_iter().chain(vec![cycle(0); minutes]);
        let finding = history(vm("G1"), 60, events).findings().findings.remove(0);
        (finding.is_active, finding.first_seen.as_second(), finding.last_seen.as_second())
    };
    assert_eq!(
        (after(4), after(5), after(500)),
        ((true, 60, 120), (false, 60, 120), (false, 60, 120))
    );
}

#[test]
fn each_begin_and_end_is_news_once_however_late_that_is_taken() {
    let told = |left_mib: &[u64]| {
        let mut history = history(vm("G1"), 2, left_mib.iter().map(|&it| full_collection(1, it)));
        let news = Vec::from_iter(history.take_news().iter().map(|it| (it.severity, it.is_active)));
        assert!(history.take_news().is_empty());
        news
    };
    let all = [(Warning, true), (Critical, true), (Critical, false), (Warning, true)];
    assert_eq!(told(&[500, 910, 920, 990, 990, 100, 100, 910]), all);
    let flapping = told(&[990, 100].repeat(100));
    assert_eq!(flapping, [(Critical, true), (Critical, false)].repeat(4));
}

fn any_event() -> impl Strategy<Value = What> {
    let figure = || prop_oneof![Just(0), Just(u64::MAX), any::<u64>(), 0..SECOND];
    let causes = vec!["System.gc()", "Metadata GC Threshold", "G1 Humongous Allocation"];
    (0..9, [figure(), figure(), figure()], prop::sample::select(causes)).prop_map(
        |(sort, [a, b, c], cause)| {
            let pauses = Tally { count: a, total_ns: b, max_ns: c };
            let pools = [pool(Role::Eden, b, c), pool(Role::Old, c, b)];
            What::Trouble(match sort {
                0 => return cycle(a),
                1 => return pause(CollectionKind::Full, cause, a, &pools),
                2 => return pause(CollectionKind::Young, cause, a, &pools),
                3 => return What::Promotion { promoted_bytes: a },
                4 => Trouble::AllocationStalls { stalls: pauses, stalled_ns: Some(b) },
                5 => Trouble::EvacuationFailures { pauses },
                6 => Trouble::Throttling { pauses, delay_ns: c, limit_millicores: a },
                7 => Trouble::MajorFaults { pauses, faults: b, delay_ns: a },
                _ => Trouble::MinorFaults { pauses, faults: b, delay_ns: a },
            })
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn whatever_the_figures_each_finding_is_whole_and_the_gravest_is_first(
        collector in prop::sample::select(vec!["Serial", "G1", "ZGC", "Shenandoah"]),
        events in prop::collection::vec(any_event(), 0..200),
    ) {
        let mut history = history(vm(collector), 1, []).history();
        history.latest = Timestamp::constant(200, 0);
        let (mut evidence, mut known) = (super::Evidence::default(), 0);
        for (second, what) in (0..).zip(events) {
            let event = Event { pid: 1, time: Timestamp::constant(3 * second, 0), what };
            evidence.add(&event, &history);
            let before = std::mem::replace(&mut known, evidence.findings().findings.len());
            prop_assert!(known >= before, "a finding has vanished");
        }
        let findings = evidence.findings().findings;
        prop_assert!(findings.is_sorted_by_key(|it| std::cmp::Reverse((it.is_active, it.severity))));
        prop_assert!(findings.iter().all(|it| it.first_seen <= it.last_seen));
        prop_assert!(findings.iter().all(|it| !it.evidence.is_empty() && !it.advice.is_empty()));
    }
}
