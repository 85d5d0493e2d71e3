//! The running account in the terminal: a header, a line for each pause, and rates now and then.

use super::{
    format::{self, bytes, millis},
    memory, settings,
};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use model::{
    CollectionKind, Cycle, CycleKind, Ending, Event, Footprint, Pause, PoolChange, Role, Tally,
    Trouble, Usage, Vm, What,
};
use std::{mem, sync::Arc};
use store::{Rate, Total};

const RATES_INTERVAL: SignedDuration = SignedDuration::from_secs(10);
/// Shorter safepoints that collect nothing are summed, as a JVM can have hundreds a second.
const LISTED_NS: u64 = 1_000_000;

#[derive(Default)]
pub struct Terminal {
    allocated: Rate,
    promoted: Rate,
    gc_cpu: Rate,
    memory: Option<Arc<Footprint>>,
    short_safepoints: Tally,
    rates_shown: Timestamp,
}

impl Terminal {
    /// The text to print for this event, if any.
    pub fn render(&mut self, event: &Event) -> Option<String> {
        let lines = match &event.what {
            What::Attached(vm) => {
                self.rates_shown = event.time;
                return Some(header(event.pid, vm));
            }
            What::Pause(pause) if pause.kind.is_none() && pause.duration_ns < LISTED_NS => {
                self.short_safepoints.add(Tally::one(pause.duration_ns));
                return None;
            }
            What::Pause(pause) => [None, Some(pause_line(pause))],
            What::Cycle(cycle) => [None, Some(cycle_line(cycle))],
            What::Trouble(Trouble::GcLockerStalls { stalls }) => {
                let what = "threads waited for native code to let a collection start (GC locker)";
                [None, Some(columns("(locked)", &millis(stalls.total_ns), "not a pause", what))]
            }
            What::Loss(loss) => [None, Some(format!("LOST so far: {}", format::loss(loss)?))],
            What::Detached { reason, exit } => {
                let exit = exit.map_or("exited".into(), |exit| exit.to_string());
                [self.summed(), (*reason == Ending::JvmExited).then(|| format!("the JVM {exit}"))]
            }
            sample => {
                let rates = self.rates(event.time, sample)?;
                [self.summed(), Some(rates)]
            }
        };
        let time = event.time.to_zoned_datetime(TimeZone::system());
        let lines =
            lines.into_iter().flatten().map(|it| format!("{}  {it}", time.strftime("%T%.3f")));
        lines.reduce(|a, b| format!("{a}\n{b}"))
    }

    /// The short safepoints since the last such line.
    fn summed(&mut self) -> Option<String> {
        let Tally { count, total_ns, .. } = mem::take(&mut self.short_safepoints);
        let what = format!("{count} more, each under 1 ms and with no collection");
        (count > 0).then(|| columns("safepoint", &millis(total_ns), "in all", &what))
    }

    fn rates(&mut self, time: Timestamp, sample: &What) -> Option<String> {
        match sample {
            What::Allocation { allocated_bytes, .. } => self.allocated.add(time, *allocated_bytes),
            What::Promotion { promoted_bytes } => self.promoted.add(time, *promoted_bytes),
            What::GcCpu(cpu) => self.gc_cpu.add(time, cpu.gc_threads_ns + cpu.vm_thread_ns),
            What::Memory(now) => self.memory = Some(now.clone()),
            _ => {}
        }
        if time.duration_since(self.rates_shown).abs() < RATES_INTERVAL {
            return None;
        }
        self.rates_shown = time;
        let show = |rate: &Rate, unit: fn(f64) -> String| {
            rate.latest()
                .and_then(|Total { per_second, .. }| per_second)
                .map_or("unavailable".into(), unit)
        };
        let flow = |per_second: f64| format!("{}/s", bytes(per_second as u64));
        Some(format!(
            "rates: allocation {}, promotion {}, GC and VM threads' CPU {}{}",
            show(&self.allocated, flow),
            show(&self.promoted, flow),
            show(&self.gc_cpu, |ns| format!("{:.1}% of a core", ns / 1e7)),
            self.memory.as_ref().map_or(String::new(), |it| format!("; {}", memory::total(it))),
        ))
    }
}

fn header(pid: u32, vm: &Vm) -> String {
    let mut lines = vec![format!("JVM {pid}, {}", format::title(vm))];
    for (prefix, label) in [("usdt:", "USDT probes"), ("uprobe:", "uprobes")] {
        let names: Vec<_> =
            vm.probes.iter().filter_map(|probe| probe.strip_prefix(prefix)).collect();
        lines.push(format!(
            "  {label}: {}",
            if names.is_empty() { "none".into() } else { names.join(", ") }
        ));
    }
    lines.extend(
        [settings::lines(vm), format::shortfalls(vm)].concat().iter().map(|it| format!("  {it}")),
    );
    lines.push(format!(
        "\n{:14}{}",
        "START",
        columns("KIND", "DURATION", "TO SAFEPOINT", "WHAT (CAUSE)")
    ));
    lines.join("\n")
}

fn columns(kind: &str, duration: &str, to_safepoint: &str, what: &str) -> String {
    format!("{kind:9} {duration:>11} {to_safepoint:>13}  {what}")
}

fn pause_line(pause: &Pause) -> String {
    let kind = match pause.kind {
        None => "safepoint",
        Some(CollectionKind::Young) => "young",
        Some(CollectionKind::Mixed) => "mixed",
        Some(CollectionKind::Full) => "FULL",
        Some(CollectionKind::Phase) => "phase",
    };
    let mut collectors: Vec<&str> =
        pause.collections.iter().map(|collection| &*collection.collector).collect();
    collectors.dedup();
    let mut what = pause.operation.to_string();
    if !collectors.is_empty() {
        what = format!(
            "{what}: {}",
            describe(&collectors.join(" + "), pause.cause.as_deref(), &pause.pools)
        );
    }
    let to_safepoint = pause.time_to_safepoint_ns.map_or("unavailable".into(), millis);
    columns(kind, &millis(pause.duration_ns), &to_safepoint, &what)
}

fn cycle_line(cycle: &Cycle) -> String {
    let kind = match cycle.kind {
        CycleKind::Minor => "minor",
        CycleKind::Major => "major",
        CycleKind::Mark => "mark",
    };
    let what = describe(&cycle.collector, cycle.cause.as_deref(), &cycle.pools);
    columns(&format!("({kind})"), &millis(cycle.duration_ns), "not a pause", &what)
}

fn describe(collector: &str, cause: Option<&str>, pools: &[PoolChange]) -> String {
    let mut text = cause.map_or(collector.into(), |cause| format!("{collector} ({cause})"));
    let change = |before: Usage, after: Usage| {
        format!("{}→{}", bytes(before.used_bytes), bytes(after.used_bytes))
    };
    let heap = || pools.iter().filter(|pool| pool.role != Role::NonHeap);
    if heap().next().is_some() {
        let (before, after): (Usage, Usage) =
            (heap().map(|p| p.before).sum(), heap().map(|p| p.after).sum());
        text += &format!("  heap {} of {}", change(before, after), bytes(after.committed_bytes));
    }
    for pool in heap().filter(|pool| pool.before.used_bytes != pool.after.used_bytes) {
        let role = match pool.role {
            Role::Eden => "eden",
            Role::Survivor => "survivor",
            Role::Young => "young",
            Role::Old => "old",
            Role::Heap | Role::NonHeap => continue,
        };
        text += &format!(", {role} {}", change(pool.before, pool.after));
    }
    text
}
