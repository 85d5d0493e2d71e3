//! Windows of recordings, and `agent diff`.

use super::made_up::*;
use crate::support::{
    AGENT, fails_with, list, output_of,
    recordings::{history_of, play_into},
};
use model::{Ending, Moment, What};
use serde_json::{Value, json};
use std::{fs, path::Path, process::Command};
use store::{
    Observatory, Window,
    recording::{Limits, Writer},
};
use tempfile::TempDir;

/// Ten minutes. In the second half, B allocates five times as much.
fn record(file: &Path, file_bytes: u64) {
    let mut writer = Writer::create(file, Limits { file_bytes, files: 99 }).unwrap();
    let ([a, b], mut dice, mut total) = (["A", "B"].map(stack), Dice(1), 0);
    writer.write(&[attached()]).unwrap();
    for second in 0..600 {
        let time = second as f64 + 0.5;
        let stacks =
            [vec![a.clone(); 4], vec![b.clone(); if second < 300 { 1 } else { 5 }]].concat();
        total += stacks.len() as u64 * MIB;
        let [allocation, cpu] = samples(time, &stacks);
        let mut events = vec![pause(time, 1_000_000 + dice.below(9000), MIB), allocation, cpu];
        let frame =
            || heap(time, Moment::Timer, |tile| if tile < 99 { dice.below(MIB) as u32 } else { 0 });
        events.extend((second % 5 == 0).then(frame));
        events.push(allocated(time + 0.499, total));
        writer.write(&events).unwrap();
    }
    writer.write(&[event(600.0, What::Detached { reason: Ending::Stopped, exit: None })]).unwrap();
    writer.finish().unwrap();
}

fn agent(folder: &TempDir, arguments: &str) -> Command {
    let mut agent = Command::new(AGENT);
    agent.current_dir(folder.path()).args(arguments.split(' '));
    agent
}

#[test]
fn a_window_of_a_recording_reads_as_that_window_of_the_whole_in_one_file_or_many() {
    for file_bytes in [64 << 20, 16 << 10] {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("r");
        record(&file, file_bytes);
        let whole = history_of(&file, Window::WHOLE);
        let last = Window { since: Some("90s".parse().unwrap()), until: None };
        for window in [between(0.0, 10.0), between(280.0, 330.0), last] {
            let (part, period) = (history_of(&file, window), whole.during(window).unwrap());
            let (sites, summary) = (period.brief_sites(10).unwrap(), part.summary());
            assert_eq!(summary.attached_at, period.coverage().since);
            assert_eq!(json!(summary.statistics), json!(period.statistics()));
            assert_eq!(json!(summary.allocation), json!(sites));
            assert_eq!(summary.allocated_bytes.unwrap().total, sites.sampled_bytes);
            assert_eq!(summary.gathering.frames * 5, summary.statistics.pauses.unwrap().count);
        }
    }
}

#[test]
fn what_lies_far_from_the_window_is_not_read() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("r");
    record(&file, 64 << 20);
    let mut bytes = fs::read(&file).unwrap();
    let tenth = bytes.len() / 10;
    [tenth, 19 * tenth / 2].into_iter().for_each(|place| bytes[place] ^= 1);
    fs::write(&file, bytes).unwrap();
    let notes = |window| play_into(&file, window, Observatory::for_replay()).unwrap().join("\n");
    assert_eq!(notes(Window::WHOLE).matches("is damaged").count(), 2);
    assert_eq!(notes(between(200.0, 210.0)), "");
}

#[test]
fn the_halves_of_a_recording_of_each_format_make_the_whole() {
    for version in 1..=store::recording::VERSION {
        let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recording/samples");
        let file = samples.join(format!("v{version}.gcr"));
        let whole = history_of(&file, Window::WHOLE).summary();
        let middle =
            Some(store::Instant::Ago(std::time::Duration::from_nanos(whole.observed_ns / 2)));
        let halves = [Window { since: None, until: middle }, Window { since: middle, until: None }];
        let counts = |it: store::Summary| {
            [
                it.statistics.pauses.map_or(0, |it| it.count),
                it.allocation.unwrap().samples,
                it.gathering.frames,
            ]
        };
        let [first, second] = halves.map(|window| counts(history_of(&file, window).summary()));
        assert!(first[2] > 0 && second[2] > 0);
        assert_eq!([0, 1, 2].map(|at| first[at] + second[at]), counts(whole));
    }
}

#[test]
fn two_windows_are_compared_in_text_json_and_html() {
    let folder = TempDir::new().unwrap();
    record(&folder.path().join("me@home"), 64 << 20);
    let halves = format!("diff me@home@..{} me@home@1m..", at(60.0));
    let text = output_of(&mut agent(&folder, &halves));
    let row = text.lines().find(|line| line.starts_with("B.run:1")).expect(&text);
    assert_eq!(
        row.split_whitespace().skip(1).collect::<Vec<_>>().join(" "),
        "byte[] 1.0M/s 20.0% 5.0M/s 55.6% 5.0 times"
    );
    assert!(!text.contains("A.run") && text.contains("60.0 s observed"), "{text}");

    let diff: Value =
        serde_json::from_str(&output_of(agent(&folder, &halves).arg("--json"))).unwrap();
    assert_eq!(diff["after"]["window"]["since"], json!(at(540.0)));
    assert_eq!((list(&diff["sites"]).len(), &diff["methods"][0]["name"]), (1, &json!("B.run")));

    output_of(agent(&folder, &halves).args(["--html", "d.html"]));
    assert!(fs::read_to_string(folder.path().join("d.html")).unwrap().contains("<td>B.run:1</td>"));
    let same = output_of(&mut agent(&folder, "diff me@home me@home --since 30s"));
    assert!(same.contains("Nothing changed") && same.contains("30.0 s observed"), "{same}");

    for (arguments, words) in [
        ("diff me@home@1m me@home", &["run.gcr@10m..5m"][..]),
        ("diff me@home@soon.. me@home", &["an age such as 5m"]),
        ("diff me@home@1m..2m me@home", &["greater one first"]),
        ("diff me@home absent", &["absent", "No such file"]),
        ("diff me@home me@home --html d.html", &["exists"]),
        (
            "report me@home --since 2040-01-01T00:00:00Z",
            &["choose one from 2027-01-15T08:00:00Z to 2027-01-15T08:10:00Z"],
        ),
    ] {
        fails_with(&mut agent(&folder, arguments), words);
    }
}
