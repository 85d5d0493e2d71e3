//! The page of a running JVM.

use super::{
    CLASS_NAME, REGIONS, THREAD_NAME,
    browser::{Browser, in_each_browser},
    busy_jvm,
    input::HISTORY_LANE,
    tab::Page,
};
use crate::support::{Agent, Java, Jdk, list, number, wait_for};
use serde_json::Value;
use std::collections::HashSet;

pub const MAP: &str = "#heap-spaces canvas";

fn wait_for_full_collection(page: &Page) {
    wait_for("a full pause", || (page.pixels("#timeline", "pause-full") > 0).then_some(()));
}

fn churn_until(java: &mut Java, is_shown: impl Fn() -> bool) {
    wait_for("the busy method to be shown", || {
        java.ask("churn 20");
        is_shown().then_some(())
    });
}

fn the_map_shows_the_frame_that_the_api_has_and_is_steered_by_keys(browser: Browser) {
    let mut java = busy_jvm();
    let agent = Agent::attach(java.pid());
    let page = browser.open(&agent.url());
    page.shows("#status", "Live");
    assert_eq!(
        page.value("$('#jvm').selectedOptions[0].text"),
        format!("Hostile · {}", java.pid())
    );
    let first = page.frame();
    java.ask("gc");
    wait_for_full_collection(&page);
    let sampled = wait_for("a collection's frame with samples", || {
        let latest = agent.get_json(&agent.route("frames?moments=before_collection&pick=last"));
        let has_samples = |frame: &&Value| !list(&frame["spaces"][0]["allocation"]).is_empty();
        list(&latest["frames"]).iter().rfind(has_samples).map(|frame| number(&frame["id"]))
    });
    wait_for("more frames", || (page.frame() > sampled.max(first + 8)).then_some(()));

    // The JVM and the agent run on while the page holds still.
    page.press(" ");
    page.shows("#status", "Paused");
    let held = page.frame();
    agent.until("heap", |heap| number(&heap["id"]) > held + 6);
    assert_eq!(page.frame(), held);
    assert_eq!(page.frame_after("ArrowLeft"), held - 1);
    assert_eq!(page.frame_after("ArrowRight"), held);
    assert_eq!(page.frame_after("."), held + 1);

    page.choose("moments", "timer");
    page.choose("moments", "after_collection");
    // A collection that closely follows another has no samples to show.
    let (id, frame) = loop {
        let id = page.frame_after("ArrowLeft");
        let frame = agent.get_json(&agent.route(&format!("heap?frame={id}")));
        if !list(&frame["spaces"][0]["allocation"]).is_empty() {
            break (id, frame);
        }
    };
    assert_eq!(frame["moment"], "before_collection");
    page.shows("#frame", "Before collection");
    page.shows("#frame", "Gathering: ");

    let space = &frame["spaces"][0];
    let of_kind = |kind: &str| list(&space["kinds"]).iter().filter(|it| *it == kind).count();
    let legend = page.text("#legend").replace('\n', " ");
    assert!(legend.contains(&format!("Eden {} tile", of_kind("eden"))), "{legend}");
    assert!(legend.contains(&format!("Free {} tile", of_kind("free"))), "{legend}");
    // Each tile has the same area, so a colour's pixels count its tiles.
    let used = list(&space["kinds"]).iter().zip(list(&space["used_bytes"]));
    let eden_tiles: f64 =
        used.filter(|it| it.0 == "eden").map(|it| number(it.1) as f64 / 1048576.0).sum();
    let tile_pixels = page.pixels(MAP, "free") as f64 / of_kind("free") as f64;
    let painted = page.pixels(MAP, "eden") as f64 / tile_pixels;
    assert!(tile_pixels > 100.0 && (painted - eden_tiles).abs() < 1.0, "{painted} {eden_tiles}");
    assert!(page.pixels("#history", "eden") > 0);

    let mut pictures = HashSet::new();
    for key in ["1", "2", "3", "4", "t"] {
        page.press(key);
        assert!(pictures.insert(page.picture(MAP)), "{key} changed nothing on the map");
        assert!(pictures.insert(page.picture("#history")), "{key} changed nothing in the history");
    }
    page.shows("#legend", "ESTIMATED ALLOCATION");
    page.choose("levels", "2");
    page.shows("#heap-spaces", "never used left out");
    page.choose("levels", "0");

    page.focus(MAP);
    page.press("End");
    page.shows("#tile", &format!("Tile {} of", REGIONS - 1));
    let busiest = list(&space["allocation"]).iter().max_by_key(|it| number(&it["tile"])).unwrap();
    (number(&busiest["tile"])..REGIONS - 1).for_each(|_| page.press("ArrowLeft"));
    page.shows("#tile", &format!("Tile {} of", busiest["tile"]));
    let site = busiest["sites"][0]["site"].as_str().unwrap();
    page.shows("#tile", site.rsplit('.').next().unwrap());
    assert_eq!(page.frame(), id, "the map's keys stepped through time");

    page.choose("moments", "timer");
    page.choose("moments", "after_collection");
    page.focus("#scrubber");
    assert!(page.frame_after("Home") <= first);
    let oldest = page.frame();
    // The frame may have to be fetched, and the page can grow between aiming and clicking.
    wait_for("a click to move the scrubber", || {
        page.click_at(0.98, HISTORY_LANE);
        (page.frame() > oldest).then_some(())
    });
    page.choose("pause-kinds", "full");
    assert_eq!(page.pixels("#timeline", "pause-full"), 0);
    page.press("l");
    page.shows("#status", "Live");
    wait_for("a new frame", || (page.frame() > held + 6).then_some(()));
    page.assert_clean(&agent.url());
}

