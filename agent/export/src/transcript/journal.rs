//! Ties phases to their cycles, names them, and numbers whatever the VM's own number is missing for.

use super::{Entry, Step, Time, after, is_minor, time};
use model::{
    Collection, CollectionKind, Collector, Cycle, Event, Figure, Kind, Pause, Phase, Tally, What,
};
use std::mem;

/// How long, and with how many events behind it, a pause may wait for its cycle to end.
const MAX_WAIT_NS: Time = 60_000_000_000;
const MAX_HELD: usize = 4096;

#[derive(Default)]
pub struct Journal {
    collector: Option<Collector>,
    has_cycles: bool,
    next_id: u32,
    /// The cycle in progress, and ZGC's minor one beside it.
    open: [Option<Open>; 2],
    /// A cycle is told of at its end, and some pauses cannot be written until then.
    held: Vec<Event>,
}

struct Open {
    id: u32,
    was_begun: bool,
    pauses: Tally,
}

type To<'a> = &'a mut dyn FnMut(Entry);
/// A cycle that has ended, with its begin.
type Ended<'a> = Option<(Time, &'a Cycle)>;

impl Journal {
    pub fn add(&mut self, event: &Event, to: To) {
        let now = time(event.time);
        if self.held.len() >= MAX_HELD
            || self.held.first().is_some_and(|first| now - time(first.time) > MAX_WAIT_NS)
        {
            self.release(None, to);
        }
        match &event.what {
            What::Attached(vm) => {
                self.collector = Some(vm.collector_kind());
                self.has_cycles = !vm.unavailable.contains_key(&Figure::Cycles);
                to(Entry::Other(event))
            }
            What::Cycle(cycle) => {
                let end = after(now, cycle.duration_ns);
                let is_later = |it: &Event| it.what.kind() == Kind::Pause && time(it.time) > end;
                let first_later = self.held.iter().position(is_later).unwrap_or(self.held.len());
                let later = self.held.split_off(first_later);
                self.release(Some((now, cycle)), to);
                self.end(now, cycle, to);
                later.iter().for_each(|event| self.add(event, to))
            }
            What::Pause(pause) if self.held.is_empty() && !self.must_wait(pause) => {
                self.pause(now, pause, None, &mut 0, to)
            }
            What::Pause(_) => self.held.push(event.clone()),
            What::Loss(_) if !self.held.is_empty() => self.held.push(event.clone()),
            What::Gap(_) => {
                self.release(None, to);
                self.open = Default::default();
                to(Entry::Other(event))
            }
            _ => to(Entry::Other(event)),
        }
    }

    pub fn release(&mut self, ended: Ended, to: To) {
        let held = mem::take(&mut self.held);
        // The first may be of a cycle that began before the attach.
        let within = |event: &Event, pause: &Pause| {
            ended.filter(|it| {
                pause.collections.iter().any(|it| it.starts_cycle)
                    || after(time(event.time), pause.duration_ns) >= it.0
            })
        };
        let phases = held.iter().map(|event| match &event.what {
            What::Pause(pause) if within(event, pause).is_some() => phases(pause).count(),
            _ => 0,
        });
        let mut left = phases.sum();
        for event in &held {
            match &event.what {
                What::Pause(pause) => {
                    let own = within(event, pause);
                    self.pause(time(event.time), pause, own, &mut left, to);
                    if ended.is_some() && own.is_none() && Phase::of(&pause.operation).is_none() {
                        self.open[0] = None;
                    }
                }
                _ => to(Entry::Other(event)),
            }
        }
    }

    fn must_wait(&self, pause: &Pause) -> bool {
        let phase = Phase::of(&pause.operation);
        // Polling can tell of a cycle's first phase before the end of the last cycle. Only ZGC's
        // major ones start to mark more than once.
        let is_early = |it: &Collection| {
            let is_minor = is_minor(&it.collector);
            it.id.is_none()
                && matches!(phase, Some(Phase::InitMark | Phase::MarkStart))
                && (is_minor || self.collector != Some(Collector::Z { generational: true }))
                && self.open[usize::from(is_minor)].is_some()
        };
        let must_wait = phases(pause).any(|it| phase.is_none() || is_early(it));
        self.has_cycles && (must_wait || pause.collections.iter().any(|it| it.starts_cycle))
    }

