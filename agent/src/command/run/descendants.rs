//! Finds the JVMs that the command starts, and no others.

use anyhow::Result;
use process::{Newcomers, Process};
use rustix::{
    io::Errno,
    process::{Pid, WaitId, WaitIdOptions, getpid, set_child_subreaper, waitid},
};
use std::{cell::RefCell, collections::HashMap, mem};

/// Only a reused pid could make a longer line of parents.
const MAX_DEPTH: u32 = 256;

pub struct Descendants {
    /// The agent's own pid, if all of its children come from the command.
    adopter: Option<u32>,
    /// Whether each process of the last look is one.
    known: HashMap<u32, bool>,
    newcomers: Newcomers,
}

impl Descendants {
    /// Before the command starts. A JVM whose parent has ended then comes to the agent, not to init.
    pub fn new() -> Self {
        // A shell that became the agent may have left it children, whose orphans would come too.
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let is_childless = matches!(waitid(WaitId::All, peek), Err(Errno::CHILD));
        let adopts =
            is_childless && !getpid().is_init() && set_child_subreaper(Some(getpid())).is_ok();
        let adopter = adopts.then(std::process::id);
        Self { adopter, known: HashMap::new(), newcomers: Newcomers::default() }
    }

    /// The JVMs that are new, but for those that are `in_hand`.
    pub fn look(&mut self, command: u32, in_hand: impl Fn(u32) -> bool) -> Result<Vec<Process>> {
        let (before, now) = (mem::take(&mut self.known), RefCell::new(HashMap::new()));
        let roots = [Some(command), self.adopter];
        let found = self.newcomers.look(|pid| {
            let verdict = before.get(&pid).copied().or_else(|| descends(pid, roots));
            now.borrow_mut().extend(verdict.map(|it| (pid, it)));
            verdict != Some(true) || pid == std::process::id() || in_hand(pid)
        });
        self.known = now.into_inner();
        // How a JVM ended can be read only until it is reaped.
        let others = self.known.iter().filter(|&(&pid, &is)| is && pid != command && !in_hand(pid));
        for pid in others.filter_map(|(&pid, _)| Pid::from_raw(pid.try_into().ok()?)) {
            let _ = waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOHANG);
        }
        found
    }
}

/// `None` if a parent has just ended, so that it has to be asked again.
fn descends(mut pid: u32, roots: [Option<u32>; 2]) -> Option<bool> {
    for _ in 0..MAX_DEPTH {
        if pid == 0 || roots.contains(&Some(pid)) {
            return Some(pid != 0);
        }
        let stat = procfs::process::Process::new(pid.try_into().ok()?).ok()?.stat().ok()?;
        pid = stat.ppid.unsigned_abs();
    }
    None
}
