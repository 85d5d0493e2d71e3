//! How a VM is set up, and what it did before the attach.

use crate::text::Name;
use serde::{Deserialize, Serialize};
use std::fmt;

/// One that bears on memory or collections. None holds text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flag {
    pub name: Name,
    #[serde(flatten)]
    pub value: Value,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "value", rename_all = "snake_case")]
pub enum Value {
    Switch(bool),
    Number(f64),
    /// `None` for no limit.
    Bytes(Option<u64>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Default,
    /// The VM chose it for this machine or container.
    Ergonomic,
    /// On the command line, in the environment or a file, or through management.
    Set,
}

/// The VM's own counts, from its start to the attach.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Past {
    pub uptime_ns: u64,
    pub safepoints: Total,
    pub collectors: Vec<Total>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Total {
    pub name: Name,
    pub count: u64,
    pub total_ns: u64,
}

/// As it is written on a command line.
impl fmt::Display for Flag {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let name = &self.name;
        match self.value {
            Value::Switch(is_on) => write!(out, "-XX:{}{name}", if is_on { '+' } else { '-' }),
            Value::Number(number) => write!(out, "-XX:{name}={number}"),
            Value::Bytes(None) => write!(out, "-XX:{name}=unlimited"),
            Value::Bytes(Some(bytes)) => {
                let mut units = [(30, "g"), (20, "m"), (10, "k")].into_iter();
                let fitting = units.find(|&(shift, _)| bytes > 0 && bytes % (1 << shift) == 0);
                let (shift, unit) = fitting.unwrap_or((0, ""));
                write!(out, "-XX:{name}={}{unit}", bytes >> shift)
            }
        }
    }
}
