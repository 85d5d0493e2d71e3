//! Runs tests/java/Troubles.java, or another such, under the agent, with the JVM's own log of collections.

use crate::support::{AGENT, Agent, Java, Report, cells::Cell, list, number, wait_for};
use regex::Regex;
use serde_json::Value;
use std::process::Command;
use tempfile::TempDir;

const RECORDING: &str = "recording";

pub struct Run {
    pub java: Java,
    agent: Agent,
    logged_before: usize,
    folder: TempDir,
}

pub struct Ended {
    pub report: Report,
    /// From the attach on.
    log: String,
}

impl Run {
    /// `usual` flags go first, so that the cell's own win.
    pub fn start(cell: &Cell, usual: &str) -> Self {
        Self::attach(Self::java(cell, usual))
    }

    pub fn java(cell: &Cell, usual: &str) -> Java {
        Self::java_of("Troubles", cell, usual)
    }

    pub fn java_of(main: &str, cell: &Cell, usual: &str) -> Java {
        let log =
            if cell.jdk.feature == 8 { "-XX:+PrintGCDetails" } else { "-Xlog:gc,gc+promotion" };
        let flags = [log, "-XX:+UnlockExperimentalVMOptions"].into_iter();
        let flags = flags.chain(usual.split_whitespace()).chain(cell.flags.iter().copied());
        cell.jdk.start_main(main, &Vec::from_iter(flags))
    }

    pub fn attach(java: Java) -> Self {
        let folder = TempDir::new().unwrap();
        let recording = folder.path().join(RECORDING);
        let agent = Agent::spawn(java.pid(), &["--json", "--record", recording.to_str().unwrap()]);
        Self { agent: agent.ready(), logged_before: java.log().len(), java, folder }
    }

    pub fn ask(&mut self, commands: &[&str]) {
        commands.iter().for_each(|command| drop(self.java.ask(command)));
    }

    /// The findings so far, in the live API.
    pub fn finding(&self, kind: &str) -> Option<Value> {
        find(&self.agent.jvm(), kind).cloned()
    }

    /// Does `round` for as long as it takes, however fast the machine is.
    pub fn until(&mut self, kind: &str, mut round: impl FnMut(&mut Self)) -> Value {
        wait_for(kind, || {
            round(self);
            self.finding(kind)
        })
    }

    /// Does `round` with the latest summary until it says that is the one.
    pub fn until_summary(
        &mut self,
        what: &str,
        round: impl Fn(&mut Self, &Value) -> bool,
    ) -> Value {
        wait_for(what, || Some(self.agent.jvm()).filter(|jvm| round(self, jvm)))
    }

    pub fn metrics(&self) -> String {
        self.agent.get("/metrics").body
    }

    /// Also asserts that the recording gives the same findings.
    pub fn finish(self) -> Ended {
        let report = self.agent.interrupt();
        let log = self.java.log().split_off(self.logged_before);
        let mut replay = Command::new(AGENT);
        replay.args(["replay", "--listen", "0"]).arg(self.folder.path().join(RECORDING));
        let replay = Agent::run(&mut replay, self.java.pid());
        let replayed =
            wait_for("the replay", || Some(replay.jvm()).filter(|it| !it["ended"].is_null()));
        for part in ["findings", "checked", "unchecked"] {
            assert_eq!(replayed[part], report.summary()[part]);
        }
        Ended { report, log }
    }
}

impl Ended {
    pub fn finding(&self, kind: &str) -> &Value {
        let summary = self.report.summary();
        find(summary, kind).unwrap_or_else(|| panic!("no {kind} in {:#}", summary["findings"]))
    }

    pub fn has(&self, kind: &str) -> bool {
        find(self.report.summary(), kind).is_some()
    }

    pub fn logged(&self, pattern: &str) -> usize {
        Regex::new(pattern).unwrap().find_iter(&self.log).count()
    }

    /// The number that the pattern's group catches, for each match.
    pub fn logged_figures(&self, pattern: &str) -> Vec<f64> {
        let pattern = Regex::new(pattern).unwrap();
        pattern.captures_iter(&self.log).map(|found| found[1].parse().unwrap()).collect()
    }

    /// Of one figure, named by a JSON pointer, over the events of one sort of trouble.
    pub fn sum(&self, trouble: &str, figure: &str) -> u64 {
        let events = self.report.of_type("trouble").into_iter();
        events
            .filter(|it| it["trouble"] == trouble)
            .map(|it| number(it.pointer(figure).unwrap()))
            .sum()
    }
}

fn find<'a>(summary: &'a Value, kind: &str) -> Option<&'a Value> {
    list(&summary["findings"]).iter().find(|finding| finding["kind"] == kind)
}

/// Asserts that the finding's `part` has these words, and returns its evidence.
#[track_caller]
pub fn says(finding: &Value, part: &str, words: &str) -> String {
    assert!(finding[part].to_string().contains(words), "no {words:?} in {finding:#}");
    finding["evidence"].to_string()
}

/// `Troubles.method:line`, for the line that is marked with the method's name.
pub fn site(method: &str) -> String {
    format!("Troubles.{method}:{}", line_in(include_str!("../java/Troubles.java"), method))
}

/// The same, for tests/java/Native.java.
pub fn native_site(method: &str) -> String {
    format!("Native.{method}:{}", line_in(include_str!("../java/Native.java"), method))
}

pub fn line_in(source: &str, mark: &str) -> usize {
    source.lines().position(|line| line.ends_with(&format!("// site: {mark}"))).unwrap() + 1
}
