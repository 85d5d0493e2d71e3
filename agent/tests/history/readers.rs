//! No reader holds up a JVM's events, or the answers about another JVM.

use super::made_up::*;
use crate::support::{servers::serve, wait_for};
use model::{Event, Handler, Stack};
use std::{
    io::{Read, Write},
    net::TcpStream,
};
use store::Observatory;

#[test]
fn a_history_in_a_readers_hands_stays_as_it_was_while_the_writer_goes_on() {
    let mut observatory = Observatory::default();
    let second = |second: u32| samples(second.into(), &[stack(&format!("C{second}"))]);
    let held = history(observatory.clone(), (0..100).flat_map(second));
    let answer = || {
        let stacks = held.during(between(10.0, 20.0)).unwrap().stacks(store::Measure::Cpu).totals();
        let mut sites = Vec::from_iter(stacks.iter().map(|it| it.stack.top().to_string()));
        sites.sort();
        (sites, held.whole().sites(1).unwrap().samples)
    };
    let before = answer();
    // Its segments are merged and let go, and the numbers of their frames are used again.
    (100..100_000).step_by(50).flat_map(second).for_each(|event| observatory.handle(&event));
    assert_eq!(answer(), before);
    assert_eq!((before.0.len(), &*before.0[0], before.1), (10, "C10.run:1", 100));
    assert_eq!(observatory.history(PID).unwrap().whole().sites(1).unwrap().samples, 2098);
}

#[test]
fn stalled_downloads_of_one_jvm_are_not_in_the_way_of_its_events_or_of_another_jvm() {
    let (mut observatory, mut dice) = (Observatory::default(), Dice(1));
    // Some 20 MB of text that hardly compresses, so that one download fills the backlog.
    let mut name = || String::from_iter((0..300).map(|_| format!("{:x}", dice.below(1 << 48))));
    let frames = Vec::from_iter((0..3000).map(|_| frame(&name(), 1, 1)));
    let stacks = Vec::from_iter(frames.windows(5).map(|frames| Stack::new(frames.into())));
    history(observatory.clone(), samples(1.0, &stacks));
    for event in [attached()].into_iter().chain(samples(1.0, &[stack("Other")])) {
        observatory.handle(&Event { pid: 8, ..event });
    }
    let port = serve(export::http::router(observatory.clone(), Default::default()));
    let ask = |pid| {
        let mut socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
        let path = format!("/api/v1/jvms/{pid}/profiles/cpu.folded");
        write!(socket, "GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
            .unwrap();
        socket
    };
    let stalled = [(); 8].map(|()| ask(PID));
    stalled.iter().for_each(|socket| socket.set_nonblocking(true).unwrap());
    let begun = || stalled.iter().filter(|socket| socket.peek(&mut [0]).is_ok()).count();
    wait_for("a download to begin", || (begun() > 0).then_some(()));

    observatory.handle(&pause(2.0, 1, MIB));
    assert_eq!(observatory.history(PID).unwrap().whole().pauses().len(), 1);
    let mut answer = String::new();
    ask(8).read_to_string(&mut answer).unwrap();
    assert!(answer.contains("Main.run:1;Other.run:1 10000000"), "{answer}");
    // In one queue, it would have come after them all.
    assert!(begun() < stalled.len());
}
