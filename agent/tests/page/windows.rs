//! Windows of time, their comparison, and the address that holds them.

use super::{
    browser::{Browser, in_each_browser},
    input::HEAP_LANE,
    stage::{Fault, SECOND, Stage, allocation, attached, call, moment, running},
    tab::Page,
};
use model::{AllocationSample, Pause, Vm, What};
use store::Observatory;

/// `early` works in the first half, `late` three times as hard in the second, and `steady` in both.
fn run_of(seconds: u64, observatory: Observatory) -> Stage {
    let mut stage = Stage::new(observatory);
    stage.send_at(0, attached(Vm::default()));
    for second in 0..seconds {
        let micros = second * SECOND + SECOND / 2;
        let changing = if second < seconds / 2 { ("early", 1) } else { ("late", 3) };
        for (name, units) in [changing, ("steady", 2)] {
            let sample = (*allocation(name, name, 256 << 10)).clone();
            let sample = AllocationSample { time: moment(micros), ..sample };
            stage.send_at(
                micros,
                What::AllocationSamples { samples: vec![sample.into(); 4 * units] },
            );
            (0..units)
                .for_each(|_| stage.send_at(micros, running(vec![call(name, "()V")], 10_000_000)));
        }
        let pause = Pause::new(changing.1 as u64 * 1_000_000, None, changing.0.into(), Vec::new());
        stage.send_at(micros, What::Pause(pause));
    }
    stage.send_at(seconds * SECOND, What::Pools { pools: Vec::new() });
    stage
}

/// As the page writes these seconds of the run.
fn stretch(page: &Page, from: u64, to: u64) -> String {
    let [from, to] = [from, to].map(|second| {
        let time = moment(second * SECOND).as_millisecond();
        page.value(&format!("new Date({time}).toTimeString().slice(0, 8)"))
    });
    format!("{from} to {to}").replace('"', "")
}

fn lists(page: &Page, rows: &[&str]) {
    page.until(&format!("$('#table tbody')?.rows.length === {}", rows.len()));
    assert_eq!(page.column(0), rows);
}

fn every_table_and_flame_graph_follows_a_drag(browser: Browser) {
    let stage = run_of(100, Observatory::for_replay());
    let page = browser.open(&stage.url);
    page.shows("#flame-total", "About 400 MiB since the attach");
    page.drag(0.9, 0.6, HEAP_LANE);
    let time = stretch(&page, 60, 90);
    page.shows("#window", &format!("{time} (30.0 s)"));
    page.shows("#window", "30 pauses, 0.30% of the time, the longest 3.00 ms");
    page.shows("#flame-total", "About 150 MiB from ");
    assert!(page.text("#flame-total").contains(&time) && !page.text("#flame").contains("early"));
    for (table, rows) in [
        ("threads", ["late", "steady"]),
        ("sites", ["app.Main.late:7", "app.Main.steady:7"]),
        ("methods", ["app.Main.late()", "app.Main.steady()"]),
    ] {
        page.choose("tables", table);
        lists(&page, &rows);
        page.shows("#table-note", &time);
    }
    assert_eq!(page.column(1), ["60.0%", "40.0%"]);
    page.choose("tables", "pauses");
    assert_eq!(page.column(1), ["late"; 30]);
    page.choose("measures", "cpu");
    page.shows("#flame-total", "About 1.50 s from ");

    // While another window loads, the last one's figures do not pass for its own.
    stage.fail("/profiles/", Fault::Slow);
    page.drag_edge("#window-band .start", 0.4);
    page.shows("#window", &stretch(&page, 40, 90));
    assert!(!page.text("#flame").contains("late"));
    stage.mend();
    page.shows("#flame", "Main.early:7");

    page.click("#clear-window");
    page.shows("#window", "The whole run");
    page.shows("#flame-total", "About 4.00 s since the attach");
    assert!(!page.value("location.hash").as_str().unwrap().contains("since"));
    page.assert_clean(&stage.url);
}

