//! Other programs have series of our names. No rule, panel or variable may select them.

use super::{
    ROOT,
    boards::{self, text},
};
use crate::support::list;
use regex::Regex;
use serde_json::Value;
use std::{fs, sync::LazyLock};

/// All in PromQL that has letters and is no selector, and then a selector's name and matchers.
static PARTS: LazyLock<Regex> = LazyLock::new(|| {
    let string = r#""(?:[^"\\]|\\.)*""#;
    let pattern = format!(
        r#"(?x) {string} | \[[^\]]*\] | \$\w+ | \d[\w.]*
        | \b(?:by|without|on|ignoring|group_left|group_right)\ \([^)]*\)
        | \b(?:and|or|unless|offset|bool)\b | \w+(?:\(|\ (?:by|without)\ \([^)]*\))
        | (?<selector> (?<name>[a-zA-Z_][\w:]*)? \{{ (?:{string}|[^}}])* \}} | [a-zA-Z_][\w:]* )"#
    );
    Regex::new(&pattern).unwrap()
});

/// The selectors that another program's series could pass.
fn loose_selectors(query: &str) -> Vec<&str> {
    let keeps_to_agents = query.contains(" and on (job, instance) ");
    let selectors = PARTS.captures_iter(query).filter_map(|parts| {
        let selector = parts.name("selector")?.as_str();
        let is_ours = match parts.name("name").map_or(selector, |name| name.as_str()) {
            "agent_build_info" => selector.contains(r#"goversion="""#),
            name if name.starts_with("agent_") => true,
            // Every target has these, so they are told by what else it serves.
            name if name == "up" || name.starts_with("scrape_") || name.starts_with("process_") => {
                keeps_to_agents
            }
            _ => selector.contains(r#"{pid!="""#),
        };
        (!is_ours).then_some(selector)
    });
    selectors.collect()
}

fn rules() -> Vec<String> {
    let read = |name: &str| -> Value {
        let path = format!("{ROOT}/deploy/prometheus/{name}");
        serde_saphyr::from_str(&fs::read_to_string(path).unwrap()).unwrap()
    };
    let config = read("prometheus.yml");
    let files = Vec::from_iter(list(&config["rule_files"]).iter().map(|name| read(text(name))));
    let groups = files.iter().flat_map(|file| list(&file["groups"]));
    let rules = groups.flat_map(|group| list(&group["rules"]));
    rules.map(|rule| rule["expr"].as_str().unwrap().into()).collect()
}

#[test]
fn every_rule_panel_and_variable_selects_only_the_agents_series() {
    let (rules, queries) = (rules(), boards::queries());
    assert!(!rules.is_empty() && !queries.is_empty());
    for query in rules.iter().chain(queries.iter().map(|query| &query.expression)) {
        assert_eq!(loose_selectors(query), [""; 0], "in {query}");
    }
}

#[test]
fn a_selector_that_others_could_pass_is_found() {
    for selector in [
        "jvm_memory_used_bytes",
        r#"jvm_thread_count{instance="$instance", pid="$pid"}"#,
        "jvm:new:rate5m",
        r#"{__name__=~"jvm_.*"}"#,
        "agent_build_info",
        "process_threads",
    ] {
        let query = format!(r#"sum by (pod) (rate({selector}[5m] offset 1h)) or jvm_x{{pid!=""}}"#);
        assert_eq!(loose_selectors(&query), [selector]);
    }
}
