//! One JVM of the fleet, from when it is found until it ends. Whatever goes wrong stays here.

use super::{Audience, Fleet, place::Place, rules::Verdict, turns::Turn};
use crate::observer::{Observer, until_next};
use anyhow::{Result, ensure};
use export::format;
use hotspot::{Jvm, Opened};
use model::{
    Bus,
    fault::{self, Compartment},
    text::{Name, printable},
};
use probe::Attachment;
use process::Process;
use std::time::{Duration, Instant};
use store::{Entry, State};

/// The kernel's tables have room for the probes of this many.
const MAX_ATTACHED: usize = 512;
/// How often the pod and the rules are looked at again.
const REVIEW_INTERVAL: Duration = Duration::from_secs(1);
/// Cgroups are dear to read, and seldom change. So after this many reviews, only one in as many reads them.
const CGROUP_REVIEWS: u64 = 10;
const SHORTEST_REST: Duration = Duration::from_millis(100);
const FIRST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(300);
/// A JVM that is exiting can no longer be read, but is not yet reported to have ended.
const EXIT_GRACE: Duration = Duration::from_secs(1);

pub struct Member<'a, A> {
    fleet: &'a Fleet<'a, A>,
    process: Process,
    standing: Standing<'a, A>,
}

/// What is known and shown of the JVM.
struct Standing<'a, A> {
    fleet: &'a Fleet<'a, A>,
    entry: Entry,
    place: Place,
    /// For the rules: the main class or jar, or else the program's name. `None` until it is opened.
    name: Option<Name>,
    /// It could not be opened, so the name holds only until the next try.
    is_name_a_guess: bool,
    /// Neither a rule nor a failure has held it back.
    is_prompt: bool,
}

impl<'a, A: Audience> Member<'a, A> {
    pub fn enrol(fleet: &'a Fleet<'a, A>, process: Process) -> Self {
        fleet.observatory.set_owner(process.pid(), process.owner());
        let entry = Entry { pid: process.pid(), ..Entry::default() };
        let mut standing = Standing {
            fleet,
            entry,
            place: Place::default(),
            name: None,
            is_name_a_guess: false,
            is_prompt: true,
        };
        standing.set(State::Waiting, "it is being attached to");
        Self { fleet, process, standing }
    }

    pub fn live(mut self) {
        let (found, mut retry, mut next_try) = (Instant::now(), FIRST_RETRY, Instant::now());
        while self.process.is_alive() && !self.fleet.is_over() {
            let is_resting = Instant::now() < next_try;
            self.standing.name.take_if(|_| self.standing.is_name_a_guess && !is_resting);
            match self.standing.review(&self.process) {
                Verdict::Excluded(why) => self.standing.set(State::Excluded, &why),
                Verdict::Open if self.standing.name.is_some() => self.standing.set(
                    State::Waiting,
                    "a rule asks about its pod, of which the API server has not told yet",
                ),
                _ if is_resting => {}
                _ => {
                    if let Err(why) = Compartment::run(|compartment| self.attempt(compartment))
                        && !self.process.ends_within(EXIT_GRACE)
                    {
                        self.fail(&why);
                        (next_try, retry) = (Instant::now() + retry, LONGEST_RETRY.min(2 * retry));
                    } else if self.standing.entry.state == State::Waiting
                        && self.standing.name.is_none()
                    {
                        // Each try reads its libjvm, and it may never finish starting.
                        next_try = Instant::now() + LONGEST_RETRY.min(found.elapsed() / 20);
                    }
                }
            }
            self.process.ends_within((found.elapsed() / 10).clamp(SHORTEST_REST, REVIEW_INTERVAL));
        }
        match self.standing.entry.state {
            State::Ended => {}
            _ => self.fleet.forget(self.process.pid()),
        }
    }

    fn fail(&mut self, why: &anyhow::Error) {
        self.fleet.audience.expire(self.process.pid());
        // One that could not be opened has its name only now, and may turn out not to be wanted.
        if self.standing.name.is_none() {
            (self.standing.name, self.standing.is_name_a_guess) = (Some(self.process.name()), true);
        }
        if self.standing.review(&self.process) == Verdict::Observed {
            self.fleet.audience.failed();
            let (Entry { state, reason, .. }, cause) =
                (&self.standing.entry, why.root_cause().to_string());
            if *state != State::Failed || !reason.as_ref().is_some_and(|it| it.ends_with(&cause)) {
                self.standing.set(State::Failed, &format!("{why:#}"));
            }
        }
    }

