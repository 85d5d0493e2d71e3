//! Seeded property tests of the sampler's kernel side, and of the intervals, on made-up objects.

use agent_ebpf::{
    ThreadBytes,
    rhythm::{Rhythm, Sequels},
    shape::Shape,
    weigh::{Draw, SAMPLES_PER_SECOND, Throttle, place},
};
use bytemuck::Zeroable;
use proptest::{
    prelude::*,
    test_runner::{RngAlgorithm, RngSeed, TestRng},
};
use store::Estimate;

const SECOND_NS: u64 = 1_000_000_000;

pub fn rng(seed: u8) -> TestRng {
    TestRng::from_seed(RngAlgorithm::XorShift, &[seed | 1; 16])
}

/// How far each size's share is off, by weights and by points, where a TLAB is replaced as HotSpot
/// does it. The probes are on for so many TLABs' worth, and then off for as many.
fn errors_of_shares(sizes: [u64; 3], window: u64, rng: &mut TestRng) -> [[f64; 3]; 2] {
    const TLAB: u64 = 1 << 20;
    const SHARES: [f64; 3] = [0.7, 0.2, 0.1];
    let odds = [0, 1, 2].map(|kind| SHARES[kind] / sizes[kind] as f64);
    let (mut thread, mut free, mut waste_limit) = (ThreadBytes::zeroed(), 0, TLAB / 64);
    let [mut truth, mut weights, mut points, mut inside] = [[0; 3]; 4];
    while weights.iter().sum::<u64>() < 8000 * TLAB {
        let is_on = (truth.iter().sum::<u64>() / (window * TLAB)).is_multiple_of(2);
        let lot = rng.random::<f64>() * odds.iter().sum::<f64>();
        let kind = usize::from(lot > odds[0]) + usize::from(lot > odds[0] + odds[1]);
        let size = rng.random_range(sizes[kind] * 4 / 5..sizes[kind] * 6 / 5);
        truth[kind] += size;
        let (mut full, mut hit) = ([0; 3], None);
        if size <= free {
            (free, inside[kind]) = (free - size, inside[kind] + size);
        } else if free > waste_limit {
            waste_limit += 32;
            hit = is_on.then(|| thread.go_around(size, TLAB));
        } else {
            (free, waste_limit, full) = (TLAB, TLAB / 64, std::mem::take(&mut inside));
            inside[kind] = size;
            hit = is_on.then(|| thread.refill(8, Shape { class: 8, size }, TLAB + size));
        }
        let Some((filled, weight)) = hit else {
            thread.fill(size);
            continue;
        };
        weights[kind] += weight;
        match filled.start {
            0 => points[kind] += filled.bytes,
            _ => (0..3).for_each(|kind| points[kind] += full[kind]),
        }
    }
    let share =
        |bytes: [u64; 3], kind: usize| bytes[kind] as f64 / bytes.iter().sum::<u64>() as f64;
    [weights, points].map(|ours| [0, 1, 2].map(|kind| share(ours, kind) - share(truth, kind)))
}

/// Whether a thread keeps step at each hit after the first 200.
fn in_step(places: impl Iterator<Item = u64>) -> Vec<bool> {
    let (mut rhythm, mut sequels) = (Rhythm::default(), Sequels::zeroed());
    let verdicts = places.take(2000).map(|at| {
        rhythm.note(&mut sequels, place(Shape::LARGE, at), 1 << 18);
        rhythm.phase() != 0
    });
    verdicts.skip(200).collect()
}

