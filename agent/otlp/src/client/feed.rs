//! Cuts one JVM's events into intervals by their own times, so a recording gives what the JVM did.

use super::{
    Shared,
    metrics::{Converter, Subject},
    profiles::Samples,
    resource,
};
use crate::Whereabouts;
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use model::{Bus, Event, Handler, Kind, Vm, What};
use parking_lot::Mutex;
use prometheus::Registry;
use std::{mem, sync::Arc, time::Duration};

/// The samples, and what tells the time. Pauses and cycles bear the time of their begin.
const KINDS: &[Kind] = &[
    Kind::Lifecycle,
    Kind::AllocationSamples,
    Kind::CpuSamples,
    Kind::Pools,
    Kind::Allocation,
    Kind::Memory,
    Kind::GcCpu,
    Kind::Loss,
];

/// An event that is earlier by more than this shows that the clock was set back.
const DISORDER: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone)]
pub struct Feed(Arc<Mutex<Wiring>>);

struct Wiring {
    shared: Arc<Shared>,
    registry: Registry,
    place: Whereabouts,
    /// From the attach on.
    jvm: Option<Jvm>,
}

struct Jvm {
    pid: u32,
    vm: Arc<Vm>,
    attached_at: Timestamp,
    /// The interval that is open.
    since: Timestamp,
    due: Timestamp,
    latest: Timestamp,
    converter: Converter,
    samples: Samples,
}

impl Feed {
    pub(super) fn register(
        shared: Arc<Shared>,
        registry: Registry,
        place: Whereabouts,
        bus: &mut Bus,
    ) -> Result<Self> {
        let feed = Self(Arc::new(Wiring { shared, registry, place, jvm: None }.into()));
        bus.register("otlp", KINDS, feed.clone())?;
        Ok(feed)
    }

    /// Once the bus has closed, so that the figures are the last.
    pub fn finish(self) {
        let mut wiring = self.0.lock();
        let Some(mut jvm) = wiring.jvm.take() else { return };
        let history = wiring.shared.observatory.history(jvm.pid);
        let end = history.map_or(jvm.latest, |it| it.latest().max(jvm.latest));
        wiring.export(&mut jvm, end);
    }
}

impl Handler for Feed {
    fn handle(&mut self, event: &Event) {
        let mut wiring = self.0.lock();
        let jvm = match &event.what {
            What::Attached(vm) => Some(Jvm::new(event, vm, &wiring.shared)),
            _ => wiring.jvm.take(),
        };
        let Some(mut jvm) = jvm else { return };
        wiring.add(&mut jvm, event);
        wiring.jvm = Some(jvm);
    }
}

impl Wiring {
    fn add(&self, jvm: &mut Jvm, &Event { time, ref what, .. }: &Event) {
        let interval = self.shared.interval;
        if let What::Gap(gap) = what {
            // No profile may span it, or it would count as idle time.
            self.export(jvm, jvm.latest.max(gap.since));
            return jvm.resume(gap.until.unwrap_or(gap.since).max(jvm.since), interval);
        }
        if jvm.latest.duration_since(time) > DISORDER {
            self.export(jvm, jvm.latest);
            jvm.resume(time, interval);
        }
        jvm.latest = jvm.latest.max(time);
        if self.shared.profiles.is_some() {
            jvm.samples.add(what);
        }
        if time >= jvm.due && !matches!(what, What::Detached { .. }) {
            self.export(jvm, time);
            let next = later(jvm.due, interval);
            jvm.due = if next > time { next } else { later(time, interval) };
        }
    }

    fn export(&self, jvm: &mut Jvm, until: Timestamp) {
        let Shared { observatory, metrics, profiles, attributes, .. } = &*self.shared;
        // Receivers take two points of a series at one time, to the millisecond, for a mistake.
        let until = until.max(later(jvm.since, Duration::from_millis(1)));
        let since = mem::replace(&mut jvm.since, until);
        // A pod's name can become known after the attach.
        let labels = observatory.roster().jvms.get(&jvm.pid).map(|it| it.labels.clone());
        let described = resource::Jvm {
            pid: jvm.pid,
            vm: &jvm.vm,
            attached_at: jvm.attached_at,
            labels: labels.as_ref().unwrap_or(&jvm.vm.labels),
            place: &self.place,
        };
        let resource = described.resource(attributes, observatory.is_fleet());
        if let Some(queue) = metrics
            && let Some(it) =
                jvm.converter.request(&self.registry.gather(), resource.clone(), until)
        {
            queue.push(&it);
        }
        if let Some(queue) = profiles
            && let Some(it) = mem::take(&mut jvm.samples).request(resource, since..until)
        {
            queue.push(&it);
        }
    }
}

impl Jvm {
    fn new(&Event { pid, time, .. }: &Event, vm: &Arc<Vm>, shared: &Shared) -> Self {
        let uptime = Duration::from_nanos(vm.before_attach.as_ref().map_or(0, |it| it.uptime_ns));
        let started = time.checked_sub(uptime).unwrap_or(time);
        Self {
            pid,
            vm: vm.clone(),
            attached_at: time,
            since: time,
            due: later(time, shared.interval),
            latest: time,
            converter: Converter::new(Subject::Jvm, started, time, shared.is_delta),
            samples: Samples::default(),
        }
    }

    fn resume(&mut self, time: Timestamp, interval: Duration) {
        (self.since, self.latest, self.due) = (time, time, later(time, interval));
    }
}

fn later(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}
