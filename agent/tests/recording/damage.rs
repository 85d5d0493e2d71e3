//! Files that are cut short or damaged give their events up to there, none that is wrong, and say so.

use super::{ROOMY, events::run, json, play, seeded};
use proptest::{prelude::*, sample::Index};
use serde_json::Value;
use std::{fs, sync::LazyLock};
use store::recording::Writer;
use tempfile::{NamedTempFile, TempDir};

struct Whole {
    bytes: Vec<u8>,
    events: Vec<Value>,
    /// Where each event's block ends.
    ends: Vec<usize>,
}

static WHOLE: LazyLock<Whole> = LazyLock::new(|| {
    let (folder, events) = (TempDir::new().unwrap(), run(1));
    let path = folder.path().join("r");
    let mut writer = Writer::create(&path, ROOMY).unwrap();
    let ends = Vec::from_iter(events.chunks(1).map(|event| {
        writer.write(event).unwrap();
        path.metadata().unwrap().len() as usize
    }));
    writer.finish().unwrap();
    Whole { bytes: fs::read(path).unwrap(), events: json(&events), ends }
});

/// Asserts that the blocks before `spoilt_from` are read, and returns how many more events were
/// and what is said.
fn opens_up_to(bytes: &[u8], spoilt_from: usize) -> (usize, String) {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let whole = WHOLE.ends.partition_point(|&end| end <= spoilt_from);
    let (events, notes) = match play(file.path()) {
        Err(why) if whole == 0 => return (0, format!("{why:#}")),
        played => played.unwrap(),
    };
    let events = json(&events);
    assert_eq!(events[..whole], WHOLE.events[..whole], "from byte {spoilt_from}");
    // The reader tells of a gap with these two.
    let later = events[whole..].iter().filter(|it| it["type"] != "gap" && it["type"] != "loss");
    let mut written = WHOLE.events[whole..].iter();
    for event in later.clone() {
        assert!(written.any(|it| it == event), "{event} from byte {spoilt_from}");
    }
    (later.count(), notes)
}

#[test]
fn cut_at_every_byte() {
    for length in 1..WHOLE.bytes.len() {
        let (later, said) = opens_up_to(&WHOLE.bytes[..length], length);
        assert!(later == 0 && said.contains("is cut short"), "at {length}: {said}");
    }
}

#[test]
fn blocks_out_of_place_are_damage() {
    let (bytes, ends) = (&WHOLE.bytes, &WHOLE.ends);
    let (_, said) = opens_up_to(&[&bytes[..ends[3]], &bytes[ends[4]..]].concat(), ends[3]);
    assert!(said.contains(&format!("damaged at byte {}", ends[3])), "{said}");
    let (_, said) = opens_up_to(&bytes.repeat(2), bytes.len());
    assert!(said.contains(&format!("{} bytes after its end", bytes.len())), "{said}");
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn any_changed_byte_is_noticed(place: Index, change in 1..=255u8) {
        let mut bytes = WHOLE.bytes.clone();
        let place = place.index(bytes.len());
        bytes[place] ^= change;
        let (_, said) = opens_up_to(&bytes, place);
        prop_assert!(said.contains("damaged"), "{}", said);
    }
}
