//! Keeps one JVM's last minutes, and decides when to save them.

use super::{Incidents, repeats::MOST_AN_HOUR};
use crate::command::values::json_name;
use anyhow::{Result, ensure};
use export::page::report;
use model::{Event, How, Kind, Moment, Watch};
use std::{
    mem, slice,
    sync::Arc,
    time::{Duration, Instant},
};
use store::{
    History, Observatory,
    findings::{FindingKind, Severity},
    recording::Flight,
};

/// For the automatic census to begin, and for the findings that come with the first.
const WAIT: Duration = Duration::from_secs(5);
/// So much longer, while a census is under way.
const CENSUS_WAIT: Duration = Duration::from_secs(25);
/// Between two incidents of a JVM that runs on.
const REST: Duration = Duration::from_secs(60);
/// Findings change once a second at the most.
const LOOK_INTERVAL: Duration = Duration::from_millis(900);

pub struct Vigil {
    incidents: Arc<Incidents>,
    observatory: Observatory,
    pid: u32,
    /// `None` once it has failed.
    flight: Option<Flight>,
    /// Those that were critical at the last look. Each is news again only after it was not.
    critical: Vec<FindingKind>,
    /// What is to be saved, and from when on. The first cause names the files.
    causes: Vec<Cause>,
    due: Instant,
    /// Only while there is a cause, and only those of the timer, which add nothing to a pause.
    frames: Option<Watch>,
    next_look: Instant,
    has_failed: bool,
}

struct Cause {
    /// A finding's kind, or how the JVM ended.
    name: String,
    words: String,
}

impl Vigil {
    pub fn new(incidents: Arc<Incidents>, observatory: Observatory, pid: u32) -> Self {
        let flight = Some(Flight::new(incidents.memory.clone()));
        let (critical, causes, frames, has_failed) = Default::default();
        let [due, next_look] = [Instant::now(); 2];
        Self {
            incidents,
            observatory,
            pid,
            flight,
            critical,
            causes,
            due,
            frames,
            next_look,
            has_failed,
        }
    }

    pub fn add(&mut self, event: &Event) {
        // Those for an open page would push the minutes out.
        if event.what.kind() == Kind::Heap && self.frames.is_none() {
            return;
        }
        if let Some(Err(why)) = self.flight.as_mut().map(|flight| flight.add(event)) {
            log::error!("no more incidents of JVM {} can be saved: {why:#}", self.pid);
            (self.flight, self.has_failed) = (None, true);
        }
        // The end is left to `finish`, which has all causes at once.
        if event.what.kind() != Kind::Lifecycle
            && Instant::now() >= self.next_look
            && let Some(history) = self.observatory.history(self.pid)
            && history.is_attached()
        {
            self.next_look = Instant::now() + LOOK_INTERVAL;
            self.look(&history);
            let is_counting = self.observatory.demand().orders().get(self.pid).progress.is_some();
            let patience = if is_counting { CENSUS_WAIT } else { Duration::ZERO };
            if !self.causes.is_empty() && Instant::now() >= self.due + patience {
                // A census may have ended just now.
                self.save(&self.observatory.history(self.pid).unwrap_or(history));
            }
        }
    }

    pub fn finish(&mut self) -> Result<()> {
        if let Some(history) = self.observatory.history(self.pid) {
            self.look(&history);
            if let Some(exit) = history.exit().filter(|it| it.is_bad()) {
                let cause = Cause { name: json_name(&exit.how), words: format!("The JVM {exit}.") };
                // A finding can tell of the same end.
                self.causes.retain(|it| it.name != cause.name);
                // A status says less than the finding that led to it.
                let place = if exit.how == How::Exited { self.causes.len() } else { 0 };
                self.causes.insert(place, cause);
            }
            self.save(&history);
        }
        ensure!(!self.has_failed, "an incident could not be saved");
        Ok(())
    }

    fn look(&mut self, history: &History) {
        let before = mem::take(&mut self.critical);
        let all = history.findings().findings.iter();
        for finding in all.filter(|it| it.is_active && it.severity == Severity::Critical) {
            self.critical.push(finding.kind);
            let name = json_name(&finding.kind);
            if before.contains(&finding.kind) || self.causes.iter().any(|it| it.name == name) {
                continue;
            }
            if self.causes.is_empty() {
                self.due = self.due.max(Instant::now() + WAIT);
                self.frames = Some(self.observatory.demand().of(self.pid).watch(&[Moment::Timer]));
            }
            self.causes.push(Cause { name, words: finding.title.clone() });
        }
        let ranked = &history.findings().findings;
        self.causes
            .sort_by_key(|cause| ranked.iter().position(|it| json_name(&it.kind) == cause.name));
    }

    fn save(&mut self, history: &History) {
        let causes = mem::take(&mut self.causes);
        self.frames = None;
        let (Some(first), Some(flight)) = (causes.first(), &self.flight) else { return };
        let (pid, vm, now) = (self.pid, history.vm(), Instant::now());
        let mut archive = self.incidents.archive.lock();
        let mut repeats = self.incidents.repeats.lock();
        if causes.iter().all(|it| repeats.is_stale(vm, &it.name, now)) {
            return log::warn!(
                "JVM {pid}: no incident is saved for {}, as this program had {MOST_AN_HOUR} such \
                 in the last hour",
                first.name
            );
        }
        let words = Vec::from_iter(causes.iter().map(|it| &*it.words)).join(" ");
        let since = flight.since().unwrap_or(history.latest());
        let note =
            format!("an incident: {words} The recording beside this page begins at {since:.0}");
        let saved = flight.recording().and_then(|recording| {
            let page = report::render_histories(slice::from_ref(history), vec![note])?;
            archive.save(pid, &first.name, &recording, &page)
        });
        match saved {
            Ok([recording, page]) => {
                causes.iter().for_each(|it| repeats.add(vm, &it.name, now));
                log::info!("JVM {pid}: saved an incident to {page:?} and {recording:?}");
            }
            Err(why) => {
                log::error!("JVM {pid}: the incident ({}) is not saved: {why:#}", first.name);
                self.has_failed = true;
            }
        }
        self.due = Instant::now() + REST;
        crate::footprint::trim();
    }
}
