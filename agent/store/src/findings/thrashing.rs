//! A collector that takes most of the time, and leaves the application little.

use super::{
    Diagnosis, Rule, Severity, Subject,
    words::{SECOND, between, count, percent, say, say_if, sentences, size, time},
};
use crate::share;
use jiff::{SignedDuration, Timestamp};
use model::{CollectionKind, Event, Figure, Pause, PoolChange, Trouble, What};
use std::collections::VecDeque;

/// The window reaches back until it has both, so that it fits pauses of any length.
const LEAST_WINDOW_NS: u64 = 3 * SECOND;
const LEAST_WAITS: u64 = 3;
const MAX_SLICES: usize = 64;

#[derive(Default)]
pub struct Thrashing {
    /// The waits that began within about a second of each time.
    slices: VecDeque<(Timestamp, Waits)>,
    /// Of this spell of thrashing.
    worst: Option<Window>,
}

/// They overlap, so each is judged by itself.
#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Pauses,
    Stalls,
    Cycles,
}

#[derive(Clone, Copy)]
struct Window {
    sort: Sort,
    waits: Waits,
    length_ns: u64,
}

#[derive(Clone, Copy, Default)]
struct Waits {
    pauses: u64,
    full_pauses: u64,
    /// Seconds that had stalls. Their number would go by the number of threads.
    stalls: u64,
    cycles: u64,
    cycling_ns: u64,
    paused_ns: u64,
    stalled_ns: u64,
    freed_bytes: u64,
}

impl Waits {
    fn of(pause: &Pause) -> Option<Self> {
        let kind = pause.kind?;
        let [before, after] = [PoolChange::heap_before, PoolChange::heap_after]
            .map(|heap| heap(&pause.pools).unwrap_or_default().used_bytes);
        // Whoever asks for a collection is its cause, and not the heap.
        (!pause.cause_kind().is_requested()).then(|| Self {
            pauses: 1,
            full_pauses: (kind == CollectionKind::Full).into(),
            // Threads that are slow to stop are not the collector's doing.
            paused_ns: pause.duration_ns.saturating_sub(pause.time_to_safepoint_ns.unwrap_or(0)),
            freed_bytes: before.saturating_sub(after),
            ..Self::default()
        })
    }

    fn add(&mut self, more: Self) {
        self.pauses += more.pauses;
        self.full_pauses += more.full_pauses;
        self.stalls += more.stalls;
        self.cycles += more.cycles;
        self.cycling_ns = self.cycling_ns.saturating_add(more.cycling_ns);
        self.paused_ns = self.paused_ns.saturating_add(more.paused_ns);
        self.stalled_ns = self.stalled_ns.saturating_add(more.stalled_ns);
        self.freed_bytes = self.freed_bytes.saturating_add(more.freed_bytes);
    }

    /// How many there were of one sort, and their time.
    fn of_sort(&self, sort: Sort) -> (u64, u64) {
        match sort {
            Sort::Pauses => (self.pauses, self.paused_ns),
            Sort::Stalls => (self.stalls, self.stalled_ns),
            Sort::Cycles => (self.cycles, self.cycling_ns),
        }
    }
}

impl Window {
    fn lost_ns(&self) -> u64 {
        self.waits.of_sort(self.sort).1.min(self.length_ns)
    }

    fn share(&self) -> f64 {
        share(self.lost_ns(), self.length_ns)
    }
}

impl Thrashing {
    fn note(&mut self, began: Timestamp, waits: Waits) {
        match self.slices.back_mut() {
            Some((start, slice)) if between(*start, began) < SECOND => slice.add(waits),
            _ => self.slices.push_back((began, waits)),
        }
        self.slices.drain(..self.slices.len().saturating_sub(MAX_SLICES));
    }

    fn window(&self, now: Timestamp, sort: Sort) -> Option<Window> {
        let mut waits = Waits::default();
        self.slices.iter().rev().find_map(|&(start, slice)| {
            waits.add(slice);
            let length_ns = between(start, now);
            (length_ns >= LEAST_WINDOW_NS && waits.of_sort(sort).0 >= LEAST_WAITS)
                .then_some(Window { sort, waits, length_ns })
        })
    }
}

impl Rule for Thrashing {
    fn add(&mut self, event: &Event) -> bool {
        let (began, waits) = match &event.what {
            What::Pause(pause) => (event.time, Waits::of(pause)),
            What::Trouble(Trouble::AllocationStalls { stalls, stalled_ns }) => {
                let stalled_ns = stalled_ns.unwrap_or(stalls.max_ns);
                let since = SignedDuration::from_nanos(stalled_ns.max(SECOND) as i64);
                let began = event.time.checked_sub(since).unwrap_or(event.time);
                (began, Some(Waits { stalls: 1, stalled_ns, ..Waits::default() }))
            }
            What::Cycle(cycle) => (
                event.time,
                Some(Waits { cycles: 1, cycling_ns: cycle.duration_ns, ..Waits::default() }),
            ),
            What::Gap(_) => {
                self.slices.clear();
                return false;
            }
            _ => return false,
        };
        waits.map(|waits| self.note(began, waits)).is_some()
    }

    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis> {
        let over = |sort, least| self.window(jvm.now, sort).filter(|it| it.share() >= least);
        // Shenandoah slows threads down unseen. Cycles without a break are no fault if they make room.
        let cycles = || over(Sort::Cycles, 0.8).filter(|_| jvm.heap.is_full(jvm.vm));
        let latest = over(Sort::Pauses, 0.5).or(over(Sort::Stalls, 0.5)).or_else(cycles);
        let badness = |it: &Window| (it.sort != Sort::Cycles, it.share());
        self.worst =
            latest.map(|it| self.worst.filter(|old| badness(old) > badness(&it)).unwrap_or(it));
        let worst @ Window { sort, waits, length_ns } = self.worst?;
        let span = format!("{} of {}", percent(worst.lost_ns(), length_ns), time(length_ns));
        Some(Diagnosis {
            severity: Severity::Critical,
            title: match sort {
                Sort::Cycles => "The collector runs almost without a break, and frees little.",
                _ => "The application spends most of its time waiting for the collector.",
            }
            .into(),
            evidence: sentences([
                Some(match sort {
                    Sort::Pauses => format!("At its worst, collections stopped it for {span}."),
                    Sort::Stalls => format!("At its worst, threads waited for memory for {span}."),
                    Sort::Cycles => format!("At its worst, concurrent cycles ran for {span}."),
                }),
                (sort == Sort::Pauses).then(|| {
                    format!(
                        "That was {}, {} of them full, which freed {} each on average.",
                        count(waits.pauses, "pause"),
                        waits.full_pauses,
                        size(waits.freed_bytes / waits.pauses.max(1))
                    )
                }),
            ]),
            advice: jvm.unless_full(sentences([
                say("Raise -Xmx, so that each collection makes room for longer."),
                say_if(
                    jvm.vm.is_set("MaxNewSize") && waits.full_pauses == 0,
                    "Enlarge the young generation: raise or remove -Xmn.",
                ),
                say("Allocate less, starting with the top allocation sites."),
            ])),
            site: None,
        })
    }

    fn unchecked(&self, jvm: &Subject) -> Option<String> {
        jvm.lacks(&[Figure::AllocationStalls])
    }
}
