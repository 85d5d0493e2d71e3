use super::*;
use crate::signal::OwnTimes;
use agent_ebpf::Cookie;
use model::{CollectionKind, Pause, Pool, Role, Usage};
use proptest::{prelude::*, test_runner::RngSeed};

const VM_THREAD: u64 = 1;

fn header(time_ns: u64, thread: u64, lost_records: u64) -> Header {
    Header { cookie: Cookie { probe: 0, target: 0 }, time_ns, thread, lost_records, unreadable: 0 }
}

fn old(used_bytes: u64) -> Pool {
    let usage = Usage { used_bytes, committed_bytes: 1000 };
    Pool { name: "Old".into(), role: Role::Old, usage, limit_bytes: None }
}

fn heap(old_bytes: u64) -> HeapState {
    HeapState { pools: vec![old(old_bytes)], ..HeapState::default() }
}

fn collection(manager: &str, before: u64, after: u64) -> Vec<Signal> {
    vec![
        Signal::ManagerBegin { manager: manager.into(), heap: heap(before) },
        Signal::ManagerEnd { manager: manager.into(), heap: heap(after) },
    ]
}

fn stop(operation: &str, inside: impl IntoIterator<Item = Signal>) -> Vec<Signal> {
    let mut signals = vec![
        Signal::SafepointBegin { sync_total_ns: None, operation: None },
        Signal::OperationBegin { name: Some(operation.into()), heap: heap(1) },
    ];
    signals.extend(inside);
    signals.extend([
        Signal::OperationEnd { heap: heap(2) },
        Signal::SafepointEnd { own: OwnTimes::default(), operation: None },
    ]);
    signals
}

fn only_pause(assembler: &mut Assembler, signals: Vec<Signal>) -> Pause {
    let mut events = (0..)
        .zip(signals)
        .filter_map(|(time, signal)| assembler.feed(&header(time, VM_THREAD, 0), signal));
    match (events.next(), events.next()) {
        (Some((_, What::Pause(pause))), None) => pause,
        other => panic!("{other:?}"),
    }
}

#[test]
fn an_operation_that_could_not_be_read_at_the_begin_is_named_at_the_end() {
    let signals = vec![
        Signal::SafepointBegin { sync_total_ns: None, operation: None },
        Signal::SafepointEnd { own: OwnTimes::default(), operation: Some("ThreadDump".into()) },
    ];
    assert_eq!(&*only_pause(&mut Assembler::new(Collector::G1), signals).operation, "ThreadDump");
}

#[test]
fn a_failed_young_collection_and_the_full_one_after_it_are_one_pause() {
    let mut assembler = Assembler::new(Collector::Serial);
    let both = [collection("Copy", 100, 160), collection("MarkSweepCompact", 160, 40)];
    let pause =
        only_pause(&mut assembler, stop("GenCollectForAllocation", both.into_iter().flatten()));
    let kinds: Vec<_> = pause.collections.iter().map(|collection| collection.kind).collect();
    assert_eq!(kinds, [CollectionKind::Young, CollectionKind::Full]);
    assert_eq!((pause.pools[0].before.used_bytes, pause.pools[0].after.used_bytes), (100, 40));
    assert_eq!((pause.kind, assembler.promoted_bytes), (Some(CollectionKind::Full), 60));
}

#[test]
fn a_phase_counts_once_whether_or_not_a_manager_books_it() {
    let mut booked = collection("G1 Concurrent GC", 1, 2);
    booked.splice(1..1, [Signal::GcBegin, Signal::GcEnd]);
    for inside in [booked, vec![]] {
        let pause = only_pause(&mut Assembler::new(Collector::G1), stop("G1PauseRemark", inside));
        assert_eq!((pause.collections.len(), pause.kind), (1, Some(CollectionKind::Phase)));
        assert_eq!(pause.collector.as_deref(), Some("G1 Concurrent GC"));
    }
}

