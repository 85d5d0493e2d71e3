//! Real Chromium, on the agent's page and on one of another origin. All names lead to loopback.

use super::{TOKEN, file_with};
use crate::{
    page::{browser::Browser::Chromium, tab::Page},
    support::{Agent, Java, Jdk, number, servers::serve, wait_for},
};
use axum::{Router, response::Html};
use serde_json::json;

/// Chromium sends Sec-Fetch-Site to the first, and not to the second.
const NAMES: [&str; 2] = ["127.0.0.1", "agent.test"];

/// Serves an empty page until the tests end, and returns its port.
fn other_site() -> u16 {
    serve(Router::new().fallback(Html("<!doctype html><link rel=icon href=data:,><body>")))
}

fn observed(flags: &[&str]) -> (Java, Agent) {
    let java = Jdk::release(17).start(&[]);
    let agent = Agent::spawn(java.pid(), flags).ready();
    (java, agent)
}

fn assert_live(page: &Page) {
    page.shows("#status", "Live");
    let first = page.frame();
    wait_for("more frames", || (page.frame() > first + 1).then_some(()));
}

/// Chromium's own event has even the answers that it keeps from a page.
fn assert_refused(page: &Page, script: &str) {
    let answer = "goog:cdp.Network.responseReceivedExtraInfo";
    let subscription = page.call("session.subscribe", json!({ "events": [answer] }));
    page.take_events(answer);
    page.value(&format!("void ({script})"));
    // The page's own 200 can be reported late.
    wait_for(&format!("a 403 for {script}"), || {
        page.take_events(answer).into_iter().find(|it| it["params"]["statusCode"] == 403)
    });
    page.call("session.unsubscribe", json!({ "subscriptions": [subscription["subscription"]] }));
}

#[test]
fn another_origin_can_link_to_the_page_but_not_read_it_frame_it_or_set_the_jvm_to_work() {
    let (_java, agent) = observed(&["--allow-host", "agent.test"]);
    let (port, page) = (other_site(), Chromium.open("about:blank"));
    let add = |tag: &str, url: &str, policy: &str| {
        format!(
            "document.body.append(Object.assign(document.createElement('{tag}'), \
             {{ referrerPolicy: '{policy}', src: '{url}' }}))"
        )
    };
    // Another port of the same host is another origin too.
    for site in ["other.test", "127.0.0.1"] {
        page.visit(&format!("http://{site}:{port}/"));
        for name in NAMES {
            let url = agent.url().replace("127.0.0.1", name);
            let [heap, events, census] =
                ["heap", "events", "census"].map(|it| url.clone() + &agent.route(it));
            for script in [
                format!("fetch('{url}/')"),
                format!("fetch('{url}/metrics')"),
                format!("fetch('{url}/api/v1/jvms')"),
                format!("fetch('{heap}', {{ mode: 'no-cors', referrerPolicy: 'no-referrer' }})"),
                format!("new EventSource('{events}').onerror = it => it.target.close()"),
                add("img", &heap, "no-referrer"),
                add("img", &census, "no-referrer"),
                add("script", &events, "origin"),
            ] {
                assert_refused(&page, &script);
            }
            for framed in [&url, &heap, &events] {
                let frame = add("iframe", framed, "no-referrer");
                page.value(&format!(
                    "await new Promise(done => ({frame}, document.body.lastChild.onload = done))"
                ));
            }
        }
    }
    assert_eq!(number(&agent.jvm()["gathering"]["frames"]), 0);

    for name in NAMES {
        let url = agent.url().replace("127.0.0.1", name);
        let follow = |path: &str| {
            page.visit(&format!("http://other.test:{port}/"));
            page.value(&format!("document.body.innerHTML = '<a href={url}{path}>GC</a>'"));
            page.click("a");
        };
        follow(&agent.route("heap"));
        page.has("pre");
        page.shows("pre", "only from the agent's own page");
        follow("/");
        page.has("#status");
        assert_live(&page);
    }
    assert!(number(&agent.jvm()["gathering"]["frames"]) > 0);
}

#[test]
fn a_name_that_a_site_has_pointed_at_the_agent_reads_nothing() {
    let (_java, agent) = observed(&["--metrics-listen", "0"]);
    let page = Chromium.open("about:blank");
    for url in [agent.url(), agent.logged_after("serving metrics on ")] {
        // Any document of that origin stands in for the site's own.
        page.visit(&(url.replace("127.0.0.1", "rebound.test") + "/healthz"));
        for headers in ["{}", "{ 'User-Agent': 'Prometheus/3', 'Accept-Language': '' }"] {
            let status = |path| {
                page.value(&format!("(await fetch('{path}', {{ headers: {headers} }})).status"))
            };
            let elsewhere = if url == agent.url() { 403 } else { 404 };
            let paths = ["/healthz", "/metrics", "/", "/api/v1/jvms"];
            assert_eq!(paths.map(status), [200, 403, elsewhere, elsewhere]);
        }
    }
}

#[test]
fn the_page_and_its_stream_work_with_a_token_which_other_origins_cannot_borrow() {
    let file = file_with(TOKEN);
    let (_java, agent) = observed(&["--token-file", file.path().to_str().unwrap()]);
    let (port, page) = (other_site(), Chromium.open("about:blank"));
    for name in NAMES {
        let url = agent.url().replace("127.0.0.1", name);
        page.visit(&url.replace("//", &format!("//anyone:{TOKEN}@")));
        assert_live(&page);
        // The browser now gives the token by itself, as it does after its dialog.
        page.visit(&url);
        assert_live(&page);

        page.visit(&format!("http://{name}:{port}/"));
        let heap = url + &agent.route("heap");
        let options = "{ mode: 'no-cors', credentials: 'include' }";
        assert_refused(&page, &format!("fetch('{heap}', {options})"));
    }
}

#[test]
fn a_browser_cannot_speak_to_the_gcspy_port() {
    let (_java, agent) = observed(&["--gcspy", "0"]);
    let address = agent.logged_after("serving GCspy on ");
    let page = Chromium.open(&format!("http://127.0.0.1:{}/", other_site()));
    let greeting = r"'\0\0\0\x0eGCspy666\0\0\0\0\x01\0'";
    let dropped = || agent.stderr().matches("this port speaks only GCspy").count();
    for script in [
        format!(
            "fetch('http://{address}/', {{ method: 'POST', mode: 'no-cors', body: {greeting} }})"
        ),
        format!("fetch('https://{address}/')"),
        format!("new WebSocket('ws://{address}/')"),
    ] {
        let before = dropped();
        page.value(&format!("void {script}"));
        wait_for(&script, || (dropped() > before).then_some(()));
    }
    assert_eq!(number(&agent.jvm()["gathering"]["frames"]), 0);
}
