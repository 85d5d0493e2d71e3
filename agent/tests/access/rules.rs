//! The guard by itself, for listeners and proxies that the other tests do not have.

use super::TOKEN;
use axum::http::HeaderMap;
use export::{
    access::{Peer, Users},
    http::guard::{Guard, Token},
};
use store::Observatory;

const BROWSER: &str = "user-agent: Mozilla/5.0\naccept-language: en";
const HEAP: &str = "/api/v1/jvms/1/heap";

fn guard() -> Guard {
    Guard::new(Users::of(&Observatory::default()))
}

fn status(guard: &Guard, path: &str, headers: &str) -> u16 {
    let headers = headers.lines().map(|line| line.split_once(": ").unwrap());
    let headers = headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
    guard
        .admit(path, &HeaderMap::from_iter(headers), Peer::User(0))
        .err()
        .map_or(200, |it| it.0.as_u16())
}

#[test]
fn on_the_network_programs_may_use_any_name_and_browsers_may_not() {
    let guard = guard().on_network(true);
    assert_eq!(status(&guard, HEAP, "host: node.example\nuser-agent: curl/8"), 200);
    for browser in [BROWSER, "user-agent: curl/8\naccept-language: "] {
        for path in ["/", "/metrics", "/api/v1/jvms"] {
            assert_eq!(status(&guard, path, &format!("host: node.example\n{browser}")), 403);
            assert_eq!(status(&guard, path, &format!("host: 192.0.2.1\n{browser}")), 200);
        }
    }
}

#[test]
fn the_page_works_behind_a_proxy_that_changes_host_once_its_name_is_allowed() {
    let request = format!("{BROWSER}\nhost: 127.0.0.1:9847\nreferer: http://gc.example:8080/gc/");
    assert_eq!(status(&guard(), HEAP, &request), 403);
    assert_eq!(status(&guard().allowing(&["gc.example".parse().unwrap()]), HEAP, &request), 200);
}

#[test]
fn a_token_makes_any_name_good_but_only_as_bearer_any_origin() {
    let guard = guard().requiring(Token::new(TOKEN.as_bytes()).ok());
    let answer = |credentials, site| {
        let headers =
            format!("host: gc.example\nauthorization: {credentials}\nsec-fetch-site: {site}");
        status(&guard, HEAP, &headers)
    };
    assert_eq!(answer("Basic OnMzY3I6ZXQ=", "same-origin"), 200);
    assert_eq!(answer("Basic OnMzY3I6ZXQ=", "cross-site"), 403);
    assert_eq!(answer("Bearer s3cr:et", "cross-site"), 200);
}

#[test]
fn an_address_may_be_typed_but_not_fetched_ahead() {
    let typed = format!("{BROWSER}\nhost: localhost\nsec-fetch-site: none");
    assert_eq!(status(&guard(), HEAP, &typed), 200);
    assert_eq!(status(&guard(), HEAP, &format!("{typed}\nsec-purpose: prefetch")), 403);
}
