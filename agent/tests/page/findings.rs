//! Findings on the page, and what is said when there are none.

use super::{
    browser::{Browser, in_each_browser},
    stage::{Fault, SECOND, Stage, allocation, attached, moment},
};
use axum::http::StatusCode;
use model::{AllocationSample, CollectionKind, Lifetimes, Object, Pause, Vm, What};
use store::Observatory;

const VERDICT: &str = "#figures > :last-child";

/// A pause in each of these seconds.
fn collect(stage: &mut Stage, seconds: std::ops::Range<u64>, kind: CollectionKind, millis: u64) {
    for second in seconds {
        let bare = Pause::new(millis * 1_000_000, None, "Collect".into(), Vec::new());
        stage.send_at(second * SECOND, What::Pause(Pause { kind: Some(kind), ..bare }));
        stage.send_at(second * SECOND + 990_000, What::Pools { pools: Vec::new() });
    }
}

fn a_critical_finding_is_seen_at_once_and_stays_when_it_is_over(browser: Browser) {
    let mut stage = Stage::new(Observatory::default());
    stage.send_at(0, attached(Vm::default()));
    collect(&mut stage, 1..10, CollectionKind::Young, 1);
    let page = browser.open(&stage.url);
    page.shows(VERDICT, "None");
    page.shows("#findings", "Checked, and not found: ");
    page.shows("#findings", "GC thrashing");

    // A JVM that is no longer heard of is not called healthy.
    stage.fail("/api/", Fault::Refused(StatusCode::BAD_GATEWAY, "no agent"));
    page.shows(VERDICT, "Not known");
    page.shows("#findings", "no later news");
    stage.mend();
    page.shows("#status", "Live");

    page.press("p");
    page.shows("#status", "Paused");
    collect(&mut stage, 10..20, CollectionKind::Full, 950);
    let title = "spends most of its time waiting for the collector";
    page.shows("#notices .critical", title);
    page.shows("#findings .critical", "Still holds");
    assert!(!page.text("#findings").contains("GC thrashing"));

    collect(&mut stage, 20..200, CollectionKind::Young, 1);
    page.shows("#findings .critical", "No longer holds");
    let found = stage.observatory.history(1).unwrap().findings().findings[0].clone();
    let [first, last] = [found.first_seen, found.last_seen].map(|time| {
        page.value(&format!("new Date({}).toTimeString().slice(0, 8)", time.as_millisecond()))
    });
    assert_ne!(first, last);
    page.shows("#findings", &format!("first seen {first}, last {last}").replace('"', ""));
    page.shows(VERDICT, "Earlier: ");
    assert_eq!(page.text("#notices"), "");
}

fn none_is_never_said_beside_a_suspect(browser: Browser) {
    let mut stage = Stage::new(Observatory::default());
    stage.send_at(0, attached(Vm::default()));
    let live = (0..30).map(|id| {
        let time = moment(u64::from(id) * SECOND);
        let sample = AllocationSample { time, ..(*allocation("hoard", "main", 16)).clone() }.into();
        Object { id, sample, weight_bytes: 16, survived: 16, is_old: true, marked_at_age_ns: None }
    });
    let lifetimes = Lifetimes { live: live.collect(), ..Lifetimes::default() };
    stage.send_at(30 * SECOND, What::Lifetimes(lifetimes));
    let page = browser.open(&stage.url);
    page.choose("tables", "leaks");
    page.shows("#table", "Main.hoard:7");
    page.shows("#findings", "Main.hoard:7");
    assert!(!page.text(VERDICT).contains("None") && !page.text("#findings").contains("Nothing"));
    page.assert_clean(&stage.url);
}

in_each_browser!(
    a_critical_finding_is_seen_at_once_and_stays_when_it_is_over,
    none_is_never_said_beside_a_suspect
);