#[test]
fn a_cycle_that_runs_during_an_unrelated_stop_is_no_part_of_it() {
    let mut assembler = Assembler::new(Collector::Shenandoah);
    let mut cycle = collection("Shenandoah Cycles", 9, 3);
    cycle.insert(
        1,
        Signal::PoolBefore { manager: "Shenandoah Cycles".into(), pool: old(9), heap: heap(9) },
    );
    let mut hits: Vec<_> =
        stop("ThreadDump", []).into_iter().map(|signal| (VM_THREAD, signal)).collect();
    hits.splice(2..2, cycle.into_iter().map(|signal| (2, signal)));
    let events: Vec<_> = hits
        .into_iter()
        .filter_map(|(thread, signal)| assembler.feed(&header(0, thread, 0), signal))
        .collect();
    assert!(
        matches!(&events[..], [(_, What::Cycle(_)), (_, What::Pause(pause))] if pause.kind.is_none()),
        "{events:?}"
    );
}

#[test]
fn a_young_cycle_that_turns_full_is_major_and_one_of_unknown_kind_is_left_out() {
    let cycle = |inside: Option<Signal>| {
        let mut signals = collection("Shenandoah Cycles", 9, 3);
        signals.splice(1..1, inside);
        signals
    };
    let young = || vec![Signal::NextCycle(CycleKind::Minor)];
    let signals =
        [young(), cycle(Some(Signal::CycleTurnedFull)), cycle(None), young(), cycle(None)];
    let mut assembler = Assembler::new(Collector::Shenandoah);
    let kinds = signals.into_iter().flatten().filter_map(|signal| {
        match assembler.feed(&header(0, 2, 0), signal)? {
            (_, What::Cycle(cycle)) => Some(cycle.kind),
            other => panic!("{other:?}"),
        }
    });
    assert_eq!(Vec::from_iter(kinds), [CycleKind::Major, CycleKind::Minor]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn whatever_hits_are_dropped_each_pause_is_either_whole_or_counted_as_lost(
        dropped in prop::collection::vec(prop::bool::weighted(0.2), 6 * 20),
    ) {
        let mut assembler = Assembler::new(Collector::Serial);
        let signals = (0..20).flat_map(|n| stop("GenCollectForAllocation", collection("Copy", n, n + 7)));
        let (mut lost_records, mut counted_in_kernel, mut reported) = (0, 0, 0);
        for ((time, signal), &is_dropped) in (0..).zip(signals).zip(&dropped) {
            if is_dropped {
                lost_records += 1;
                counted_in_kernel += u64::from(matches!(signal, Signal::SafepointEnd { .. }));
            } else if let Some((begin, What::Pause(pause))) = assembler.feed(&header(time, VM_THREAD, lost_records), signal) {
                prop_assert_eq!((pause.duration_ns, pause.pools[0].after.used_bytes), (5, begin / 6 + 7));
                reported += 1;
            }
        }
        let whole = dropped.chunks(6).filter(|hits| !hits.contains(&true)).count() as u64;
        prop_assert_eq!((reported, counted_in_kernel + assembler.lost_pauses), (whole, 20 - whole));
    }
}

#[test]
fn a_marking_keeps_its_number_though_a_pause_comes_before_its_first_probe() {
    let heap = |id| HeapState { latest_id: Some(id), ..HeapState::default() };
    let young = |id, inside: Option<Signal>| {
        let begin = Signal::ManagerBegin { manager: "G1 Young Generation".into(), heap: heap(id) };
        stop("G1CollectForAllocation", [begin].into_iter().chain(inside))
    };
    for (pause_id, cycle_id) in [(8, 7), (7, 8)] {
        let mut assembler = Assembler::new(Collector::G1);
        only_pause(&mut assembler, young(6, Some(Signal::ConcurrentStart)));
        only_pause(&mut assembler, young(pause_id, None));
        assembler.feed(&header(0, 2, 0), Signal::CycleBegin { heap: heap(8) });
        let remark = only_pause(&mut assembler, stop("G1PauseRemark", []));
        let end = assembler.feed(&header(9, 2, 0), Signal::CycleEnd { heap: heap(8) });
        let Some((_, What::Cycle(cycle))) = end else { panic!("{end:?}") };
        assert_eq!([remark.collections[0].id, cycle.id], [Some(cycle_id); 2]);
    }
}
