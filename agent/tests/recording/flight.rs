//! The last ten minutes in memory, and the folder that they are saved to.

use super::{
    events::{self, PID},
    json, play,
};
use crate::support::recordings::history_of;
use model::{Event, Kind};
use std::{fs, os::unix::fs::symlink, path::PathBuf};
use store::{
    Window,
    recording::{Archive, Flight, FlightMemory},
};
use tempfile::TempDir;

fn fly(flight: &mut Flight, events: &[Event]) {
    events.iter().for_each(|event| flight.add(event).unwrap());
}

fn landed(flight: &Flight) -> Vec<Event> {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("a"), flight.recording().unwrap()).unwrap();
    let (events, notes) = play(&folder.path().join("a")).unwrap();
    assert!(!notes.contains("byte") && !notes.contains("left out"), "{notes}");
    events
}

fn of_kind(events: &[Event], kind: Kind) -> Vec<Event> {
    events.iter().filter(|it| it.what.kind() == kind).cloned().collect()
}

#[test]
fn a_short_run_comes_back_whole() {
    let (mut flight, run) = (Flight::new(FlightMemory::new(64 << 20)), events::run(100));
    fly(&mut flight, &run);
    assert_eq!(json(&landed(&flight)), json(&run));
}

#[test]
fn of_a_long_run_the_last_ten_minutes_are_kept_and_the_latest_census_however_old() {
    let mut run = events::run(1500);
    run.retain(|it| it.what.kind() != Kind::Census || it.time <= events::time(9));
    let mut flight = Flight::new(FlightMemory::new(64 << 20));
    fly(&mut flight, &run);
    let kept = landed(&flight);
    let pauses = of_kind(&kept, Kind::Pause);
    assert!((600..=631).contains(&pauses.len()), "{}", pauses.len());
    assert!(json(&of_kind(&run, Kind::Pause)).ends_with(&json(&pauses)));
    assert_eq!(json(&of_kind(&kept, Kind::Census)), json(&of_kind(&run, Kind::Census)[8..]));

    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("a"), flight.recording().unwrap()).unwrap();
    let summary = history_of(&folder.path().join("a"), Window::WHOLE).summary();
    assert!(summary.census.is_some() && summary.gaps.is_empty());
    assert!((599..=631).contains(&(summary.observed_ns / 1_000_000_000)));
}

#[test]
fn many_jvms_share_one_amount_of_memory_and_each_keeps_its_end() {
    const LIMIT: usize = 1 << 20;
    let (memory, run) = (FlightMemory::new(LIMIT), events::run(300));
    let mut flights = Vec::from_iter((0..8).map(|_| Flight::new(memory.clone())));
    for second in run.chunks(20) {
        flights.iter_mut().for_each(|flight| fly(flight, second));
        assert!(memory.used() <= LIMIT * 9 / 8, "{}", memory.used());
    }
    for flight in flights {
        assert!(flight.since() > Some(events::time(0)));
        assert_eq!(json(&landed(&flight)).last(), json(&run[run.len() - 1..]).last());
    }
    assert_eq!(memory.used(), 0);
}

#[test]
fn the_oldest_incidents_go_those_of_earlier_runs_too_and_nothing_else_does() {
    let folder = TempDir::new().unwrap();
    let (notes, link) = ("incident-notes.html", "incident-20200101T000000.000Z-1-crashed.gcr");
    let others = [notes, link].map(|it| folder.path().join(it));
    fs::write(&others[0], [0; 5000]).unwrap();
    symlink(notes, &others[1]).unwrap();
    let save = |pid, bytes| {
        Archive::open(folder.path(), 1000)?.save(pid, "heap_full", &vec![1; bytes], "page")
    };
    let saved = Vec::from_iter((0..4).map(|index| save(PID + index, 400).unwrap()));
    assert!(save(PID, 1000).unwrap_err().to_string().contains("--incident-limit"));

    let exist = |paths: &[PathBuf; 2]| paths.iter().filter(|it| it.exists()).count();
    assert_eq!(Vec::from_iter(saved.iter().map(exist)), [0, 0, 2, 2]);
    assert_eq!(exist(&others), 2);
}

#[test]
fn a_folder_of_incidents_that_was_deleted_is_made_again() {
    let folder = TempDir::new().unwrap();
    let mut archive = Archive::open(&folder.path().join("new"), 1000).unwrap();
    fs::remove_dir(folder.path().join("new")).unwrap();
    let [_, page] = archive.save(PID, "crashed", b"", "page").unwrap();
    assert_eq!(fs::read_to_string(page).unwrap(), "page");
}
