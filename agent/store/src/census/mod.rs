//! The censuses that a history keeps, and what they show together.

mod changes;
mod growth;
mod tiles;

pub use changes::{Changes, ClassChange, HolderChange};
pub use growth::Growing;
pub use tiles::{ObjectTiles, Whereabouts};

use jiff::Timestamp;
use model::census::{Census, Holder, Trigger};
use serde::Serialize;
use std::sync::Arc;

const BRIEF_HOLDERS: usize = 3;

#[derive(Clone)]
pub struct Censuses {
    /// The first, and the latest few.
    kept: Vec<Arc<Kept>>,
    capacity: usize,
    /// Only so many of the latest keep their pictures.
    whole: usize,
}

/// The public JSON of one census.
#[derive(Clone, Serialize)]
pub struct Kept {
    /// Counts from 1.
    pub id: u64,
    /// Of its end.
    pub time: Timestamp,
    #[serde(flatten)]
    pub census: Arc<Census>,
    /// Since the census before, the fastest first.
    pub growing: Vec<Growing>,
}

/// A census in a few figures.
#[derive(Serialize)]
pub struct Brief {
    pub id: u64,
    pub time: Timestamp,
    pub trigger: Trigger,
    pub bytes: u64,
    pub holders: Vec<Holder>,
}

impl Censuses {
    pub(crate) fn new(capacity: usize, whole: usize) -> Self {
        Self { kept: Vec::new(), capacity, whole }
    }

    /// The oldest first.
    pub fn all(&self) -> &[Arc<Kept>] {
        &self.kept
    }

    pub fn latest(&self) -> Option<&Arc<Kept>> {
        self.kept.last()
    }

    /// The latest, while it is recent enough to decide anything.
    pub(crate) fn recent(&self, now: Timestamp) -> Option<&Kept> {
        self.latest().map(|it| &**it).filter(|it| it.is_valid(now))
    }

    pub fn get(&self, id: u64) -> Option<&Arc<Kept>> {
        self.kept.iter().find(|it| it.id == id)
    }

    pub(crate) fn add(&mut self, time: Timestamp, census: Arc<Census>, growing: Vec<Growing>) {
        let id = self.latest().map_or(1, |it| it.id + 1);
        self.kept.push(Kept { id, time, census, growing }.into());
        if let Some(earlier) = self.kept.iter_mut().nth_back(self.whole) {
            let census = Arc::make_mut(&mut Arc::make_mut(earlier).census);
            (census.branches, census.cells) = Default::default();
        }
        if self.kept.len() > self.capacity {
            self.kept.remove(1);
        }
    }
}

impl Kept {
    /// One that is in no history.
    pub fn alone(id: u64, census: Census) -> Self {
        Self { id, time: Timestamp::now(), census: census.into(), growing: Vec::new() }
    }

    pub fn brief(&self) -> Brief {
        let Census { trigger, bytes, ref holders, .. } = *self.census;
        Brief {
            id: self.id,
            time: self.time,
            trigger,
            bytes,
            holders: holders.iter().take(BRIEF_HOLDERS).cloned().collect(),
        }
    }
}