/// One hit, whose samples each take `work_ns`. Returns the weight of its witness, and of its points.
fn hit(
    throttle: &mut Throttle,
    [hits, now_ns, work_ns]: [u64; 3],
    caller: u64,
    bytes: u64,
    rng: &mut TestRng,
) -> (Option<u64>, u64) {
    throttle.advance(now_ns);
    let (points, weight) = throttle.points(bytes, rng.random());
    let witness = throttle.admit(place(Shape::LARGE, caller), hits, &Draw::of_hit(bytes, hits));
    let witnesses = u64::from(witness.is_some());
    throttle.charge(now_ns, witnesses * work_ns, witnesses, points);
    (witness, points * weight)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn weights_are_fair_for_any_mix_of_sizes(powers in [13..23u32, 13..23u32, 13..23u32], seed: u8) {
        let errors = errors_of_shares(powers.map(|power| 1 << power), 10_000, &mut rng(seed));
        prop_assert!(errors.as_flattened().iter().all(|error| error.abs() < 0.03), "{errors:?}");
    }

    #[test]
    fn points_are_fair_where_windows_are_short_and_objects_go_around(window in 3..9u64, seed: u8) {
        let [_, errors] = errors_of_shares([64 << 10, 16 << 10, 8 << 10], window, &mut rng(seed));
        prop_assert!(errors.iter().all(|error| error.abs() < 0.01), "{errors:?}");
    }

    #[test]
    fn a_loop_keeps_step_and_a_random_order_does_not(places in prop::collection::vec(0..3u64, 1..9), seed: u8) {
        prop_assert!(!in_step(places.into_iter().cycle()).contains(&false));
        let mut rng = rng(seed);
        let lots = std::iter::repeat_with(|| rng.random_range(0..10u64));
        prop_assert!(!in_step(lots.map(|lot| u64::from(lot >= 7) + u64::from(lot == 9))).contains(&true));
    }

    #[test]
    fn the_rate_is_held_and_the_sums_kept_through_bursts(gap_ns in 5_000..200_000usize, seed: u8) {
        let (mut throttle, mut rng) = (Throttle::new(1, None), rng(seed));
        let (mut truth, mut witnessed, mut pointed, mut witnesses) = (0, 0, 0, 0);
        for (hits, now) in (0..).zip((0..30 * SECOND_NS).step_by(gap_ns)) {
            let bytes = rng.random_range(1..if now / SECOND_NS % 5 == 2 { 1 << 18 } else { 1 << 16 });
            let (witness, points) = hit(&mut throttle, [hits, now, 0], 0, bytes, &mut rng);
            (truth, pointed) = (truth + bytes, pointed + points);
            (witnessed, witnesses) = (witnessed + witness.unwrap_or(0), witnesses + u64::from(witness.is_some()));
        }
        prop_assert!(witnesses < 30 * SAMPLES_PER_SECOND * 11 / 10, "{witnesses} witnesses");
        prop_assert!((witnessed as f64 / truth as f64 - 1.0).abs() < 0.03, "{witnessed}, not {truth}");
        prop_assert!((pointed as f64 / truth as f64 - 1.0).abs() < 0.005, "{pointed}, not {truth}");
    }

    #[test]
    fn points_fall_on_small_and_large_hits_by_their_bytes(small in 2048..32_768u64, seed: u8) {
        let (mut throttle, mut rng) = (Throttle::new(4 << 20, None), rng(seed));
        let (sizes, mut pointed) = ([small, 256 << 10], [0; 2]);
        for kind in (0..4_000_000).map(|turn| turn % 2) {
            let (points, weight) = throttle.points(sizes[kind], rng.random());
            pointed[kind] += points * weight;
        }
        let ratios = [0, 1].map(|kind| pointed[kind] as f64 / (2e6 * sizes[kind] as f64));
        prop_assert!(ratios.iter().all(|ratio| (ratio - 1.0).abs() < 0.06), "{ratios:?}");
    }

    #[test]
    fn samples_take_their_share_of_the_time_whatever_each_costs(work_ns in 5_000..200_000u64, seed: u8) {
        let (mut throttle, mut rng) = (Throttle::new(64 << 10, Some(0.001)), rng(seed));
        let hits = (0..).zip((0..100 * SECOND_NS).step_by(500_000));
        let taken = hits.filter_map(|(hits, now)| hit(&mut throttle, [hits, now, work_ns], 0, 1 << 20, &mut rng).0);
        let share = (taken.count() as u64 * work_ns) as f64 / (100 * SECOND_NS) as f64;
        prop_assert!((0.0004..0.0012).contains(&share), "{share}");
    }
}

#[test]
fn rare_lines_have_witnesses_nearly_whenever_they_are_shown_and_keep_their_weight() {
    let (mut throttle, mut rng) = (Throttle::new(64 << 10, Some(0.001)), rng(1));
    let [mut hits, mut witnesses, mut weights] = [[0u64; 3]; 3];
    for turn in 0..200_000 {
        let lot = rng.random_range(0..2000);
        let line = usize::from(lot < 11) + usize::from(lot == 0);
        let times = [turn, turn * 500_000, 20_000];
        let (witness, _) = hit(&mut throttle, times, line as u64, 1 << 20, &mut rng);
        hits[line] += 1;
        witnesses[line] += u64::from(witness.is_some());
        weights[line] += witness.unwrap_or(0);
    }
    assert!(witnesses[0] < hits[0] / 40, "{witnesses:?} of {hits:?}");
    assert!(
        witnesses[1] > hits[1] / 3 && witnesses[2] > hits[2] * 9 / 10,
        "{witnesses:?} of {hits:?}"
    );
    let ratios = [0, 1, 2].map(|line| weights[line] as f64 / (hits[line] << 20) as f64);
    assert!(ratios.iter().all(|ratio| (ratio - 1.0).abs() < 0.1), "{ratios:?}");
}

#[test]
fn an_interval_holds_the_truth_nine_times_in_ten_with_few_and_uneven_samples() {
    for (samples, share) in [(30, 0.5), (100, 0.05), (1000, 0.01), (1000, 0.3)] {
        let mut rng = rng(1);
        let hold = (0..400).filter(|_| {
            let [mut part, mut whole] = [Estimate::default(); 2];
            for _ in 0..samples {
                let value = 1 << rng.random_range(16..20);
                let sample = Estimate { value, variance: (value as f64).powi(2) };
                whole.add(sample);
                if rng.random::<f64>() < share {
                    part.add(sample);
                }
            }
            let [low, high] = part.share_interval(whole);
            (low..=high).contains(&share)
        });
        let hold = hold.count();
        assert!(hold >= 360, "{hold} of 400, for {share} of {samples} samples");
    }
}
