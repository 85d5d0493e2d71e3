//! The census on the page, and in a report.

use super::browser::{Browser, in_each_browser};
use crate::support::{AGENT, Agent, Jdk, output_of};
use std::process::Command;
use tempfile::TempDir;

const FIRST_BOX: &str = "#icicle button:nth-child(2)";

fn a_census_is_taken_drawn_zoomed_and_found_in_the_map(browser: Browser) {
    let mut java = Jdk::release(17).start_main("Leaks", &["-XX:+UseG1GC", "-Xms128m", "-Xmx128m"]);
    ["map 20000", "chain 9000", "gc"].iter().for_each(|command| drop(java.ask(command)));
    let folder = TempDir::new().unwrap();
    let [file, report] = ["run.gcr", "run.html"].map(|it| folder.path().join(it));
    let agent = Agent::spawn(java.pid(), &["--json", "--record", file.to_str().unwrap()]).ready();
    let page = browser.open(&agent.url());
    let click =
        |selector: &str| drop(page.value(&format!("document.querySelector('{selector}').click()")));
    page.shows("#census-table", "No census yet");
    page.choose("streams", "objects");
    page.shows("#map-note", "Take a census first");

    click("#census-take");
    page.shows(FIRST_BOX, "static Leaks.SESSIONS");
    page.shows("#icicle", "cart: 20 k × long[]");
    page.shows("#legend", "As at the census of ");
    click("#icicle button:nth-child(3)");
    page.shows(FIRST_BOX, "static Leaks.head");
    assert!(!page.text("#icicle").contains("SESSIONS"));

    page.choose("streams", "chosen");
    page.shows("#legend", "static Leaks.SESSIONS");
    let of_sessions = page.picture("#heap-spaces canvas");
    page.choose("census-tabs", "holders");
    page.shows("#census-table", "static Leaks.head → Leaks$Link (9000 linked)");
    click("#census-table tr:nth-child(2) .link");
    page.shows("#legend", "static Leaks.head");
    assert_ne!(page.picture("#heap-spaces canvas"), of_sessions);

    page.choose("census-tabs", "changes");
    page.shows("#census-table", "It takes a second census");
    java.ask("listeners 8000");
    click("#census-take");
    page.shows("#census-table tbody tr", "Leaks$Bus.listeners");
    page.assert_clean(&agent.url());

    agent.interrupt();
    output_of(Command::new(AGENT).arg("report").arg(&file));
    page.visit(&format!("file://{}", report.display()));
    page.shows("#icicle", "Leaks$Bus.listeners");
    assert_eq!(page.value("document.getElementById('census-take').hidden"), true);
}

in_each_browser!(a_census_is_taken_drawn_zoomed_and_found_in_the_map);
