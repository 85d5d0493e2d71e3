//! Which JVM the page shows.

use super::{
    browser::{Browser, in_each_browser},
    stage::{Stage, attached},
    tab::Page,
};
use crate::support::{AGENT, Agent, Jdk, isolated, wait_for};
use model::{Ending, Vm, What};
use std::process::Command;
use store::Observatory;

const PICKED: &str = "$('#jvm').selectedOptions[0]?.text";

/// Its collector has its name too, which shows whose figures are on the page.
fn start(stage: &mut Stage, pid: u32, name: &str) {
    let (main, instance) = (Some(name.into()), Some(name.to_lowercase().into()));
    stage.send(pid, attached(Vm { main, instance, collector: name.into(), ..Vm::default() }));
}

fn shows(page: &Page, label: &str, fact: &str) {
    page.until(&format!("{PICKED} === {label:?}"));
    page.shows("#facts", fact);
}

fn only_the_user_changes_the_jvm_that_is_shown(browser: Browser) {
    let mut stage = Stage::new(Observatory::default());
    for (pid, name) in [(10, "First"), (20, "Second"), (30, "Third")] {
        start(&mut stage, pid, name);
    }
    let page = browser.open(&stage.url);
    shows(&page, "First · 10", "First");
    page.focus("#jvm");
    page.press("ArrowDown");
    start(&mut stage, 5, "Fourth");
    page.until("$('#jvm').length === 4");
    shows(&page, "Second · 20", "Second");

    page.value("$('#figures a').click()");
    page.reload();
    shows(&page, "Second · 20", "Second");
    page.value("history.back()");
    shows(&page, "First · 10", "First");
    page.value("location.hash = 'pid=20'");
    shows(&page, "Second · 20", "Second");
    assert_eq!(page.value("location.hash"), "#pid=20&instance=second");

    start(&mut stage, 20, "Second");
    page.shows("#notices", "Attached again");
    stage.send(20, What::Detached { reason: Ending::JvmExited, exit: None });
    shows(&page, "(ended) Second · 20", "Second");
    page.assert_clean(&stage.url);

    start(&mut stage, 20, "Heir");
    page.shows("#notices", "pid 20 is now another's");
    shows(&page, "(gone) Second · 20", "Second");
    page.reload();
    page.shows("#notices", "pid 20 is now another's");
    assert_eq!((page.text("#main"), page.text("#nothing")), ("".into(), "".into()));
    page.value("$('#notices a').click()");
    shows(&page, "Heir · 20", "Heir");
    assert_eq!(page.text("#notices"), "");

    stage.observatory.forget(20);
    page.shows("#notices", "does not have JVM 20");
    page.shows("#status", "JVM gone");
    shows(&page, "(gone) Heir · 20", "Heir");
}

fn a_real_jvm_stays_picked_through_the_agents_restart_and_is_marked_when_it_ends(browser: Browser) {
    isolated(|| {
        let observe = |listen: &str| {
            let mut command = Command::new(AGENT);
            Agent::run(command.args(["--all", "--listen", listen]), 0)
        };
        let _first = Jdk::release(17).start(&["-Xmx32m"]);
        let mut second = Jdk::release(17).start(&["-Xmx48m"]);
        let (agent, name) = (observe("0"), format!("Workload · {}", second.pid()));
        let url = agent.url();
        let page = browser.open(&format!("{url}/#pid={}", second.pid()));
        shows(&page, &name, "48 MiB");

        drop(agent);
        page.shows("#status", "Disconnected");
        let agent = observe(url.trim_start_matches("http://").trim_end_matches('/'));
        page.shows("#notices", "Attached again");
        page.until("$('#jvm').length === 2");
        shows(&page, &name, "48 MiB");
        let instances = wait_for("both", || {
            let jvms = &agent.get_json("/api/v1/jvms")["jvms"];
            Some([0, 1].map(|at| jvms[at]["instance"].clone())).filter(|it| it[1].is_string())
        });
        assert_ne!(instances[0], instances[1]);

        second.exit();
        shows(&page, &format!("(ended) {name}"), "48 MiB");
    });
}

in_each_browser!(
    only_the_user_changes_the_jvm_that_is_shown,
    a_real_jvm_stays_picked_through_the_agents_restart_and_is_marked_when_it_ends
);
