//! `--fail-on`: conditions that a script wants to hear of through the exit status.

mod condition;
mod judging;
mod regression;

use super::is_broken_pipe;
use anyhow::Result;
use clap::error::ErrorKind;
pub use condition::Condition;
use model::{Ending, Exit};
use parking_lot::Mutex;
use std::process::ExitCode;
use store::{History, diff::Diff};

/// Far from those of the JVM, of shells and of signals.
const STATUS: u8 = 99;
/// A JVM that is seen for less, such as a start script's `java -version`, has no rates to speak of.
const BRIEF_NS: u64 = 1_000_000_000;

#[derive(clap::Args)]
pub struct FailOn {
    /// Exit with status 99 if one of these holds, or cannot be checked: `critical`, `warning`, a
    /// kind of finding such as `heap_full`, a limit such as 'pause-p99>50ms', 'pause-max>1s',
    /// 'allocation>500m/s' or 'stopped>5%', or in a diff `regression`. `except=KIND` leaves a kind
    /// out of a severity
    #[arg(long, value_name = "CONDITION", value_delimiter = ',')]
    fail_on: Vec<Condition>,
}

/// Hears of each JVM at its end.
pub struct Gate {
    conditions: Vec<Condition>,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    has_judged: bool,
    has_failed: bool,
    /// What was doubtful about a brief JVM. It counts only if there is no other.
    brief: Option<Vec<String>>,
}

/// Why a condition does not pass.
enum Objection {
    Met(String),
    Unchecked(String),
}

impl FailOn {
    /// For all but a diff.
    pub fn gate(self) -> Gate {
        if self.fail_on.iter().any(Condition::is_about_change) {
            refuse("a regression takes two recordings; use `agent diff BEFORE AFTER --fail-on …`");
        }
        self.gate_of_diff()
    }

    pub fn gate_of_diff(self) -> Gate {
        if !self.fail_on.is_empty() && self.fail_on.iter().all(Condition::is_exception) {
            refuse("`except=` only narrows another condition; add one, such as `critical`");
        }
        Gate { conditions: self.fail_on, tally: Mutex::default() }
    }
}

fn refuse(why: &str) -> ! {
    clap::Error::raw(ErrorKind::ArgumentConflict, format!("--fail-on: {why}\n")).exit()
}

impl Gate {
    pub fn judge(&self, history: &History) {
        if self.conditions.is_empty() {
            return;
        }
        let (summary, subject) = (history.summary(), format!("JVM {}", history.pid()));
        let is_brief = summary.observed_ns < BRIEF_NS
            && summary.ended == Some(Ending::JvmExited)
            && !summary.exit.is_some_and(Exit::is_bad);
        let (mut tally, mut doubts) = (self.tally.lock(), Vec::new());
        for condition in &self.conditions {
            for objection in judging::judge(condition, &self.conditions, &summary) {
                let is_sure = matches!(objection, Objection::Met(_)) && !condition.is_about_rate();
                let line = objection.words(condition, &subject);
                if is_brief && !is_sure { doubts.push(line) } else { tally.fail(&line) }
            }
        }
        tally.has_judged |= !is_brief;
        if is_brief && tally.brief.as_ref().is_none_or(Vec::is_empty) {
            tally.brief = Some(doubts);
        }
    }

    /// Findings and limits are about `after`.
    pub fn judge_change(&self, diff: &Diff, after: &History) {
        let (summary, mut tally) = (after.summary(), self.tally.lock());
        tally.has_judged = true;
        for condition in &self.conditions {
            let objections = match condition {
                Condition::Regression => regression::judge(diff, &self.conditions),
                _ => judging::judge(condition, &self.conditions, &summary),
            };
            objections.into_iter().for_each(|it| tally.fail(&it.words(condition, "the second")));
        }
    }

    /// Something that should have been judged was not observed, or not to its end.
    pub fn miss(&self, why: &str) {
        if !self.conditions.is_empty() {
            self.tally.lock().fail(&format!("--fail-on could not be checked: {why}"));
        }
    }

    /// `None` if it lets the command pass.
    pub fn status(&self) -> Option<ExitCode> {
        let mut tally = self.tally.lock();
        match tally.brief.take() {
            _ if tally.has_judged || tally.has_failed || self.conditions.is_empty() => {}
            Some(doubts) => doubts.iter().for_each(|line| tally.fail(line)),
            None => tally.fail("--fail-on could not be checked: no JVM was observed"),
        }
        tally.has_failed.then_some(STATUS.into())
    }

    /// An error comes first. But a reader that leaves early is none, and must not hide the verdict.
    pub fn conclude(&self, outcome: Result<()>) -> Result<Option<ExitCode>> {
        match outcome {
            Err(error) if !is_broken_pipe(&error) => return Err(error),
            Err(_) => self.miss("the output was closed before the end"),
            Ok(()) => {}
        }
        model::fault::check().map(|()| self.status())
    }
}

impl Objection {
    fn words(self, condition: &Condition, subject: &str) -> String {
        match self {
            Self::Met(how) => format!("--fail-on {condition} is met by {subject}: {how}"),
            Self::Unchecked(why) => {
                format!("--fail-on {condition} could not be checked for {subject}: {why}")
            }
        }
    }
}

impl Tally {
    fn fail(&mut self, line: &str) {
        self.has_failed = true;
        log::error!("{line}");
    }
}
