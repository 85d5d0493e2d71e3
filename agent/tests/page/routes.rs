//! The routes behind the page, on a real JVM.

use super::{REGIONS, busy_jvm};
use crate::support::{Agent, Jdk, list, number, wait_for};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};

pub fn get(url: &str) -> ureq::http::Response<ureq::Body> {
    let client = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
    client.build().new_agent().get(url).call().unwrap()
}

/// Is listening by the time that it returns.
pub fn events(url: &str) -> impl Iterator<Item = Value> + use<> {
    let response = get(url);
    assert_eq!(response.headers()["content-type"], "text/event-stream");
    let lines = BufReader::new(response.into_body().into_reader()).lines();
    lines.filter_map(|line| serde_json::from_str(line.unwrap().strip_prefix("data: ")?).ok())
}

fn unpacked(runs: &Value) -> Value {
    let run = |it: &Value| vec![it[0].clone(); number(&it[1]) as usize];
    runs.as_array().map(|runs| Vec::from_iter(runs.iter().flat_map(run))).into()
}

#[test]
fn heap_frames_timeline_and_events_agree() {
    let mut java = busy_jvm();
    let agent = Agent::attach(java.pid());
    let ask = |route: &str| agent.get_json(&agent.route(route));
    assert_eq!(ask("frames")["latest_id"], Value::Null, "frames were gathered for nobody");
    let heap = agent.until("heap", |it| it["id"].is_u64());
    assert_eq!(list(&heap["spaces"][0]["kinds"]).len() as u64, REGIONS);
    assert!(number(&heap["gathering"]["agent_ns"]) > 0 && heap["estimated"]["sites"].is_string());

    let mut news = events(&(agent.url() + &agent.route("events")));
    java.ask("gc");
    let pause = news.find(|it| it["kind"] == "full").unwrap();
    let mut before_collection = news.filter(|it| it["moment"] == "before_collection");
    let id = number(&before_collection.nth(3).unwrap()["id"]);

    let whole = ask(&format!("heap?frame={id}"));
    let packed = ask(&format!("frames?after={}&limit=1", id - 1));
    assert_eq!(packed["frames"][0]["time"], whole["time"]);
    for (packed_space, space) in
        list(&packed["frames"][0]["spaces"]).iter().zip(list(&whole["spaces"]))
    {
        for stream in ["kinds", "used_bytes", "live_bytes"] {
            assert_eq!(unpacked(&packed_space[stream]), space[stream]);
        }
    }
    let tile = &packed["frames"][0]["spaces"][0]["allocation"][0];
    let (site, same) = (&tile[2][0], &whole["spaces"][0]["allocation"][0]);
    let mut named = packed["sites"][number(&site[0]) as usize].clone();
    named["bytes"] = site[1].clone();
    assert_eq!(
        json!([tile[0], tile[1], named]),
        json!([same["tile"], same["bytes"], same["sites"][0]])
    );

    let ids = |query: &str| {
        Vec::from_iter(
            list(&ask(&format!("frames?{query}"))["frames"]).iter().map(|it| number(&it["id"])),
        )
    };
    assert_eq!(ids("before=8&limit=2"), [1, 2]);
    assert_eq!(ids("before=8&limit=2&pick=last"), [6, 7]);
    assert_eq!(ids("before=8&limit=3&pick=spread"), [1, 4, 7]);
    assert_eq!(ids("limit=0&pick=spread"), [0; 0]);
    assert_eq!(
        ids(&format!("before={}&moments=before_collection&pick=last&limit=1", id + 2)),
        [id]
    );

    let time = pause["time"].as_str().unwrap();
    let timeline = ask(&format!("timeline?since={time}&until={time}"));
    assert_eq!(list(&timeline["pauses"]).len(), 1);
    assert_eq!(timeline["pauses"][0]["duration_ns"], pause["duration_ns"]);
    let heap_pools = list(&pause["pools"]).iter().filter(|pool| pool["role"] != "non_heap");
    let used: u64 = heap_pools.map(|pool| number(&pool["before"]["used_bytes"])).sum();
    assert_eq!(timeline["heap"][0]["used_bytes"], used);

    for (route, status, word) in [
        ("heap?frame=99999999", 404, "not kept"),
        ("heap?frame=0", 404, "not kept"),
        ("heap?frame=x", 400, "whole number"),
        ("frames?moments=never", 400, "timer"),
        ("frames?pick=all", 400, "spread"),
        ("timeline?since=yesterday", 400, "such as"),
    ] {
        let response = agent.get(&agent.route(route));
        assert!(response.status == status && response.body.contains(word), "{}", response.body);
    }
    for route in ["heap", "frames", "timeline", "findings", "events"] {
        assert_eq!(agent.get(&format!("/api/v1/jvms/0/{route}")).status, 404);
        assert!(agent.get("/api/v1").body.contains(&format!("{{pid}}/{route} ")));
    }
    let page = get(&agent.url());
    assert_eq!(page.headers()["x-content-type-options"], "nosniff");
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
}

#[test]
fn a_listener_can_still_ask_once_it_has_heard_of_the_jvms_exit() {
    let mut java = Jdk::release(17).start(&[]);
    let agent = Agent::attach(java.pid());
    let mut news = events(&(agent.url() + &agent.route("events")));
    java.exit();
    assert_eq!(news.find(|it| it["type"] == "detached").unwrap()["reason"], "jvm_exited");
    wait_for("the summary", || agent.stdout().contains(r#""type":"summary""#).then_some(()));
    assert_eq!(agent.jvm()["ended"], "jvm_exited");
    agent.finish();
}
