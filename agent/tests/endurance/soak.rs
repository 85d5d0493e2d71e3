//! A long run with everything on.

use super::{
    footprint::{Footprint, Series},
    gcspy::Client,
    rig::{Target, assert_no_pause_is_lost, replayed, seen_pauses, size},
};
use crate::support::{Agent, Jdk, number};
use std::{
    fs::{self, DirEntry},
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    thread,
    time::{Duration, Instant},
};
use tempfile::TempDir;

const STEPS: u32 = 30;
const FULL_SECONDS: u64 = 1800;
const PAGE_ROUTES: [&str; 9] = [
    "frames?pick=last&limit=20",
    "heap",
    "timeline",
    "pauses?limit=100",
    "findings",
    "sites",
    "methods",
    "profiles/allocation.folded",
    "profiles/cpu.pprof",
];

#[test]
fn no_thread_is_gained_and_memory_grows_by_at_most_2_mib() {
    let mut java = Jdk::release(17).start_main("Endure", &["-Xmx256m", "-XX:+UseG1GC"]);
    let folder = TempDir::new().unwrap();
    let (file, folder) = (folder.path().join("run.gcr"), folder.path().to_str().unwrap());
    let record = ["--record", file.to_str().unwrap(), "--record-limit=64k", "--record-files=2"];
    let others = ["--json", "--gcspy", "0", "--profile-dir", folder];
    let agent = Target::One(java.pid()).attach(&[&record[..], &others].concat());
    for load in ["compute", "threads", "reloads"] {
        java.ask(&format!("start {load}"));
    }

    let (seconds, began, mut series) = (size(20, FULL_SECONDS), Instant::now(), Series::default());
    let (step, mut visits) = (Duration::from_secs(seconds) / STEPS, 0);
    for steps in 1..=STEPS {
        while let Some(left) = (step * steps).checked_sub(began.elapsed()) {
            visit(&agent);
            visits += 1;
            thread::sleep(left.min(Duration::from_millis(500)));
        }
        let now = Footprint::of(&agent);
        println!("{:5} s: {now}", began.elapsed().as_secs());
        series.0.push(now);
    }
    let per_hour = series.slope() * 3600.0 / step.as_secs_f64();
    println!("{visits} visits; after the warm-up, the slope is {per_hour:+.2} MiB an hour");
    // A short run ends while the history is still filling, so it shows a pace and not a ceiling.
    series.assert_memory_grows_by_at_most(2.0);
    // A client's socket may not be closed yet, and the allocation probes go on and off.
    assert!(series.growth(|it| it.descriptors as f64) <= 3.0);
    assert_eq!(series.lasting_threads(), 0);
    assert!(series.growth(|it| it.map_entries as f64) <= 64.0);

    let report = agent.interrupt();
    let summary = report.summary();
    let (samples, frames) = (&summary["allocation"]["samples"], &summary["gathering"]["frames"]);
    let (pauses, lost) = (seen_pauses(summary), &summary["lost"]);
    println!("{pauses} pauses, {samples} samples, {frames} frames; lost: {lost}");
    assert!(pauses > 0 && number(samples) > 0 && number(frames) > 0);
    assert_no_pause_is_lost(summary);
    assert_eq!(replayed(&file)["ended"], "stopped");
    assert!(fs::read_dir(folder).unwrap().flatten().filter(is_recording).count() <= 2);
}

fn is_recording(file: &DirEntry) -> bool {
    file.file_name().to_string_lossy().starts_with("run.gcr")
}

/// A scrape, all that the page asks for, and a GCspy client; each comes and leaves.
fn visit(agent: &Agent) {
    let routes = PAGE_ROUTES.map(|below| agent.route(below));
    for path in ["/metrics", "/", "/api/v1/jvms"].into_iter().chain(routes.iter().map(|it| &**it)) {
        assert_eq!(agent.get_bytes(path).0, 200, "{path}");
    }
    let address = agent.url().replace("http://", "");
    let mut events = TcpStream::connect(&address).unwrap();
    events.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    write!(events, "GET {} HTTP/1.1\r\nHost: {address}\r\n\r\n", agent.route("events")).unwrap();
    Client::connect(agent.logged_after("serving GCspy on ").parse().unwrap(), false).event();
    assert!(BufReader::new(events).lines().any(|line| line.unwrap().starts_with("data:")));
}
