//! A real recording in each version of the format. Once released, none is ever made again.

use super::{forged::unpack, json, play};
use crate::support::*;
use model::*;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};
use store::recording::VERSION;
use tempfile::TempDir;

pub fn sample(version: u32, extension: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recording/samples");
    folder.join(format!("v{version}.{extension}"))
}

fn expected(version: u32) -> Value {
    serde_json::from_slice(&fs::read(sample(version, "json")).unwrap()).unwrap()
}

/// For each kind of event and field in it: how many values there are, and a digest of them.
fn figures(events: &[Event]) -> BTreeMap<String, Value> {
    fn visit(path: String, value: &Value, into: &mut BTreeMap<String, Vec<String>>) {
        match value {
            Value::Array(items) => items.iter().for_each(|it| visit(path.clone(), it, into)),
            Value::Object(all) => {
                all.iter().for_each(|(key, it)| visit(format!("{path}.{key}"), it, into))
            }
            _ => into.entry(path).or_default().push(value.to_string()),
        }
    }
    let mut fields = BTreeMap::new();
    for event in json(events) {
        visit(event["type"].as_str().unwrap().into(), &event, &mut fields);
    }
    let digests = fields.into_iter().map(|(path, values)| {
        let digest = xxhash_rust::xxh3::xxh3_64(values.join("\n").as_bytes());
        (path, format!("{} values, {digest:016x}", values.len()).into())
    });
    digests.collect()
}

/// Serde lists an enum's variants when it meets another.
fn variants<T: DeserializeOwned>(unknown: Value) -> String {
    let error = serde_json::from_value::<T>(unknown).err().unwrap().to_string();
    error.split_once("expected ").unwrap().1.replace('`', "")
}

fn vocabulary() -> Value {
    json!({
        "type": variants::<What>(json!({ "type": "?" })),
        "trouble": variants::<Trouble>(json!({ "trouble": "?" })),
        "shortage": variants::<Shortage>("?".into()),
        "figure": variants::<Figure>("?".into()),
        "collection": variants::<CollectionKind>("?".into()),
        "cycle": variants::<CycleKind>("?".into()),
        "pool": variants::<Role>("?".into()),
        "ending": variants::<Ending>("?".into()),
        "thread": variants::<ThreadRole>("?".into()),
        "moment": variants::<Moment>("?".into()),
        "tile": variants::<TileKind>("?".into()),
        "part": variants::<Part>("?".into()),
        "how": variants::<How>("?".into()),
        "origin": variants::<settings::Origin>("?".into()),
        "value": variants::<settings::Value>(json!({ "kind": "?" })),
        "trigger": variants::<census::Trigger>("?".into()),
        "holder": variants::<census::HolderKind>("?".into()),
    })
}

const LIVE_BYTES: &str = "/allocation/live_bytes";

/// Figures that the live agent printed.
const SUMMARY: &[&str] = &[
    "/pid",
    "/jdk",
    "/collector",
    "/ended",
    "/observed_ns",
    "/pauses/count",
    "/pauses/total_ns",
    "/allocated_bytes/total",
    "/promoted_bytes/total",
    "/allocation/sampled_bytes",
    "/allocation/sites/0/site",
    LIVE_BYTES,
    "/cpu/samples",
    "/gathering/frames",
];

fn chosen(summary: &Value) -> Value {
    SUMMARY.iter().map(|&path| (path, summary.pointer(path).unwrap().clone())).collect()
}

fn heap_at_last_lifetimes(events: &[Event]) -> u64 {
    let last = events.iter().rposition(|it| it.what.kind() == Kind::Lifetimes).unwrap();
    let mut timeline = store::timeline::Timeline::new(events.len());
    events[..last].iter().for_each(|event| timeline.add(event));
    timeline.heap.last().unwrap().usage.used_bytes
}

#[test]
fn every_version_opens_whole() {
    for version in 1..=VERSION {
        let (file, expected) = (sample(version, "gcr"), expected(version));
        let (events, notes) = play(&file).unwrap();
        assert_eq!(notes, "");
        // Fields that have been added since are no matter.
        let found = figures(&events);
        for (field, figure) in expected["fields"].as_object().unwrap() {
            assert_eq!(found.get(field), Some(figure), "{field} in version {version}");
        }
        let mut summaries =
            [chosen(&super::replay(&file, events[0].pid).jvm()), expected["summary"].clone()];
        // Earlier agents let this estimate exceed the heap's use. Each object's weight is rounded.
        let [live, printed] = summaries.each_mut().map(|it| number(&it[LIVE_BYTES].take()));
        assert!(live.abs_diff(printed.min(heap_at_last_lifetimes(&events))) < 100, "{live}");
        assert_eq!(summaries[0], summaries[1]);
    }
}

#[test]
fn a_new_variant_takes_a_new_version() {
    assert_eq!(
        vocabulary(),
        expected(VERSION)["variants"],
        "a released agent cannot read these: raise VERSION, and make its sample (docs/recording.md)"
    );
}

#[test]
#[ignore = "writes the sample of the newest version"]
fn make_sample() {
    let flags = ["-XX:+UseG1GC", "-Xmx96m", "-Xms96m"];
    let (mut java, folder) = (Jdk::release(17).start(&flags), TempDir::new().unwrap());
    let file = folder.path().join("r");
    let flags = ["--json", "--alloc-interval=2m", "--record", file.to_str().unwrap()];
    let agent = Agent::spawn(java.pid(), &flags).ready();
    for command in ["churn 100", "retain 55", "gc", "safepoints 2"] {
        java.ask(command);
    }
    agent.until("sites", |sites| sites["bytes_by_age"].is_array());
    agent.until("census", |census| census["id"] == 1);
    agent.catch_up();
    java.exit();
    let summary = chosen(agent.finish().summary());

    let (bytes, (events, _)) = (fs::read(&file).unwrap(), play(&file).unwrap());
    // A JVM need not be in trouble, or have frames skipped. The made-up events spell out those fields.
    for &kind in Kind::ALL.iter().filter(|kind| ![Kind::Trouble, Kind::Gathering].contains(kind)) {
        assert!(events.iter().any(|event| event.what.kind() == kind), "no {kind:?}; try again");
    }
    assert!(bytes.len() < 100_000, "{} bytes; try again", bytes.len());
    let text = String::from_utf8_lossy(&unpack(&bytes)).into_owned();
    for private in ["/tmp", "/usr", "/home", "/root", "hunter2"] {
        assert!(!text.contains(private), "it tells of {private}");
    }
    let expected =
        json!({ "summary": summary, "variants": vocabulary(), "fields": figures(&events) });
    fs::write(sample(VERSION, "gcr"), bytes).unwrap();
    fs::write(sample(VERSION, "json"), format!("{expected:#}\n")).unwrap();
}
