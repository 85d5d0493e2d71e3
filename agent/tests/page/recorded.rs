//! The page of a recording: replayed, and as a report.

use super::{
    CLASS_NAME, THREAD_NAME,
    browser::{Browser, in_each_browser},
    busy_jvm,
    live::MAP,
    tab::Page,
};
use crate::support::{AGENT, Agent, fails_with, list, number, output_of, wait_for};
use std::{
    fs::{self, Permissions},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::Path,
    process::Command,
};
use tempfile::TempDir;

const NOBODY: u32 = 65_534;

fn play_through(page: &Page, last: u64) {
    assert_eq!(page.frame(), last);
    assert!(page.pixels(MAP, "free") > 0 && page.pixels("#history", "eden") > 0);
    wait_for("the timeline", || (page.pixels("#timeline", "pause-full") > 0).then_some(()));
    page.focus("#scrubber");
    assert_eq!(page.frame_after("Home"), 1);
    assert_eq!(page.frame_after("ArrowRight"), 2);
    page.press(" ");
    wait_for("the end", || (page.frame() == last).then_some(()));
    page.shows("#play", "Play");
    page.shows("#flame", CLASS_NAME);
    page.choose("tables", "threads");
    page.shows("#table", THREAD_NAME);
}

fn report(agent: &Path, recording: &Path) -> Command {
    let mut command = Command::new(agent);
    command.arg("report").arg(recording).uid(NOBODY).gid(NOBODY);
    command
}

fn a_recording_plays_from_a_replay_and_from_one_file_that_needs_nothing_else(browser: Browser) {
    let (mut java, folder) = (busy_jvm(), TempDir::new().unwrap());
    let recording = folder.path().join("run.rec");
    let agent =
        Agent::spawn(java.pid(), &["--json", "--record", recording.to_str().unwrap()]).ready();
    agent.until("frames", |it| it["latest_id"].as_u64() > Some(12));
    java.ask("gc");
    java.ask("gc");
    let summary = agent.interrupt().summary().clone();
    let (pid, last) = (java.pid(), number(&summary["gathering"]["frames"]));
    drop(java);

    let mut replay = Command::new(AGENT);
    let replay = Agent::run(replay.arg("replay").arg(&recording).args(["--listen", "0"]), pid);
    let page = browser.open(&replay.url());
    page.shows("#status", "Recording");
    play_through(&page, last);
    page.assert_clean(&replay.url());
    drop((page, replay));

    let unprivileged = folder.path().join("agent");
    output_of(Command::new("cp").arg(AGENT).arg(&unprivileged));
    fs::set_permissions(folder.path(), Permissions::from_mode(0o777)).unwrap();
    fs::set_permissions(&recording, Permissions::from_mode(0o644)).unwrap();
    output_of(&mut report(&unprivileged, &recording));
    let file = folder.path().join("run.html");
    let (html, url) = (fs::read_to_string(&file).unwrap(), format!("file://{}", file.display()));
    assert!(!html.contains("alert("));
    let page = browser.open(&url);
    page.shows("#status", "Report");
    assert_eq!(page.value("$('main').firstElementChild.id"), "findings-card");
    assert!(!list(&summary["findings"]).is_empty());
    for finding in list(&summary["findings"]) {
        page.shows("#findings", finding["title"].as_str().unwrap());
    }
    play_through(&page, last);
    page.assert_clean(&url);

    fails_with(&mut report(&unprivileged, &recording), &["run.html", "exists", "--output"]);
    fails_with(report(&unprivileged, &recording).arg("-o").arg(&recording), &["exists"]);
    let nowhere = folder.path().join("missing/report.html");
    fails_with(report(&unprivileged, &recording).arg("-o").arg(nowhere), &["can be written"]);
    let other = folder.path().join("other.html");
    fails_with(report(&unprivileged, &file).arg("--output").arg(&other), &["recording"]);
    assert!(!other.exists() && fs::read_to_string(&file).unwrap() == html);

    let whole = fs::read(&recording).unwrap();
    fs::write(&recording, &whole[..whole.len() - 10]).unwrap();
    output_of(report(&unprivileged, &recording).arg("--output").arg(&other));
    page.visit(&format!("file://{}", other.display()));
    page.shows("#notices", "run.rec");
}

in_each_browser!(a_recording_plays_from_a_replay_and_from_one_file_that_needs_nothing_else);
