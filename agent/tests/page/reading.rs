//! Searching, selecting and reading, while the page refreshes and others are open.

use super::{
    browser::{Browser, in_each_browser},
    stage::{SECOND, Stage, allocation, attached, call, frame, running},
};
use crate::support::wait_for;
use model::{CollectionKind, Ending, Moment, Pause, Pool, Role, Usage, Vm, What};
use store::Observatory;

fn a_search_counts_its_matches_and_brings_them_into_view(browser: Browser) {
    let mut stage = Stage::new(Observatory::default());
    stage.send(1, attached(Vm::default()));
    let mut spend = |names: &[&str], ms: u64| {
        let frames = names.iter().map(|name| call(name, "()V")).collect();
        stage.send(1, running(frames, ms * 1_000_000));
    };
    spend(&["walk", "walk", "main"], 2500);
    spend(&["idle", "main"], 7499);
    // Too narrow to be drawn, and too deep for the box.
    spend(&[&["needle"], &["deep"; 80][..], &["main"]].concat(), 1);
    let page = browser.open(&format!("{}/#pid=1&measure=cpu", stage.url));
    page.shows("#flame", "Main.idle:7");
    let search = |text: &str| {
        page.value("($('#flame-search').focus(), $('#flame-search').select())");
        page.press("Backspace");
        page.write(text);
    };
    search("WALK");
    assert_eq!(page.text("#flame-found"), "1 of 2 matches, 25.0% in all");
    page.press("Enter");
    page.shows("#flame-found", "2 of 2");
    search("needle");
    assert_eq!(page.text("#flame-found"), "1 match, 0.01% in all");
    let in_its_middle = "(({ x, y, width, height }) => \
        document.elementFromPoint(x + width / 2, y + height / 2))($('.found').getBoundingClientRect())";
    assert_eq!(page.value(&format!("{in_its_middle}.innerText")), "Main.needle:7");
    search("absent");
    assert_eq!(page.text("#flame-found"), "No match");
    page.shows("#flame", "Main.idle:7");
    page.assert_clean(&stage.url);
}

fn a_refresh_keeps_selected_text(browser: Browser) {
    let mut stage = Stage::new(Observatory::default());
    stage.send(1, attached(Vm::default()));
    stage.send(1, What::AllocationSamples { samples: vec![allocation("first", "main", 1)] });
    let page = browser.open(&stage.url);
    page.shows("#table", "Main.first:7");
    let select = || {
        page.value("getSelection().selectAllChildren($('#table td'))");
        page.value("await new Promise(requestAnimationFrame)");
    };
    select();
    stage.send(1, What::AllocationSamples { samples: vec![allocation("second", "main", 9)] });
    page.shows("#held", "not refreshed");
    page.shows("#flame", "Main.second:7");
    assert_eq!(page.value("getSelection().toString().trim()"), "app.Main.first:7");
    page.click("h1");
    page.shows("#table", "Main.second:7");
    assert_eq!(page.text("#held"), "");

    select();
    page.choose("tables", "threads");
    assert_eq!(page.column(0), ["main"]);
    page.assert_clean(&stage.url);
}

fn the_figures_at_the_top_are_whole(browser: Browser) {
    let mut stage = Stage::new(Observatory::for_replay());
    stage.send_at(0, attached(Vm::default()));
    let usage = Usage { used_bytes: (1023 << 20) + 1, committed_bytes: (1023 << 30) + 1 };
    let pool = Pool { name: "heap".into(), role: Role::Heap, usage, limit_bytes: None };
    for tenth in 0..1200 {
        let bare = Pause::new(95_000_000, None, "Collect".into(), Vec::new());
        let micros = tenth * SECOND / 10;
        stage.send_at(micros, What::Pause(Pause { kind: Some(CollectionKind::Full), ..bare }));
        stage.send_at(micros + 99_000, What::Pools { pools: vec![pool.clone()] });
    }
    let page = browser.open(&stage.url);
    page.shows("#figures", "1,200 pauses");
    page.shows("#figures", "waiting for the collector");
    let cut = "[...$('#figures').querySelectorAll('dt, dd')].filter(it => {
        const text = new Range();
        text.selectNodeContents(it);
        return text.getBoundingClientRect().right > it.getBoundingClientRect().right + 1;
    }).map(it => it.innerText)";
    for width in [1024, 1100, 1280, 1440, 1920] {
        page.resize(width, 800);
        assert_eq!(page.value(cut), serde_json::json!([]), "at {width}");
        assert_eq!(page.value("document.documentElement.scrollWidth <= innerWidth"), true);
    }
}

fn more_pages_than_a_browser_has_connections_all_stay_live(browser: Browser) {
    let mut stage = Stage::new(Observatory::default());
    let pids = [1, 1, 1, 1, 1, 2, 1];
    (1..=2).for_each(|pid| stage.send(pid, attached(Vm::default())));
    let first = browser.open("about:blank");
    let pages = pids.map(|pid| {
        let page = first.beside("window");
        page.resize(400, 300);
        page.visit(&format!("{}/#pid={pid}", stage.url));
        page.shows("#status", "Live");
        page
    });
    let demand = stage.observatory.demand().clone();
    let is_watched = |pid| demand.of(pid).wants(Moment::BeforeCollection);
    wait_for("both JVMs to be watched", || (is_watched(1) && is_watched(2)).then_some(()));
    (1..=2).for_each(|pid| stage.send(pid, frame(4, false)));
    for page in &pages {
        assert_eq!((page.value("document.hidden"), page.frame()), (false.into(), 1));
        assert_eq!(page.text("#status"), "Live");
    }
    stage.send(2, What::Detached { reason: Ending::JvmExited, exit: None });
    pages[5].shows("#status", "JVM exited");

    // Another takes the stream over.
    pages[0].take_events("network.beforeRequestSent");
    for page in &pages[1..] {
        page.order("browsingContext.close", serde_json::json!({}));
    }
    wait_for("a stream", || {
        let requests = pages[0].take_events("network.beforeRequestSent");
        requests.into_iter().find(|it| it["request"]["url"].as_str().unwrap().ends_with("/events"))
    });
}

in_each_browser!(
    a_search_counts_its_matches_and_brings_them_into_view,
    a_refresh_keeps_selected_text,
    the_figures_at_the_top_are_whole,
    more_pages_than_a_browser_has_connections_all_stay_live,
);
