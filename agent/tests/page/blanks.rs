//! Loading, failed, unavailable and empty are four different things.

use super::{
    browser::{Browser, in_each_browser},
    stage::{Fault, Stage, allocation, attached, call, running},
    tab::Page,
};
use axum::http::StatusCode;
use model::{Ending, Vm, What};
use store::Observatory;

/// Has the page note what it writes on the timeline.
const SPY: &str = "(() => {
    const [pen, said] = [$('#timeline').getContext('2d'), window.said = []];
    pen.fillText = text => said.push(text);
})()";

fn timeline_says(page: &Page, text: &str) {
    page.until(&format!("said.splice(0).some(it => it.includes({text:?}))"));
}

fn no_view_is_called_empty_until_the_agent_has_said_so(browser: Browser) {
    let mut stage = Stage::new(Observatory::default());
    stage.send(1, attached(Vm::default()));
    let page = browser.open(&stage.url);
    page.shows("#flame", "No samples");
    page.shows("#table", "No allocation was sampled");
    page.choose("tables", "leaks");
    page.shows("#table", "No sampled object has been through a collection");
    page.choose("tables", "sites");

    stage.fail("/jvms/1/", Fault::Slow);
    page.reload();
    page.value(SPY);
    // Past its patience the page gives up, and says that in place of "Loading".
    for view in ["#flame", "#table", "#map-note"] {
        page.shows(view, "answer");
        let text = page.text(view);
        assert!(text.starts_with("Loading") || text.contains("in time"), "{text}");
    }

    stage.fail("/jvms/1/", Fault::Refused(StatusCode::INTERNAL_SERVER_ERROR, "it broke"));
    let failed = "The agent answered 500: it broke.";
    for view in ["#flame", "#table", "#map-note"] {
        page.shows(view, failed);
        assert!(page.text(view).starts_with("Not loaded"));
    }
    timeline_says(&page, failed);

    stage.send(1, What::AllocationSamples { samples: vec![allocation("fill", "main", 1)] });
    stage.mend();
    page.shows("#table", "Main.fill:7");
    page.shows("#flame", "Main.fill:7");
    timeline_says(&page, "No pauses");

    stage.fail("/api/", Fault::Refused(StatusCode::FORBIDDEN, "it is another user's"));
    page.shows("#status", "Not allowed");
    page.shows("#table-cut", "As of ");
    page.reload();
    page.shows("#notices", "The agent refuses to show you this: it is another user's.");
    assert_eq!(page.text("#nothing"), "");
}

fn flame_graphs_that_were_never_opened_outlast_the_agent_or_say_that_they_did_not(
    browser: Browser,
) {
    let mut stage = Stage::new(Observatory::default());
    stage.send(1, attached(Vm::default()));
    stage.send(1, running(vec![call("spin", "()V")], 1_000_000));
    let page = browser.open(&stage.url);
    page.until("(await import('./page/state.js')).state.session?.profiles.cpu.time > 0");
    stage.send(1, What::Detached { reason: Ending::JvmExited, exit: None });
    page.shows("#status", "JVM exited");
    drop(stage);
    page.shows("#notices", "does not answer");

    page.choose("measures", "cpu");
    page.shows("#flame", "Main.spin:7");
    page.shows("#flame-cut", "As of ");
    page.choose("measures", "live");
    assert_eq!(page.text("#flame"), "Not loaded\nThe agent does not answer.");
}

fn a_flame_graph_says_how_much_its_answer_had_no_room_for(browser: Browser) {
    let mut stage = Stage::new(Observatory::default());
    stage.send(1, attached(Vm::default()));
    // Each is a little over 100 KiB long, so 20 of them fit.
    let callers = vec![call(&"x".repeat(1012), "()V"); 100];
    for turn in 0..50 {
        let frames = [&[call(&format!("leaf{turn}"), "()V")], &callers[..]].concat();
        stage.send(1, running(frames, 1_000_000));
    }
    let page = browser.open(&stage.url);
    page.choose("measures", "cpu");
    page.shows("#flame-cut", "The lightest stacks, 60.0% in all, are left out");
    page.shows("#flame-total", "About 50.0 ms");
    page.assert_clean(&stage.url);
}

in_each_browser!(
    no_view_is_called_empty_until_the_agent_has_said_so,
    flame_graphs_that_were_never_opened_outlast_the_agent_or_say_that_they_did_not,
    a_flame_graph_says_how_much_its_answer_had_no_room_for
);
