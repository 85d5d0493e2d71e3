//! Readers that stop reading, and never leave.

use super::{
    footprint::{Footprint, is_clear_of_jvms},
    gcspy,
    rig::{Target, assert_no_pause_is_lost, await_pauses, logged_pauses, quiet_jvm, seen_pauses},
};
use crate::support::{Agent, Report, isolated, number, output_of, wait_for};
use export::http::guard::MAX_CONNECTIONS;
use model::QUEUE_CAPACITY;
use rustix::process::Signal;
use socket2::{Domain, Socket, Type};
use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
    net::SocketAddr,
    process::Command,
    thread,
    time::{Duration, Instant},
};
use tempfile::TempDir;

const EVENT_STREAMS: usize = 32;

pub fn stalled(address: SocketAddr, request: &[u8]) -> Socket {
    let mut socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.set_recv_buffer_size(1024).unwrap();
    socket.connect(&address.into()).unwrap();
    socket.write_all(request).unwrap();
    socket
}

/// They take every place that there is.
fn stalled_clients(agent: &Agent) -> Vec<Socket> {
    let http = agent.url().strip_prefix("http://").unwrap().parse().unwrap();
    let gcspy = agent.logged_after("serving GCspy on ").parse().unwrap();
    let get = |path: &str| format!("GET {path} HTTP/1.1\r\nHost: {http}\r\n\r\n");
    // More answers than the kernel's buffers can take.
    let (events, scrapes) = (get(&agent.route("events")), get("/metrics").repeat(400));
    let requests =
        (0..MAX_CONNECTIONS).map(|nth| if nth < EVENT_STREAMS { &events } else { &scrapes });
    let visualisers = (0..4).map(|_| stalled(gcspy, &gcspy::greeting(false)));
    visualisers.chain(requests.map(|request| stalled(http, request.as_bytes()))).collect()
}

#[test]
fn http_event_stream_and_gcspy_clients_cost_no_pause_and_are_dropped() {
    let mut java = quiet_jvm(17, "-XX:+UseG1GC");
    let before = logged_pauses(&java);
    let agent = Target::One(java.pid()).attach(&["--json", "--gcspy", "0"]);
    let (baseline, began) = (Footprint::of(&agent), Instant::now());
    let _clients = stalled_clients(&agent);
    let descriptors = || Footprint::of(&agent).descriptors;
    wait_for("them to be let in", || (descriptors() > baseline.descriptors + 100).then_some(()));

    let mut peak = baseline.mebibytes;
    wait_for("every client to be dropped", || {
        java.ask("gc 2 10");
        let now = Footprint::of(&agent);
        peak = peak.max(now.mebibytes);
        (now.descriptors <= baseline.descriptors).then_some(())
    });
    let growth = peak - baseline.mebibytes;
    println!("all dropped in {:.0?}; memory grew by {growth:.1} MiB at most", began.elapsed());
    assert!(growth < 64.0);
    assert_eq!(agent.get("/healthz").status, 200);

    // Nobody is left for whom the JVM would have to be scanned.
    let frames = || number(&agent.jvm()["gathering"]["frames"]);
    wait_for("the frames to end", || {
        let earlier = frames();
        java.ask("gc 1");
        await_pauses(&agent, logged_pauses(&java) - before);
        thread::sleep(Duration::from_millis(200));
        (frames() == earlier).then_some(())
    });

    let _at_the_end = stalled_clients(&agent);
    let report = agent.interrupt();
    assert_eq!(seen_pauses(report.summary()), logged_pauses(&java) - before);
    assert_no_pause_is_lost(report.summary());
}

fn printing_to_pipe(target: Target) -> (Agent, File) {
    let folder = TempDir::new().unwrap();
    let pipe = folder.path().join("pipe");
    output_of(Command::new("mkfifo").arg(&pipe));
    // Opening either end waits for the other.
    let read_end = pipe.clone();
    let reader = thread::spawn(|| File::open(read_end).unwrap());
    (target.attach_printing_to(&pipe, &["--json"]), reader.join().unwrap())
}

#[test]
fn a_reader_of_standard_output_is_told_exactly_what_it_missed() {
    let mut java = quiet_jvm(21, "-XX:+UseSerialGC");
    let before = logged_pauses(&java);
    let (mut agent, reader) = printing_to_pipe(Target::One(java.pid()));
    let mut truth = 0;
    while truth < QUEUE_CAPACITY as u64 + 1000 {
        java.ask("safepoints 250");
        truth = logged_pauses(&java) - before;
        await_pauses(&agent, truth);
    }
    // It reads again only after the last event.
    agent.process.signal(Signal::INT);
    wait_for("the detach", || (agent.jvm()["ended"] == "stopped").then_some(()));
    let lines = BufReader::new(reader).lines();
    let report = Report(lines.map(|it| serde_json::from_str(&it.unwrap()).unwrap()).collect());
    assert!(agent.process.wait().success());

    let (summary, printed) = (report.summary(), report.of_type("pause").len() as u64);
    let missed = number(&summary["lost"]["handlers"]["output"]);
    println!("{printed} of {truth} pauses printed, and {missed} events counted as missed");
    assert_eq!(seen_pauses(summary), truth);
    assert!(printed < truth && truth <= printed + missed);
    assert_eq!(report.of_type("loss").last().unwrap()["handlers"]["output"], missed);
}

#[test]
fn a_reader_of_standard_output_keeps_nothing_of_an_ended_jvm_in_the_kernel() {
    isolated(|| {
        let mut java = quiet_jvm(21, "-XX:+UseSerialGC");
        let (agent, _reader) = printing_to_pipe(Target::All(java.pid()));
        wait_for("the attach", || (!agent.jvm().is_null()).then_some(()));
        // More lines than a pipe holds.
        java.ask("safepoints 1000 2000");
        assert!(!is_clear_of_jvms(&agent));
        drop(java);
        wait_for("the kernel to be clear", || is_clear_of_jvms(&agent).then_some(()));
    });
}
