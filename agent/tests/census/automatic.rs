//! The censuses that the agent takes by itself, and the findings that they complete.

use super::{Census, assert_near, leaks};
use crate::support::{
    Agent, Jdk,
    cells::{cells, check_each},
    list, number,
};
use serde_json::Value;

fn finding<'a>(answer: &'a Value, kind: &str) -> &'a Value {
    list(&answer["findings"]).iter().find(|it| it["kind"] == kind).unwrap_or(&Value::Null)
}

#[test]
fn a_heap_that_was_full_before_the_attach_gets_its_holder_unless_the_budget_is_off() {
    let mut java = Jdk::release(17).start_main("Leaks", &["-Xmx48m", "-XX:+UseSerialGC"]);
    java.ask("thrash");
    let frugal = Agent::spawn(java.pid(), &["--json", "--census-budget", "off"]).ready();
    frugal.until("findings", |it| finding(it, "heap_full")["is_active"] == true);

    let agent = Agent::spawn(java.pid(), &[]).ready();
    let found = agent.until("findings", |it| finding(it, "heap_full")["holder"].is_string());
    assert_eq!(finding(&found, "heap_full")["holder"], "static Leaks.pile");
    assert_eq!(agent.get_json(&agent.route("census?take=no"))["trigger"], "heap_full");
    assert_eq!(frugal.get_json(&frugal.route("census?take=no"))["kept"], Value::Array(Vec::new()));
    drop(java);
    let text = agent.finish_text();
    assert!(
        text.lines()
            .any(|it| it.contains("FINDING") && it.contains("static Leaks.pile → Object[] (")),
        "{text}"
    );
}

#[test]
fn a_leak_is_told_with_its_holder_its_rate_and_its_line() {
    let all = [
        cells(&[17], &["-XX:+UseG1GC -Xmn16m"]),
        cells(&[21], &["-XX:+UseZGC -XX:ZCollectionInterval=0.3"]),
    ];
    check_each(all.into_iter().flatten(), |cell| {
        // The chain is larger, and does not grow.
        let java = leaks(
            cell.jdk,
            &[&cell.flags[..], &["-Xmx400m"]].concat(),
            &["chain 100000", "churn 10", "grow 4000"],
        );
        let agent = Agent::attach(java.pid());
        let found = agent.until("findings", |it| {
            finding(it, "growing_live_set")["holder"] == "static Leaks.SESSIONS"
                && it.to_string().contains("It has grown")
        });
        let growth = finding(&found, "growing_live_set");
        assert!(
            growth["site"].as_str().unwrap().starts_with("Leaks$Session.<init>:"),
            "{growth:#}"
        );
        assert!(
            growth["evidence"]
                .to_string()
                .contains("seems to be filled from Leaks$Session.<init>:"),
            "{growth:#}"
        );
        let census = agent.get_json(&agent.route("census?take=no"));
        assert_eq!((&census["trigger"], list(&census["growing"]).len()), (&"growth".into(), 1));
        // The program adds 4000 sessions a second, and falls behind on a busy machine.
        let (growing, sessions) =
            (&census["growing"][0], Census(census.clone()).class("Leaks$Session")[0]);
        let rate = 4000 * number(&growing["retained_bytes"]) / sessions;
        assert_near("the rate", number(&growing["growth_bytes_per_second"]), rate, 0.25);
        assert_eq!(agent.get_json(&agent.route("sites"))["suspects"][0]["class"], "long[]");
        assert_eq!(agent.interrupt().summary()["lost"]["records"], 0);
        growth["evidence"].to_string()
    });
}

#[test]
fn promoted_garbage_is_no_leak() {
    let flags = ["-XX:+UseSerialGC", "-Xms1g", "-Xmx1g", "-Xmn8m", "-XX:MaxTenuringThreshold=0"];
    let java = leaks(Jdk::release(17), &flags, &["churn 50", "expire 8000"]);
    let agent = Agent::attach(java.pid());
    let found = agent.until("findings", |it| finding(it, "growing_live_set")["is_active"] == false);
    assert!(
        finding(&found, "growing_live_set")["evidence"]
            .to_string()
            .contains("may be promoted garbage"),
        "{found:#}"
    );
    assert_eq!(agent.get_json(&agent.route("sites"))["suspects"], Value::Array(Vec::new()));
    assert_eq!(agent.get_json(&agent.route("census?take=no"))["trigger"], "growth");
    let pauses = agent.interrupt();
    assert!(
        pauses.of_type("pause").iter().all(|it| it["kind"] != "full"),
        "CANNOT RUN: the old generation was collected"
    );
}
