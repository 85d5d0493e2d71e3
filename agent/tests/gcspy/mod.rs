//! The GCspy server, as the real binary runs it on real JVMs.

mod bench;
pub mod client;
mod parser;
mod protocol;

use crate::support::{AGENT, Agent, Java, Jdk, Owned, wait_for};
use client::*;
use export::gcspy::MAX_CLIENTS;
use regex::Regex;
use std::{fs, io::Write, net::SocketAddr, process::Command};

fn address_in(stderr: impl Fn() -> String) -> SocketAddr {
    wait_for("the GCspy address", || {
        stderr().split_once("serving GCspy on ")?.1.split_once('\n')?.0.parse().ok()
    })
}

/// Does not wait for the probes.
fn serve(java: &Java, arguments: &[&str]) -> (Agent, SocketAddr) {
    let agent = Agent::spawn(java.pid(), &[&["--json", "--gcspy", "0"], arguments].concat());
    let address = address_in(|| agent.stderr());
    (agent, address)
}

#[test]
fn g1_regions_by_kind_equal_the_jvms_log_and_a_paused_client_holds_nothing() {
    let flags = ["-XX:+UseG1GC", "-Xmx256m", "-Xms256m", "-Xmn32m", "-Xlog:gc+heap:stdout:none"];
    let mut java = Jdk::release(21).start(&flags);
    let (agent, address) = serve(&java, &[]);
    let mut client = Client::connect(address, true);
    assert_eq!(client.events, ["before collection", "after collection", "timer"]);
    assert!(client.name.starts_with(&format!("JVM {}, Workload: JDK 21", java.pid())));
    assert!(!client.general_info.contains("hunter2"));
    client.send_and_pause(&filters(&[ON, ON, OFF]));

    let earlier = java.log().len();
    java.ask("retain 10");
    let log = java.log().split_off(earlier);
    let lines = Regex::new(r"(Eden|Survivor|Old|Humongous) regions: (\d+)->(\d+)").unwrap();
    let lines = Vec::from_iter(lines.captures_iter(&log));
    assert!(!lines.is_empty(), "{log}");
    client.send(&[RESTART]);
    let mut sites = String::new();
    for collection in lines.chunks(4) {
        for moment in [BEFORE, AFTER] {
            assert_eq!(client.event().0, moment);
            let heap = &client.spaces[0];
            assert_eq!((heap.tile_names.len(), heap.stream("Used").max), (256, 1024));
            for line in collection {
                let count = heap.tiles_of_kind(&line[1].to_lowercase());
                assert_eq!(count.to_string(), line[2 + moment], "{}\n{}", &line[0], heap.info);
            }
            if heap.stream("Allocated").summary[0] > 0 {
                sites += &heap.info;
            }
        }
    }
    assert!(sites.contains("Workload.retain:"), "{sites}");
    java.exit();
    agent.finish();
    until_closed(&client.socket);
}

#[test]
fn serial_spaces_add_up_to_the_jvms_pools() {
    let mut java = Jdk::release(17).start(&["-XX:+UseSerialGC", "-Xms16m", "-Xmx256m"]);
    let (_agent, address) = serve(&java, &[]);
    let mut client = Client::connect(address, true);
    client.send_and_pause(&filters(&[OFF, ON, OFF]));
    java.ask("retain 40");
    java.ask("gc");
    let pools = java.ask("pools");
    let old = pools.iter().find_map(|pool| pool.strip_prefix("Tenured Gen|")).unwrap();
    let used: i32 = old.split('|').next().unwrap().parse().unwrap();
    assert!(used > 40 << 20);
    client.send(&[RESTART]);
    let is_last = |space: &Space| space.stream("Used").summary[0] == (used + 1023) / 1024;
    while !(client.event().0 == AFTER && client.spaces.iter().any(is_last)) {}
    assert!(client.spaces.iter().find(|it| is_last(it)).unwrap().tiles_of_kind("old") > 0);
}

#[test]
fn the_other_collectors_give_streams_that_the_visualiser_can_draw() {
    for collector in ["-XX:+UseParallelGC", "-XX:+UseShenandoahGC", "-XX:+UseZGC"] {
        let mut java = Jdk::release(25).start(&[collector, "-Xmx256m"]);
        let (_agent, address) = serve(&java, &[]);
        let mut client = Client::connect(address, false);
        java.ask("retain 20");
        let used_kib = |client: &Client| -> i32 {
            let heap = client.spaces.iter().filter(|space| space.streams.len() >= 4);
            heap.flat_map(|space| &space.stream("Used").values).sum()
        };
        wait_for(collector, || Some(client.event()).filter(|_| used_kib(&client) >= 20 << 10));
    }
}

