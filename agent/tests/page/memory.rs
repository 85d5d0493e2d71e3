//! Resident memory, settings and ends on the page.

use super::{
    CLASS_NAME,
    browser::{Browser, in_each_browser},
    stage::{SECOND, Stage, attached, moment},
    tab::Page,
};
use crate::support::{AGENT, Agent, Java, Jdk, list, wait_for};
use model::{
    Classes, Container, Ending, Event, Exit, Figure, Footprint, Handler, Labels, NativeSite, Part,
    Pause, Tally, Trouble, Vm, What,
    settings::{Flag, Origin, Value},
};
use rustix::process::Signal;
use std::process::Command;
use store::Observatory;

const MIB: u64 = 1 << 20;
const CHART: &str = "#memory-chart";

/// Malloc grows by 10 MiB a second, and a thread comes with each.
fn leaking(second: u64) -> What {
    let parts = [(Part::Heap, 100 * MIB), (Part::Malloc, 10 * second * MIB)];
    let resident_bytes = parts.iter().map(|it| it.1).sum();
    let (site, through) = (CLASS_NAME.into(), Some("java.util.zip.Deflater.init".into()));
    let footprint = Footprint {
        resident_bytes,
        parts: parts.into(),
        container: Some(Container { limit_bytes: 512 * MIB, used_bytes: resident_bytes }),
        threads: Some(20 + second),
        classes: Some(Classes { loaded: 1500, unloaded: 50 }),
        native_sites: vec![NativeSite {
            part: Part::Malloc,
            site,
            through,
            bytes: MIB,
            samples: 7,
        }],
        ..Footprint::default()
    };
    What::Memory(footprint.into())
}

fn contained() -> Vm {
    let labels = Labels { container: Some("app".into()), ..Labels::default() };
    let unavailable = [(Figure::Buffers, "its fields are hidden".into())].into();
    Vm { labels, unavailable, ..Vm::default() }
}

/// JVM 1, through its first 20 seconds.
fn stage_a_leak() -> Stage {
    let mut stage = Stage::new(Observatory::default());
    stage.send_at(0, attached(contained()));
    (1..=20).for_each(|second| stage.send_at(second * SECOND, leaking(second)));
    stage
}

fn end(exit: Exit) -> What {
    What::Detached { reason: Ending::JvmExited, exit: Some(exit) }
}

fn shows_row(page: &Page, table: &str, row: &str) {
    wait_for(row, || page.text(table).replace('\t', " ").contains(row).then_some(()));
}

