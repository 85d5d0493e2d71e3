//! A window has what happened in the time that it names, and nothing else.

use super::made_up::*;
use model::{Death, Event, Gap, Lifetimes, Loss, Stack, What};
use proptest::{prelude::*, test_runner::RngSeed};
use std::sync::LazyLock;
use store::{History, Measure, MethodOrder, Observatory, Period, Uncovered, Window};

const HOUR: f64 = 3600.0;

fn site_bytes(period: &Period) -> Vec<(String, u64)> {
    let rows = period.sites(usize::MAX).unwrap().sites.into_iter();
    rows.map(|row| (row.site.frame.to_string(), row.volume.bytes)).collect()
}

fn covered(period: &Period) -> (f64, f64) {
    let window = period.coverage();
    [window.since, window.until].map(|it| it.duration_since(at(0.0)).as_secs_f64()).into()
}

#[test]
fn each_half_has_its_own_shares_and_an_age_counts_from_the_latest_event() {
    let [a, b] = ["A", "B"].map(stack);
    let events = (0..100).flat_map(|second| {
        let heavy = if second < 50 { &a } else { &b };
        samples(second as f64 + 0.5, &[&a, &b, heavy, heavy].map(Clone::clone))
    });
    let history = history(Observatory::default(), events.chain([allocated(100.0, 0)]));
    let age = |text: &str| Some(text.parse().unwrap());
    for (window, span, heavy, light) in [
        (between(0.0, 50.0), (0.0, 50.0), "A", "B"),
        (between(50.7, 99.2), (50.0, 100.0), "B", "A"),
        (Window { since: age("50s"), until: None }, (50.0, 100.0), "B", "A"),
        (Window { since: age("1h"), until: age("50s") }, (0.0, 50.0), "A", "B"),
    ] {
        let period = history.during(window).unwrap();
        assert_eq!((covered(&period), period.coverage().observed_ns), (span, 50_000_000_000));
        let expected = [(heavy, 150 * MIB), (light, 50 * MIB)];
        assert_eq!(site_bytes(&period), expected.map(|(it, bytes)| (format!("{it}.run:1"), bytes)));
        let methods = period.methods(9, MethodOrder::Total).unwrap().methods;
        let shares = Vec::from_iter(methods.iter().map(|it| (&it.method[..1], it.total_share)));
        assert_eq!(shares, [("M", 1.0), (heavy, 0.75), (light, 0.25)]);
        assert_eq!(period.stacks(Measure::Cpu).totals()[0].weight, 1_500_000_000);
        assert_eq!(period.sites(1).unwrap().threads[0].volume.samples, 200);
    }
    assert!(matches!(history.during(between(200.0, 300.0)), Err(Uncovered::Outside(_))));
    assert!(matches!(history.during(between(20.0, 10.0)), Err(Uncovered::Backwards)));
}

/// 26 hours, with something in every 7th second.
static LONG_RUN: LazyLock<(History, Vec<(f64, u64)>)> = LazyLock::new(|| {
    let (mut dice, site) = (Dice(1), [stack("A")]);
    let times = (0..26 * 3600).step_by(7).map(|second| second as f64 + 0.25);
    let pauses = Vec::from_iter(times.map(|time| (time, 1 + dice.below(50_000_000))));
    let events = pauses.iter().flat_map(|&(time, ns)| {
        let [allocation, _] = samples(time, &site);
        [pause(time, ns, MIB), allocation]
    });
    (history(Observatory::default(), events), pauses)
});

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: 60,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_window_of_the_last_day_is_exact_for_what_it_covers(
        age in prop_oneof![20.0..600.0, 600.0..3.0 * HOUR, 3.0 * HOUR..24.0 * HOUR],
        part in 0.5..0.99f64,
    ) {
        let (history, pauses) = &*LONG_RUN;
        let since = pauses.last().unwrap().0 - age;
        let until = since + part * age;
        let period = history.during(between(since, until)).unwrap();
        let (first, last) = covered(&period);
        let step = if age < 600.0 { 1.0 } else if age < 3.0 * HOUR { 60.0 } else { 600.0 };
        prop_assert!((0.0..step).contains(&(since - first)) && (0.0..step).contains(&(last - until)));

        let within = pauses.iter().filter(|it| (first..=last).contains(&it.0));
        let mut lengths = Vec::from_iter(within.map(|it| it.1));
        lengths.sort_unstable();
        let (got, count) = (period.statistics().pauses.unwrap(), lengths.len());
        prop_assert_eq!((got.count, got.total_ns), (count as u64, lengths.iter().sum()));
        prop_assert_eq!(got.max_ns, lengths[count - 1]);
        let median = lengths[count.div_ceil(2) - 1];
        prop_assert!(got.p50_ns.abs_diff(median) <= median / 100);
        prop_assert_eq!(site_bytes(&period)[0].1, count as u64 * MIB);
        let is_longest = |it: &&Event| matches!(&it.what, What::Pause(it) if it.duration_ns == got.max_ns);
        prop_assert!(period.pauses().iter().any(is_longest));
    }
}

