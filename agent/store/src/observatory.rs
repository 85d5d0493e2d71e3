//! The history of each JVM by pid, shared between the bus and the outputs that answer questions.

use crate::{History, KeptFrame, Retention, Roster, Writer, ends::Ends, findings::Finding};
use jiff::Timestamp;
use model::{Demand, Ending, Event, Handler, Kind, Moment, What};
use parking_lot::{Mutex, MutexGuard};
use serde::Serialize;
use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};
use tokio::sync::broadcast;

/// A subscriber that falls further behind is told how many it missed.
const NEWS_CAPACITY: usize = 1024;

#[derive(Clone)]
pub struct Observatory {
    /// Each lock is held for one event, or for the moment that a copy takes.
    jvms: Arc<Mutex<BTreeMap<u32, Arc<Mutex<Writer>>>>>,
    news: broadcast::Sender<News>,
    was_exit_heard: Arc<AtomicBool>,
    demand: Demand,
    roster: Arc<Mutex<Roster>>,
    /// The uid of each JVM that has one. It is set before a pid's history comes, and stays as long.
    owners: Arc<Mutex<BTreeMap<u32, u32>>>,
    ends: Arc<Mutex<Ends>>,
    is_replay: bool,
    is_fleet: bool,
}

/// What has just been added to a history.
#[derive(Clone)]
pub enum News {
    /// Of a [`Kind::READABLE`] kind.
    Event(Arc<Event>),
    Frame(NewFrame),
}

/// Without its tiles, which a slow subscriber would keep in memory.
#[derive(Clone, Serialize)]
#[serde(tag = "type", rename = "frame")]
pub struct NewFrame {
    pub pid: u32,
    time: Timestamp,
    id: u64,
    moment: Moment,
    raced: bool,
}

impl Default for Observatory {
    fn default() -> Self {
        Self {
            jvms: Arc::default(),
            news: broadcast::Sender::new(NEWS_CAPACITY),
            was_exit_heard: Arc::default(),
            demand: Demand::default(),
            roster: Arc::default(),
            owners: Arc::default(),
            ends: Arc::default(),
            is_replay: false,
            is_fleet: false,
        }
    }
}

impl Observatory {
    /// For a recording: it keeps far more of the past.
    pub fn for_replay() -> Self {
        Self { is_replay: true, ..Self::default() }
    }

    /// For every JVM on a node, of which there may be none.
    pub fn for_fleet() -> Self {
        Self { is_fleet: true, ..Self::default() }
    }

    pub fn is_fleet(&self) -> bool {
        self.is_fleet
    }

    pub fn is_ready(&self) -> bool {
        match self.is_fleet {
            true => self.roster().is_ready,
            false => self.is_replay || self.histories().any(|it| it.is_attached()),
        }
    }

    /// Empty but for a fleet.
    pub fn roster(&self) -> MutexGuard<'_, Roster> {
        self.roster.lock()
    }

    pub fn set_owner(&self, pid: u32, uid: Option<u32>) {
        match uid {
            Some(uid) => self.owners.lock().insert(pid, uid),
            None => self.owners.lock().remove(&pid),
        };
    }

    pub fn owner_of(&self, pid: u32) -> Option<u32> {
        self.owners.lock().get(&pid).copied()
    }

    pub fn has_jvm_of(&self, uid: u32) -> bool {
        self.owners.lock().values().any(|&owner| owner == uid)
    }

    pub fn is_replay(&self) -> bool {
        self.is_replay
    }

    pub fn history(&self, pid: u32) -> Option<History> {
        let mut history = self.writer(pid)?.lock().history();
        // A VM's pod can become known after the attach.
        if let Some(entry) =
            self.roster().jvms.get(&pid).filter(|it| it.labels != history.vm.labels)
        {
            Arc::make_mut(&mut history.vm).labels = entry.labels.clone();
        }
        let owner = self.owner_of(pid);
        history.previous = self.ends.lock().before(&history, owner);
        Some(history)
    }

    /// In the order of their pids, each as it is when its turn comes.
    pub fn histories(&self) -> impl Iterator<Item = History> {
        let pids = Vec::from_iter(self.jvms.lock().keys().copied());
        pids.into_iter().filter_map(|pid| self.history(pid))
    }

    pub fn forget(&self, pid: u32) {
        self.demand.orders().forget(pid);
        // It is freed outside the lock.
        let _forgotten = self.jvms.lock().remove(&pid);
    }

    /// Each change of a finding is given once, so this is for one reader only.
    pub fn take_news(&self, pid: u32) -> Vec<Finding> {
        self.writer(pid).map(|writer| writer.lock().take_news()).unwrap_or_default()
    }

    fn writer(&self, pid: u32) -> Option<Arc<Mutex<Writer>>> {
        self.jvms.lock().get(&pid).cloned()
    }

    /// Whoever shows frames says so here, or none are gathered.
    pub fn demand(&self) -> &Demand {
        &self.demand
    }

    /// Whether a subscriber was told of a JVM's exit.
    pub fn was_exit_heard(&self) -> bool {
        self.was_exit_heard.load(Relaxed)
    }

    pub fn subscribe(&self) -> broadcast::Receiver<News> {
        self.news.subscribe()
    }
}

impl Handler for Observatory {
    fn handle(&mut self, event: &Event) {
        let pid = event.pid;
        if let What::Attached(vm) = &event.what {
            let retention = if self.is_replay { Retention::REPLAY } else { Retention::LIVE };
            let mut writer = Writer::new(pid, vm.clone(), event.time, retention);
            // Before any reader can see it.
            writer.add(event);
            let _earlier = self.jvms.lock().insert(pid, Arc::new(writer.into()));
        }
        let Some(writer) = self.writer(pid) else { return };
        let mut writer = writer.lock();
        if !matches!(event.what, What::Attached(_)) {
            Writer::add_shared(&mut writer, event);
        }
        if !self.is_replay
            && matches!(event.what, What::Pools { .. } | What::Census(_) | What::Detached { .. })
        {
            let need = writer.need().filter(|_| !matches!(event.what, What::Detached { .. }));
            self.demand.orders().change(pid, |order| order.need = need);
        }
        let news = match event.what.kind() {
            _ if self.news.receiver_count() == 0 => None,
            Kind::Heap => writer.latest_frame().map(|frame| {
                let &KeptFrame { id, time, moment, raced, .. } = frame;
                News::Frame(NewFrame { pid, time, id, moment, raced })
            }),
            kind => Kind::READABLE.contains(&kind).then(|| News::Event(Arc::new(event.clone()))),
        };
        if news.is_some() && matches!(event.what, What::Detached { reason: Ending::JvmExited, .. })
        {
            self.was_exit_heard.store(true, Relaxed);
        }
        // It fails only if the last subscriber has just left.
        let _ = news.map(|news| self.news.send(news));
        drop(writer);
        if let What::Detached { exit: Some(_), .. } = event.what
            && let Some(history) = self.history(pid)
        {
            let owner = self.owner_of(pid);
            self.ends.lock().add(&history, owner);
        }
    }
}
