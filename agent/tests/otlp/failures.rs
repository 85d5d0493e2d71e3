//! Receivers that are down, hang, refuse, or lack profiles.

use super::{
    INTERVAL, agent, assert_add_up_to, attach, log_of,
    receiver::{METRICS, PROFILES, Receiver},
    sample, send,
};
use crate::support::{Agent, Jdk, fails_with, metrics::metric, number, wait_for};
use axum::{http::StatusCode, response::IntoResponse};
use regex::Regex;
use rustix::process::Signal;
use socket2::{Domain, Socket, Type};
use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

const TIMEOUT: &str = "OTEL_EXPORTER_OTLP_TIMEOUT";
const SMALL: &[&str] = &["-XX:+UseSerialGC", "-Xmx64m"];

/// A port that is ours, and refuses connections until it listens.
fn bound() -> (Socket, String) {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap().as_socket().unwrap());
    (socket, url)
}

fn wait_for_a_queue(agent: &Agent, signal: &str) {
    wait_for("requests to queue up", || {
        let queued = metric(&agent.get("/metrics").body, "agent_otlp_queue_bytes", &[signal]);
        queued.filter(|&bytes| bytes > 0.0)
    });
}

#[test]
fn a_receiver_that_is_down_or_hangs_holds_nothing_up_and_its_loss_is_told() {
    let mut java = Jdk::release(17).start(SMALL);
    let loss = Regex::new(r"OTLP metrics: (\d+) of (\d+) requests were lost").unwrap();
    for hangs in [false, true] {
        let (socket, url) = bound();
        hangs.then(|| socket.listen(8).unwrap());
        let mut command = agent();
        // So an agent that waited for an answer would outlast the test's patience.
        command.env(INTERVAL, "1000").env(TIMEOUT, "3600000");
        let mut agent = attach(command, java.pid(), &["--otlp", &url]);
        wait_for_a_queue(&agent, "metrics");
        (0..3).for_each(|_| _ = java.ask("gc"));
        agent.process.signal(Signal::INT);
        agent.process.wait();
        let (log, report) = (agent.stderr(), agent.finish());
        assert_eq!(report.pauses("GenCollectFull").len(), 3);
        assert_eq!(number(&report.summary()["lost"]["handlers"]["otlp"]), 0);
        let loss = loss.captures(&log).unwrap_or_else(|| panic!("{log}"));
        assert!(loss[1] == loss[2] && loss[1].parse::<u32>().unwrap() >= 3, "{log}");
        let complaints = log.matches(&format!("{url}{METRICS} cannot be reached")).count();
        assert_eq!(complaints, usize::from(!hangs), "{log}");
    }
}

#[test]
fn what_waited_for_a_busy_receiver_arrives_once_and_in_order() {
    let is_busy = Arc::new(AtomicBool::new(true));
    let asked = is_busy.clone();
    let receiver = Receiver::refusing(move |_| {
        asked.load(Relaxed).then(|| StatusCode::SERVICE_UNAVAILABLE.into_response())
    });
    let (mut java, mut command) = (Jdk::release(17).start(SMALL), agent());
    command.env(INTERVAL, "1000");
    let (pid, agent) = (java.pid(), attach(command, java.pid(), &["--otlp", &receiver.url]));
    ["churn 100", "spin 1"].iter().for_each(|it| _ = java.ask(it));
    wait_for_a_queue(&agent, "metrics");
    agent.logged_after(&format!("{PROFILES} answers 503"));
    is_busy.store(false, Relaxed);
    wait_for("both to go on", || receiver.at(PROFILES).pop().and(receiver.at(METRICS).pop()));
    java.exit();
    let report = agent.finish();
    assert_add_up_to(&receiver.profiles(), report.summary());
    assert!(receiver.exports_of(pid).is_sorted_by(|a, b| a.time < b.time));
}

#[test]
fn a_receiver_without_profiles_still_gets_the_metrics() {
    let receiver = Receiver::refusing(|request| {
        (request.path != METRICS).then(|| StatusCode::NOT_FOUND.into_response())
    });
    let mut command = agent();
    command.arg("replay").arg(sample()).args(["--listen=0", "--otlp", &receiver.url]);
    let agent = Agent::run(command.env(INTERVAL, "1000"), 0);
    let (text, log) = (agent.get("/metrics").body, agent.stderr());
    let count = |labels: &[_]| metric(&text, "agent_otlp_requests_total", labels).unwrap();
    assert!(count(&["profiles", "not_found"]) > 1.0 && count(&["metrics", "sent"]) > 1.0);
    assert_eq!(count(&["metrics"]), receiver.at(METRICS).len() as f64);
    assert_eq!(log.matches("OTEL_PROFILES_EXPORTER=none").count(), 1, "{log}");
}

#[test]
fn a_replay_that_has_lost_anything_fails_and_says_why() {
    let (_socket, down) = bound();
    let words = ["Connection refused", "1 of 1 requests were lost", "did not get everything"];
    fails_with(send(&sample(), &down).env(TIMEOUT, "2500"), &words);

    let protobuf = [("content-type", "application/x-protobuf")];
    for (status, body, words) in [
        (200, &b"\x0a\x0b\x08\x03\x12\x07too old"[..], "has rejected 3 items (too old)"),
        (400, b"\x08\x03\x12\x07too\x1bbig", "answers 400 Bad Request (too\u{fffd}big)"),
        (404, b"\xff\xff", "answers 404 Not Found;"),
    ] {
        let status = StatusCode::from_u16(status).unwrap();
        let receiver = Receiver::refusing(move |_| Some((status, protobuf, body).into_response()));
        fails_with(&mut send(&sample(), &receiver.url), &[words, "did not get everything"]);
    }
    let endless = Receiver::refusing(|_| Some(vec![0xff_u8; 4 << 20].into_response()));
    assert!(log_of(&mut send(&sample(), &endless.url)).contains("all 1 requests were sent"));
}
