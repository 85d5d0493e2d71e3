//! Reads the VM operations in the ring of recent events that the VM keeps for its crash reports.

use super::Spellings;
use crate::{Jvm, search};
use model::text::{Name, printable};
use process::Memory;

/// A record has its time in seconds, its thread, a pointer to its own text, and that text.
const RECORD_BYTES: usize = 280;
const TEXT: usize = 24;
/// A ring has 10 to 250 unless a diagnostic flag asks for more.
const MAX_RECORDS: u32 = 1024;

/// Times are on the VM's clock.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Operation {
    pub name: Name,
    /// From JDK 21 on.
    pub cause: Option<Name>,
    pub begin_ns: u64,
    pub end_ns: u64,
}

/// What has happened since a [`Place`].
#[derive(Default)]
pub struct News {
    /// Only those at a safepoint. Each spans its stop, the time to safepoint included.
    pub ended: Vec<Operation>,
    /// The ring has come round, so that there may have been more.
    pub has_gap: bool,
    pub place: Place,
}

#[derive(Clone, Default)]
pub struct Place {
    /// The time of the latest record of any kind, and that of the latest of an operation.
    pub latest_ns: u64,
    operation_ns: u64,
    pub running: Option<Operation>,
}

pub struct OperationLog {
    /// The address of the number of the next record.
    pub(super) index: u64,
    records: u64,
    length: u32,
}

impl OperationLog {
    /// Before JDK 17, operations share a ring with all other messages.
    pub fn find(jvm: &Jvm) -> Option<Self> {
        let named = |name: &str| search::among_statics(jvm, |log| Self::recognise(jvm, log, name));
        named("VM Operations").or_else(|| named("Events"))
    }

    /// After its names it has its length, index and count, and then its records.
    fn recognise(jvm: &Jvm, log: u64, name: &str) -> Option<Self> {
        let words = jvm.memory.first_words::<32>(log);
        jvm.image.has(words[0]).then_some(())?;
        let is_name = |&word: &u64| jvm.image.string(word).is_some_and(|it| &*it == name);
        let first = words.iter().position(is_name)? + 1;
        (first..first + 2).find_map(|at| {
            let (length, records) = (*words.get(at)? as u32, *words.get(at + 2)?);
            (1..=MAX_RECORDS).contains(&length).then_some(())?;
            let last = records.wrapping_add(u64::from(length - 1) * RECORD_BYTES as u64);
            let is_record = |it: u64| jvm.memory.field(it, 16).ok() == it.checked_add(TEXT as u64);
            let index = log.wrapping_add(8 * at as u64 + 4);
            (is_record(records) && is_record(last)).then_some(Self { index, records, length })
        })
    }

    pub fn read(&self, memory: &impl Memory, since: &Place, names: &mut Spellings) -> Option<News> {
        let mut ring = vec![0; self.length as usize * RECORD_BYTES];
        memory.read(self.records, &mut ring).ok()?;
        Some(parse(&ring, since, names))
    }
}

pub fn parse(ring: &[u8], since: &Place, names: &mut Spellings) -> News {
    let time = |record: &[u8]| (bytemuck::pod_read_unaligned::<f64>(&record[..8]) * 1e9) as u64;
    let records = ring.as_chunks::<RECORD_BYTES>().0.iter().map(|it| (time(it), &it[TEXT..]));
    // One that has never been written has no text, and any time.
    let mut records = Vec::from_iter(records.filter(|(_, text)| text[0] != 0));
    records.sort_by_key(|it| it.0);
    let is_full = records.len() == ring.len() / RECORD_BYTES;
    let has_gap = is_full && records.first().is_some_and(|it| it.0 > since.latest_ns);
    let (mut place, mut ended) = (since.clone(), Vec::new());
    place.latest_ns = records.last().map_or(since.latest_ns, |it| it.0);
    place.running.take_if(|_| has_gap);
    for (time_ns, text) in records.into_iter().filter(|it| it.0 > since.operation_ns) {
        let text = printable(text);
        let Some((name, cause, is_end)) = at_safepoint(&text) else { continue };
        let name = names.of(&as_logged(name)).unwrap_or_else(|| "unknown".into());
        place.operation_ns = time_ns;
        if is_end {
            ended.extend(place.running.take().map(|it| Operation { end_ns: time_ns, ..it }));
        } else {
            let cause = cause.and_then(|it| names.cause(it));
            place.running = Some(Operation { name, cause, begin_ns: time_ns, end_ns: u64::MAX });
        }
    }
    News { ended, has_gap, place }
}