fn a_baseline_of_another_length_is_compared_by_rates_and_the_address_restores_all(
    browser: Browser,
) {
    let stage = run_of(100, Observatory::for_replay());
    let page = browser.open(&stage.url);
    page.shows("#flame", "Main.late:7");
    page.drag(0.6, 0.8, HEAP_LANE);
    page.holding("Shift", || page.drag(0.05, 0.45, HEAP_LANE));
    let tip = |name: &str| page.tip_of(&format!("#flame [aria-label^='app.Main.{name}']"));
    let colour = |name: &str| {
        page.value(&format!(
            "(it => it.className + ' ' + it.style.getPropertyValue('--tint'))\
             ($(`#flame [aria-label^='app.Main.{name}']`))"
        ))
    };
    page.shows("#flame-total", "About 5 MiB/s from ");
    page.shows("#flame-total", "against 3 MiB/s in the baseline");
    page.shows("#flame-legend", "red more");
    let steady = "Baseline: about 2 MiB/s, 66.7%\n\nWindow: about 2 MiB/s, 40.0%\n\nChange: none";
    assert!(tip("steady").ends_with(steady), "{}", tip("steady"));
    assert!(tip("early").contains("Window: no samples") && tip("late").ends_with("new"));
    assert_eq!(["early", "steady", "late"].map(colour), ["less 100%", "less 0%", "more 100%"]);
    page.shows("#table", "Main.late:7");
    page.shows("#table", "Main.early:7");
    assert!(!page.text("#table").contains("steady"), "{}", page.text("#table"));
    page.choose("measures", "cpu");
    page.assert_clean(&stage.url);

    let address = page.value("location.href");
    let page = page.beside("tab");
    page.visit(address.as_str().unwrap());
    page.shows("#window", &stretch(&page, 60, 80));
    page.shows("#baseline", &stretch(&page, 5, 45));
    page.shows("#flame-total", "About 50.0 ms/s from ");
    page.shows("#table", "within chance");
    assert_eq!(page.value("location.href"), address);
    page.click("#clear-baseline");
    page.shows("#flame-total", "About 1.00 s from ");
    assert_eq!(page.text("#flame-legend"), "");
}

fn windows_are_chosen_by_keys_and_named_as_they_are_answered(browser: Browser) {
    let stage = run_of(1200, Observatory::default());
    let page = browser.open(&stage.url);
    page.choose("spans", "Infinity");
    page.shows("#flame", "Main.late:7");
    page.press("w");
    page.shows("#window", &stretch(&page, 900, 1200));
    (0..5).for_each(|_| page.press("ArrowRight"));
    page.press("Tab");
    page.press("ArrowLeft");
    page.shows("#window", &stretch(&page, 1000, 1180));
    page.holding("Shift", || page.press("ArrowLeft"));
    page.shows("#window", &stretch(&page, 980, 1160));
    page.shows("#window", "180 pauses");
    page.press("b");
    page.shows("#table-cut", "No site or method was found to have changed");
    page.press("x");
    page.shows("#window", "The whole run");
    page.assert_clean(&stage.url);

    // So far back, time is kept in whole minutes. The run began 40 s into one.
    let go = |since: &str, until: &str| {
        page.value(&format!("location.hash = 'pid=1&since={since}&until={until}&table=nonsense'"))
    };
    let time = |second| moment(second * SECOND).to_string();
    go(&time(90), &time(100));
    page.shows("#window", "Widened");
    for view in ["#window", "#flame-total", "#table-note"] {
        page.shows(view, &stretch(&page, 80, 140));
    }
    go(&time(5000), &time(5010));
    page.shows("#window", "The agent answered 4");
    page.shows("#flame", "Not loaded");
    page.shows("#table", "Not loaded");
    go("yesterday", &time(100));
    page.shows("#window", "The whole run");
    page.shows("#table", "Main.late:7");
}

fn a_report_says_how_to_get_a_window(browser: Browser) {
    let (_folder, url) = run_of(100, Observatory::for_replay()).report();
    let page = browser.open(&format!("{url}#pid=1&since={}&until={}", moment(0), moment(SECOND)));
    page.shows("#window", "agent report --since TIME --until TIME");
    page.shows("#window", "agent replay");
    page.drag(0.6, 0.9, HEAP_LANE);
    page.press("w");
    page.shows("#flame-total", "About 400 MiB over the whole report");
    assert_eq!(page.value("$('#window-band').hidden && $('#add-window').hidden"), true);
    page.choose("tables", "threads");
    page.reload();
    lists(&page, &["steady", "late", "early"]);
    page.assert_clean(&url);
}

in_each_browser!(
    every_table_and_flame_graph_follows_a_drag,
    a_baseline_of_another_length_is_compared_by_rates_and_the_address_restores_all,
    windows_are_chosen_by_keys_and_named_as_they_are_answered,
    a_report_says_how_to_get_a_window,
);
