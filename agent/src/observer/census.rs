//! Takes censuses, apart from the drains: when one is asked for, and when the heap needs one.

use anyhow::{Result, bail, ensure};
use hotspot::{Jvm, Opened, census::Hprof};
use model::{
    Orders,
    census::{Census, Progress, Trigger},
    fault,
};
use parking_lot::Mutex;
use process::Process;
use rustix::time::{ClockId, clock_gettime};
use std::{
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

/// Of one core, for all the censuses that nobody asked for.
pub const USUAL_BUDGET: f64 = 0.01;
/// What the budget can save up: its share of this time.
const SAVING: Duration = Duration::from_secs(3600);
/// The second census of a trouble comes soon, to tell what grows. Each rest is then longer.
const FIRST_REST: Duration = Duration::from_secs(10);
const LONGEST_REST: Duration = Duration::from_secs(1800);
const TURN_POLL: Duration = Duration::from_millis(50);
/// The drains, and the JVM itself, go first.
const NICENESS: i32 = 5;

/// One at a time, however many JVMs there are, so that they fit in memory.
static TURN: Mutex<()> = Mutex::new(());
/// When the budget will have paid for all censuses so far.
static PAID_BY: Mutex<Option<Instant>> = Mutex::new(None);

/// Those of one JVM.
pub struct Censuses {
    pid: u32,
    orders: Orders,
    budget: Option<f64>,
    running: Option<JoinHandle<Result<Census>>>,
    /// When the last ended, and how long to wait after that.
    rest: Option<(Instant, Duration)>,
}

pub fn take(
    process: &Process,
    hprof: Option<Hprof>,
    watch: &mut dyn FnMut(Progress) -> bool,
) -> Result<Census> {
    let census = Jvm::open_resident(process).and_then(|opened| match opened {
        Opened::Running(jvm) => hotspot::census::take(&jvm, hprof, watch),
        Opened::Starting => {
            bail!("process {} is still starting; try again in a moment", process.pid())
        }
    });
    // It is read by its pid, which names this process only for as long as it lives.
    ensure!(
        process.has_outlived(&census),
        "the JVM (pid {}) exited during the census",
        process.pid()
    );
    census
}

impl Censuses {
    pub fn new(pid: u32, orders: Orders, budget: Option<f64>) -> Self {
        Self { pid, orders, budget, running: None, rest: None }
    }

    /// Starts one if it is due, and returns one that has ended. It never waits.
    pub fn tend(&mut self, process: &Process) -> Option<Census> {
        if let Some(ended) = self.running.take_if(|it| it.is_finished()) {
            return self.conclude(ended.join().unwrap_or_else(|_| bail!("the agent has a fault")));
        }
        let order = self.orders.get(self.pid);
        let is_rested = self.rest.is_none_or(|(since, rest)| since.elapsed() >= rest);
        let need = order.need.filter(|_| is_rested && self.budget.is_some() && is_affordable());
        let trigger =
            order.is_asked.then_some(Trigger::Asked).or(need).filter(|_| self.running.is_none())?;
        self.orders.change(self.pid, |it| {
            (it.is_asked, it.is_cancelled, it.progress) = (false, false, Some(Progress::default()))
        });
        match self.start(process, trigger) {
            Ok(thread) => self.running = Some(thread),
            Err(why) => drop(self.conclude(Err(why))),
        }
        None
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    fn start(&self, process: &Process, trigger: Trigger) -> Result<JoinHandle<Result<Census>>> {
        let (process, orders, pid) = (process.try_clone()?, self.orders.clone(), self.pid);
        let budget = self.budget.filter(|_| trigger != Trigger::Asked);
        let work = move || {
            let mut watch = |progress| {
                orders.change(pid, |it| {
                    it.progress = it.progress.and(Some(progress));
                    it.progress.is_some() && !it.is_cancelled
                })
            };
            let _turn = loop {
                ensure!(watch(Progress::default()), "the census was cancelled");
                // Another JVM's census may have spent the budget meanwhile.
                match TURN.try_lock_for(TURN_POLL) {
                    Some(_) if budget.is_some() && !is_affordable() => {
                        bail!("the budget for censuses is spent")
                    }
                    Some(turn) => break turn,
                    None => {}
                }
            };
            let _ = rustix::process::nice(NICENESS);
            let census = take(&process, None, &mut watch);
            crate::footprint::trim();
            if let Some(budget) = budget {
                charge(Duration::try_from(clock_gettime(ClockId::ThreadCPUTime))?.div_f64(budget));
            }
            Ok(Census { trigger, ..census? })
        };
        Ok(thread::Builder::new()
            .name("census".into())
            .spawn(fault::alongside(|| fault::caught(work)))?)
    }

    fn conclude(&mut self, outcome: Result<Census>) -> Option<Census> {
        let error = outcome.as_ref().err().map(|why| format!("{why:#}"));
        error.iter().for_each(|why| log::debug!("no census of JVM {}: {why}", self.pid));
        let need = self.orders.change(self.pid, |it| {
            (it.progress, it.is_cancelled, it.error) = (None, false, error);
            it.need
        });
        // A trouble that comes back after a long quiet is a new one.
        let earlier = self.rest.filter(|(since, _)| since.elapsed() < 2 * LONGEST_REST);
        let rest = earlier.map_or(FIRST_REST, |(_, rest)| LONGEST_REST.min(4 * rest));
        self.rest = need.map(|_| (Instant::now(), rest)).or(self.rest);
        outcome.ok()
    }
}

impl Drop for Censuses {
    /// A census whose order is gone ends at its next beat.
    fn drop(&mut self) {
        self.orders.forget(self.pid);
        self.running.take().map(JoinHandle::join);
    }
}

fn is_affordable() -> bool {
    PAID_BY.lock().is_none_or(|time| time <= Instant::now() + SAVING)
}

/// `time` is how long the budget takes to pay for a census.
fn charge(time: Duration) {
    let mut paid_by = PAID_BY.lock();
    *paid_by = Some(paid_by.map_or_else(Instant::now, |it| it.max(Instant::now())) + time);
}