#[test]
fn what_is_older_than_a_day_is_only_in_the_totals_and_the_answer_says_so() {
    let (history, pauses) = &*LONG_RUN;
    assert_eq!(history.whole().statistics().pauses.unwrap().count, pauses.len() as u64);
    let (since, _) = covered(&history.during(between(HOUR, 5.0 * HOUR)).unwrap());
    assert!((2.0 * HOUR - 600.0..=2.0 * HOUR).contains(&since), "{since}");
    assert!(matches!(history.during(between(1.0, HOUR)), Err(Uncovered::Outside(_))));
}

#[test]
fn a_pause_that_is_told_of_late_and_a_loss_and_a_gap_are_in_their_own_seconds() {
    let gap = Gap { since: at(30.0), until: Some(at(40.0)), pauses: None };
    let events = (1..30).map(|second| allocated(second as f64, 0)).chain([
        pause(5.5, 20_000_000_000, MIB),
        event(29.5, What::Loss(Loss { samples: 9, ..Loss::default() })),
        event(30.0, What::Gap(gap)),
        allocated(50.0, 0),
    ]);
    let history = history(Observatory::for_replay(), events);
    let [early, late] =
        [(5.0, 6.0), (6.0, 45.0)].map(|it| history.during(between(it.0, it.1)).unwrap());
    assert_eq!(
        [&early, &late].map(|it| it.statistics().pauses.map(|it| it.count)),
        [Some(1), None]
    );
    assert_eq!([&early, &late].map(|it| it.coverage().lost_samples), [0, 9]);
    assert_eq!(late.coverage().observed_ns, 29_000_000_000);
    assert!(matches!(history.during(between(32.0, 38.0)), Err(Uncovered::InGap)));
}

#[test]
fn deaths_are_the_windows_own_and_what_is_live_is_as_at_its_end() {
    let [kept, brief] = ["Kept", "Brief"].map(stack);
    let events = (0..900).flat_map(|second| {
        let time = second as f64 + 0.5;
        let age_ns = if second < 120 { 1 << 20 } else { 1 << 30 };
        let deaths = vec![Death { object: object(sample(time, &brief, MIB)), age_ns }];
        let live = vec![object(sample(0.0, &kept, (second + 1) * MIB))];
        let [allocation, _] = samples(time, std::slice::from_ref(&brief));
        [allocation, event(time, What::Lifetimes(Lifetimes { deaths, live, promotions: vec![] }))]
    });
    let history = history(Observatory::default(), events);
    for (since, until, age_ns) in [(60, 120, 1 << 20), (700, 710, 1 << 30)] {
        let period = history.during(between(since as f64, until as f64)).unwrap();
        let report = period.sites(9).unwrap();
        let lifetime = report.sites[0].lifetime.clone().unwrap();
        assert_eq!(lifetime.died_bytes, (until - since) * MIB);
        assert_eq!(lifetime.age_at_death.unwrap().p90_ns, age_ns);
        assert_eq!(report.live_bytes, Some(until * MIB));
        assert_eq!(report.live_sites.unwrap()[0].site.frame.to_string(), "Kept.run:1");
        assert_eq!(period.stacks(Measure::Live).totals()[0].weight, until * MIB);
    }
}

#[test]
fn a_second_with_more_stacks_than_fit_keeps_its_total_and_its_sites_shares() {
    let sites = ["A", "B", "B", "C", "C", "C", "C", "C", "C", "C"].map(|it| frame(it, 1, 1));
    let stacks = Vec::from_iter((0..5000).map(|caller| {
        Stack::new(vec![sites[usize::from(caller) % 10].clone(), frame("Main", caller, caller)])
    }));
    let events = samples(1.5, &stacks).into_iter().chain([allocated(9.0, 0)]);
    let history = history(Observatory::default(), events);
    let period = history.during(between(1.0, 2.0)).unwrap();
    let (sites, kept) = (site_bytes(&period), period.stacks(Measure::Allocation).totals());
    assert!(kept.len() < 1000 && kept.iter().all(|it| it.stack.frames.len() == 2));
    assert_eq!(sites.iter().map(|it| it.1).sum::<u64>(), 5000 * MIB);
    for ((site, bytes), truth) in sites.iter().zip([3500, 1000, 500]) {
        assert!(bytes.abs_diff(truth * MIB) <= 25 * MIB, "{site}: {bytes}");
    }
}
