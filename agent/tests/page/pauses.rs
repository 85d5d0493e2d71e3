//! Selecting a pause.

use super::{
    browser::{Browser, in_each_browser},
    busy_jvm,
    input::PAUSE_LANE,
    stage::{SECOND, Stage, attached, frame, frame_using},
    tab::Page,
};
use crate::support::{Agent, list, number, wait_for};
use jiff::Timestamp;
use model::{CollectionKind, HeapFrame, Moment, Pause, Vm, What};
use serde_json::Value;
use std::time::Duration;
use store::Observatory;

const SECONDS: u64 = 800;

/// Far more timer frames than the page loads. The pause at `n` hundred seconds takes `20 + n` ms.
fn long_run() -> Stage {
    let mut stage = Stage::new(Observatory::for_replay());
    stage.send_at(0, attached(Vm::default()));
    for quarter in 1..=4 * SECONDS {
        let (micros, hundreds) = (quarter * SECOND / 4, quarter / 400);
        stage.send_at(micros, frame(4, false));
        if quarter % 400 != 0 || hundreds == 8 {
            continue;
        }
        // The fifth has only its frame after, the sixth none, and the seventh collects nothing.
        let (began, length) = (micros + 1000, 1000 * (20 + hundreds));
        for (at, moment, last) in
            [(10, Moment::BeforeCollection, 4), (length - 10, Moment::AfterCollection, 5)]
        {
            if hundreds <= last {
                let frame = HeapFrame { moment, ..frame_using(4, false, |_| 1) };
                stage.send_at(began + at, What::Heap(frame));
            }
        }
        let kind = (hundreds < 7).then_some(CollectionKind::Young);
        let bare = Pause::new(1000 * length, None, "Stop".into(), Vec::new());
        stage.send_at(began, What::Pause(Pause { kind, ..bare }));
    }
    stage
}

/// The frame is said to be of that pause, too.
fn shows_frame(page: &Page, moment: &str, duration: &str) {
    page.shows("#pause", duration);
    page.shows("#frame", moment);
    page.until(&format!("$('#frame').textContent.includes({duration:?})"));
}

fn a_click_selects_that_pause_and_its_own_frames(browser: Browser) {
    let stage = long_run();
    let (_folder, report) = stage.report();
    let page = browser.open("about:blank");
    // The live page is last, as it asks for more until the very moment that it is left.
    for (url, why) in [(&report, "agent replay"), (&stage.url, "only while someone watches")] {
        page.visit(url);
        page.frame();
        wait_for("the pauses", || page.tip_at(0.5).contains("pause").then_some(()));
        let click =
            |hundreds: u64| page.click_at((100 * hundreds) as f64 / SECONDS as f64, PAUSE_LANE);
        for hundreds in 1..=4 {
            let duration = format!("{}.0 ms", 20 + hundreds);
            click(hundreds);
            shows_frame(&page, "Before collection", &duration);
            page.choose("pause", "after_collection");
            shows_frame(&page, "After collection", &duration);
        }
        page.press("]");
        shows_frame(&page, "After collection", "25.0 ms");
        page.shows("#pause", "No frame before");
        click(6);
        page.shows("#pause", "26.0 ms");
        page.shows("#map-note", "This pause has no frames");
        page.shows("#map-note", why);
        assert_eq!(page.text("#frame"), "");
        page.press("]");
        page.shows("#map-note", "It collected nothing");

        page.choose("tables", "pauses");
        page.click("#table tbody tr:last-child button");
        shows_frame(&page, "Before collection", "21.0 ms");
        page.frame_after("ArrowLeft");
        assert_eq!((page.text("#pause"), page.text("#map-note")), ("".into(), "".into()));
        page.assert_clean(url);
    }
}

fn a_real_collection_has_its_frames(browser: Browser) {
    let mut java = busy_jvm();
    let agent = Agent::attach(java.pid());
    let page = browser.open(&agent.url());
    page.frame();
    ["young", "mixed", "phase", "safepoint"].iter().for_each(|it| page.choose("pause-kinds", it));
    // Its frames may be skipped for the budget.
    let id = wait_for("a full collection with its frames", || {
        page.press("l");
        java.ask("gc");
        page.press("[");
        page.until("!$('#pause').innerText.includes('Loading')");
        let has_both = page.value("document.querySelectorAll('#pause :enabled').length") == 2;
        has_both.then(|| page.frame())
    });
    page.shows("#pause", "System.gc()");
    page.choose("pause", "after_collection");
    let frames =
        [id, page.frame()].map(|id| agent.get_json(&agent.route(&format!("heap?frame={id}"))));
    let moments = frames.each_ref().map(|it| &it["moment"]);
    assert_eq!(moments, ["before_collection", "after_collection"]);
    let time = |it: &Value| it["time"].as_str().unwrap().parse::<Timestamp>().unwrap();
    let timeline = agent.get_json(&agent.route("timeline"));
    let holds_both = |pause: &Value| {
        let whole = time(pause)..=time(pause) + Duration::from_nanos(number(&pause["duration_ns"]));
        pause["kind"] == "full" && frames.iter().all(|it| whole.contains(&time(it)))
    };
    assert!(list(&timeline["pauses"]).iter().any(holds_both));
    page.assert_clean(&agent.url());
}

in_each_browser!(a_click_selects_that_pause_and_its_own_frames, a_real_collection_has_its_frames);
