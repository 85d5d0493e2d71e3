//! What can be told from the shipped files alone. The lint holds the dashboards to their schema.

use super::{
    ROOT,
    boards::{BOARDS, picked, text, variable},
};
use crate::support::{fails_with, list, output_of, setting};
use regex::Regex;
use serde_json::Value;
use std::{fs, path::Path, process::Command};

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

#[test]
fn each_alert_fires_and_stays_quiet_under_promtool() {
    let promtool = |arguments: &[&str]| {
        let mut command = Command::new(setting("TEST_PROMTOOL"));
        output_of(command.args(arguments).current_dir(format!("{ROOT}/deploy/prometheus")))
    };
    promtool(&["check", "config", "prometheus.yml"]);
    promtool(&["test", "rules", "alerts.test.yml", "recording.test.yml", "foreign.test.yml"]);

    let [rules, tests] =
        ["rules", "test"].map(|it| read(&format!("deploy/prometheus/alerts.{it}.yml")));
    let names =
        Vec::from_iter(rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")));
    assert!(!names.is_empty());
    for name in names {
        for case in
            [r", eval_time: \w+, exp_alerts: \[\]", r"\s+eval_time: \w+\s+exp_alerts:( &\w+)?\s+- "]
        {
            assert!(Regex::new(&format!("{name}{case}")).unwrap().is_match(&tests), "{name}{case}");
        }
        assert!(read("docs/dashboards.md").contains(name), "{name} is not documented");
    }
}

#[test]
fn links_lead_to_dashboards_that_have_the_variables_which_they_set() {
    let (links, names) =
        (Regex::new(r#""/d/([\w-]+)\?([^"]*)"#).unwrap(), Regex::new(r"var-(\w+)=").unwrap());
    let all = serde_json::to_string(&*BOARDS).unwrap();
    assert!(links.is_match(&all));
    for link in links.captures_iter(&all) {
        let board = BOARDS.iter().find(|board| board["uid"] == link[1]).expect(&link[0]);
        for name in names.captures_iter(&link[2]) {
            assert!(variable(board, &name[1]).is_some(), "{}", &link[0]);
        }
    }
}

#[test]
fn no_text_that_a_jvm_chooses_becomes_the_value_of_a_variable() {
    for variable in BOARDS.iter().flat_map(|board| list(&board["templating"]["list"])) {
        match text(&variable["name"]) {
            "datasource" => assert_eq!(variable["type"], "datasource"),
            name @ ("instance" | "namespace") => {
                assert!(text(&variable["query"]).ends_with(&format!(", {name})")))
            }
            _ => assert_eq!(picked(variable, "{jvm=\"42 a\n\"} or {jvm=\"7 $b`\\\"} 1 0"), "42"),
        }
    }
}

#[test]
fn compose_accepts_its_file_whose_parts_fit_together_and_stay_on_loopback() {
    let mut compose = Command::new(setting("TEST_COMPOSE"));
    compose.args(["--file", "deploy/compose.yaml", "config", "--format", "json"]).current_dir(ROOT);
    fails_with(compose.env_remove("AGENT_TOKEN"), &["AGENT_TOKEN", "choose a password"]);
    let config: Value = serde_json::from_str(&output_of(compose.env("AGENT_TOKEN", "t"))).unwrap();
    let services = &config["services"];
    for service in services.as_object().unwrap().values() {
        for port in service.get("ports").map_or(&[][..], list) {
            assert_eq!(port["host_ip"], "127.0.0.1");
        }
        for mount in list(&service["volumes"]).iter().filter(|it| it["type"] == "bind") {
            assert!(
                Path::new(text(&mount["source"])).is_dir() && mount["read_only"] == true,
                "{mount}"
            );
        }
    }

    let (agent, build) = (&services["agent"], &services["agent"]["build"]);
    assert!(Path::new(text(&build["context"])).join(text(&build["dockerfile"])).is_file());
    let words = ["agent"].into_iter().chain(list(&agent["command"]).iter().map(text));
    let flags = agent::command::line::definition().try_get_matches_from(words).unwrap();
    let port = flags.get_one::<std::net::SocketAddr>("metrics_listen").unwrap().port();
    assert!(read("deploy/prometheus/prometheus.yml").contains(&format!("\"agent:{port}\"")));

    let mut mounts = list(&services["grafana"]["volumes"]).iter();
    let boards = mounts.find(|it| {
        text(&it["source"]).ends_with("/dashboards")
            && !text(&it["target"]).contains("provisioning")
    });
    let path = format!("path: {}\n", text(&boards.unwrap()["target"]));
    assert!(read("dashboards/provisioning/dashboards/gc-observatory.yml").contains(&path));
}
