//! Files with good checksums and bad contents, made from the format's description.

use super::{events, play, replay, seeded, write_at_once};
use crate::support::*;
use proptest::{collection::vec, prelude::*, sample::Index};
use serde_json::{Value, json};
use std::{fs, io::Read, process::Command, sync::LazyLock};
use store::{Observatory, recording::play_records};
use tempfile::{NamedTempFile, TempDir};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

type Records = Vec<(u8, Value)>;

static RECORDS: LazyLock<Records> = LazyLock::new(|| {
    let folder = TempDir::new().unwrap();
    write_at_once(&folder.path().join("r"), &events::run(12));
    let (stream, mut records) = (unpack(&fs::read(folder.path().join("r")).unwrap()), Vec::new());
    let mut rest = &stream[..];
    while let Some((&class, more)) = rest.split_first() {
        let (body, more) = more[4..].split_at(length(more));
        records.push((class, rmp_serde::from_slice(body).unwrap()));
        rest = more;
    }
    // They are packed again as one section.
    records.retain(|(_, record)| record != "section_end");
    records
});

fn length(bytes: &[u8]) -> usize {
    u32::from_le_bytes(bytes[..4].try_into().unwrap()) as usize
}

pub fn unpack(file: &[u8]) -> Vec<u8> {
    let (mut rest, mut packed, mut stream) = (&file[32..], Vec::new(), Vec::new());
    while !rest.is_empty() {
        let (body, more) = rest[16..].split_at(length(rest));
        packed.extend(body);
        rest = more;
    }
    zstd::Decoder::new(&packed[..]).unwrap().read_to_end(&mut stream).unwrap();
    stream
}

fn stream(records: &Records) -> Vec<u8> {
    let framed = records.iter().flat_map(|(class, record)| {
        let body = rmp_serde::to_vec(record).unwrap();
        [vec![*class], (body.len() as u32).to_le_bytes().into(), body].concat()
    });
    framed.collect()
}

fn file(stream: &[u8]) -> NamedTempFile {
    let header = [&b"\x89GCOBS\r\n\x01\0\0\0\x01\0\0\0"[..], &7u64.to_le_bytes()].concat();
    let body = zstd::encode_all(stream, 1).unwrap();
    let length = body.len() as u32;
    let file = NamedTempFile::new().unwrap();
    let parts: [&[u8]; 6] = [
        &header,
        &xxh3_64(&header).to_le_bytes(),
        &length.to_le_bytes(),
        &(!length).to_le_bytes(),
        &xxh3_64_with_seed(&body, 7).to_le_bytes(),
        &body,
    ];
    fs::write(&file, parts.concat()).unwrap();
    file
}

/// Calls `change` on every value, with the name of the field that it is in.
fn changed(change: &dyn Fn(&str, &mut Value)) -> Records {
    fn visit(name: &str, value: &mut Value, change: &dyn Fn(&str, &mut Value)) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|it| visit(name, it, change)),
            Value::Object(fields) => fields.iter_mut().for_each(|(key, it)| visit(key, it, change)),
            _ => {}
        }
        change(name, value);
    }
    let mut records = RECORDS.clone();
    records.iter_mut().for_each(|(_, record)| visit("", record, change));
    records
}

#[test]
fn fields_that_a_later_release_adds_are_passed_over() {
    let records = changed(&|name, value| {
        if let (Value::Object(fields), false) =
            (value, ["", "estimated", "unavailable", "handlers", "parts"].contains(&name))
        {
            fields.insert("added_later".into(), json!({ "list": [1, "two"] }));
        }
    });
    let (read, notes) = play(file(&stream(&records)).path()).unwrap();
    assert_eq!((super::json(&read), &*notes), (super::json(&events::run(12)), ""));
}

#[test]
fn impossible_contents_are_refused_by_name() {
    let runs = |keep: u32, set: u32| json!({ "keep": [keep], "set": [set], "to": [1] });
    for (pointer, value, words) in [
        ("/stack", json!([]), "a stack has 0 frames"),
        ("/stack", json!(vec![0; 2000]), "a stack has 2000 frames"),
        ("/stack/0", json!(9999), "never stored"),
        ("/method/class", json!(9999), "never stored"),
        ("/sample/stack", json!(u32::MAX), "never stored"),
        ("/allocation_samples/samples/0", json!(i32::MIN), "never stored"),
        ("/allocation_samples/samples", json!(vec![0; 70_000]), "more than 65536 samples"),
        ("/lifetimes/live/is_old", json!([]), "differ in length"),
        ("/lifetimes/ages_ns", json!([]), "differ in number"),
        ("/lifetimes/time_ns", json!(i64::MIN), "between 1970 and 2200"),
        ("/tiles/space", json!(32), "more than 32 spaces"),
        ("/tiles/space", json!(1), "no tiles stored"),
        ("/tiles/columns/used_bytes", runs(0, u32::MAX), "more than 65536 tiles"),
        ("/tiles/columns/used_bytes", runs(9, 1), "the one before lacks"),
        ("/tiles/columns/used_bytes", runs(0, 1), "lists differ in length"),
        ("/tiles/columns/used_bytes/keep", json!([]), "incomplete"),
        ("/event/spaces/0/tiles/tile_bytes", json!(0), "tiles of 0 bytes"),
        ("/event/spaces/0/tiles/name", json!("Odd"), "other spaces than the first"),
        ("/event/spaces", json!([]), "no spaces"),
        ("/event/bytes_by_age", json!(vec![1; 65]), "longer than 64"),
        ("/event/bytes_by_age", json!(vec![1; 200_000]), "the limit is 131072"),
        ("/event/bytes_by_age", (0..100).fold(json!(1), |inner, _| json!([inner])), "depth"),
        ("/event/time", json!("9000-01-01T00:00:00Z"), "between 1970 and 2200"),
        ("/event/pid", json!(1), "not attached to"),
        ("/event/type", json!("\x1b[2J"), "unknown variant `\u{fffd}[2J`"),
    ] {
        let mut records = RECORDS.clone();
        *records.iter_mut().skip(1).find_map(|(_, it)| it.pointer_mut(pointer)).unwrap() = value;
        let (_, notes) = play(file(&stream(&records)).path()).unwrap();
        assert!(notes.contains(words), "{pointer}: {notes}");
    }
}

