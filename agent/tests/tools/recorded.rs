//! `agent export`, and runs that are made up. Nothing here needs root.

use super::{
    export,
    jfr::{Totals, check_against_summary},
};
use crate::{
    history::made_up::{self, MIB, event},
    recording::sample::sample,
    support::{AGENT, Agent, Jdk, fails_with, log, number, output_of, wait_for},
};
use export::transcript::{Format, Transcript};
use jiff::Timestamp;
use model::*;
use serde_json::Value;
use std::{fs, path::Path, process::Command};
use store::recording::VERSION;
use tempfile::TempDir;

fn summary(recording: &Path, flags: &[&str]) -> Value {
    let printed =
        output_of(Command::new(AGENT).arg("report").arg(recording).arg("--json").args(flags));
    serde_json::from_str(&printed).unwrap()
}

/// What each event brought, and then the end.
fn transcribe(format: Format, events: &[Event]) -> Vec<Vec<u8>> {
    let mut transcript = Transcript::new(format);
    let mut parts = vec![Vec::new(); events.len() + 1];
    events.iter().zip(&mut parts).for_each(|(event, out)| transcript.add(event, out));
    transcript.finish(&mut parts[events.len()]);
    parts
}

/// Without decorators and safepoints.
fn gc_lines(events: &[Event]) -> Vec<String> {
    let log = String::from_utf8(transcribe(Format::GcLog, events).concat()).unwrap();
    let lines = log.lines().filter(|line| !line.contains("[safepoint]"));
    lines.map(|line| line.split_once("] ").unwrap().1.into()).collect()
}

fn attached(collector: &str, unavailable: &[Figure]) -> Event {
    let unavailable = unavailable.iter().map(|&it| (it, "it is stripped".into())).collect();
    event(
        0.0,
        What::Attached(Vm { collector: collector.into(), unavailable, ..Vm::default() }.into()),
    )
}

/// A millisecond long, with no id, cause or sizes.
fn bare(
    seconds: f64,
    operation: &str,
    kind: CollectionKind,
    to_safepoint_ns: Option<u64>,
) -> Event {
    let (collector, pools, duration_ns) = ("any".into(), [].into(), 1_000_000);
    let collection = Collection {
        id: None,
        kind,
        starts_cycle: false,
        collector,
        cause: None,
        duration_ns,
        pools,
    };
    event(
        seconds,
        What::Pause(Pause::new(duration_ns, to_safepoint_ns, operation.into(), vec![collection])),
    )
}

#[test]
fn every_version_is_exported_with_its_totals() {
    for version in 1..=VERSION {
        let (recording, folder) = (sample(version, "gcr"), TempDir::new().unwrap());
        let whole = summary(&recording, &[]);
        let flight = export(&recording, &folder, "r.jfr", &["--format=jfr"]);
        check_against_summary(&Totals::of(Jdk::release(17), &flight), &whole);
        let log =
            fs::read_to_string(export(&recording, &folder, "r.log", &["--format=gc-log"])).unwrap();
        assert_eq!(log::safepoints(&log).len() as u64, number(&whole["pauses"]["count"]));
        assert!(log.contains("Pause Full (System.gc()) "), "{log}");
    }
}

#[test]
fn a_window_and_a_replay_have_their_own_pauses() {
    let (recording, folder) = (sample(4, "gcr"), TempDir::new().unwrap());
    let whole =
        fs::read_to_string(export(&recording, &folder, "all", &["--format=gc-log"])).unwrap();
    let begins = Vec::from_iter(whole.lines().filter(|line| line.contains("Entering")));
    let middle: Timestamp =
        begins[begins.len() / 2][1..].split(']').next().unwrap().parse().unwrap();
    let counts = ["--since", "--until"].map(|flag| {
        let window = format!("{flag}={middle}");
        let part = export(&recording, &folder, flag, &["--format=gc-log", &window]);
        let count = log::safepoints(&fs::read_to_string(part).unwrap()).len();
        assert_eq!(count as u64, number(&summary(&recording, &[&window])["pauses"]["count"]));
        count
    });
    assert!(counts[0] > 0 && counts[1] > 0 && counts[0] + counts[1] == begins.len(), "{counts:?}");

    let (mut replay, log) = (Command::new(AGENT), folder.path().join("replayed"));
    let agent = Agent::run(
        replay.arg("replay").arg(&recording).args(["--listen=0", "--gc-log"]).arg(&log),
        0,
    );
    wait_for("the replay", || agent.stderr().contains("serving http").then_some(()));
    assert_eq!(fs::read_to_string(log).unwrap(), whole);
}

