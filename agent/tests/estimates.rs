//! Seeded property tests of the weights, the bounded tables and the leak test, on made-up samples.

use agent_ebpf::weigh::{Draw, SAMPLES_PER_SECOND, Throttle, claim};
use jiff::Timestamp;
use model::{AllocationSample, Death, Event, Frame, Lifetimes, Method, Object, Stack, What};
use proptest::{
    prelude::*,
    test_runner::{RngAlgorithm, RngSeed, TestRng},
};
use std::{sync::Arc, time::Duration};
use store::{CallStacks, Retention, StackTotal, Writer};

fn rng(seed: u8) -> TestRng {
    TestRng::from_seed(RngAlgorithm::XorShift, &[seed | 1; 16])
}

/// Each size's share of the weights, where a TLAB of 1 MiB is replaced as HotSpot does it.
fn weighted_shares(sizes: [u64; 3], shares: [f64; 3], rng: &mut TestRng) -> [f64; 3] {
    const TLAB: u64 = 1 << 20;
    let odds = [0, 1, 2].map(|kind| shares[kind] / sizes[kind] as f64);
    let (mut free, mut unclaimed, mut waste_limit) = (0, 0, TLAB / 64);
    let (mut truth, mut weights) = ([0; 3], [0; 3]);
    while truth.iter().sum::<u64>() < 8000 * TLAB {
        let lot = rng.random::<f64>() * odds.iter().sum::<f64>();
        let kind = usize::from(lot > odds[0]) + usize::from(lot > odds[0] + odds[1]);
        let size = rng.random_range(sizes[kind] * 4 / 5..sizes[kind] * 6 / 5);
        truth[kind] += size;
        if size <= free {
            (free, unclaimed) = (free - size, unclaimed + size);
            continue;
        }
        let goes_around = free > waste_limit;
        (free, waste_limit) =
            if goes_around { (free, waste_limit + 32) } else { (TLAB, TLAB / 64) };
        let claimed = claim(unclaimed, size, if goes_around { TLAB } else { u64::MAX });
        unclaimed -= claimed;
        weights[kind] += size + claimed;
    }
    let share =
        |bytes: [u64; 3], kind: usize| bytes[kind] as f64 / bytes.iter().sum::<u64>() as f64;
    [0, 1, 2].map(|kind| share(weights, kind) - share(truth, kind))
}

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
    fn weights_are_fair_for_any_mix_of_sizes(powers in [13..23u32, 13..23u32, 13..23u32], seed: u8) {
        let errors = weighted_shares(powers.map(|power| 1 << power), [0.7, 0.2, 0.1], &mut rng(seed));
        prop_assert!(errors.iter().all(|error| error.abs() < 0.03), "{errors:?}");
    }

    #[test]
    fn the_rate_is_held_and_the_sum_kept_through_bursts(gap_ns in 5_000..200_000u64, seed: u8) {
        let (mut throttle, mut rng) = (Throttle::new(1), rng(seed));
        let (mut truth, mut sum, mut samples) = (0, 0, 0);
        for now in (0..5_000_000_000).step_by(gap_ns as usize) {
            let weight = rng.random_range(1..if now / 1_000_000_000 == 2 { 1 << 18 } else { 1 << 16 });
            truth += weight;
            if let Some(weight) = throttle.admit(now, &Draw::new(weight, rng.random())) {
                (sum, samples) = (sum + weight, samples + 1);
            }
        }
        prop_assert!(samples < 5 * SAMPLES_PER_SECOND * 11 / 10, "{samples} samples");
        prop_assert!((sum as f64 / truth as f64 - 1.0).abs() < 0.1, "{sum}, not {truth}");
    }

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

#[test]
fn a_sudden_burst_is_summed_without_bias_and_nearly_as_well_as_by_even_samples() {
    let mut rng = rng(1);
    // 600 MiB within one window, at the default interval, after a quiet time.
    let errors = [(); 400].map(|()| {
        let mut throttle = Throttle::new(512 << 10);
        let mut admit = |hit: u64| throttle.admit(hit * 9000, &Draw::new(64 << 10, rng.random()));
        (0..9600).filter_map(&mut admit).sum::<u64>() as f64 / f64::from(600 << 20) - 1.0
    });
    let mean = |power| errors.iter().map(|it| it.powi(power)).sum::<f64>() / errors.len() as f64;
    let (bias, spread) = (mean(1), mean(2).sqrt());
    println!("bias {bias:.3}, spread {spread:.3}");
    assert!(bias.abs() < 0.01 && spread < 0.08, "bias {bias}, spread {spread}");
}

#[test]
fn bursts_between_lulls_do_not_raise_the_rate() {
    let (mut throttle, mut rng) = (Throttle::new(1), rng(1));
    let hits = (0..60_000_000_000u64).step_by(50_000).filter(|now_ns| {
        let weight = if now_ns / 100_000_000 % 2 == 0 { 1 << 20 } else { 1 << 10 };
        throttle.admit(*now_ns, &Draw::new(weight, rng.random())).is_some()
    });
    let samples = hits.count() as u64;
    assert!(samples < 61 * SAMPLES_PER_SECOND, "{samples} samples");
}

#[test]
fn the_samples_after_a_gap_are_as_many_and_as_even_as_any() {
    let (mut throttle, mut rng) = (Throttle::new(512 << 10), rng(1));
    // Windows of 80 ms and of 8 ms, each a second after the last, at 4 GB/s.
    for (turn, hits) in
        (0..).zip([[5000; 4], [5000; 4], [500; 4], [500; 4], [500; 4], [500; 4]].concat())
    {
        let weights = (0..hits).filter_map(|hit| {
            let now_ns = turn * 1_000_000_000 + hit * 16_000;
            throttle.resume(now_ns, turn);
            throttle.admit(now_ns, &Draw::new(64 << 10, rng.random()))
        });
        let weights = Vec::from_iter(weights);
        let is_settled = (1..8).contains(&turn) || turn >= 20;
        let is_even = weights.iter().all(|&it| it == weights[0]);
        assert!(
            !is_settled || is_even && (70..140).contains(&weights.len()),
            "{turn}: {weights:?}"
        );
    }
}