fn the_parts_are_drawn_named_and_read_by_keys_in_the_page_and_the_report(browser: Browser) {
    let mut stage = stage_a_leak();
    stage.send_at(20 * SECOND, What::Pause(Pause::new(200_000_000, None, "Op".into(), Vec::new())));
    let stalls = Tally::one(5_050_000_000);
    stage.send_at(20 * SECOND + 200_000, What::Trouble(Trouble::GcLockerStalls { stalls }));
    let page = browser.open(&stage.url);
    page.shows("#figures", "GC locker 25.0% more");
    page.shows("#memory-total", "Resident 300 MiB (container 300 MiB of 512 MiB)");
    shows_row(&page, "#memory-parts", "Malloc 200 MiB 66.7% +190 MiB\nHeap 100 MiB 33.3%");
    page.shows("#memory-counts", "Threads\n40\nClasses\n1,450");
    page.shows("#memory-counts", "Direct buffers\nunavailable: its fields are hidden");
    page.shows("#memory-growth", "in 19.0 s: malloc from 10 MiB to 200 MiB.");
    page.shows("#memory-growth", &format!("by {CLASS_NAME}, through java.util.zip.Deflater.init"));

    // On average, malloc has 105 MiB to the heap's 100.
    let share = |page: &Page| {
        page.until(&format!("!$('{CHART}').hidden"));
        page.pixels(CHART, "part-malloc") as f64 / page.pixels(CHART, "part-heap") as f64
    };
    for _theme in 0..2 {
        assert!((share(&page) - 1.05).abs() < 0.1, "{}", share(&page));
        assert!(page.pixels(CHART, "critical") > 100 && page.pixels(CHART, "part-code") == 0);
        page.press("t");
    }

    page.focus(CHART);
    page.press("Home");
    page.press("ArrowRight");
    shows_row(&page, "#memory-parts", "Malloc 20 MiB 16.7%");
    let spoken = page.value(&format!("$('{CHART}').ariaValueText"));
    let facts = "resident 120 MiB (container 120 MiB of 512 MiB), 22 threads, 1,450 classes";
    assert!(spoken.as_str().unwrap().ends_with(facts), "{spoken}");
    assert_eq!(page.text("#status"), "Live", "the chart's keys stepped through frames");
    page.press("Escape");
    page.shows("#memory-parts", "As last seen");

    page.resize(360, 800);
    page.until("$('#memory-card').scrollWidth <= $('#memory-card').clientWidth");
    page.resize(1440, 1100);
    let [since, until] = [15, 20].map(|second| moment(second * SECOND));
    page.visit(&format!("{}/#pid=1&since={since}&until={until}", stage.url));
    page.shows("#memory-note", "In the window");
    assert!((share(&page) - 1.75).abs() < 0.15, "{}", share(&page));
    page.assert_clean(&stage.url);

    let (_folder, url) = stage.report();
    page.visit(&url);
    page.shows("#memory-note", "Over the whole report");
    assert!((share(&page) - 1.05).abs() < 0.1, "{}", share(&page));
}

fn each_end_has_the_terminals_words_and_is_shown_to_the_next_jvm(browser: Browser) {
    let mut stage = stage_a_leak();
    let page = browser.open(&stage.url);
    page.shows("#memory-total", "300 MiB");
    assert_eq!(page.text("#previous-card"), "");
    let oom = Exit::new(9, true, false);
    stage.send_at(21 * SECOND, end(oom));
    let grown = "What had grown, in 19.0 s: malloc from 10 MiB to 200 MiB.";
    page.shows("#notices .critical", &format!("The JVM {oom}. {grown}"));
    assert_eq!(page.text("#notices").matches("lack of memory").count(), 1);

    let mut send = |pid: u32, second: u32, what| {
        let time = moment(u64::from(100 * pid + second) * SECOND);
        stage.observatory.handle(&Event { pid, time, what });
    };
    send(2, 0, attached(contained()));
    page.visit(&format!("{}/#pid=2", stage.url));
    page.shows("#notices", &format!("The one before it in this container, JVM 1, {oom}."));
    shows_row(&page, "#previous", "Malloc 200 MiB 66.7% +190 MiB");
    page.shows("#previous .finding", CLASS_NAME);
    page.shows("#memory-blank", "No chart");
    page.click("#previous-link a");
    page.shows("#notices", &format!("The JVM {oom}."));

    let codes = [0, 3 << 8, 143 << 8, 6, 9, 10].map(|code| Exit::new(code, false, false));
    let exits = codes.into_iter().chain([Exit::new(1 << 8, false, true), Exit::UNKNOWN]);
    for (pid, exit) in (2..).zip(exits) {
        send(pid, 1, end(exit));
        send(pid + 1, 0, attached(contained()));
        page.visit(&format!("{}/#pid={pid}", stage.url));
        page.shows("#notices", &format!("The JVM {exit}."));
        assert_eq!(page.text("#notices .plain").is_empty(), exit.is_bad(), "{exit}");
        page.visit(&format!("{}/#pid={}", stage.url, pid + 1));
        page.shows("#previous", &format!("JVM {pid}, {exit}."));
        assert_eq!(page.text("#notices").contains("Restarted"), exit.is_bad(), "{exit}");
    }
    page.assert_clean(&stage.url);
}

