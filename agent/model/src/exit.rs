//! How a VM's process ended.

use serde::{Deserialize, Serialize};
use std::fmt;

const SIGKILL: u8 = 9;
/// A process gets these for a fault of its own. HotSpot ends a fatal error with `SIGABRT`.
const FAULTS: [(u8, &str); 6] =
    [(4, "SIGILL"), (6, "SIGABRT"), (7, "SIGBUS"), (8, "SIGFPE"), (11, "SIGSEGV"), (31, "SIGSYS")];
/// A VM answers these by shutting down, with 128 and the signal's number as its status.
const REQUESTS: [(u8, &str); 3] = [(1, "SIGHUP"), (2, "SIGINT"), (15, "SIGTERM")];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    pub how: How,
    /// One of these two is known, unless `how` is not.
    pub status: Option<u8>,
    pub signal: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum How {
    Exited,
    Crashed,
    Killed,
    OomKilled,
    Unknown,
}

impl Exit {
    pub const UNKNOWN: Self = Self { how: How::Unknown, status: None, signal: None };

    /// `code` is as `wait` gives it. A VM that makes no core file ends a fatal error with a status.
    pub fn new(code: u32, is_oom_victim: bool, had_fatal_error: bool) -> Self {
        let signal = Some(code as u8 & 0x7f).filter(|&it| it != 0);
        let how = match signal {
            Some(SIGKILL) if is_oom_victim => How::OomKilled,
            _ if had_fatal_error || FAULTS.iter().any(|it| Some(it.0) == signal) => How::Crashed,
            Some(_) => How::Killed,
            None => How::Exited,
        };
        Self { how, status: signal.is_none().then_some((code >> 8) as u8), signal }
    }

    /// It neither finished its work, nor shut down because it was asked to.
    pub fn is_bad(self) -> bool {
        match self.how {
            How::Exited => self.status != Some(0) && self.request().is_none(),
            how => how != How::Unknown,
        }
    }

    fn request(self) -> Option<&'static str> {
        REQUESTS.iter().find(|it| Some(128 + it.0) == self.status).map(|it| it.1)
    }
}

/// To follow "the JVM".
impl fmt::Display for Exit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut names = FAULTS.iter().chain(&REQUESTS).chain(&[(SIGKILL, "SIGKILL")]);
        let ending = match (names.find(|it| Some(it.0) == self.signal), self.signal) {
            (Some((_, name)), _) => name.to_string(),
            (None, Some(signal)) => format!("signal {signal}"),
            (None, None) => format!("status {}", self.status.unwrap_or_default()),
        };
        match (self.how, self.request()) {
            (How::Exited, Some(name)) => write!(out, "exited with {ending}, as after {name}"),
            (How::Exited, None) => write!(out, "exited with {ending}"),
            (How::Crashed, _) => write!(out, "crashed, and ended with {ending}"),
            (How::Killed, _) => write!(out, "was killed by {ending}, and not for lack of memory"),
            (How::OomKilled, _) => write!(out, "was killed by the kernel for lack of memory"),
            (How::Unknown, _) => write!(out, "exited; how is not known"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_end_has_its_words_and_only_the_unasked_are_bad() {
        for (code, is_victim, was_fatal, words, is_bad) in [
            (0, false, false, "exited with status 0", false),
            (143 << 8, false, false, "exited with status 143, as after SIGTERM", false),
            (3 << 8, false, false, "exited with status 3", true),
            (1 << 8, false, true, "crashed, and ended with status 1", true),
            (0x80 | 6, false, false, "crashed, and ended with SIGABRT", true),
            (9, false, false, "was killed by SIGKILL, and not for lack of memory", true),
            (9, true, true, "was killed by the kernel for lack of memory", true),
            // The kernel marks a process that is exiting by itself while memory is short.
            (0, true, false, "exited with status 0", false),
        ] {
            let exit = Exit::new(code, is_victim, was_fatal);
            assert_eq!((&*exit.to_string(), exit.is_bad()), (words, is_bad));
        }
    }
}
