//! `--fail-on` and `agent report --json`, on recordings whose every figure is known.

use super::{FAILED, status_and_words};
use crate::{
    history::made_up::*,
    support::{AGENT, fails_with, output_of},
};
use agent::command::Condition;
use model::{Ending, Event, Exit, Figure, Loss, Vm, What};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::Value;
use std::{fs, process::Command};
use store::recording::{Limits, Writer};
use tempfile::TempDir;

struct Folder(TempDir);

/// A minute with 10 MiB allocated in each second, and one pause of up to so long.
fn minute(seed: u64, pause_ms: u64) -> Vec<Event> {
    let mut dice = Dice(seed);
    let seconds = (1..=60).flat_map(|second| {
        let length_ns = pause_ms * (1_000_000 - dice.below(100_000));
        [
            pause(second as f64 - 0.5, length_ns, 100 * MIB),
            allocated(second as f64, second * 10 * MIB),
        ]
    });
    [attached()].into_iter().chain(seconds).collect()
}

impl Folder {
    fn with<const N: usize>(recordings: [(&str, Vec<Event>); N]) -> Self {
        let folder = TempDir::new().unwrap();
        for (name, events) in recordings {
            let limits = Limits { file_bytes: u64::MAX, files: 2 };
            let mut writer = Writer::create(&folder.path().join(name), limits).unwrap();
            writer.write(&events).unwrap();
            writer.finish().unwrap();
        }
        Self(folder)
    }

    fn agent(&self, arguments: &str) -> Command {
        let mut command = Command::new(AGENT);
        command.args(arguments.split(' ')).current_dir(&self.0);
        command
    }

    #[track_caller]
    fn expect(&self, arguments: &str, expected: i32, words: &str) {
        let (status, said) = status_and_words(self.agent(arguments).output().unwrap());
        assert!(status == expected && said.contains(words), "{arguments}: {status}: {said}");
    }
}

#[test]
fn a_report_in_json_is_the_summary_and_writes_a_page_only_if_asked() {
    let folder = Folder::with([("a", minute(1, 10))]);
    let summary = |arguments| -> Value {
        serde_json::from_str(&output_of(&mut folder.agent(arguments))).unwrap()
    };
    let whole = summary("report a --json");
    assert!(whole["type"] == "summary" && whole["pauses"]["count"] == 60, "{whole}");
    assert_eq!(summary("report a --json --since 10s")["pauses"]["count"], 10);
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 1);
    assert_eq!(summary("report a --json --output page"), whole);
    assert!(folder.0.path().join("page").exists());
}

#[test]
fn each_limit_fails_just_above_it_and_passes_just_below() {
    let folder = Folder::with([("a", minute(1, 10))]);
    for (met, kept, words) in [
        ("pause-p50>9ms", "pause-p50>10ms", "the median pause is 9."),
        ("pause-p99>9ms", "pause-p99>11ms", "of 60 in all"),
        ("pause-max>9ms", "pause-max>10ms", "the longest pause"),
        ("allocation>9m/s", "allocation>11m/s", "10.0M/s over 60.0 s"),
        ("stopped>0.9%", "stopped>1%", "stopped for 0.9"),
    ] {
        folder.expect(&format!("report a --json --fail-on {kept},{met}"), FAILED, words);
        folder.expect(&format!("report a --json --fail-on {kept}"), 0, "");
    }
}

#[test]
fn a_finding_fails_by_its_kind_or_its_severity() {
    let exit = Some(Exit::new(6, false, true));
    let end = event(61.0, What::Detached { reason: Ending::JvmExited, exit });
    let folder = Folder::with([("a", [minute(1, 10), vec![end]].concat())]);
    for condition in ["crashed", "critical", "warning"] {
        folder.expect(&format!("report a --json --fail-on {condition}"), FAILED, "[crashed]");
    }
    folder.expect("report a --json --fail-on explicit_gc", 0, "");
    let all_but = folder.agent("report a --json --fail-on critical,except=crashed").output();
    assert!(!status_and_words(all_but.unwrap()).1.contains("[crashed]"));
}

#[test]
fn what_was_not_observed_does_not_pass() {
    let why = || "it has no symbols".into();
    let unavailable = [(Figure::Allocation, why()), (Figure::Throttling, why())].into();
    let blind = event(0.0, What::Attached(Vm { unavailable, ..Vm::default() }.into()));
    let loss = event(61.0, What::Loss(Loss { pauses: 3, ..Loss::default() }));
    let folder = Folder::with([
        ("blind", vec![blind, pause(5.0, 1000, MIB)]),
        ("lossy", [minute(1, 10), vec![loss]].concat()),
    ]);
    folder.expect("report blind --json --fail-on allocation>1g/s", FAILED, "no symbols");
    folder.expect("report blind --json --fail-on cpu_throttling", FAILED, "could not be checked");
    folder.expect("report blind --json --fail-on critical", FAILED, "add except=cpu_throttling");
    folder.expect("report lossy --json --fail-on pause-max>1s", FAILED, "3 pauses were lost");
}

#[test]
fn a_regression_is_a_change_for_the_worse_and_more_than_chance() {
    let mut blind = minute(4, 10);
    blind[0].what = What::Attached(Vm::default().into());
    let folder = Folder::with([
        ("a", minute(1, 10)),
        ("b", minute(2, 10)),
        ("slow", minute(3, 30)),
        ("blind", blind),
    ]);
    folder.expect("diff a b --fail-on regression", 0, "");
    folder.expect("diff slow a --fail-on regression", 0, "");
    folder.expect("diff a slow --fail-on regression", FAILED, "pause_p50_ns rose from 9.");
    folder.expect("diff a blind --fail-on regression", FAILED, "add except=application_cores");
    folder.expect("diff a blind --fail-on regression,except=application_cores", 0, "");
    folder.expect("diff a slow --fail-on pause-max>20ms", FAILED, "is met by the second");
    folder.expect("diff a slow", 0, "");
}

#[test]
fn a_wrong_condition_is_refused_with_those_that_there_are() {
    let folder = Folder::with([]);
    for (condition, words) in [
        ("heap-full", &["heap_full", "oom_killed", "critical", "'pause-p99>50ms'"][..]),
        // What a shell leaves of one without quotes.
        ("pause-p99", &["in quotes"]),
        ("allocation>5g", &["500m/s"]),
        ("stopped>NaN%", &["5%"]),
        ("except=heap_full", &["add one"]),
    ] {
        fails_with(&mut folder.agent(&format!("report a --fail-on {condition}")), words);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_condition_is_refused_or_named_as_it_was_typed(
        text in "(pause-p99|allocation|stopped|except=|crashed)?[ >]{0,2}[0-9.e-]{0,25}(ms|y|%|g/s|\\PC)?"
    ) {
        prop_assert!(text.parse::<Condition>().ok().is_none_or(|it| it.to_string() == text.trim()));
    }
}
