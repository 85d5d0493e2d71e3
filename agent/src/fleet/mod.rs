//! Every JVM on a node: finds each as it starts, and gives it a thread of its own.

mod member;
mod place;
mod remains;
mod rules;
mod turns;

pub use rules::{Rule, Rules};

use crate::observer::{DRAIN_INTERVAL, Options, load_kernel, until_next};
use anyhow::Result;
use kubernetes::Pods;
use member::Member;
use model::{Bus, text::Name};
use parking_lot::Mutex;
use probe::Kernel;
use process::Newcomers;
use remains::Remains;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::{
    collections::{HashMap, VecDeque},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread::{self, Scope, ScopedJoinHandle},
    time::{Duration, Instant},
};
use store::{Observatory, State};
use turns::Turns;

const LOOK_INTERVAL: Duration = Duration::from_millis(400);
/// The agent is ready by then, even if one of the first JVMs is still waited for.
const READY_PATIENCE: Duration = Duration::from_secs(10);
/// Past this many JVMs that have ended, the oldest expire early.
const MAX_ENDED: usize = 256;

pub struct Settings {
    pub rules: Rules,
    pub node: Name,
    pub pods: Option<Pods>,
    pub expire_after: Duration,
    pub options: Options,
}

/// Whoever shows and stores what is observed.
pub trait Audience: Sync {
    /// What is left to do for one JVM once its bus has closed.
    type Rest;

    /// The bus for one JVM that is about to be attached to.
    fn open(&self, pid: u32) -> Result<(Bus, Self::Rest)>;
    fn close(&self, pid: u32, rest: Self::Rest) -> Result<()>;
    /// The JVM's figures are no longer to be shown.
    fn expire(&self, pid: u32);
    /// With the time that it ran unobserved, if it is a new JVM that nothing held back.
    fn attached(&self, delay: Option<Duration>);
    fn failed(&self);
}

struct Fleet<'a, A> {
    settings: &'a Settings,
    observatory: &'a Observatory,
    audience: &'a A,
    stop: &'a AtomicBool,
    /// An error where no program can load.
    kernel: Result<Kernel, String>,
    turns: Turns,
    remains: Remains,
    started: Instant,
    /// The first output that failed as the agent was ending, or that made it end.
    outputs: Mutex<Result<()>>,
}

/// Until the duration is over or `stop` is set. `observatory` has to be one for a fleet.
pub fn observe(
    settings: &Settings,
    observatory: &Observatory,
    audience: &impl Audience,
    stop: &AtomicBool,
) -> Result<()> {
    // Before Linux 6.10, each JVM takes up to 70 descriptors.
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
    let loaded = load_kernel();
    let (kernel, started) = (share(&loaded)?, Instant::now());
    let (turns, remains) = (Turns::default(), Remains::default());
    let fleet = Fleet {
        settings,
        observatory,
        audience,
        stop,
        kernel,
        turns,
        remains,
        started,
        outputs: Mutex::new(Ok(())),
    };
    thread::scope(|scope| {
        let named = |name: &str| thread::Builder::new().name(name.into());
        let helpers = named("rings")
            .spawn_scoped(scope, || loaded.map(|it| sort(it, stop)))
            .and_then(|_| named("remains").spawn_scoped(scope, || fleet.remains.clear_until(stop)));
        let outcome = helpers.map_err(Into::into).and_then(|_| fleet.run(scope));
        stop.store(true, Relaxed);
        outcome
    })?;
    fleet.outputs.into_inner()
}

fn share(kernel: &Result<Kernel, String>) -> Result<Result<Kernel, String>> {
    kernel.as_ref().map_or_else(|why| Ok(Err(why.clone())), |it| it.share().map(Ok))
}

/// Empties the rings into the JVMs' inboxes, which wakes those that doze, or are filling up.
fn sort(mut kernel: Kernel, stop: &AtomicBool) {
    while !stop.load(Relaxed) {
        kernel.wait(None, until_next(DRAIN_INTERVAL));
        kernel.drain(|_| {});
        kernel.samplers.read(kernel.samplers.take(), |_| {});
        kernel.scanner.drain(|_, _| {});
    }
}

impl<A: Audience> Fleet<'_, A> {
    fn run<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) -> Result<()> {
        let mut newcomers = Newcomers::default();
        let mut members = HashMap::<u32, ScopedJoinHandle<()>>::new();
        let mut ended = VecDeque::<(u32, Instant)>::new();
        let mut first_jvms = None;
        while !self.is_over() {
            let finished = members.extract_if(|_, thread| thread.is_finished());
            let finished = finished.map(|(pid, _)| pid);
            ended.extend(
                finished.filter(|&pid| self.is(pid, State::Ended)).map(|pid| (pid, Instant::now())),
            );
            while let Some(&(pid, since)) = ended.front()
                && (since.elapsed() >= self.settings.expire_after || ended.len() > MAX_ENDED)
            {
                ended.pop_front();
                self.forget(pid);
            }
            for process in newcomers.look(|pid| members.contains_key(&pid))? {
                // A pid names one JVM at a time.
                let pid = process.pid();
                ended.retain(|&(known, _)| known != pid);
                self.forget(pid);
                let member = Member::enrol(self, process);
                match thread::Builder::new()
                    .name(format!("jvm {pid}"))
                    .spawn_scoped(scope, || member.live())
                {
                    Ok(thread) => _ = members.insert(pid, thread),
                    Err(why) => {
                        log::warn!("JVM {pid} has to wait, as no thread can be started: {why}");
                        self.forget(pid);
                    }
                }
            }
            let waiting = first_jvms.get_or_insert_with(|| Vec::from_iter(members.keys().copied()));
            waiting.retain(|&pid| self.is(pid, State::Waiting));
            if waiting.is_empty() || self.started.elapsed() > READY_PATIENCE {
                self.observatory.roster().is_ready = true;
            }
            thread::sleep(LOOK_INTERVAL);
        }
        Ok(())
    }

    fn output_failed(&self, pid: u32, why: anyhow::Error) {
        let mut outputs = self.outputs.lock();
        if self.is_over() && outputs.is_ok() {
            *outputs = Err(why.context(format!("JVM {pid}")));
        } else {
            log::warn!("JVM {pid}: {why:#}");
        }
    }

    fn is_over(&self) -> bool {
        let duration = self.settings.options.duration;
        self.stop.load(Relaxed) || duration.is_some_and(|it| self.started.elapsed() >= it)
    }

    fn is(&self, pid: u32, state: State) -> bool {
        self.observatory.roster().jvms.get(&pid).is_some_and(|entry| entry.state == state)
    }

    fn forget(&self, pid: u32) {
        self.audience.expire(pid);
        self.observatory.roster().jvms.remove(&pid);
        self.observatory.set_owner(pid, None);
    }
}
