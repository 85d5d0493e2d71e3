//! A simulated week of a JVM whose classes, threads and stacks never repeat.

use super::made_up::*;
use model::{Death, Handler, Lifetimes, Moment, Stack, What};
use std::{env, process::Command, thread};
use store::Observatory;

const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;
const MAX_MIB: f64 = 48.0;

fn anonymous_mebibytes() -> f64 {
    procfs::process::Process::myself().unwrap().status().unwrap().rssanon.unwrap() as f64 / 1024.0
}

/// Returns each day's readings of the memory. Every `step` seconds, `count` new classes allocate and run.
/// In the first hour some do so each second, which fills all that is bounded by number.
fn simulate(step: u64, count: u64) -> Vec<Vec<f64>> {
    agent::footprint::keep_small();
    let (mut observatory, mut dice, base) =
        (Observatory::default(), Dice(1), anonymous_mebibytes());
    let callers =
        Vec::from_iter((0..12).map(|depth| frame("com.example.framework.Filter", depth, depth)));
    let mut days = vec![Vec::new(); 7];
    observatory.handle(&attached());
    let later = (HOUR..7 * DAY).step_by(step as usize).map(|second| (second, count));
    for (second, count) in (0..HOUR).map(|second| (second, 10)).chain(later) {
        let time = second as f64;
        let stacks = Vec::from_iter((0..count).map(|index| {
            let own = frame(&format!("com.example.generated.Script_{second}_{index}"), 1, 1);
            Stack::new([own].into_iter().chain(callers.iter().cloned()).collect())
        }));
        let [mut allocation, cpu] = samples(time, &stacks);
        let What::AllocationSamples { samples } = &mut allocation.what else { unreachable!() };
        std::sync::Arc::make_mut(&mut samples[0]).thread = format!("thread {second}").into();
        let mut objects = Vec::from_iter(samples.iter().cloned().map(object));
        let live = objects.split_off(objects.len() / 2);
        let deaths =
            objects.into_iter().map(|object| Death { object, age_ns: dice.below(1 << 32) });
        let news = Lifetimes { deaths: deaths.collect(), live, promotions: Vec::new() };
        let frame =
            heap(time, Moment::Timer, |tile| if tile < 500 { dice.below(MIB) as u32 } else { 0 });
        let pause = pause(time, 1_000_000 + dice.below(50_000_000), MIB);
        let totals = allocated(time, second * MIB);
        for event in [allocation, cpu, pause, event(time, What::Lifetimes(news)), frame, totals] {
            observatory.handle(&event);
        }
        if second % 600 == 0 {
            days[(second / DAY) as usize].push(anonymous_mebibytes() - base);
        }
    }

    let history = observatory.history(PID).unwrap();
    let yesterday = between((6 * DAY + 600) as f64, (6 * DAY + 4200) as f64);
    let period = history.during(yesterday).unwrap();
    assert_eq!(period.coverage().observed_ns, 3_600_000_000_000);
    assert_eq!(period.statistics().pauses.unwrap().count, HOUR / step);
    assert_eq!(period.sites(1).unwrap().sampled_bytes, HOUR / step * count * MIB);
    let segments = history.segment_bytes() as f64 / MIB as f64;
    println!(
        "{} classes; segments take {segments:.1} MiB",
        10 * HOUR + (7 * DAY - HOUR) / step * count
    );
    assert!((7.0..=8.1).contains(&segments), "the budget was not reached, or not kept");
    days
}

/// In a process of its own, whose memory is no other test's.
fn levels_off(step: u64, count: u64) {
    if env::var_os("IS_ALONE").is_none() {
        let mut again = Command::new(env::current_exe().unwrap());
        again.args([
            "--exact",
            thread::current().name().unwrap(),
            "--include-ignored",
            "--nocapture",
        ]);
        let said = crate::support::output_of(again.env("IS_ALONE", "1"));
        assert!(said.contains("1 passed"), "{said}");
        return print!("{said}");
    }
    let days = simulate(step, count);
    // Full tables shed a quarter at a time, so memory is a sawtooth: its mean shows the trend.
    let means = Vec::from_iter(days.iter().map(|day| day.iter().sum::<f64>() / day.len() as f64));
    let highest = days.concat().into_iter().fold(0.0, f64::max);
    println!("each day's mean, in MiB: {means:.1?}; at most {highest:.1}");
    assert!(highest < MAX_MIB && means[6] - means[3] < 1.0);
}

#[test]
fn memory_levels_off() {
    levels_off(600, 130);
}

#[test]
#[ignore = "it takes minutes; docs/history.md has its figures"]
fn memory_levels_off_under_ten_times_the_churn() {
    levels_off(10, 25);
}
