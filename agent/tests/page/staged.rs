//! States that no JVM can be made to reach on cue. Here the events are the test's own.

use super::{
    browser::{Browser, in_each_browser},
    live::MAP,
    routes::{events, get},
    stage::{Stage, frame, frame_using},
};
use crate::support::{list, number, wait_for};
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use export::page::report;
use flate2::read::GzDecoder;
use model::{Figure, Loss, MAX_TILES, Moment, Vm, What};
use serde_json::Value;
use std::{io::BufReader, sync::Arc};
use store::Observatory;

fn the_page_says_what_is_missing_lost_or_raced_for_the_jvm_that_is_picked(browser: Browser) {
    let mut stage = Stage::new(Observatory::default());
    let page = browser.open(&stage.url);
    page.shows("#nothing", "No JVM yet");
    stage.send(1, What::Attached(Arc::default()));
    page.shows("#map-note", "Waiting for the first frame");

    stage.send(1, frame(MAX_TILES, true));
    page.shows("#frame", "raced");
    let painted = page.pixels(MAP, "old");
    assert!(painted > 0 && painted.is_multiple_of(MAX_TILES as u64), "{painted} pixels");
    page.press("3");
    page.shows("#map-note", "Nothing has marked them");
    stage.send(1, frame(10, false));
    page.until("$('#frame').dataset.id === '2'");
    assert!(!page.text("#frame").contains("raced"));
    stage.send(1, What::Loss(Loss { pauses: 3, frames: 1200, ..Loss::default() }));
    page.shows("#notices", "3 pauses");
    page.shows("#notices", "1,200 heap frames");

    let unavailable = [(Figure::HeapTiles, "its pages are hidden"), (Figure::Sites, "no symbols")];
    let unavailable = unavailable.map(|(figure, why)| (figure, why.into())).into();
    stage.send(2, What::Attached(Arc::new(Vm { unavailable, ..Vm::default() })));
    page.until("$('#jvm').length === 2");
    page.focus("#jvm");
    page.press("ArrowDown");
    page.shows("#map-note", "Its pages are hidden");
    page.shows("#flame", "No symbols");
    page.shows("#table", "No symbols");
    assert_eq!(
        (page.text("#notices"), page.value(&format!("$('{MAP}')"))),
        ("".into(), Value::Null)
    );
    page.assert_clean(&stage.url);
}

#[test]
fn listeners_are_bounded_hold_a_watch_and_are_told_what_they_missed() {
    let mut stage = Stage::new(Observatory::default());
    stage.send(1, What::Attached(Arc::default()));
    let (url, demand) =
        (format!("{}/api/v1/jvms/1/events", stage.url), stage.observatory.demand().clone());
    assert!(!demand.wants(Moment::Timer));
    let mut listeners = Vec::from_iter((0..32).map(|_| events(&url)));
    assert!(Moment::ALL.into_iter().all(|moment| demand.wants(moment)));
    assert_eq!(get(&url).status(), 503);
    listeners.clear();
    wait_for("the watch to end", || (!demand.wants(Moment::Timer)).then_some(()));

    // Far more than the sockets can hold for a client that does not read.
    let (slow, sent) = (events(&url), 200_000);
    (1..=sent).for_each(|promoted_bytes| stage.send(1, What::Promotion { promoted_bytes }));
    let (mut received, mut skipped) = (1, 0);
    for news in slow.take_while(|it| it["promoted_bytes"] != sent) {
        match news["type"].as_str() {
            Some("skipped") => skipped += number(&news["events"]),
            _ => received += 1,
        }
    }
    assert!(skipped > 0);
    assert_eq!(received + skipped, sent);
}

#[test]
fn an_answer_of_huge_frames_is_bounded_and_still_spans_them_all() {
    let mut stage = Stage::new(Observatory::for_replay());
    stage.send(1, What::Attached(Arc::default()));
    (0..200).for_each(|_| stage.send(1, frame(MAX_TILES, false)));
    let answer = get(&format!("{}/api/v1/jvms/1/frames?limit=9999&pick=spread", stage.url));
    let answer: Value = serde_json::from_reader(answer.into_body().into_reader()).unwrap();
    let frames = list(&answer["frames"]);
    assert_eq!((frames.len(), number(&answer["matching"])), (64, 200));
    assert_eq!((number(&frames[0]["id"]), number(&frames[63]["id"])), (1, 200));
}

#[test]
fn a_report_of_frames_that_do_not_pack_keeps_fewer_of_them() {
    let mut stage = Stage::new(Observatory::for_replay());
    stage.send(1, What::Attached(Arc::default()));
    (0..26).for_each(|_| {
        stage.send(1, What::Heap(frame_using(MAX_TILES, false, |tile| 500_000 + tile % 2)))
    });
    let html = report::render(&stage.observatory, Vec::new()).unwrap();
    let embedded = html.split_once(r#"id="answers">"#).unwrap().1.split_once('<').unwrap().0;
    let gzip = BASE64.decode(embedded).unwrap();
    let answers: Value =
        serde_json::from_reader(BufReader::new(GzDecoder::new(&gzip[..]))).unwrap();
    let frames = answers["jvms/1/frames"].as_str().unwrap();
    assert!(frames.len() <= 16 << 20);
    assert!(frames.contains(r#"{"id":1,"#) && frames.contains(r#"{"id":26,"#));
}

fn a_long_recording_is_thinned_in_the_page_but_no_frame_is_out_of_reach(browser: Browser) {
    let mut stage = Stage::new(Observatory::for_replay());
    for tenth in 0..=5000 {
        let what = if tenth == 0 { What::Attached(Arc::default()) } else { frame(4, false) };
        stage.send_at(100_000 * tenth, what);
    }
    let page = browser.open(&stage.url);
    let ids = "(await import('./page/state.js')).state.session.frames.all.map(it => it.id)";
    assert_eq!(page.frame(), 5000);
    assert_eq!(list(&page.value(ids)).len(), 1000);
    assert_eq!(page.frame_after("ArrowLeft"), 4999);
    page.choose("spans", "10000");
    page.until(&format!("{ids}.filter(id => id > 4900).length === 100"));

    // As they would come from a live JVM.
    let kept = page.value(
        "await import('./page/frames.js').then(({ FrameStore }) => [1, 1 << 20].map(size => {
            const store = new FrameStore();
            for (let id = 1; id <= 20000; id++) store.add({ id, time: 10 * id, size }, false);
            return [store.all.length, store.all[0].id, store.all.at(-1).id];
        }))",
    );
    for (kept, most) in list(&kept).iter().zip([2400, 96]) {
        assert!((most / 2..=most).contains(&number(&kept[0])), "{kept}");
        assert_eq!((number(&kept[1]), number(&kept[2])), (1, 20_000));
    }
    page.assert_clean(&stage.url);
}

in_each_browser!(
    the_page_says_what_is_missing_lost_or_raced_for_the_jvm_that_is_picked,
    a_long_recording_is_thinned_in_the_page_but_no_frame_is_out_of_reach
);