#[test]
fn a_long_run_comes_in_small_chunks_that_each_jdk_reads() {
    // Twenty minutes, and each second new methods.
    let mut events = vec![made_up::attached()];
    for second in 1..=1200 {
        let stacks = [0, 1].map(|n| made_up::stack(&format!("a.C{second}x{n}")));
        events.extend(made_up::samples(second.into(), &stacks));
        events.push(made_up::pause(second.into(), 1000, MIB));
    }
    // Then more than a chunk's worth at one instant, and names that are no class's or method's.
    let long = "L".repeat(50_000);
    events.extend(
        (0..60).flat_map(|n| made_up::samples(1201.0, &[made_up::stack(&format!("{long}{n}"))])),
    );
    let odd = Method::new("[é\"".into(), "".into(), "(Lcut".into(), None, true);
    let frames =
        vec![Frame::new(odd.into(), None, None).into(), Mark::Vm.frame(), Mark::Truncated.frame()];
    events.extend(made_up::samples(1202.0, &[Stack::new(frames)]));

    let mut chunks = transcribe(Format::Jfr, &events);
    chunks.retain(|chunk| !chunk.is_empty());
    assert!(chunks.len() >= 22 && chunks.iter().all(|it| it.len() < 3 << 20), "{}", chunks.len());
    // Mission Control takes two that begin at once for copies, and skips one.
    assert!(chunks.iter().map(|chunk| &chunk[32..40]).is_sorted_by(|a, b| a < b));

    let folder = TempDir::new().unwrap();
    let [whole, last] = ["whole.jfr", "last.jfr"].map(|it| folder.path().join(it));
    fs::write(&whole, chunks.concat()).unwrap();
    fs::write(&last, chunks.last().unwrap()).unwrap();
    let weight = |event: &Event| match &event.what {
        What::AllocationSamples { samples } => samples.iter().map(|it| it.weight_bytes).sum(),
        _ => 0,
    };
    for jdk in [11, 17, 21, 25].map(Jdk::release) {
        let totals = Totals::of(jdk, &whole);
        assert_eq!(totals.get("jdk.GarbageCollection"), 1200);
        assert_eq!(totals.get("bytes"), events.iter().map(weight).sum::<u64>());
        assert_eq!(totals.get("jdk.ExecutionSample"), 2461);
        for second in [1, 61, 600, 1200] {
            assert_eq!(totals.get(&format!("ticks at Main.run:1;a.C{second}x1.run:1")), 1);
        }
        assert_eq!(totals.sum("ticks at [truncated];[vm];", ""), 1);
        let jfr = |flags: &[&str], file| output_of(jdk.tool("jfr").args(flags).arg(file));
        assert!(jfr(&["summary"], &whole).contains(&format!("Chunks: {}", chunks.len())));
        assert!(jfr(&["print"], &last).contains("[vm]()"));
        if jdk.feature >= 21 {
            assert!(jfr(&["view", "gc-pauses"], &whole).contains("Number of Pauses: 1"));
        }
    }
}

#[test]
fn what_was_not_observed_is_left_out_and_named() {
    let events = [
        attached("Serial", &[Figure::HeapPools]),
        bare(1.0, "unknown", CollectionKind::Young, None),
        event(2.0, What::Loss(Loss { pauses: 2, frames: 5, ..Loss::default() })),
        event(3.0, What::Loss(Loss { pauses: 2, frames: 6, ..Loss::default() })),
        bare(4.0, "unknown", CollectionKind::Full, None),
    ];
    let expected = [
        "Using Serial",
        "heap pools unavailable: it is stripped",
        "GC(0) Pause Young 1.000ms",
        "lost so far: 2 pauses",
        "GC(1) Pause Full 1.000ms",
    ];
    assert_eq!(gc_lines(&events), expected);
    assert!(
        !String::from_utf8(transcribe(Format::GcLog, &events).concat())
            .unwrap()
            .contains("Stopping")
    );

    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, transcribe(Format::Jfr, &events).concat()).unwrap();
    let totals = Totals::of(Jdk::release(17), file.path());
    let names = [
        "cause null",
        "jdk.GCHeapSummary",
        "jdk.SafepointBegin",
        "jdk.ExecuteVMOperation",
        "agent.Note",
    ];
    assert_eq!(names.map(|it| totals.get(it)), [2, 0, 0, 2, 2]);
}