fn tables_flame_graphs_and_findings_fill_in_and_hostile_names_stay_text(browser: Browser) {
    let mut java = busy_jvm();
    let agent = Agent::attach(java.pid());
    let page = browser.open(&agent.url());
    page.shows("#table", &format!("{CLASS_NAME}.run:"));
    page.shows("#flame", CLASS_NAME);
    for (table, text) in
        [("threads", THREAD_NAME), ("lifetimes", CLASS_NAME), ("leaks", CLASS_NAME)]
    {
        page.choose("tables", table);
        page.shows("#table", text);
    }
    page.choose("tables", "methods");
    churn_until(&mut java, || page.text("#table").contains("Workload.lambda$churn"));
    java.ask("gc");
    page.choose("tables", "pauses");
    page.shows("#table", "System.gc()");
    page.choose("pause-kinds", "full");
    assert!(!page.text("#table").contains("System.gc()"));

    page.choose("measures", "cpu");
    // A narrow box has no text, and the share of each depends on the machine.
    churn_until(&mut java, || page.value("!!$('#flame [aria-label*=churn]')") == true);
    page.press("p");
    page.focus("#flame button");
    page.press("ArrowDown");
    let width = "document.activeElement.style.width";
    assert_ne!(page.value(width), "100%");
    page.press("Enter");
    page.until(&format!("{width} === '100%'"));
    page.press("Escape");
    page.until(&format!("{width} !== '100%'"));

    page.press("l");
    let is_explicit = |it: &&Value| it["kind"] == "explicit_gc" && it["site"].is_string();
    let answer =
        agent.until("findings", |it| list(&it["findings"]).iter().any(|it| is_explicit(&it)));
    let finding = list(&answer["findings"]).iter().find(is_explicit).unwrap();
    page.shows("#findings", finding["title"].as_str().unwrap());
    page.shows("#findings", &finding["advice"][0].as_str().unwrap().replace('`', ""));
    page.assert_clean(&agent.url());
}

fn a_hidden_tab_stops_watching_and_a_lost_agent_is_said_to_be(browser: Browser) {
    let mut java = Jdk::release(17).start(&["-XX:+UseSerialGC", "-Xmx64m"]);
    let agent = Agent::spawn(java.pid(), &["--alloc-interval", "off"]).ready();
    let page = browser.open(&agent.url());
    page.frame();
    assert!(
        page.value("document.querySelectorAll('#heap-spaces canvas').length").as_u64() > Some(1)
    );
    page.press("4");
    page.shows("#map-note", "Estimated allocation: unavailable");

    page.beside("tab");
    page.until("document.hidden");
    let counts = || {
        let jvm = agent.jvm();
        (jvm["gc_pauses"]["count"].as_u64(), number(&jvm["gathering"]["frames"]))
    };
    let frames = wait_for("collections that make no frame", || {
        let before = counts();
        for _ in 0..2 {
            let pauses = counts().0;
            java.ask("gc");
            wait_for("the pause", || (counts().0 > pauses).then_some(()));
        }
        (counts().1 == before.1).then_some(before.1)
    });
    page.activate();
    wait_for("frames again", || (page.frame() > frames).then_some(()));
    page.assert_clean(&agent.url());

    drop(agent);
    page.shows("#status", "Disconnected");
    page.shows("#notices", "reconnects by itself");
    assert!(page.frame_after("ArrowLeft") > 0, "what it has can still be stepped through");
}

in_each_browser!(
    the_map_shows_the_frame_that_the_api_has_and_is_steered_by_keys,
    tables_flame_graphs_and_findings_fill_in_and_hostile_names_stay_text,
    a_hidden_tab_stops_watching_and_a_lost_agent_is_said_to_be
);