/// The name and cause in a line such as `Executing safepoint VM operation: NAME (CAUSE) done`, and
/// whether it tells of the end.
fn at_safepoint(text: &str) -> Option<(&str, Option<&str>, bool)> {
    let (sort, rest) = text.strip_prefix("Executing ")?.split_once("VM operation: ")?;
    let (rest, is_end) = rest.strip_suffix(" done").map_or((rest, false), |it| (it, true));
    let (name, cause) = match rest.split_once(" (") {
        Some((name, cause)) => (name, cause.strip_suffix(')')),
        None => (rest, None),
    };
    // Older JDKs do not say which need no safepoint.
    let stops_nobody = name.starts_with("Handshake") && name != "HandshakeFallback"
        || name.contains("Rendezvous")
        || name.contains("MarkFlush");
    (sort == "safepoint " || sort.is_empty() && !stops_nobody).then_some((name, cause, is_end))
}

/// Shenandoah describes its operations here, and elsewhere the VM gives their names.
fn as_logged(name: &str) -> String {
    let shorter = [
        (" and ", ""),
        ("Marking", "Mark"),
        ("Evacuation", "Evac"),
        ("References", "Refs"),
        (" ", ""),
    ];
    match name.starts_with("Shenandoah ") {
        true => shorter.iter().fold(name.into(), |name, (from, to)| name.replace(from, to)),
        false => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ring(records: &[(f64, &str)]) -> Vec<u8> {
        let record = |&(seconds, text): &(f64, &str)| {
            let mut bytes = [&seconds.to_le_bytes()[..], &[0; 16], text.as_bytes()].concat();
            bytes.resize(RECORD_BYTES, 0);
            bytes
        };
        records.iter().flat_map(record).collect()
    }

    #[test]
    fn only_the_outermost_operation_at_a_safepoint_counts() {
        for (text, expected) in [
            ("Executing VM operation: RevokeBias", Some(("RevokeBias", None, false))),
            ("Executing VM operation: HandshakeAllThreads done", None),
            ("Executing nested VM operation: Verify", None),
            ("Executing non-safepoint VM operation: Other (Why)", None),
            ("loading class Executing VM operation: A", None),
            (
                "Executing safepoint VM operation: G1CollectFull (System.gc()) done",
                Some(("G1CollectFull", Some("System.gc()"), true)),
            ),
        ] {
            assert_eq!(at_safepoint(text), expected, "{text}");
        }
    }

    #[test]
    fn each_operation_comes_once_and_a_ring_that_has_come_round_is_a_gap() {
        let (begin, end) = ("Executing VM operation: A", "Executing VM operation: A done");
        let names = &mut Spellings::default();
        let first = parse(
            &ring(&[(1., begin), (2., end), (3., begin), (0., "")]),
            &Place::default(),
            names,
        );
        assert_eq!((first.ended.len(), first.has_gap), (1, false));
        let second =
            parse(&ring(&[(5., "x"), (2., end), (3., begin), (4., end)]), &first.place, names);
        let spans = Vec::from_iter(second.ended.iter().map(|it| (it.begin_ns, it.end_ns)));
        assert_eq!((spans, second.has_gap), (vec![(3_000_000_000, 4_000_000_000)], false));
        let third =
            parse(&ring(&[(9., "x"), (6., end), (7., "y"), (8., "z")]), &second.place, names);
        assert_eq!((third.ended.len(), third.has_gap), (0, true));
    }
}
