//! What `--fail-on` can be given.

use super::regression;
use crate::command::values::{self, json_name};
use serde::{
    Deserialize,
    de::value::{Error, U32Deserializer},
};
use std::{fmt, str::FromStr};
use store::{
    Percentiles,
    diff::Quantity,
    findings::{FindingKind, Severity},
};

const MEASURES: [(&str, Measure); 7] = [
    ("pause-p50", Measure::Pause("the median pause", |it| it.p50_ns)),
    ("pause-p90", Measure::Pause("the 90th percentile", |it| it.p90_ns)),
    ("pause-p99", Measure::Pause("the 99th percentile", |it| it.p99_ns)),
    ("pause-p999", Measure::Pause("the 99.9th percentile", |it| it.p999_ns)),
    ("pause-max", Measure::Pause("the longest pause", |it| it.max_ns)),
    ("allocation", Measure::Allocation),
    ("stopped", Measure::Stopped),
];

#[derive(Clone)]
pub enum Condition {
    Finding(FindingKind),
    /// Or graver.
    Severity(Severity),
    Limit {
        text: String,
        measure: Measure,
        most: f64,
    },
    Regression,
    ExceptKind(FindingKind),
    ExceptFigure(Quantity),
}

#[derive(Clone, Copy)]
pub enum Measure {
    /// In nanoseconds, with its name for people.
    Pause(&'static str, fn(Percentiles) -> u64),
    /// In bytes a second.
    Allocation,
    /// As a share of the time.
    Stopped,
}

impl Condition {
    pub fn is_about_change(&self) -> bool {
        matches!(self, Self::Regression | Self::ExceptFigure(_))
    }

    pub fn is_about_rate(&self) -> bool {
        matches!(self, Self::Limit { measure: Measure::Allocation | Measure::Stopped, .. })
    }

    pub fn is_exception(&self) -> bool {
        matches!(self, Self::ExceptKind(_) | Self::ExceptFigure(_))
    }
}

impl Measure {
    fn parse(self, text: &str) -> Option<f64> {
        match self {
            Self::Pause(..) => Some(humantime::parse_duration(text).ok()?.as_nanos() as f64),
            Self::Allocation => Some(values::bytes(text.strip_suffix("/s")?)? as f64),
            Self::Stopped => {
                let percent: f64 = text.strip_suffix('%')?.trim_end().parse().ok()?;
                (0.0..=100.0).contains(&percent).then_some(percent / 100.0)
            }
        }
    }

    fn example(self) -> &'static str {
        match self {
            Self::Pause(..) => "50ms",
            Self::Allocation => "500m/s",
            Self::Stopped => "5%",
        }
    }
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (name, most) = text.split_once('>').unwrap_or((text, ""));
        if let Some(&(name, measure)) = MEASURES.iter().find(|it| it.0 == name.trim_end()) {
            let most = measure.parse(most.trim_start()).ok_or_else(|| {
                let example = measure.example();
                format!("give a limit such as '{name}>{example}', in quotes: a shell acts on >")
            })?;
            return Ok(Self::Limit { text: text.into(), measure, most });
        }
        let kinds = kinds();
        let words = [Self::Severity(Severity::Critical), Self::Severity(Severity::Warning)]
            .into_iter()
            .chain([Self::Regression])
            .chain(kinds.iter().flat_map(|&it| [Self::Finding(it), Self::ExceptKind(it)]))
            .chain(regression::JUDGED.map(Self::ExceptFigure));
        words.into_iter().find(|word| word.to_string() == text).ok_or_else(|| {
            let limits = MEASURES.map(|(name, it)| format!("'{name}>{}'", it.example()));
            format!(
                "give one of these\n  a severity: critical, warning\n  a finding: {}\n  \
                 a limit, such as: {}\n  in a diff: regression\n  \
                 except=NAME, with a finding, or with a figure of a diff: {}",
                Vec::from_iter(kinds.iter().map(json_name)).join(", "),
                limits.join(", "),
                regression::JUDGED.map(|it| json_name(&it)).join(", "),
            )
        })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Finding(kind) => out.write_str(&json_name(kind)),
            Self::Severity(severity) => out.write_str(&json_name(severity)),
            Self::Limit { text, .. } => out.write_str(text),
            Self::Regression => out.write_str("regression"),
            Self::ExceptKind(kind) => write!(out, "except={}", json_name(kind)),
            Self::ExceptFigure(figure) => write!(out, "except={}", json_name(figure)),
        }
    }
}

/// Serde knows them by number too, so no list here can fall behind the store's.
fn kinds() -> Vec<FindingKind> {
    let numbered = |index| FindingKind::deserialize(U32Deserializer::<Error>::new(index)).ok();
    (0..).map_while(numbered).collect()
}