#[test]
fn phases_that_share_an_operation_are_named_by_their_place_in_the_cycle() {
    let phase = |seconds| bare(seconds, "CGC_Operation", CollectionKind::Phase, Some(0));
    let (kind, collector, pools) = (CycleKind::Mark, "any".into(), [].into());
    let cycle = Cycle { id: None, kind, collector, cause: None, duration_ns: 9_000_000_000, pools };
    // The first is of a cycle that began before the attach, and the last of one that never ends.
    let events = [
        phase(1.0),
        phase(3.0),
        phase(4.0),
        phase(5.0),
        event(2.0, What::Cycle(cycle)),
        phase(20.0),
    ];
    let of =
        |collector| gc_lines(&[&[attached(collector, &[])], &events[..]].concat())[1..].join("; ");
    assert_eq!(
        of("G1"),
        "GC(1) Concurrent Cycle; GC(1) Pause Remark 1.000ms; GC(1) Pause Remark 1.000ms; \
         GC(1) Pause Cleanup 1.000ms; GC(1) Concurrent Cycle 9000.000ms"
    );
    assert_eq!(
        of("ZGC"),
        "GC(1) Garbage Collection; GC(1) Pause Mark Start 1.000ms; GC(1) Pause Mark End 1.000ms; \
         GC(1) Pause Relocate Start 1.000ms; GC(1) Garbage Collection"
    );

    // Polling may tell of a cycle's end only after the next one's first phase.
    let start = |seconds| bare(seconds, "ZMarkStart", CollectionKind::Phase, None);
    let late = gc_lines(&[attached("ZGC", &[]), start(2.0), start(12.0), events[4].clone()]);
    let ids = Vec::from_iter(late[1..].iter().map(|line| &line[..5]));
    assert_eq!(ids, ["GC(0)", "GC(0)", "GC(0)", "GC(1)", "GC(1)"]);

    // None waits for ever.
    let waiting =
        [attached("G1", &[]), phase(1.0), made_up::allocated(30.0, 0), made_up::allocated(62.0, 0)];
    let written =
        Vec::from_iter(transcribe(Format::GcLog, &waiting).iter().map(|it| !it.is_empty()));
    assert_eq!(written, [true, false, false, true, false]);
}

#[test]
fn a_refused_export_says_why_and_leaves_all_as_it_was() {
    let folder = TempDir::new().unwrap();
    fs::copy(sample(4, "gcr"), folder.path().join("run.gcr")).unwrap();
    fs::write(folder.path().join("run.log"), "mine").unwrap();
    for (line, words) in [
        ("export run.gcr", &["--format"][..]),
        ("export run.gcr --format csv", &["gc-log", "jfr", "pprof"]),
        ("export run.gcr --format gc-log", &["run.log", "exists", "--output"]),
        ("export run.gcr --format jfr -o run.gcr", &["exists"]),
        ("export run.gcr --format jfr -o no/such", &["no/such"]),
        ("export run.gcr --format pprof -o no/such", &["no/such", "--output"]),
        ("export run.gcr --format jfr --profile cpu", &["--format pprof"]),
        ("export run.gcr --format pprof --profile heap", &["allocation", "live", "cpu"]),
        ("export run.gcr --format jfr --since 2100-01-01T00:00:00Z", &["run.gcr"]),
        ("export run.log --format jfr", &["run.log"]),
        ("export none.gcr --format jfr", &["none.gcr"]),
        ("replay run.gcr --jfr new --gc-log run.log", &["never overwritten", "--gc-log"]),
        ("replay run.gcr --gc-log new --jfr run.log", &["never overwritten", "--jfr"]),
    ] {
        fails_with(Command::new(AGENT).args(line.split(' ')).current_dir(&folder), words);
        assert_eq!(folder.path().read_dir().unwrap().count(), 2, "{line}");
    }
    assert_eq!(fs::read_to_string(folder.path().join("run.log")).unwrap(), "mine");
}
