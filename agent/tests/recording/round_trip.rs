//! What is written is read back the same.

use super::{ROOMY, events::*, json, play, seeded, write, write_at_once};
use model::{Death, Event, Kind, Lifetimes, MAX_SPACES, MAX_TILES, Tiles, What};
use proptest::{collection::vec, option, prelude::*};
use std::{fs, path::PathBuf, sync::Arc};
use store::recording::Limits;
use tempfile::TempDir;

fn through_a_file(events: &[Event]) -> Vec<Event> {
    let folder = TempDir::new().unwrap();
    write_at_once(&folder.path().join("r"), events);
    let (read, notes) = play(&folder.path().join("r")).unwrap();
    assert_eq!(notes, "");
    read
}

fn spaces(events: &[Event]) -> Vec<Vec<Arc<Tiles>>> {
    let frames = events.iter().filter_map(|event| match &event.what {
        What::Heap(frame) => Some(frame.spaces.iter().map(|it| it.tiles.clone()).collect()),
        _ => None,
    });
    frames.collect()
}

#[test]
fn every_kind_of_event() {
    let events = run(3);
    assert!(Kind::ALL.iter().all(|&kind| events.iter().any(|event| event.what.kind() == kind)));
    assert_eq!(json(&through_a_file(&events)), json(&events));
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn frames_keep_their_tiles_and_share_what_they_shared(
        changes in vec(vec(option::of(vec(0..3u32, 0..12)), 3), 1..8),
    ) {
        let mut now = ["a", "b", "c"].map(|name| Arc::new(tiles(name, &[1])));
        let mut events = vec![attached()];
        for change in &changes {
            for (space, used) in now.iter_mut().zip(change) {
                if let Some(used) = used {
                    *space = tiles(&space.name, used).into();
                }
            }
            events.push(at(1, frame(now.clone())));
        }
        let read = through_a_file(&events);
        prop_assert_eq!(json(&read), json(&events));
        for (pair, change) in spaces(&read).windows(2).zip(&changes[1..]) {
            for (space, used) in change.iter().enumerate() {
                prop_assert_eq!(Arc::ptr_eq(&pair[0][space], &pair[1][space]), used.is_none());
            }
        }
    }
}

#[test]
fn the_largest_frame() {
    let used = Vec::from_iter((0..MAX_TILES as u32).map(|tile| tile.wrapping_mul(2_654_435_761)));
    let (rough, even) = (tiles("rough", &used), Arc::new(tiles("even", &vec![5; MAX_TILES])));
    let events =
        [attached(), at(1, frame([vec![rough.into()], vec![even; MAX_SPACES - 1]].concat()))];
    assert!(spaces(&through_a_file(&events)) == spaces(&events));
}

#[test]
fn more_than_the_readers_tables_hold() {
    let (first, long) = (sample(1, &stack("a.First", 1)), "n".repeat(4000));
    let kept = What::Lifetimes(Lifetimes { live: vec![object(1, &first)], ..Lifetimes::default() });
    let many = (0..270_000).map(|number| sample(number, &first.stack)).collect();
    let deaths = vec![Death { object: object(2, &first), age_ns: 1 }; 70_000];
    let mut events = vec![attached(), at(1, kept.clone())];
    events.push(at(2, What::AllocationSamples { samples: many }));
    events.push(at(2, What::Lifetimes(Lifetimes { deaths, ..Lifetimes::default() })));
    for batch in 0..10 {
        let named = (0..1000).map(|it| sample(1, &stack(&format!("{long}{batch}.{it}"), 1)));
        events.push(at(3, What::AllocationSamples { samples: named.collect() }));
    }
    events.push(at(4, kept));

    let digest = |events: &[Event]| {
        let (mut samples, mut deaths) = (Vec::new(), 0);
        for event in events {
            match &event.what {
                What::AllocationSamples { samples: more } => {
                    samples.extend(more.iter().map(|it| (it.time, it.address, it.stack.id)))
                }
                What::Lifetimes(news) => deaths += news.deaths.len(),
                _ => {}
            }
        }
        (samples, deaths, json(&events[events.len() - 1..]))
    };
    assert!(digest(&through_a_file(&events)) == digest(&events));
}

/// The files, the oldest first.
fn rotated(folder: &TempDir, files: u16, events: &[Event]) -> Vec<PathBuf> {
    write(&folder.path().join("r"), Limits { file_bytes: 8000, files }, events);
    let mut paths = Vec::from_iter(folder.path().read_dir().unwrap().map(|it| it.unwrap().path()));
    paths.sort_by_key(|it| {
        it.extension().map_or(u32::MAX, |n| n.to_str().unwrap().parse().unwrap())
    });
    assert!(paths.iter().all(|path| path.metadata().unwrap().len() <= 8000));
    paths
}

#[test]
fn rotated_files_play_as_one_and_a_gap_is_reported() {
    let (folder, events) = (TempDir::new().unwrap(), run(90));
    let paths = rotated(&folder, 100, &events);
    assert!(paths.len() > 10, "10 has to sort after 9: {paths:?}");
    let (read, notes) = play(paths.last().unwrap()).unwrap();
    assert_eq!(json(&read), json(&events));
    let count = paths.len();
    assert_eq!(
        notes,
        format!(r#"the recording is in {count} files, read in order from "r.1" to "r""#)
    );

    fs::remove_file(&paths[2]).unwrap();
    fs::write(&paths[4], "something else").unwrap();
    fs::remove_file(&paths[6]).unwrap();
    write(&folder.path().join("other"), ROOMY, &run(1));
    fs::rename(folder.path().join("other"), &paths[6]).unwrap();
    // As a crash in the midst of a rotation leaves it.
    fs::write(paths.last().unwrap(), "").unwrap();
    let (read, notes) = play(paths.last().unwrap()).unwrap();
    assert!((events.len() / 2..events.len()).contains(&read.len()));
    for note in [
        r#"before "r.4" is missing"#,
        r#""r.5" is left out: it is not a recording"#,
        r#""r.7" is left out: it is of another recording"#,
        r#""r" is left out: it is empty"#,
    ] {
        assert!(notes.contains(note), "{note} in {notes}");
    }
}

#[test]
fn the_oldest_files_go_and_each_of_the_rest_counts_from_its_own_start() {
    let (folder, events) = (TempDir::new().unwrap(), run(40));
    let paths = rotated(&folder, 3, &events);
    assert!(paths.len() == 3 && !folder.path().join("r.1").exists());
    for path in &paths {
        let (read, notes) = play(path).unwrap();
        assert!(notes.contains("all figures count from"), "{notes}");
        assert_eq!(notes.contains("went on in a later file"), path != &paths[2], "{notes}");
        let read = json(&read);
        assert_eq!((&read[0]["type"], &read[0]["main"]), (&"attached".into(), &"Main".into()));
        assert!(read[0]["time"].as_str() > Some(&time(1).to_string()));
        for total in [
            "/allocated_bytes",
            "/allocated_objects",
            "/promoted_bytes",
            "/gc_threads_ns",
            "/skipped_frames",
            "/records",
            "/handlers/output",
        ] {
            let totals = Vec::from_iter(read.iter().filter_map(|it| it.pointer(total)?.as_u64()));
            assert_eq!(totals[..2], [1000, 2000], "{total} in {path:?}");
        }
    }
}
