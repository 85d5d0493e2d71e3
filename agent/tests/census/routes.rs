//! The `census` route, and censuses in metrics, recordings and comparisons.

use super::{assert_near, leaks};
use crate::support::{
    AGENT, Agent, Jdk, list,
    metrics::{metric, promtool_accepts},
    number, output_of,
};
use serde_json::{Value, json};
use std::{process::Command, thread, time::Duration};
use tempfile::TempDir;

#[test]
fn censuses_are_taken_compared_cancelled_and_recorded() {
    let (mut java, folder) =
        (leaks(Jdk::release(17), &["-XX:+UseSerialGC"], &["chain 9000"]), TempDir::new().unwrap());
    let file = folder.path().join("run.gcr");
    let agent = Agent::spawn(java.pid(), &["--json", "--record", file.to_str().unwrap()]).ready();
    let ask = |query: &str| agent.get_json(&agent.route(&format!("census{query}")));
    assert_eq!(
        ask("?take=no"),
        json!({ "pid": java.pid(), "changes": null, "kept": [], "progress": null, "error": null })
    );
    assert_eq!(metric(&agent.get("/metrics").body, "jvm_heap_reachable_bytes", &[]), None);

    let first = ask("");
    assert_eq!(
        [&first["id"], &first["holders"][0]["root"], &ask("")["id"]],
        [&json!(1), &json!("static Leaks.head"), &json!(1)]
    );
    thread::sleep(Duration::from_secs(2));
    java.ask("map 20000");
    assert_eq!(ask("?take=now&wait=false")["progress"]["share"], 0.0);
    agent.until("census?take=no", |it| it["id"] == 2);
    let second = ask("?tiles=true");
    let change = &second["changes"]["holders"][0];
    assert_eq!(
        [&change["name"], &change["before_bytes"]],
        [&json!("static Leaks.SESSIONS"), &Value::Null]
    );
    let sessions = list(&second["changes"]["classes"])
        .iter()
        .find(|it| it["class"] == "Leaks$Session")
        .unwrap();
    assert_eq!([&sessions["before_objects"], &sessions["after_objects"]], [0, 20_000]);
    let objects =
        list(&second["tiles"]).iter().flat_map(|it| list(&it["objects"])).map(number).sum();
    assert_near("the tiles' objects", objects, number(&second["objects"]), 0.01);
    assert_eq!(ask("?id=1")["holders"], first["holders"]);
    for (query, status) in [("id=7", 404), ("base=7", 404), ("take=soon", 400), ("since=5m", 400)] {
        assert_eq!(agent.get(&agent.route(&format!("census?{query}"))).status, status, "{query}");
    }

    let metrics = agent.get("/metrics").body;
    promtool_accepts(&metrics);
    let held =
        metric(&metrics, "jvm_heap_holder_retained_bytes", &["holder=\"static Leaks.SESSIONS\""]);
    assert_eq!(held, second["holders"][0]["retained_bytes"].as_f64());
    assert_eq!(metrics.lines().filter(|it| it.starts_with("jvm_heap_class_bytes{")).count(), 10);

    ask("?take=now&wait=false");
    agent.until("census?take=no&brief=true", |it| it["progress"]["stage"] != "waiting");
    let client = ureq::Agent::config_builder().proxy(None).build().new_agent();
    assert_eq!(client.delete(agent.url() + &agent.route("census")).call().unwrap().status(), 204);
    let ended = agent.until("census?take=no", |it| it["progress"].is_null());
    assert_eq!([&ended["id"], &ended["error"]], [&json!(2), &json!("the census was cancelled")]);
    assert_eq!(agent.interrupt().summary()["census"]["bytes"], second["bytes"]);

    let replay = crate::recording::replay(&file, java.pid());
    let replayed = replay.get_json(&replay.route("census?tiles=true"));
    for field in ["holders", "classes", "loaders", "branches", "changes", "tiles"] {
        assert_eq!(replayed[field], second[field], "{field}");
    }
    let between = first["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap()
        + Duration::from_secs(1);
    let windows = [format!("..{between}"), format!("{between}..")]
        .map(|it| format!("{}@{it}", file.display()));
    let diff = output_of(Command::new(AGENT).arg("diff").args(windows));
    assert!(
        diff.lines().any(|it| it.starts_with("static Leaks.SESSIONS") && it.contains("not listed")),
        "{diff}"
    );
}
