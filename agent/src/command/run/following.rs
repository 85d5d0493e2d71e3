//! Observes each JVM that the command starts, on a thread of its own, until the command ends.

use super::{child::Child, descendants::Descendants};
use crate::{
    command::outputs::{Outputs, Place},
    observer::{Launched, Options},
};
use anyhow::Result;
use export::metrics::FleetMetrics;
use model::{Source, fault};
use parking_lot::Mutex;
use probe::Kernel;
use process::Process;
use std::{
    collections::{HashMap, VecDeque},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread::{self, Scope, ScopedJoinHandle},
    time::{Duration, Instant},
};
use store::{Entry, State};

/// The rest between two looks is a hundredth of the command's age, within these.
const LOOKS: (Duration, Duration) = (Duration::from_millis(5), Duration::from_millis(100));
/// Each has programs and rings of its own.
const MAX_AT_ONCE: usize = 12;
/// So many that have ended can still be seen on the page.
const MAX_ENDED: usize = 8;

pub struct Following<'a> {
    pub outputs: &'a Outputs,
    pub metrics: FleetMetrics,
    pub options: Options,
    /// Loaded ahead, for the first JVM.
    pub kernel: Mutex<Option<Kernel>>,
    /// Whether any JVM was attached to, or refused with a reason.
    pub has_met_one: AtomicBool,
}

struct Followed<'scope> {
    process: Process,
    /// `None` if it is not observed.
    thread: Option<ScopedJoinHandle<'scope, ()>>,
}

impl Following<'_> {
    /// Returns once the command has ended or the agent has failed, and all summaries are written.
    pub fn follow(&self, child: Child, descendants: Descendants) -> Result<()> {
        let stop = fault::stop_flag();
        thread::scope(|scope| {
            let outcome = fault::caught(|| self.search(scope, child, descendants, &stop));
            stop.store(true, Relaxed);
            outcome
        })
    }

    fn search<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        child: Child,
        mut descendants: Descendants,
        stop: &'scope AtomicBool,
    ) -> Result<()> {
        let (mut jvms, mut ended) = (HashMap::<u32, Followed>::new(), VecDeque::new());
        let began = Instant::now();
        while !child.has_ended() {
            anyhow::ensure!(!stop.load(Relaxed), "the observation ended before the command did");
            let found = descendants.look(child.pid(), |pid| jvms.contains_key(&pid))?;
            for (pid, jvm) in jvms.extract_if(|_, it| !it.process.is_alive()) {
                // So a JVM that was too brief to attach to has given up the recording's name.
                jvm.thread.map(ScopedJoinHandle::join);
                match self.outputs.observatory.history(pid) {
                    Some(_) => ended.push_back(pid),
                    None => self.forget(pid),
                }
            }
            ended.drain(..ended.len().saturating_sub(MAX_ENDED)).for_each(|pid| self.forget(pid));
            for process in found {
                let pid = process.pid();
                ended.retain(|&it| it != pid);
                self.forget(pid);
                let is_first = jvms.is_empty() && ended.is_empty();
                let place = if is_first { Place::Alone } else { Place::AmongOthers };
                let thread = if jvms.values().flat_map(|it| &it.thread).count() < MAX_AT_ONCE {
                    let own = process.try_clone()?;
                    let builder = thread::Builder::new().name(format!("jvm {pid}"));
                    Some(builder.spawn_scoped(scope, move || self.attend(own, place, stop))?)
                } else {
                    self.miss(pid, &format!("{MAX_AT_ONCE} are observed already; use --all"));
                    None
                };
                jvms.insert(pid, Followed { process, thread });
            }
            thread::sleep((began.elapsed() / 100).clamp(LOOKS.0, LOOKS.1));
        }
        for (pid, _) in jvms.iter().filter(|(_, it)| it.process.is_alive()) {
            log::info!("the command has ended, and JVM {pid} runs on; `agent {pid}` observes it");
        }
        Ok(())
    }

    fn attend(&self, process: Process, place: Place, stop: &AtomicBool) {
        let (pid, observatory) = (process.pid(), &self.outputs.observatory);
        observatory.set_owner(pid, process.owner());
        // The metrics are those of the JVMs on the roster.
        let entry = |state| Entry { pid, state, ..Entry::default() };
        observatory.roster().jvms.insert(pid, entry(State::Attached));
        let outcome = self.observe(&process, place, stop);
        let was_attached = observatory.history(pid).is_some();
        let state = if was_attached { State::Ended } else { State::Failed };
        observatory.roster().jvms.insert(pid, entry(state));
        self.has_met_one.fetch_or(was_attached, Relaxed);
        // One that ends before the attach, as a start script's `java -version` does, is no failure.
        if (was_attached || process.has_outlived(&outcome))
            && let Err(why) = outcome
        {
            self.miss(pid, &format!("{why:#}"));
        }
    }

    fn observe(&self, process: &Process, place: Place, stop: &AtomicBool) -> Result<()> {
        let pid = process.pid();
        let (bus, rest) = self.outputs.open(pid, place, self.metrics.add(pid)?)?;
        let jvm = Launched { process, options: self.options, kernel: &self.kernel };
        let outcome = jvm.drain_into(bus, stop);
        outcome.and(self.outputs.close(pid, rest))
    }

    fn miss(&self, pid: u32, why: &str) {
        self.has_met_one.store(true, Relaxed);
        log::error!("JVM {pid}: {why}");
        self.outputs.gate.miss(&format!("the agent failed on JVM {pid}"));
    }

    fn forget(&self, pid: u32) {
        let observatory = &self.outputs.observatory;
        self.metrics.remove(pid);
        observatory.forget(pid);
        observatory.roster().jvms.remove(&pid);
        observatory.set_owner(pid, None);
    }
}
