//! What a recording lacks is counted, shown, and left out of every rate.

use super::{events::*, replay, sample::sample, seeded};
use crate::support::{recordings::history_of, *};
use base64::{Engine, engine::general_purpose::STANDARD};
use export::summary::render;
use flate2::read::GzDecoder;
use model::Gap;
use proptest::{collection::vec, prelude::*, sample::Index};
use serde_json::json;
use std::{
    fs, io,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};
use store::{
    Summary, Window,
    recording::{Limits, Writer},
};
use tempfile::TempDir;

const SECONDS: u64 = 160;

/// Each file's name and bytes, the oldest first. A block holds a second, as a live run's does.
static FILES: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
    let folder = TempDir::new().unwrap();
    let limits = Limits { file_bytes: 24 << 10, files: 100 };
    let mut writer = Writer::create(&folder.path().join("r"), limits).unwrap();
    run(SECONDS).chunk_by(|a, b| a.time == b.time).for_each(|second| writer.write(second).unwrap());
    writer.finish().unwrap();
    let names = (1..folder.path().read_dir().unwrap().count()).map(|it| format!("r.{it}"));
    let names = names.chain(["r".into()]);
    let files =
        Vec::from_iter(names.map(|it| (it.clone(), fs::read(folder.path().join(it)).unwrap())));
    assert!(files.len() >= 3, "{} files", files.len());
    files
});

