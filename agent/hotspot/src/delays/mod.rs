//! Estimates how much of the pauses went to CPU throttling and page faults.

mod threads;

use super::{Assembler, Jvm};
use model::{Figure, Reasons, Tally, Trouble};
use process::{CpuQuota, Memory, Process};
use std::mem;
use threads::{Account, PauseThreads};

/// Shorter pauses are judged together, and a shorter delay by throttling is scheduling noise.
const LEAST_NS: u64 = 5_000_000;

/// Counters are best read between pauses, but a JVM that thrashes is never found there.
const OVERDUE_NS: u64 = 500_000_000;

/// Fewer take well under a millisecond, and any collection has some.
const LEAST_MINOR_FAULTS: u64 = 256;

pub struct Delays {
    threads: PauseThreads,
    quota: Option<CpuQuota>,
    /// The pauses since the threads' counters were read, and the throttling around them.
    pauses: Tally,
    throttled_ns: u64,
    has_paused: bool,
    found: Found,
}

#[derive(Default)]
struct Found {
    throttling: Delay,
    limit_millicores: u64,
    major: Delay,
    minor: Delay,
}

#[derive(Default)]
struct Delay {
    pauses: Tally,
    faults: u64,
    ns: u64,
}

impl Delays {
    /// Notes in `unavailable` whatever cannot be measured.
    pub fn new(jvm: &Jvm, process: &Process, unavailable: &mut Reasons) -> Option<Self> {
        let mut note = |figures: &[Figure], why: anyhow::Error| {
            unavailable.extend(figures.iter().map(|&figure| (figure, format!("{why:#}"))))
        };
        let threads = PauseThreads::new(jvm, process)
            .map_err(|why| note(&[Figure::Throttling, Figure::PageFaults], why))
            .ok()?;
        Some(Self {
            threads,
            quota: CpuQuota::new(process).map_err(|why| note(&[Figure::Throttling], why)).ok(),
            pauses: Tally::default(),
            throttled_ns: 0,
            has_paused: false,
            found: Found::default(),
        })
    }

    /// To be called right after each drain.
    pub fn look(&mut self, assembler: &mut Assembler, memory: &impl Memory, process: &Process) {
        let Some(pauses) = assembler.take_pauses(OVERDUE_NS) else { return };
        let throttled_ns = self.quota.as_mut().map_or(0, CpuQuota::take_throttled_ns);
        if pauses.count > 0 {
            self.pauses.add(pauses);
            self.throttled_ns = self.throttled_ns.saturating_add(throttled_ns);
        }
        if self.pauses.total_ns < LEAST_NS {
            return;
        }
        self.has_paused = true;
        let (pauses, throttled_ns) =
            (mem::take(&mut self.pauses), mem::take(&mut self.throttled_ns));
        if let Some(account) = self.threads.take(memory, process) {
            let limit = self.quota_millicores();
            self.found.add(pauses, account, limit.map(|limit| (limit, throttled_ns)));
        }
    }

    /// The tightest quota, if there is any.
    pub fn quota_millicores(&self) -> Option<u64> {
        self.quota.as_ref()?.millicores()
    }

    /// To be called each second.
    pub fn take(&mut self, memory: &impl Memory, process: &Process) -> Vec<Trouble> {
        // A worker may have started just as another thread ended.
        if mem::take(&mut self.has_paused) {
            self.threads.find_workers(memory, process);
        }
        // If the process has gone or cannot be followed, the last quotas known stay.
        let _ = self.quota.as_mut().map(|quota| quota.refresh(process));
        mem::take(&mut self.found).troubles()
    }
}

impl Found {
    /// `quota` is the limit, and the time for which it throttled the cgroup around these pauses.
    fn add(&mut self, pauses: Tally, threads: Account, quota: Option<(u64, u64)>) {
        let idle_ns = pauses.total_ns.saturating_sub(threads.running_ns);
        if let Some((limit_millicores, throttled_ns)) = quota {
            // Each of the three is an upper bound, and each rules out another explanation.
            let delay_ns = idle_ns.min(threads.waiting_ns).min(throttled_ns);
            if delay_ns >= LEAST_NS {
                self.throttling.add(pauses, 0, delay_ns);
                self.limit_millicores = limit_millicores;
            }
        }
        if threads.major_faults > 0 {
            // A page from a disk is slept for; one from compressed memory is worked for.
            let asleep_ns = idle_ns.saturating_sub(threads.waiting_ns);
            let delay_ns = asleep_ns.saturating_add(threads.kernel_ns).min(pauses.total_ns);
            self.major.add(pauses, threads.major_faults, delay_ns);
        } else if threads.minor_faults >= LEAST_MINOR_FAULTS {
            self.minor.add(pauses, threads.minor_faults, threads.kernel_ns.min(pauses.total_ns));
        }
    }

    fn troubles(self) -> Vec<Trouble> {
        let Self { throttling, limit_millicores, major, minor } = self;
        let troubles = [
            throttling.any().map(|Delay { pauses, ns, .. }| Trouble::Throttling {
                pauses,
                delay_ns: ns,
                limit_millicores,
            }),
            major.any().map(|Delay { pauses, faults, ns }| Trouble::MajorFaults {
                pauses,
                faults,
                delay_ns: ns,
            }),
            minor.any().map(|Delay { pauses, faults, ns }| Trouble::MinorFaults {
                pauses,
                faults,
                delay_ns: ns,
            }),
        ];
        troubles.into_iter().flatten().collect()
    }
}

impl Delay {
    fn add(&mut self, pauses: Tally, faults: u64, ns: u64) {
        self.pauses.add(pauses);
        self.faults = self.faults.saturating_add(faults);
        self.ns = self.ns.saturating_add(ns);
    }

    fn any(self) -> Option<Self> {
        (self.pauses.count > 0).then_some(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    fn throttling_ms(running: u64, waiting: u64, throttled: u64) -> u64 {
        let threads =
            Account { running_ns: running * MS, waiting_ns: waiting * MS, ..Account::default() };
        let mut found = Found::default();
        found.add(Tally::one(100 * MS), threads, Some((500, throttled * MS)));
        found.throttling.ns / MS
    }

    #[test]
    fn throttling_is_blamed_only_for_what_nothing_else_explains() {
        assert_eq!(throttling_ms(20, 85, 170), 80);
        // It came before the pause; the machine was busy; the threads were not held up.
        assert_eq!(throttling_ms(99, 80, 160), 0);
        assert_eq!(throttling_ms(20, 80, 0), 0);
        assert_eq!(throttling_ms(20, 1, 160), 0);
    }
}
