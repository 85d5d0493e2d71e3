//! Every JVM that `--all` has found, whether or not it is observed.

use model::{Labels, text::Name};
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Roster {
    pub jvms: BTreeMap<u32, Entry>,
    /// The JVMs that ran before the agent did have been tried.
    pub is_ready: bool,
}

#[derive(Clone, Default, Serialize)]
pub struct Entry {
    pub pid: u32,
    pub main: Option<Name>,
    pub labels: Labels,
    pub state: State,
    /// Why it is not attached to.
    pub reason: Option<Name>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Attached,
    #[default]
    Waiting,
    Excluded,
    Failed,
    /// It has exited, and its figures have not expired yet.
    Ended,
}

impl State {
    pub const ALL: [Self; 5] =
        [Self::Attached, Self::Waiting, Self::Excluded, Self::Failed, Self::Ended];

    pub fn name(self) -> &'static str {
        match self {
            Self::Attached => "attached",
            Self::Waiting => "waiting",
            Self::Excluded => "excluded",
            Self::Failed => "failed",
            Self::Ended => "ended",
        }
    }
}

impl Roster {
    pub fn count(&self, state: State) -> usize {
        self.jvms.values().filter(|entry| entry.state == state).count()
    }

    /// Those that run, and have no probes on them.
    pub fn unobserved(&self) -> impl Iterator<Item = &Entry> {
        self.jvms.values().filter(|entry| !matches!(entry.state, State::Attached | State::Ended))
    }
}
