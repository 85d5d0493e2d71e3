//! What is refused whoever asks, and how answers are packed.

use super::{get, replay};
use crate::support::{Agent, output_of, setting};
use flate2::read::GzDecoder;
use rustix::process::Signal;
use std::{
    io::{Read, Write},
    net::{Shutdown, TcpStream},
    process::Command,
};
use tempfile::TempDir;

/// Also the start of the routes about its JVM.
fn replayed() -> (Agent, String) {
    let agent = Agent::run(&mut replay(), 0);
    let jvm = format!("/api/v1/jvms/{}", agent.jvm()["pid"]);
    (agent, jvm)
}

#[test]
fn a_parameter_that_a_route_lacks_is_named_beside_those_that_it_has() {
    let (agent, jvm) = replayed();
    let routes = [
        ("/metrics", ""),
        ("/api/v1", ""),
        ("/api/v1/jvms", ""),
        ("pauses", "since=1h&until=0s&limit=1"),
        ("sites", "since=1h&until=0s&limit=1"),
        ("methods", "since=1h&until=0s&limit=1&order=total"),
        ("findings", ""),
        ("heap", "frame=1"),
        ("census", "id=1&base=1&take=no&wait=false&tiles=true&brief=false"),
        ("frames", "after=0&before=9&since=1h&until=0s&moments=timer&limit=1&pick=last"),
        ("timeline", "since=2020-01-01T00:00:00Z&until=2040-01-01T00:00:00Z&limit=9"),
        ("memory", "since=1h&until=0s&limit=9"),
        ("events", ""),
        ("diff", "base_since=1h&base_until=1ms&since=1ms&until=0s&format=text"),
        ("profiles/cpu.folded", "since=1h&until=0s&max_bytes=100"),
        ("profiles/cpu.pprof", "seconds=1"),
    ];
    for (route, all) in routes {
        let path = if route.starts_with('/') { route.into() } else { format!("{jvm}/{route}") };
        assert_eq!(get(&format!("{}{path}?{all}", agent.url()), &[]).status(), 200, "{route}");
        let names = Vec::from_iter(all.split('&').filter_map(|it| Some(it.split_once('=')?.0)));
        let names = match route {
            _ if all.is_empty() => "none".into(),
            // They cannot all be given at once.
            _ if route.starts_with("profiles") => "since, until, seconds, max_bytes".into(),
            _ => names.join(", "),
        };
        let refusal = agent.get_json(&format!("{path}?{all}&debug=1"));
        assert_eq!(
            refusal["error"],
            format!("there is no parameter `debug`; this route has {names}")
        );
        assert_eq!(agent.get(&format!("{path}?limt")).status, 400, "{route}");
    }
    // So that a new route cannot be left out above.
    for line in agent.get("/api/v1").body.lines().filter(|line| line.starts_with("/api")) {
        let route = line.split(' ').next().unwrap().trim_start_matches("/api/v1/jvms/{pid}/");
        assert!(routes.iter().any(|(tried, _)| tried.starts_with(route)), "{route}");
    }
    for (route, word) in [
        ("sites?since=soon", "an age such as 5m"),
        ("sites?since=1s&until=2s", "greater one first"),
        ("profiles/cpu.pprof?seconds=1&since=1s", "without since"),
        ("profiles/cpu.pprof?seconds=0", "from 1"),
        ("profiles/cpu.pprof?max_bytes=9", "folded"),
        ("diff", "two windows"),
        ("sites?limit=1&limit=2", "twice"),
        ("profiles/cpu.folded?max_bytes=1k", "whole"),
    ] {
        let answer = agent.get(&format!("{jvm}/{route}"));
        assert!(answer.status == 400 && answer.body.contains(word), "{}", answer.body);
    }
    // Probes and links add parameters of their own, and no answer depends on them.
    assert_eq!(["/?a=1", "/healthz?a=1", "/readyz?a=1"].map(|it| agent.get(it).status), [200; 3]);
}

#[test]
fn pprof_fetches_a_profile_by_its_address() {
    let ((agent, jvm), folder) = (replayed(), TempDir::new().unwrap());
    let mut pprof = Command::new(setting("TEST_PPROF"));
    pprof.env_clear().env("PPROF_TMPDIR", folder.path()).arg("-top");
    let top = output_of(pprof.arg(format!("{}{jvm}/profiles/allocation.pprof", agent.url())));
    assert!(top.contains("Type: alloc_space"), "{top}");
}

#[test]
fn answers_are_gzipped_once_for_whoever_accepts_that() {
    let (agent, jvm) = replayed();
    let about = ["frames", "heap", "sites", "profiles/cpu.folded"].map(|it| format!("{jvm}/{it}"));
    let zipped = |path: &str| get(&(agent.url() + path), &[("Accept-Encoding", "br, gzip")]);
    for path in about.iter().map(String::as_str).chain(["/metrics", "/api/v1/jvms"]) {
        let (answer, mut text) = (zipped(path), String::new());
        assert_eq!(answer.headers()["content-encoding"], "gzip", "{path}");
        GzDecoder::new(answer.into_body().into_reader()).read_to_string(&mut text).unwrap();
        // Rows of equal weight come in any order.
        assert_eq!(text.len(), agent.get(path).body.len(), "{path}");
    }
    let pprof = zipped(&format!("{jvm}/profiles/cpu.pprof"));
    assert!(!pprof.headers().contains_key("content-encoding"));
}

#[test]
fn a_client_that_ends_its_side_after_the_request_is_answered() {
    let (agent, _) = replayed();
    agent.process.signal(Signal::STOP);
    let mut socket = TcpStream::connect(&agent.url()["http://".len()..]).unwrap();
    socket.write_all(b"GET /api/v1/jvms HTTP/1.0\r\n\r\n").unwrap();
    socket.shutdown(Shutdown::Write).unwrap();
    agent.process.signal(Signal::CONT);
    let mut answer = String::new();
    socket.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.0 200") && answer.ends_with('}'), "{answer}");
}

#[test]
fn headers_have_room_for_the_longest_token_and_little_more() {
    let token = "a".repeat(4096);
    let agent = Agent::run(replay().env("AGENT_TOKEN", &token), 0);
    let status = |cookie_bytes| {
        let (bearer, cookie) = (format!("Bearer {token}"), "c".repeat(cookie_bytes));
        get(&agent.url(), &[("Authorization", &bearer), ("Cookie", &cookie)]).status()
    };
    assert_eq!([8 << 10, 13 << 10].map(status), [200, 431]);
}
