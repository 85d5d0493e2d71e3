//! How the JVMs of containers ended, kept for those that take their places.

use crate::{History, MemoryReport, findings::Finding};
use jiff::Timestamp;
use model::{Exit, Labels, text::Name};
use serde::Serialize;
use std::{collections::VecDeque, sync::Arc};

const MAX_ENDS: usize = 256;
/// A JVM keeps its predecessor when it ends itself, and a crash loop pushes out no other place.
const MAX_ENDS_OF_PLACE: usize = 16;

/// The public JSON of a JVM that has gone.
#[derive(Serialize)]
pub struct End {
    pub pid: u32,
    pub time: Timestamp,
    pub exit: Exit,
    /// As last seen.
    pub memory: Option<MemoryReport>,
    /// Those that were active.
    pub findings: Vec<Finding>,
}

/// The owner is a part of it, so that no user is shown the end of another's JVM.
type Place = (Labels, Option<Name>, Option<u32>);

/// The oldest first.
#[derive(Default)]
pub struct Ends(VecDeque<(Place, Arc<End>)>);

fn place(history: &History, owner: Option<u32>) -> Option<Place> {
    let (labels, main) = (&history.vm.labels, &history.vm.main);
    labels.container.is_some().then(|| (labels.clone(), main.clone(), owner))
}

impl Ends {
    pub fn add(&mut self, history: &History, owner: Option<u32>) {
        let Some((place, exit)) = place(history, owner).zip(history.exit) else { return };
        let active = history.findings.findings.iter().filter(|it| it.is_active);
        let (pid, time, memory) = (history.pid, history.latest, history.memory.report());
        let own = self.0.iter().enumerate().filter(|(_, (known, _))| *known == place);
        if let Some((oldest, _)) = own.rev().nth(MAX_ENDS_OF_PLACE - 1) {
            self.0.remove(oldest);
        }
        self.0.drain(..self.0.len().saturating_sub(MAX_ENDS - 1));
        let end = End { pid, time, exit, memory, findings: active.cloned().collect() };
        self.0.push_back((place, end.into()));
    }

    /// One that ran beside this JVM is not its predecessor.
    pub fn before(&self, history: &History, owner: Option<u32>) -> Option<Arc<End>> {
        let place = place(history, owner)?;
        let own = self.0.iter().filter(|(known, _)| *known == place).map(|(_, end)| end);
        own.filter(|end| end.time < history.attached_at).max_by_key(|end| end.time).cloned()
    }
}