    /// `left` counts down the phases of the cycle that has ended.
    fn pause(&mut self, time: Time, pause: &Pause, ended: Ended, left: &mut usize, to: To) {
        let mut begin = after(time, pause.time_to_safepoint_ns.unwrap_or(0));
        let is_concurrent = self.has_cycles && self.collector.is_some_and(Collector::is_concurrent);
        // A cycle that they begin comes before the pause.
        let mut steps = Vec::new();
        for collection in &pause.collections {
            let is_phase = collection.kind == CollectionKind::Phase;
            *left = left.saturating_sub((is_phase && ended.is_some()).into());
            let is_of_cycle = is_phase || is_concurrent;
            let by_place = || self.phase_by_place(ended.map(|_| *left == 0));
            let phase = Phase::of(&pause.operation).or_else(by_place).filter(|_| is_phase);
            let mut step = Step { id: 0, begin, pause, collection, phase, is_of_cycle };
            step.id = match is_of_cycle {
                true => self.join(&step, time, ended, to),
                false => self.number(collection.id),
            };
            steps.push(step);
            begin = after(begin, collection.duration_ns);
        }
        to(Entry::Stopped(time, pause));
        steps.into_iter().for_each(|step| to(Entry::Step(step)));
        to(Entry::Resumed(time, pause));
        if self.has_cycles && pause.collections.iter().any(|it| it.starts_cycle) {
            let time = after(time, pause.duration_ns).max(ended.map_or(0, |it| it.0));
            let id = self.number(ended.and_then(|it| it.1.id));
            self.open[0] = Some(Open { id, was_begun: true, pauses: Tally::default() });
            to(Entry::CycleBegin { id, time, first: None });
        }
    }

    /// G1 repeats its remark, and ZGC its end of marking, as often as it has to. `is_last` is known
    /// once the cycle has ended.
    fn phase_by_place(&self, is_last: Option<bool>) -> Option<Phase> {
        let open = self.open[0].as_ref();
        let is_first = open.is_none_or(|it| it.pauses.count == 0);
        let was_begun = is_last.is_some() || open.is_some_and(|it| it.was_begun);
        match (self.collector.filter(|_| was_begun)?, is_first) {
            (Collector::G1, true) => Some(Phase::Remark),
            (Collector::G1, false) => Some(if is_last? { Phase::Cleanup } else { Phase::Remark }),
            (Collector::Z { .. }, true) => Some(Phase::MarkStart),
            (Collector::Z { .. }, false) => {
                Some(if is_last? { Phase::RelocateStart } else { Phase::MarkEnd })
            }
            _ => None,
        }
    }

    /// Books a step on its cycle, and returns that cycle's number.
    fn join(&mut self, step: &Step, stopped: Time, ended: Ended, to: To) -> u32 {
        let &Step { collection, phase, pause, .. } = step;
        let slot = usize::from(is_minor(&collection.collector) && !pause.is_of_old_generation());
        let can_begin =
            matches!(phase, Some(Phase::InitialMark | Phase::InitMark | Phase::MarkStart));
        let is_g1_remark = self.collector == Some(Collector::G1) && phase == Some(Phase::Remark);
        let is_own = |open: &Open| match collection.id {
            Some(id) => id == open.id,
            // Where no cycle is seen to end, the next one's first phase ends it.
            None => self.has_cycles || !(can_begin || is_g1_remark || phase.is_none()),
        };
        let mut open = self.open[slot].take().filter(is_own).unwrap_or_else(|| {
            let (id, was_begun) = (self.number(collection.id), can_begin || ended.is_some());
            if was_begun {
                let time = ended.map_or(stopped, |it| it.0.min(stopped));
                to(Entry::CycleBegin { id, time, first: Some(collection) });
            }
            Open { id, was_begun, pauses: Tally::default() }
        });
        open.pauses.add(Tally::one(collection.duration_ns));
        self.open[slot].insert(open).id
    }

    fn end(&mut self, begin: Time, cycle: &Cycle, to: To) {
        let open = self.open[usize::from(is_minor(&cycle.collector))].take();
        let (id, pauses) = match open.filter(|open| cycle.id.is_none_or(|id| id == open.id)) {
            Some(open) => (open.id, open.pauses),
            None => {
                let id = self.number(cycle.id);
                to(Entry::CycleBegin { id, time: begin, first: None });
                (id, Tally::default())
            }
        };
        to(Entry::CycleEnd { id, begin, cycle, pauses });
    }

    fn number(&mut self, own: Option<u32>) -> u32 {
        let id = own.unwrap_or(self.next_id);
        self.next_id = self.next_id.max(id.wrapping_add(1));
        id
    }
}

fn phases(pause: &Pause) -> impl Iterator<Item = &Collection> {
    pause.collections.iter().filter(|it| it.kind == CollectionKind::Phase)
}
