//! Each command and stream, on frames that are known exactly.

use super::{
    bench::{Bench, tiles},
    client::*,
};
use model::{Ending, Figure, MAX_TILES, Moment, TileKind, Tiles, Vm, What};
use std::time::{Duration, Instant};
use store::Observatory;
use xxhash_rust::xxh3::xxh3_64;

/// A live bench, and a client that is paused before this timer frame.
fn paused_at(first: Tiles) -> (Bench, Client) {
    let mut bench = Bench::attached(Observatory::default());
    let socket = open(bench.address, &greeting(true));
    bench.await_demand([true; 3]);
    bench.frame(0, Moment::Timer, first);
    let mut client = Client::introduced(socket);
    assert_eq!(client.next(), Said::Pause);
    (bench, client)
}

#[test]
fn streams_show_each_tile_and_no_false_zero() {
    use TileKind::*;
    let (_bench, mut client) = paused_at(Tiles {
        name: "<html>x".into(),
        raced: true,
        kinds: vec![Eden, Old, Old, Free, Uncommitted],
        used_bytes: vec![1, 1 << 20, u32::MAX, 0, 0],
        live_bytes: Some(vec![None, Some(0), Some(4096), None, None]),
        ..tiles(0)
    });
    client.send(&[PLAY_ONE]);
    assert_eq!(client.event(), (TIMER, 1));
    let space = &client.spaces[0];
    let stream = |name| (&space.stream(name).values[..], &space.stream(name).summary[..]);
    assert_eq!(stream("Used"), (&[1, 1024, 1024, 0, 0][..], &[2049, 4096][..]));
    assert_eq!(stream("Live"), (&[-1, 0, 4, -1, -1][..], &[4][..]));
    assert_eq!(stream("Allocated"), (&[-1; 5][..], &[][..]));
    assert_eq!(["eden", "old", "survivor"].map(|kind| space.tiles_of_kind(kind)), [1, 2, 0]);
    assert_eq!(space.control, [1, 1 | 8, 1, 1 | 8, 4 | 8]);
    assert_eq!((&*space.name, &*space.tile_names[2]), (" <html>x", " at +2048 KiB"));
    assert!(space.info.contains("RACED"), "{}", space.info);
}

#[test]
fn a_space_is_sent_again_only_when_its_shape_changes_up_to_the_largest() {
    let (mut bench, mut client) = paused_at(tiles(3));
    let widest = Tiles { tile_bytes: 1 << 30, ..tiles(MAX_TILES) };
    for tiles in [tiles(3), tiles(0), tiles(MAX_TILES), widest] {
        bench.frame(0, Moment::Timer, tiles);
    }
    client.send(&[RESTART]);
    let seen = [(); 5].map(|()| {
        client.event();
        let space = &client.spaces[0];
        (client.redefinitions, space.tile_names.len(), space.stream("Used").summary.len())
    });
    // 64 TiB overflows a summary, which is then left out.
    assert_eq!(seen, [(0, 3, 2), (0, 3, 2), (1, 0, 0), (2, MAX_TILES, 2), (3, MAX_TILES, 0)]);
}

#[test]
fn a_pause_holds_one_cursor_and_frames_that_it_missed_are_counted() {
    let (mut bench, mut client) = paused_at(tiles(1));
    (1..4).for_each(|time| bench.frame(time * 10, Moment::Timer, tiles(1)));
    client.send_and_pause(&[]);
    client.send(&[PLAY_ONE, PLAY_ONE, PLAY_ONE]);
    let event = |elapsed, compensation| Said::Event { id: TIMER, elapsed, compensation };
    assert_eq!([(); 3].map(|()| client.next()), [event(0, 0), event(10, 1), event(10, 0)]);
    client.send_and_pause(&[]);
    assert_eq!(client.spaces[0].figure("missed by this client: "), 0);

    // Frames are kept compressed, and shared if they are alike.
    let mut noise = (0u32..).map(|it| xxh3_64(&it.to_le_bytes()) as u32 % 1024);
    for _ in 0..60 {
        let used_bytes = noise.by_ref().take(MAX_TILES).collect();
        bench.frame(50, Moment::Timer, Tiles { used_bytes, ..tiles(MAX_TILES) });
    }
    let oldest = bench.observatory.history(7).unwrap().frames().first().unwrap().id;
    client.send(&[PLAY_ONE]);
    assert!(oldest > 4);
    assert_eq!(client.event(), (TIMER, oldest));
    assert_eq!(client.spaces[0].figure("missed by this client: "), oldest - 4);
}