fn what_cannot_be_read_is_unavailable_and_flags_are_written_as_in_the_terminal(browser: Browser) {
    let sizes = [None, Some(0), Some(1000), Some(3 << 10), Some(1536 * MIB), Some(8 << 40)];
    let others = [Value::Switch(true), Value::Switch(false), Value::Number(12.5)];
    let values = sizes.map(Value::Bytes).into_iter().chain(others);
    let flags = values.map(|value| Flag { name: CLASS_NAME.into(), value, origin: Origin::Set });
    let unavailable = [(Figure::ResidentMemory, "its pages are hidden".into())].into();
    let vm = Vm { flags: flags.collect(), unavailable, ..Vm::default() };
    let written = Vec::from_iter(vm.flags.iter().map(Flag::to_string)).join(" ");
    let mut stage = Stage::new(Observatory::default());
    stage.send(1, attached(vm));
    let page = browser.open(&stage.url);
    page.shows("#flags", &written);
    page.shows("#memory-blank", "Unavailable\nIts pages are hidden.");
    page.shows("#advice-load", "No sizes are advised: its pages are hidden.");
    page.assert_clean(&stage.url);

    let old = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recording/samples/v3.gcr");
    let replay = Agent::run(Command::new(AGENT).args(["replay", old, "--listen", "0"]), 0);
    page.visit(&replay.url());
    for part in ["#memory-blank", "#flags", "#advice-load"] {
        page.shows(part, "recording is of a release that did not read flags and memory");
    }
    for part in ["#memory-total", "#memory-parts", "#memory-counts", "#paste"] {
        assert_eq!(page.text(part), "");
    }
}

/// What the page says of its advice, and what a paste gives.
fn copied(page: &Page) -> [serde_json::Value; 2] {
    page.value(
        "$('#copy').addEventListener('click', () => window.shown = $('#advice-flags').textContent)",
    );
    page.focus("#copy");
    page.press("Enter");
    page.shows("#copied", "Copied");
    page.focus("#flame-search");
    page.holding("Control", || page.press("v"));
    page.until("$('#flame-search').value !== ''");
    ["shown", "$('#flame-search').value"].map(|it| page.value(it))
}

fn churn_until_advised(java: &mut Java, page: &Page) {
    wait_for("advice", || {
        java.ask("churn 50");
        page.text("#advice").contains("collections a second").then_some(())
    });
}

fn a_real_jvm_has_its_parts_flags_advice_to_paste_and_end(browser: Browser) {
    let mut java = Jdk::release(17).start(&["-XX:+UseSerialGC", "-Xmx96m"]);
    java.ask("gc");
    let agent = Agent::attach(java.pid());
    let page = browser.open(&agent.url());
    for part in ["Heap", "Metaspace", "Compiled code", "Thread stacks", "Libraries and files"] {
        page.shows("#memory-parts", part);
    }
    page.shows("#flags", "-XX:+UseSerialGC -XX:MaxHeapSize=96m");
    page.shows("#flags", "full collection pauses: 1 in ");
    churn_until_advised(&mut java, &page);
    assert!(page.pixels(CHART, "part-heap") > 0);

    let [shown, pasted] = copied(&page);
    assert_eq!(pasted, shown);
    let flags = Vec::from_iter(pasted.as_str().unwrap().split(' '));
    assert_eq!(flags.len(), list(&agent.jvm()["sizing"]["advice"]["flags"]).len());
    assert!(Jdk::release(17).accepts(&flags), "{flags:?}");
    page.assert_clean(&agent.url());

    java.process.signal(Signal::KILL);
    page.shows("#notices", "The JVM was killed by SIGKILL, and not for lack of memory.");
}

in_each_browser!(
    the_parts_are_drawn_named_and_read_by_keys_in_the_page_and_the_report,
    each_end_has_the_terminals_words_and_is_shown_to_the_next_jvm,
    what_cannot_be_read_is_unavailable_and_flags_are_written_as_in_the_terminal,
    a_real_jvm_has_its_parts_flags_advice_to_paste_and_end,
);
