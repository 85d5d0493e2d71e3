//! What a diff lists, and what it does not, on made-up runs.

use super::made_up::*;
use model::{Figure, Stack, Vm, What};
use std::sync::Arc;
use store::{
    History, Observatory,
    diff::{Change, Diff, Quantity},
};

/// A minute in which each stack has so many samples a second on average, in bursts.
fn run(seed: u64, mix: &[(Arc<Stack>, u64)], pause_ms: u64, live_mib: u64) -> History {
    let (mut dice, mut total) = (Dice(seed), 0);
    let events = Vec::from_iter((0..60).flat_map(|second| {
        let burst = |(stack, mean): &(Arc<Stack>, u64)| {
            vec![stack.clone(); dice.below(2 * mean + 1) as usize]
        };
        let stacks = Vec::from_iter(mix.iter().flat_map(burst));
        total += stacks.len() as u64 * MIB;
        let (time, length_ns) = (second as f64 + 0.5, pause_ms * (500_000 + dice.below(1_000_000)));
        let counts = [
            pause(time, length_ns, (live_mib + dice.below(5)) * MIB),
            allocated(time + 0.5, total),
        ];
        samples(time, &stacks).into_iter().chain(counts)
    }));
    history(Observatory::default(), [attached_to(&seed.to_string())].into_iter().chain(events))
}

fn mix(means: [u64; 3]) -> Vec<(Arc<Stack>, u64)> {
    ["A", "B", "C"].map(stack).into_iter().zip(means).collect()
}

fn diff(before: &History, after: &History) -> Diff {
    Diff::of(&before.whole(), &after.whole())
}

fn names(changes: &[Change]) -> Vec<&str> {
    changes.iter().map(|change| &*change.name).collect()
}

fn changed(diff: &Diff) -> Vec<Quantity> {
    diff.figures.iter().filter(|it| it.is_changed == Some(true)).map(|it| it.figure).collect()
}

#[test]
fn runs_that_differ_by_chance_alone_give_an_empty_diff() {
    let runs = Vec::from_iter((0..16).map(|seed| run(seed, &mix([12, 4, 2]), 10, 100)));
    for (index, before) in runs.iter().enumerate() {
        for after in runs[index + 1..].iter().take(4) {
            let diff = diff(before, after);
            assert!(diff.is_empty() && diff.unchecked.is_empty(), "{}", export::diff::text(&diff));
        }
    }
}

#[test]
fn a_site_that_rises_is_listed_and_those_that_only_lose_share_to_it_are_not() {
    let diff = diff(&run(1, &mix([12, 4, 2]), 10, 100), &run(2, &mix([12, 24, 2]), 10, 100));
    assert_eq!((names(&diff.sites), names(&diff.methods)), (vec!["B.run:1"], vec!["B.run"]));
    assert_eq!(changed(&diff), [Quantity::AllocatedBytesPerSecond, Quantity::ApplicationCores]);
    let Change { before, after, .. } = diff.sites[0];
    assert!((4.0..8.0).contains(&(after.per_second / before.per_second)));
}

#[test]
fn longer_pauses_and_a_larger_live_set_are_listed_and_more_load_moves_no_site() {
    let diff = diff(&run(1, &mix([12, 4, 2]), 10, 100), &run(2, &mix([24, 8, 4]), 30, 200));
    let unchanged = [Quantity::PausesPerSecond, Quantity::PauseMaxNs];
    let others = diff.figures.iter().map(|it| it.figure).filter(|it| !unchanged.contains(it));
    assert_eq!(changed(&diff), Vec::from_iter(others));
    assert!(diff.sites.is_empty() && diff.methods.is_empty());
}

#[test]
fn a_deploy_that_moves_lines_and_renumbers_lambdas_changes_nothing() {
    let build = |shift: u16, lambda: &str| {
        let frames =
            [frame("Moved", 1, 10 + shift), frame("Edited", 5 + shift, 9), frame(lambda, 1, 1)];
        frames.map(|frame| (Stack::new(vec![frame]), 8))
    };
    let [old, new] = [(1, build(0, "A$$Lambda$3")), (2, build(7, "A$$Lambda$41"))];
    let diff = diff(&run(old.0, &old.1, 10, 100), &run(new.0, &new.1, 10, 100));
    assert!(diff.is_empty(), "{}", export::diff::text(&diff));
}

#[test]
fn time_that_only_moves_to_an_inlined_callee_is_a_change_in_one_jvm_and_a_note_between_two() {
    let callee = Stack::new([&[frame("Callee", 1, 1)], &stack("A").frames[..]].concat());
    let run = |instance: &str, top: &Arc<Stack>| {
        let events = (0..60).map(|second| samples(second.into(), &[top.clone(), stack("B")]));
        let events = [attached_to(instance)].into_iter().chain(events.map(|[_, cpu]| cpu));
        history(Observatory::default(), events)
    };
    let before = run("one", &stack("A"));
    assert_eq!(names(&diff(&before, &run("one", &callee)).methods), ["A.run", "Callee.run"]);
    let two = diff(&before, &run("another", &callee));
    assert!(two.is_empty() && two.unchecked.iter().any(|it| it.contains("Callee.run (0% to 50%)")));
}

#[test]
fn a_site_in_the_jdk_is_told_apart_by_its_caller_and_names_stay_text() {
    let from = |caller| Stack::new(vec![frame("java.util.Arrays", 1, 1), frame(caller, 1, 2)]);
    let [before, after] =
        [2, 20].map(|mean| run(mean, &[(from("Old"), 10), (from("<b>New"), mean)], 10, 100));
    let diff = diff(&before, &after);
    assert_eq!(
        Vec::from_iter(diff.sites.iter().map(|it| it.caller.as_deref())),
        [Some("<b>New.run:2")]
    );
    let page = export::diff::html(&diff);
    assert!(page.contains("&lt;b&gt;New.run:2") && !page.contains("<b>"));
}

#[test]
fn what_cannot_be_compared_is_never_called_unchanged() {
    let unavailable = [(Figure::Sites, "it has no symbols".into())].into();
    let blind = event(0.0, What::Attached(Vm { unavailable, ..Vm::default() }.into()));
    let usual = run(1, &mix([12, 4, 2]), 10, 100);
    for (other, why) in [
        (history(Observatory::default(), [blind, allocated(9.0, 0)]), "it has no symbols"),
        (
            history(Observatory::default(), samples(9.0, &[stack("A")])),
            "the second has 1 of the 30 samples",
        ),
    ] {
        let text = export::diff::text(&diff(&usual, &other));
        assert!(text.contains(why) && !text.contains("Nothing changed"), "{text}");
    }
}