#[test]
fn filters_choose_thin_delay_and_pause_and_only_enabled_moments_are_gathered() {
    let (mut bench, mut client) = paused_at(tiles(1));
    client.send_and_pause(&filters(&[(true, 300, false, 2), (true, 0, true, 3), OFF]));
    bench.await_demand([true, true, false]);
    for moment in Moment::ALL.repeat(4) {
        bench.frame(0, moment, tiles(1));
    }
    let since = Instant::now();
    client.send(&[RESTART]);
    assert_eq!([client.event(), client.event()], [(BEFORE, 5), (AFTER, 9)]);
    assert!(since.elapsed() >= Duration::from_millis(300));
    assert_eq!((client.next(), &client.counts[..]), (Said::Pause, &[3, 3, 3][..]));
    client.send_and_pause(&[]);
    client.send(&[PLAY_ONE]);
    assert_eq!(client.event(), (BEFORE, 11));

    client.send(&[SHUTDOWN_REQ]);
    assert_eq!((client.next(), until_closed(&client.socket)), (Said::Shutdown, 0));
    bench.await_demand([false; 3]);
}

#[test]
fn a_client_may_come_before_the_attach_and_is_told_of_the_end() {
    let mut bench = Bench::new(Observatory::default());
    let impatient = open(bench.address, &greeting(false));
    bench.await_demand([true; 3]);
    drop(impatient);
    bench.await_demand([false; 3]);

    let socket = open(bench.address, &greeting(false));
    bench.await_demand([true; 3]);
    bench.publish(0, What::Attached(Vm::default().into()));
    bench.frame(0, Moment::AfterCollection, tiles(1));
    bench.publish(0, What::Detached { reason: Ending::JvmExited, exit: None });
    let mut client = Client::introduced(socket);
    assert_eq!((client.event(), client.next()), ((AFTER, 1), Said::Shutdown));
}

#[test]
fn a_jvm_without_a_map_says_why() {
    let mut bench = Bench::new(Observatory::default());
    let maps = [Figure::HeapTiles, Figure::CodeTiles, Figure::MetaspaceTiles];
    let unavailable = maps.map(|map| (map, "no such field".into())).into();
    bench.publish(0, What::Attached(Vm { unavailable, ..Vm::default() }.into()));
    let client = Client::connect(bench.address, true);
    assert_eq!(client.spaces[0].name, "Heap map unavailable: no such field");
    assert!(client.spaces[0].tile_names.is_empty());
    assert!(client.general_info.contains("metaspace map unavailable: no such field"));
}

#[test]
fn a_replay_starts_anew_for_each_client_and_keeps_its_pace_but_for_long_gaps() {
    const DAY: i64 = 86_400_000;
    let mut bench = Bench::attached(Observatory::for_replay());
    for time in [0, 300, DAY] {
        bench.frame(time, Moment::Timer, tiles(1));
    }
    for _ in 0..2 {
        let since = Instant::now();
        let mut client = Client::connect(bench.address, false);
        assert_eq!([client.event(), client.event()], [(TIMER, 1), (TIMER, 2)]);
        assert!(since.elapsed() >= Duration::from_millis(300));
        let last = Said::Event { id: TIMER, elapsed: DAY as i32 - 300, compensation: 0 };
        assert_eq!([client.next(), client.next()], [last, Said::Shutdown]);
    }
}

#[test]
fn a_client_that_stops_reading_is_dropped_and_holds_up_nobody() {
    let (mut bench, mut stalled) = paused_at(tiles(1));
    stalled.send(&[filters(&[ON, OFF, ON]), vec![RESTART]].concat());
    bench.await_demand([true, false, true]);
    let socket =
        open(bench.address, &[greeting(false), commands(&filters(&[OFF, OFF, ON]))].concat());
    bench.await_demand([true; 3]);
    bench.frame(0, Moment::Timer, tiles(MAX_TILES));
    let mut reader = Client::introduced(socket);
    let mut frames = 2..;
    crate::support::wait_for("the stalled client to be dropped", || {
        assert_eq!(reader.event(), (TIMER, frames.next().unwrap()));
        bench.frame(0, Moment::Timer, tiles(if frames.start < 30 { MAX_TILES } else { 1 }));
        (!bench.observatory.demand().wants(Moment::BeforeCollection)).then_some(())
    });
    assert!(until_closed(&stalled.socket) > 0);
}