#[test]
fn a_replay_says_to_each_client_what_the_live_agent_said() {
    let folder = tempfile::tempdir().unwrap();
    let (recording, log) = (folder.path().join("recording"), folder.path().join("log"));
    let mut java = Jdk::release(17).start(&["-XX:+UseG1GC", "-Xmx128m"]);
    let (agent, address) = serve(&java, &["--record", recording.to_str().unwrap()]);
    let next = |client: &mut Client| {
        let event = client.event();
        let streams = client.spaces.iter().flat_map(|space| &space.streams);
        (event, Vec::from_iter(streams.map(|stream| stream.values.clone())))
    };
    let mut client = Client::connect(address, false);
    java.ask("retain 10");
    java.ask("gc");
    let mut live = vec![next(&mut client)];
    while client.counts[AFTER] == 0 {
        live.push(next(&mut client));
    }
    agent.interrupt();

    let mut command = Command::new(AGENT);
    command.arg("replay").arg(&recording).args(["--listen", "0", "--gcspy", "0"]);
    let _replay = Owned::spawn(command.stderr(fs::File::create(&log).unwrap()));
    let address = address_in(|| fs::read_to_string(&log).unwrap());
    for _ in 0..2 {
        let mut client = Client::connect(address, false);
        assert!(client.general_info.contains("This is a recording."));
        let ((_, first), _) = live[0];
        (1..first).for_each(|frame| assert_eq!(client.event().1, frame));
        live.iter().for_each(|said| assert_eq!(&next(&mut client), said));
        while client.next() != Said::Shutdown {}
    }
}

#[test]
fn bad_silent_and_surplus_clients_are_dropped_with_a_reason_and_the_rest_go_on() {
    let java = Jdk::release(17).start(&["-XX:+UseG1GC", "-Xmx64m"]);
    let (agent, address) = serve(&java, &[]);
    let said = |words: &str| wait_for(words, || agent.stderr().contains(words).then_some(()));
    let mut good = Client::connect(address, false);

    for (bytes, why) in [
        (&b"GET / HTTP/1.1\r\n\r\n"[..], "the limit is 1024; this port speaks only GCspy"),
        (&framed(b"GCspy667\0\0\0\0\x01\0"), "not GCspy's greeting"),
    ] {
        assert_eq!(until_closed(&open(address, bytes)), 0);
        said(why);
    }
    for (bytes, why) in [
        (framed(&[PAUSE_REQ]), "lacks the marks"),
        (commands(&[8]), "command 8 is not one that a client may send"),
        (commands(&filters(&[ON])), "there are 1, for 3 events"),
        (commands(&filters(&[ON, ON, (true, 0, false, 0)])), "a period is less than 1"),
        (commands(&filters(&[ON, ON, (true, -1, false, 1)])), "a delay is negative"),
    ] {
        until_closed(&open(address, &[greeting(true), bytes].concat()));
        said(why);
    }

    let sockets = Vec::from_iter((2..MAX_CLIENTS).map(|_| open(address, &greeting(false))));
    let silent = open(address, &[]);
    assert_eq!(until_closed(&open(address, &[])), 0);
    said("refused: 16 are connected");
    let mut others = Vec::from_iter(sockets.into_iter().map(Client::introduced));
    others[0].socket.write_all(&commands(&[RESTART])[..6]).unwrap();
    others[1].send(&[SHUTDOWN_REQ]);
    while others[1].next() != Said::Shutdown {}
    until_closed(&others[0].socket);
    assert_eq!(until_closed(&silent), 0);
    said("it sent no whole message in 10s");

    let (_, latest) = Client::connect(address, false).event();
    for client in others[2..].iter_mut().chain([&mut good]) {
        while client.event().1 < latest {}
        assert_eq!(client.spaces[0].figure("missed by this client: "), 0);
    }
    agent.interrupt();
}

#[test]
fn the_object_streams_add_up_to_the_census() {
    let mut java = Jdk::release(21).start_main("Leaks", &["-XX:+UseG1GC", "-Xms128m", "-Xmx128m"]);
    java.ask("map 20000");
    java.ask("gc");
    let (agent, address) = serve(&java, &[]);
    let mut client = Client::connect(address, false);
    wait_for("a census", || {
        client.event();
        client.spaces[0].info.contains("Holder 1: static Leaks.SESSIONS\n").then_some(())
    });
    let (heap, census) = (&client.spaces[0], agent.get_json(&agent.route("census")));
    let sum = |name| heap.stream(name).values.iter().map(|&it| i64::from(it)).sum::<i64>();
    assert_eq!(sum("Objects"), census["objects"]);
    assert!(heap.info.contains("Class 1: long[]\n") && sum("References into it") > 10_000);
    let sizes = [
        ("Holder 1 (estimate)", &census["holders"][0]["retained_bytes"]),
        ("Class 1 (estimate)", &census["classes"][0]["bytes"]),
    ];
    for (stream, bytes) in sizes {
        let ratio = 1024.0 * sum(stream) as f64 / bytes.as_f64().unwrap();
        assert!((0.97..1.03).contains(&ratio), "{stream}: {ratio}");
    }
    assert!(heap.stream("Arrays").values.iter().any(|it| (80..100).contains(it)));
}
