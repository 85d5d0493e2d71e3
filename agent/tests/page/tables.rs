//! Tables that leave nothing out in silence.

use super::{
    browser::{Browser, in_each_browser},
    stage::{Stage, allocation, attached, call, running},
    tab::Page,
};
use crate::support::{Agent, Jdk, list, wait_for};
use model::{Mark, Vm, What};
use store::Observatory;

fn assert_figures_in_view(page: &Page) {
    assert_eq!(page.value("$('#table').scrollWidth - $('#table').clientWidth"), 0);
    assert_eq!(page.value("document.documentElement.scrollWidth <= innerWidth"), true);
}

fn hot_methods_add_up_and_every_table_says_what_it_leaves_out(browser: Browser) {
    let mut stage = Stage::new(Observatory::default());
    stage.send(1, attached(Vm::default()));
    let (main, ms) = (call("main", "([Ljava/lang/String;)V"), 1_000_000);
    for (top, share) in [
        (call("add", "(I)V"), 40),
        (Mark::Stub.frame(), 30),
        (call("add", "(Ljava/util/List;J)V"), 22),
        (Mark::Vm.frame(), 8),
    ] {
        stage.send(1, running(vec![top, main.clone()], share * ms));
    }
    let long = "W".repeat(200);
    let sample =
        |at: u64| allocation(&format!("{long}{at}"), &format!("{long}{}", at % 120), 1000 + at);
    stage.send(1, What::AllocationSamples { samples: Vec::from_iter((0..600).map(sample)) });

    let page = browser.open(&stage.url);
    page.shows("#table-cut", "The top 100 of 600 sites");
    page.shows("#flame", " narrow calls]");
    assert_figures_in_view(&page);
    page.choose("tables", "threads");
    page.shows("#table-cut", "The top 100 of 120 thread names");
    assert_figures_in_view(&page);
    page.value("$('#more').click()");
    page.until("$('#table tbody').rows.length === 120");
    assert_eq!((page.text("#table-cut"), page.text("#more")), ("".into(), "".into()));
    page.choose("tables", "sites");
    page.shows("#table-cut", "The top 500 of 600 sites");

    page.choose("tables", "methods");
    // The stub's time is its caller's own.
    let names =
        ["app.Main.add(int)", "app.Main.main(String[])", "app.Main.add(List, long)", "[vm]"];
    assert_eq!(page.column(0), names);
    let shares = page.column(1);
    let shares = Vec::from_iter(shares.iter().flat_map(|cell| cell.split_inclusive('%').next()));
    assert_eq!(shares, ["40.0%", "30.0%", "22.0%", "8.0%"]);
    page.assert_clean(&stage.url);
}

fn a_real_jvms_callers_of_stubs_overloads_and_threads_are_apart_and_stay_after_it_exits(
    browser: Browser,
) {
    let flags = ["-XX:+UseG1GC", "-Xmx64m", "-XX:CompileCommand=dontinline,Alike::*"];
    let mut java = Jdk::release(17).start_main("Alike", &flags);
    let agent = Agent::spawn(java.pid(), &[]).ready();
    let names = ["Alike.copy()", "Alike.mix(int)", "Alike.mix(String, int[])"];
    agent.until("methods?limit=5", |report| {
        names.iter().all(|name| list(&report["ranking"]).iter().any(|it| it["signature"] == *name))
    });
    let page = browser.open(&agent.url());
    page.shows("#table-cut", "The top 100 of ");
    page.choose("tables", "methods");
    names.iter().for_each(|name| page.shows("#table", name));
    page.choose("tables", "threads");
    wait_for("both threads", || (page.text("#table").matches("pool-x").count() == 2).then_some(()));
    assert_figures_in_view(&page);
    page.until("(await import('./page/state.js')).state.session.profiles.cpu.time > 0");

    java.exit();
    let summary = agent.finish_text();
    let (_, hot) = summary.split_once("HOT METHODS").unwrap();
    assert!(names.iter().all(|name| hot.contains(&format!("\n{name} "))), "{hot}");
    assert!(summary.contains("These are the top 10 of "), "{summary}");
    page.shows("#notices", "does not answer");
    page.choose("measures", "cpu");
    page.shows("#flame", "[stub]");
}

in_each_browser!(
    hot_methods_add_up_and_every_table_says_what_it_leaves_out,
    a_real_jvms_callers_of_stubs_overloads_and_threads_are_apart_and_stay_after_it_exits
);
