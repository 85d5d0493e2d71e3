//! The census of the heap, on real JVMs, against what they say of themselves.

mod automatic;
mod damaged;
mod harmless;
mod huge;
mod moving;
mod peers;
mod planted;
mod routes;

use crate::support::{AGENT, Java, Jdk, list, number, output_of};
use model::text::type_name;
use serde_json::Value;
use std::{collections::HashMap, process::Command};

pub struct Census(pub Value);

fn heap(java: &Java) -> Command {
    let mut command = Command::new(AGENT);
    command.args(["heap", "--pid", &java.pid().to_string()]);
    command
}

/// Runs tests/java/Leaks.java, and gives it these commands.
fn leaks(jdk: &Jdk, flags: &[&str], commands: &[&str]) -> Java {
    let mut java = jdk.start_main("Leaks", &[&["-Xmx256m"], flags].concat());
    commands.iter().for_each(|command| drop(java.ask(command)));
    java
}

/// `jcmd GC.class_histogram`: the bytes of each class.
fn histogram(jdk: &Jdk, java: &Java) -> HashMap<String, u64> {
    let text = output_of(jdk.tool("jcmd").args([&java.pid().to_string(), "GC.class_histogram"]));
    let mut classes = HashMap::new();
    for line in text.lines() {
        if let [rank, _, bytes, class, ..] = Vec::from_iter(line.split_whitespace())[..]
            && rank.ends_with(':')
        {
            let class = if class.starts_with('[') { type_name(class) } else { class.into() };
            *classes.entry(class).or_default() += bytes.parse::<u64>().unwrap();
        }
    }
    // These stand in for the dead objects that a full collection leaves where they are.
    classes.retain(|class, _| !class.starts_with("jdk.internal.vm.Filler"));
    classes
}

fn assert_near(what: &str, ours: u64, truth: u64, tolerance: f64) -> f64 {
    let error = (ours as f64 / truth as f64 - 1.0).abs();
    assert!(error <= tolerance, "{what}: {ours}, and not {truth}");
    error
}

impl Census {
    fn of(java: &Java) -> Self {
        Self::from(heap(java))
    }

    fn from(mut command: Command) -> Self {
        Self(serde_json::from_str(&output_of(command.arg("--json"))).unwrap())
    }

    /// The largest holder whose path has this in it.
    fn holder(&self, step: &str) -> &Value {
        let holders = list(&self.0["holders"]);
        let found = holders.iter().find(|it| it["path"].as_str().unwrap().contains(step));
        found.unwrap_or_else(|| {
            panic!("no {step} in {:#}", Value::from(&holders[..holders.len().min(14)]))
        })
    }

    fn retained(&self, step: &str) -> u64 {
        number(&self.holder(step)["retained_bytes"])
    }

    fn class(&self, name: &str) -> [u64; 2] {
        let row = list(&self.0["classes"]).iter().find(|it| it["class"] == name);
        row.map_or([0; 2], |it| [&it["objects"], &it["bytes"]].map(number))
    }

    /// Each class with more than 1% of the heap is within 1%. Returns the greatest error.
    fn check_classes(&self, truth: &HashMap<String, u64>) -> f64 {
        let large = truth.iter().filter(|it| *it.1 > truth.values().sum::<u64>() / 100);
        large
            .map(|(class, &bytes)| assert_near(class, self.class(class)[1], bytes, 0.01))
            .reduce(f64::max)
            .unwrap()
    }
}
