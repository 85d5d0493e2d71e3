//! Seeded property tests of the bounded tables and the leak test, on made-up samples.

use jiff::Timestamp;
use model::{AllocationSample, Death, Event, Frame, Lifetimes, Method, Object, Stack, What};
use proptest::{prelude::*, test_runner::RngSeed};
use std::{sync::Arc, time::Duration};
use store::{CallStacks, Retention, StackTotal, Writer};

fn stack(depth: usize, number: u16) -> Arc<Stack> {
    let method = Arc::new(Method::new("C".into(), "m".into(), "()V".into(), None, false));
    let frame = Arc::new(Frame::new(method, Some(number), None));
    Stack::new(vec![frame; depth])
}

/// How one site's objects fare. Ten are sampled a second, and times are in tenths of a second.
struct Site {
    /// By when it was born; `None` if it leaks.
    lifespan: fn(u64) -> Option<u64>,
    allocates_until: u64,
    /// Every tenth of a second has a young collection. Objects that survive 15 are promoted.
    old_collected_every: u64,
}

/// For each tenth of a second of two minutes: whether there is a suspect, and if it is confirmed.
fn verdicts(site: &Site) -> Vec<Option<bool>> {
    let time = |tenths| Timestamp::UNIX_EPOCH + Duration::from_millis(100 * tenths);
    let mut writer = Writer::new(1, Arc::default(), time(0), Retention::LIVE);
    let (mut live, stack) = (Vec::new(), stack(1, 0));
    let mut verdict = |now: u64| {
        let sample = AllocationSample {
            time: time(now),
            stack: stack.clone(),
            class: "C".into(),
            thread: "main".into(),
            size_bytes: 16,
            weight_bytes: 1 << 20,
            is_humongous: false,
            is_remainder: false,
            variance: None,
            address: None,
        };
        let object = Object {
            id: now as u32,
            sample: sample.into(),
            weight_bytes: 1 << 20,
            survived: 0,
            is_old: false,
            marked_at_age_ns: None,
        };
        live.extend((now < site.allocates_until).then_some(object));
        let (mut news, marks) =
            (Lifetimes::default(), now.is_multiple_of(site.old_collected_every));
        live.retain_mut(|object: &mut Object| {
            let (born, age_ns) = (u64::from(object.id), object.age_ns(time(now)));
            if object.is_old && !marks {
                return true;
            }
            if (site.lifespan)(born).is_some_and(|lifespan| now >= born + lifespan) {
                news.deaths.push(Death { object: object.clone(), age_ns });
                return false;
            }
            object.survived += 1;
            object.is_old = object.survived >= 15;
            object.marked_at_age_ns = if marks { Some(age_ns) } else { object.marked_at_age_ns };
            true
        });
        let what = What::Lifetimes(Lifetimes { live: live.clone(), ..news });
        writer.add(&Event { pid: 1, time: time(now), what });
        writer.history().survival().suspects.first().map(|suspect| suspect.is_confirmed)
    };
    (1..1200).map(&mut verdict).collect()
}

#[test]
fn a_leak_is_suspected_at_once_and_confirmed_by_the_first_marking() {
    let verdicts =
        verdicts(&Site { lifespan: |_| None, allocates_until: u64::MAX, old_collected_every: 200 });
    assert!(verdicts[60..195].iter().all(|&verdict| verdict == Some(false)));
    assert!(verdicts[205..].iter().all(|&verdict| verdict == Some(true)));
}

#[test]
fn a_site_that_leaks_only_some_of_its_objects_is_found() {
    let lifespan = |born: u64| (!born.is_multiple_of(10)).then_some(30);
    let verdicts =
        verdicts(&Site { lifespan, allocates_until: u64::MAX, old_collected_every: 100 });
    assert!(verdicts[600..].iter().all(|&verdict| verdict == Some(true)));
}

#[test]
fn a_cache_is_never_confirmed_and_is_cleared_by_the_first_marking() {
    for lifespan in [|_| Some(40), |born: u64| Some(born * 7919 % 100)] as [fn(u64) -> _; 2] {
        let verdicts =
            verdicts(&Site { lifespan, allocates_until: u64::MAX, old_collected_every: 200 });
        assert!(!verdicts.contains(&Some(true)) && verdicts[200..].iter().all(Option::is_none));
    }
}

#[test]
fn what_was_filled_once_stops_being_a_suspect() {
    let verdicts =
        verdicts(&Site { lifespan: |_| None, allocates_until: 100, old_collected_every: 200 });
    assert!(verdicts[90].is_some() && verdicts[160..].iter().all(Option::is_none));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_full_table_of_stacks_keeps_the_heavy_ones_and_all_the_weight(depth in 20..100usize) {
        let mut stacks = CallStacks::default();
        let total = |number, weight| StackTotal { stack: stack(depth, number), class: None, weight, count: 1.0 };
        stacks.add(total(0, 1000));
        (1..=20_000).for_each(|number| stacks.add(total(number, 1)));
        let totals = stacks.totals();
        prop_assert_eq!(totals.iter().map(|total| total.weight).sum::<u64>(), 21_000);
        prop_assert!(totals.iter().map(|total| total.stack.frames.len()).sum::<usize>() <= 400_000);
        prop_assert!(totals.iter().any(|total| total.stack == stack(depth, 0) && total.weight == 1000));
    }
}