/// The recording, after `harm` to its files' bytes. An empty one is left out.
fn harmed(harm: impl FnOnce(&mut [Vec<u8>])) -> (TempDir, PathBuf) {
    let (folder, mut files) =
        (TempDir::new().unwrap(), Vec::from_iter(FILES.iter().map(|it| it.1.clone())));
    harm(&mut files);
    for ((name, _), bytes) in FILES.iter().zip(files).filter(|(_, bytes)| !bytes.is_empty()) {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    let newest = folder.path().join("r");
    (folder, newest)
}

fn spoil(bytes: &mut [u8], place: usize) {
    bytes[place..].iter_mut().take(8).for_each(|byte| *byte ^= 0xa5);
}

fn summary(file: &Path) -> Summary {
    history_of(file, Window::WHOLE).summary()
}

/// Each second has one pause, and adds 1,000 to each total. Returns the gaps.
fn check(harm: impl FnOnce(&mut [Vec<u8>])) -> Vec<Gap> {
    let summary = summary(&harmed(harm).1);
    let (seen, gaps) = (summary.statistics.pauses.unwrap().count, &summary.gaps);
    assert_eq!(summary.observed_ns, seen * 1_000_000_000, "{gaps:?}");
    let totals = [summary.allocated_bytes, summary.promoted_bytes, summary.gc_threads_cpu_ns];
    for total in totals.map(Option::unwrap) {
        assert_eq!(total.total, 1000 * seen, "{gaps:?}");
        assert!(total.per_second.is_none_or(|rate| rate == 1000.0), "{total:?}, {gaps:?}");
    }
    assert_eq!(summary.lost.gaps, gaps.len() as u64);
    for gap in gaps {
        let seconds = gap.until.map(|until| until.duration_since(gap.since).as_secs() as u64);
        assert_eq!(gap.pauses, seconds);
    }
    let known = gaps.last().filter(|gap| gap.until.is_none()).map_or(time(SECONDS), |it| it.since);
    assert_eq!(time(seen + summary.lost.pauses), known, "{gaps:?}");
    assert_eq!(render(&summary).contains("the recording lacks"), !gaps.is_empty());
    summary.gaps
}

#[test]
fn damage_costs_only_the_rest_of_its_section() {
    assert_eq!(check(|_| {}), []);
    for file in 0..FILES.len() {
        let lost = |harm: &dyn Fn(&mut Vec<u8>)| {
            let [gap] = check(|files| harm(&mut files[file]))[..] else { panic!() };
            gap.pauses
        };
        // In its first block, and in one further on.
        let lost_pauses =
            [60, FILES[file].1.len() / 2].map(|at| lost(&|it| spoil(it, at)).unwrap());
        if let Some(in_file) = lost(&|it| it.fill(0)).filter(|_| file < FILES.len() - 1) {
            assert!(lost_pauses[0] < in_file, "{lost_pauses:?} of {in_file} in file {file}");
        }
    }
}

#[test]
fn a_damaged_header_costs_nothing() {
    for (file, place) in (0..FILES.len()).flat_map(|file| [0, 8, 16, 24].map(|it| (file, it))) {
        assert_eq!(check(|files| spoil(&mut files[file], place)), [], "at {place} of file {file}");
    }
}

#[test]
fn a_file_that_is_missing_cut_short_or_overwritten_leaves_a_gap() {
    let last = FILES.len() - 1;
    let harms: [fn(&mut Vec<u8>); 3] =
        [Vec::clear, |it| it.truncate(it.len() / 2), |it| it.fill(0)];
    for (number, harm) in harms.into_iter().enumerate() {
        // With no oldest file at all, it is as rotation leaves it.
        for file in [0, 1, last].into_iter().filter(|&file| (file, number) != (0, 0)) {
            let [gap] = check(|files| harm(&mut files[file]))[..] else { panic!() };
            assert_eq!(gap.until.is_none(), file == last, "harm {number} to file {file}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn every_pause_is_read_or_counted_wherever_the_damage(places in vec(any::<(Index, Index)>(), 1..5)) {
        check(|files| {
            for (file, place) in places {
                let file = file.get_mut(files);
                let place = place.index(file.len());
                spoil(file, place);
            }
        });
    }
}

#[test]
fn a_gap_shows_in_the_api_the_metrics_the_terminal_and_the_report() {
    let (folder, file) = harmed(|files| spoil(&mut files[1], 5000));
    let [Gap { since, until: Some(until), pauses: Some(pauses) }] = summary(&file).gaps[..] else {
        panic!()
    };
    let agent = replay(&file, PID);
    let (jvm, metrics) = (agent.jvm(), agent.get("/metrics").body);
    assert_eq!(jvm["gaps"], json!([{ "since": since, "until": until, "pauses": pauses }]));
    assert_eq!([&jvm["lost"]["pauses"], &jvm["lost"]["gaps"]], [pauses, 1]);
    for (name, value) in [
        ("agent_pauses_lost_total", pauses),
        ("agent_recording_gaps_total", 1),
        ("agent_recording_gap_seconds_total", pauses),
        ("jvm_memory_allocated_bytes_total", 1000 * (SECONDS - pauses)),
    ] {
        assert_eq!(metrics::metric(&metrics, name, &[]), Some(value as f64), "{name}");
    }
    let words = format!("the recording lacks {pauses}.0 s from {since:.0}, with {pauses} pauses");
    assert!(agent.stderr().contains(&words), "{}", agent.stderr());
    output_of(Command::new(AGENT).arg("report").arg(&file));
    // Its data is the one run of base64 that begins as gzip does.
    let html = fs::read_to_string(folder.path().join("r.html")).unwrap();
    let data = html[html.find(">H4sI").unwrap() + 1..].split('<').next().unwrap();
    let data = io::read_to_string(GzDecoder::new(&STANDARD.decode(data).unwrap()[..])).unwrap();
    assert!(data.contains(&words) && data.contains(&format!(r#"\"until\":\"{until}\""#)));
}

#[test]
fn damage_in_version_1_is_a_gap_whose_pauses_are_not_known() {
    let (folder, mut bytes) = (TempDir::new().unwrap(), fs::read(sample(1, "gcr")).unwrap());
    let middle = bytes.len() / 2;
    spoil(&mut bytes, middle);
    fs::write(folder.path().join("r"), bytes).unwrap();
    let summary = summary(&folder.path().join("r"));
    assert!(matches!(summary.gaps[..], [Gap { until: None, pauses: None, .. }]));
    assert_eq!(summary.lost.gaps, 1);
    assert!(render(&summary).contains("an unknown number of pauses"));
}