    /// Returns when the JVM has been let go, or if it is not to be attached to just now.
    fn attempt(&mut self, compartment: &Compartment) -> Result<()> {
        let (fleet, pid) = (self.fleet, self.process.pid());
        let turn = fleet.turns.take();
        let Opened::Running(jvm) = Jvm::open(&self.process)? else {
            self.standing.set(State::Waiting, "it is still starting");
            return Ok(());
        };
        // A launcher such as jsvc gives up root only once the JVM runs.
        fleet.observatory.set_owner(pid, self.process.owner());
        self.standing.entry.main = jvm.main();
        self.standing.name = self.standing.entry.main.clone().or(Some(self.process.name()));
        self.standing.is_name_a_guess = false;
        if self.standing.review(&self.process) != Verdict::Observed || fleet.is_over() {
            return Ok(());
        }
        ensure!(
            fleet.observatory.roster().count(State::Attached) < MAX_ATTACHED,
            "{MAX_ATTACHED} JVMs are attached to, which is the limit; leave some out with --exclude"
        );
        let (mut bus, rest) = fleet.audience.open(pid)?;
        // The probes go first, as closing waits for any reader that has stalled.
        let outcome =
            fault::caught(|| self.observe(*jvm, &mut bus, turn, compartment)).map(|attachments| {
                if !self.process.is_alive() {
                    fleet.remains.add(attachments);
                }
            });
        bus.close();
        if let Err(why) = fleet.audience.close(pid, rest) {
            fleet.output_failed(pid, why);
        }
        if self.standing.entry.state == State::Excluded {
            fleet.audience.expire(pid);
        }
        outcome
    }

    fn observe(
        &mut self,
        jvm: Jvm,
        bus: &mut Bus,
        turn: Turn,
        compartment: &Compartment,
    ) -> Result<Vec<Attachment>> {
        let Self { fleet, process, standing } = self;
        let (mut observer, mut vm) = Observer::attach(
            process,
            jvm,
            super::share(&fleet.kernel)?,
            fleet.settings.options.choices,
            bus,
        )?;
        drop(turn);
        let delay = process.age_of_threads().filter(|&age| age < fleet.started.elapsed());
        fleet.audience.attached(delay.filter(|_| standing.is_prompt));
        vm.labels = standing.entry.labels.clone();
        standing.set(State::Attached, &format::title(&vm));

        let (mut next_review, mut reviews) = (Instant::now() + REVIEW_INTERVAL, 0);
        observer.follow(vm, || {
            if Instant::now() >= next_review {
                next_review = Instant::now() + until_next(REVIEW_INTERVAL);
                reviews += 1;
                if reviews < CGROUP_REVIEWS || reviews % CGROUP_REVIEWS == 0 {
                    standing.place.read_cgroups(process);
                }
                if let Verdict::Excluded(why) = standing.judge() {
                    standing.set(State::Excluded, &why);
                }
            }
            standing.entry.state == State::Excluded || fleet.is_over() || compartment.has_failed()
        })?;
        if !process.is_alive() {
            standing.set(State::Ended, "it exited");
        }
        Ok(observer.into_attachments())
    }
}

impl<A> Standing<'_, A> {
    fn review(&mut self, process: &Process) -> Verdict {
        self.place.read_cgroups(process);
        self.judge()
    }

    fn judge(&mut self) -> Verdict {
        let Fleet { settings, observatory, .. } = self.fleet;
        self.place.find_pod(settings.pods.as_ref());
        self.entry.labels = self.place.labels(&settings.node);
        observatory.roster().jvms.insert(self.entry.pid, self.entry.clone());
        settings.rules.judge(self.name.as_deref(), &self.place)
    }

    /// Logs what has changed, but for a wait, which is usual and short.
    fn set(&mut self, state: State, remark: &str) {
        let remark = printable(remark.as_bytes());
        let reason = (state != State::Attached).then(|| remark.clone());
        if (state, &reason) == (self.entry.state, &self.entry.reason) {
            return;
        }
        (self.entry.state, self.entry.reason) = (state, reason);
        self.is_prompt &= state == State::Waiting;
        self.fleet.observatory.roster().jvms.insert(self.entry.pid, self.entry.clone());
        let level = match state {
            State::Waiting => log::Level::Debug,
            State::Failed => log::Level::Warn,
            _ => log::Level::Info,
        };
        let place =
            format::place(&self.entry.labels).map(|it| format!(" in {it}")).unwrap_or_default();
        log::log!(level, "JVM {}{place} {}: {remark}", self.entry.pid, state.name());
    }
}
