//! Runs tests/java/Sites.java under the agent, and finds its lines in the answers.

use super::{Agent, Java, cells::Cell, java::SOURCES, list, number};
use serde_json::Value;
use std::fs;

/// `usual` flags go first, so that the cell's own win.
pub fn start(cell: &Cell, usual: &str, agent_arguments: &[&str]) -> (Java, Agent) {
    let flags = Vec::from_iter(usual.split_whitespace().chain(cell.flags.iter().copied()));
    let java = cell.jdk.start_main("Sites", &flags);
    let agent = Agent::spawn(java.pid(), &[&["--json"], agent_arguments].concat()).ready();
    (java, agent)
}

/// `Sites.method:line`, for the line that ends with this comment.
pub fn site(method: &str, comment: &str) -> String {
    format!("Sites.{method}:{}", line(comment))
}

pub fn line(comment: &str) -> usize {
    let source = fs::read_to_string(format!("{SOURCES}/Sites.java")).unwrap();
    1 + source.lines().position(|line| line.ends_with(&format!("// {comment}"))).unwrap()
}

pub fn row<'a>(report: &'a Value, site: &str) -> &'a Value {
    let found = list(&report["sites"]).iter().find(|row| row["site"] == site);
    found.unwrap_or_else(|| panic!("no {site} in {}", report["sites"]))
}

pub fn with_samples(agent: &Agent, count: u64) -> Value {
    agent.until("sites?limit=20000", |report| number(&report["samples"]) >= count)
}

/// Each stack, the outermost frame first, and its weight.
pub fn folded(agent: &Agent, profile: &str) -> Vec<(String, u64)> {
    let text = agent.get(&agent.route(&format!("profiles/{profile}.folded"))).body;
    let lines = text.lines().map(|line| line.rsplit_once(' ').unwrap());
    lines.map(|(stack, weight)| (stack.into(), weight.parse().unwrap())).collect()
}

/// Of the weight of all stacks.
pub fn share_of(stacks: &[(String, u64)], matches: impl Fn(&str) -> bool) -> f64 {
    let matching: u64 =
        stacks.iter().filter(|(stack, _)| matches(stack)).map(|(_, weight)| weight).sum();
    matching as f64 / stacks.iter().map(|(_, weight)| weight).sum::<u64>() as f64
}