#[test]
fn endless_names_are_bounded() {
    let pause = RECORDS.iter().find(|(_, it)| it["event"]["type"] == "pause").unwrap();
    let pauses = (0..5000).map(|number| {
        let mut pause = pause.clone();
        pause.1["event"]["operation"] = number.to_string().into();
        pause
    });
    let records = RECORDS[..1].iter().cloned().chain(pauses).collect();
    let (read, notes) = play(file(&stream(&records)).path()).unwrap();
    assert!(read.len() < 4100 && notes.contains("more than 4096 names"), "{notes}");

    let name = stream(&vec![(1, json!({ "name": "n".repeat(1 << 20) }))]);
    let bomb = [stream(&RECORDS[..1].to_vec()), name.repeat(260)].concat();
    assert!(play(file(&bomb).path()).unwrap().1.contains("limit of 256 MiB"));
}

#[test]
fn no_text_can_steer_a_terminal() {
    let texts = ["name", "main", "jdk", "collector", "cause", "operation", "sites", "methods"];
    let records = changed(&|name, value| match value {
        Value::String(text) if texts.contains(&name) => {
            *text = format!("\x1b[2J\u{202e}\n{text}{}", "é".repeat(3000))
        }
        Value::Object(_) if name == "handlers" => *value = json!({ "\x1b[2J": 1 }),
        _ => {}
    });
    let (read, notes) = play(file(&stream(&records)).path()).unwrap();
    assert_eq!((read.len(), &*notes), (events::run(12).len(), ""));
    let shown = serde_json::to_string(&read).unwrap();
    assert!(shown.contains("\u{fffd}[2J\u{fffd}\u{fffd}a.B"));
    for bad in ["\\u001b", "\u{202e}", "\\n", &"é".repeat(2100)] {
        assert!(!shown.contains(bad), "{bad:?}");
    }
}

/// Sets every figure, but not what holds the file together. `pick` is given the field's name.
fn with_figures(pick: impl Fn(&str) -> Option<u64>) -> Records {
    changed(&|name, value| {
        let is_figure = ["_ns", "bytes", "_objects"].iter().any(|end| name.ends_with(end))
            || ["count", "faults", "limit_millicores", "records", "output", "bytes_by_age"]
                .contains(&name)
            || ["address", "start", "mask"].contains(&name);
        match pick(name).filter(|_| value.is_number()) {
            Some(number) if ["survived", "id", "array_bytes", "instance_bytes"].contains(&name) => {
                *value = (number as u32).into()
            }
            Some(number) if name == "after_ns" => *value = (number as i64).into(),
            Some(number) if name == "tile_bytes" => *value = number.clamp(1, 1 << 30).into(),
            Some(number) if is_figure && name != "time_ns" => *value = number.into(),
            _ => {}
        }
    })
}

const ABSURD: [u64; 5] = [0, 1, u64::MAX / 2, u64::MAX / 2 + 1, u64::MAX];

#[test]
fn absurd_figures_and_times_break_no_output() {
    for (number, year) in [(0, "2027"), (u64::MAX, "2027"), (u64::MAX / 2, "1970"), (1, "2199")] {
        let mut records = with_figures(|_| Some(number));
        for (_, record) in records.iter_mut().step_by(2) {
            if let Some(time) = record.pointer_mut("/event/time") {
                *time = time.as_str().unwrap().replace("2027", year).into();
            }
        }
        let file = file(&stream(&records));
        let agent = replay(file.path(), events::PID);
        assert_eq!(agent.jvm()["pauses"]["count"], 12, "{}", agent.stderr());
        let routes = "pauses sites methods findings heap heap?frame=3 frames timeline census?tiles=true \
                      profiles/cpu.pprof profiles/live.folded";
        for route in routes.split(' ').map(|it| agent.route(it)).chain(["/metrics".into()]) {
            assert_eq!(agent.get_bytes(&route).0, 200, "{route}: {}", agent.stderr());
        }
        let folder = TempDir::new().unwrap();
        let mut report = Command::new(AGENT);
        output_of(report.arg("report").arg(file.path()).arg("-o").arg(folder.path().join("r")));
    }
}

fn analyse(stream: &[u8]) -> anyhow::Result<()> {
    let mut observatory = Observatory::for_replay();
    let outcome = play_records(stream, &mut observatory);
    for history in observatory.histories() {
        serde_json::to_string(&history.summary()).unwrap();
    }
    outcome
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn any_mix_of_absurd_figures_is_analysed(seed: u64, by_field: bool) {
        let draws = std::cell::Cell::new(seed);
        let records = with_figures(|name| {
            let seed = if by_field { seed } else { draws.replace(draws.get().wrapping_add(1)) };
            ABSURD.get(xxh3_64_with_seed(name.as_bytes(), seed) as usize % 8).copied()
        });
        analyse(&stream(&records)).unwrap();
    }

    #[test]
    fn changed_bytes_behind_good_checksums_cause_no_panic(changes in vec(any::<(Index, u8)>(), 1..4)) {
        let mut stream = stream(&RECORDS);
        changes.iter().for_each(|(place, byte)| *place.get_mut(&mut stream) = *byte);
        let _ = analyse(&stream);
    }
}
