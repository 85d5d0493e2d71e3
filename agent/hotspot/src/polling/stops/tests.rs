use super::*;
use proptest::{prelude::*, test_runner::RngSeed};

const MS: u64 = 1_000_000;
/// The records' clock starts so much later than the log's.
const OFFSET: u64 = 3 * MS;

fn operation(name: &str, begin_ms: u64, end_ms: u64) -> Operation {
    Operation { name: name.into(), cause: None, begin_ns: begin_ms * MS, end_ns: end_ms * MS }
}

fn work(manager: &str, begin_ms: u64, end_ms: u64, missed: u64) -> Work {
    let (begin_ns, end_ns) = (begin_ms * MS - OFFSET, end_ms * MS - OFFSET);
    Work { manager: manager.into(), begin_ns, end_ns, missed, ..Work::default() }
}

fn news(ended: &[Operation], has_gap: bool) -> News {
    News { ended: ended.to_vec(), has_gap, ..News::default() }
}

fn totals(count: u64, stopped_ms: u64) -> Option<Totals> {
    Some(Totals { count, to_safepoint_ns: count * 1000, stopped_ns: stopped_ms * MS })
}

fn begun() -> Stops {
    let mut stops = Stops::default();
    stops.take(&News::default(), Vec::new(), totals(0, 0), 0);
    stops
}

fn told(stops: &[Stop]) -> Vec<String> {
    let line = |stop: &Stop| {
        let works =
            stop.works.iter().map(|it| format!(" {}/{}", it.manager, it.duration_ns() / MS));
        format!("{}{}", stop.operation.name, String::from_iter(works))
    };
    stops.iter().map(line).collect()
}

#[test]
fn collections_that_were_overwritten_go_to_their_stops_or_to_their_own() {
    let ended = [("Collect", 10, 12), ("Dump", 13, 14), ("Collect", 20, 60)];
    let ended = ended.map(|(name, begin, end)| operation(name, begin, end));
    let works = vec![work("young", 20, 22, 1), work("full", 42, 60, 1)];
    let stops = begun().take(&news(&ended, false), works, totals(3, 43), 70 * MS);
    assert_eq!(told(&stops), ["Collect young/2", "Dump", "Collect young/2 full/20 full/18"]);
    assert!(stops.iter().all(|it| it.to_safepoint_ns.is_none()));
}

#[test]
fn a_collection_waits_for_the_end_of_its_operation() {
    let (mut stops, mut running) = (begun(), news(&[], false));
    running.place.running = Some(Operation { end_ns: u64::MAX, ..operation("Collect", 10, 0) });
    assert!(stops.take(&running, vec![work("young", 10, 12, 0)], totals(1, 0), 13 * MS).is_empty());
    let ended = news(&[operation("Collect", 10, 30)], false);
    let stops = stops.take(&ended, vec![work("full", 12, 30, 0)], totals(1, 20), 31 * MS);
    assert_eq!(told(&stops), ["Collect young/2 full/18"]);
    assert_eq!(stops[0].to_safepoint_ns, Some(1000));
}

#[test]
fn an_overwritten_collection_is_told_of_while_the_next_ones_operation_runs() {
    let mut both = news(&[operation("Collect", 5, 7)], false);
    both.place.running = Some(Operation { end_ns: u64::MAX, ..operation("Collect", 10, 0) });
    let stops = begun().take(&both, vec![work("young", 11, 15, 1)], totals(2, 2), 16 * MS);
    assert_eq!(told(&stops), ["Collect young/2"]);
}

#[test]
fn the_steps_of_zgcs_two_cycles_go_to_their_own_managers() {
    let names = [
        "ZMarkStartYoung",
        "ZMarkEndOld",
        "ZMarkEndYoung",
        "ZRelocateStartOld",
        "ZRelocateStartYoung",
    ];
    let ended =
        Vec::from_iter((1..).zip(names).map(|(at, name)| operation(name, 10 * at, 10 * at + 1)));
    let works = [work("Major", 40, 41, 1), work("Minor", 50, 51, 2)]
        .map(|it| Work { is_phase: true, ..it });
    let stops = begun().take(&news(&ended, false), works.to_vec(), totals(5, 5), 60 * MS);
    let managers = Vec::from_iter(stops.iter().map(|it| &*it.works[0].manager));
    assert_eq!(managers, ["Minor", "Major", "Minor", "Major", "Minor"]);
}

#[test]
fn stops_that_the_log_has_lost_are_counted_and_never_made_up() {
    let mut stops = begun();
    let taken = stops.take(&news(&[], true), vec![work("young", 20, 22, 3)], totals(5, 9), 30 * MS);
    assert_eq!((told(&taken), stops.lost), (vec!["unknown young/2".into()], 4));
}

#[test]
fn a_stop_with_no_operation_is_told_of_once_it_has_ended() {
    let mut stops = begun();
    assert!(stops.take(&news(&[], false), Vec::new(), totals(1, 0), 10 * MS).is_empty());
    let taken = stops.take(&news(&[], false), Vec::new(), totals(1, 7), 20 * MS);
    assert_eq!(
        Vec::from_iter(taken.into_iter().map(|it| it.operation)),
        [operation("Cleanup", 13, 20)]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 256, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_times_and_counts_give_a_bounded_answer(
        readings in prop::collection::vec(any::<([[u64; 2]; 2], [[u64; 3]; 2], [u64; 4], u8)>(), 4),
    ) {
        let mut stops = begun();
        for (spans, works, [count, to_safepoint_ns, stopped_ns, now], shift) in readings {
            let small = |it: u64| it >> (shift % 64);
            let ended = spans.map(|span| {
                let [a, b] = span.map(small);
                Operation { name: "GC".into(), cause: None, begin_ns: a.min(b), end_ns: a.max(b) }
            });
            let works = works.map(|work| {
                let [begin_ns, end_ns, missed] = work.map(small);
                Work { begin_ns, end_ns, missed, ..Work::default() }
            });
            let totals = Some(Totals { count, to_safepoint_ns, stopped_ns });
            let taken = stops.take(&news(&ended, shift > 200), works.to_vec(), totals, now);
            prop_assert!(taken.len() <= 20 && taken.iter().all(|it| it.works.len() <= 20));
        }
    }
}
