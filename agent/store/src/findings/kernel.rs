//! Pauses that the kernel stretches. The JVM's own log shows only that they were long.

use super::{
    Diagnosis, Rule,
    subject::Subject,
    words::{MILLISECOND, SECOND, count, percent, say, say_if, sentences, size, time, total},
};
use model::{Event, Figure, Tally, Trouble, What};

const LEAST_DELAY_NS: u64 = 100 * MILLISECOND;

/// More than it takes to read in the collector's own code.
const LEAST_MAJOR_FAULTS: u64 = 100;
const PAGE_BYTES: u64 = 4096;

#[derive(Default)]
struct Stretched {
    pauses: Tally,
    delay_ns: u64,
    faults: u64,
}

impl Stretched {
    fn add(&mut self, pauses: Tally, delay_ns: u64, faults: u64) {
        self.pauses.add(pauses);
        self.delay_ns = self.delay_ns.saturating_add(delay_ns);
        self.faults = self.faults.saturating_add(faults);
    }

    fn lost(&self) -> Tally {
        // One pause's part is not known, so each is taken to have had the same share.
        let share = crate::share(self.delay_ns, self.pauses.total_ns).min(1.0);
        let max_ns = (self.pauses.max_ns as f64 * share) as u64;
        Tally { total_ns: self.delay_ns, max_ns, ..self.pauses }
    }

    fn matters(&self, jvm: &Subject) -> bool {
        self.delay_ns >= LEAST_DELAY_NS.max(self.pauses.total_ns / 10)
            && (jvm.is_recurrent(self.lost()) || self.delay_ns >= SECOND)
    }

    fn pauses(&self) -> String {
        format!("{}, which took {}", count(self.pauses.count, "pause"), total(self.pauses))
    }

    fn delay(&self) -> String {
        format!(
            "{} of that ({})",
            time(self.delay_ns),
            percent(self.delay_ns, self.pauses.total_ns)
        )
    }
}

#[derive(Default)]
pub struct Throttling {
    stretched: Stretched,
    limit_millicores: u64,
}

impl Rule for Throttling {
    fn add(&mut self, event: &Event) -> bool {
        let What::Trouble(Trouble::Throttling { pauses, delay_ns, limit_millicores }) = event.what
        else {
            return false;
        };
        self.stretched.add(pauses, delay_ns, 0);
        self.limit_millicores = limit_millicores;
        true
    }

    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis> {
        let (stretched, cpus) = (&self.stretched, self.limit_millicores.div_ceil(1000).max(1));
        let has_more_threads = jvm.vm.amount("ParallelGCThreads").is_none_or(|it| it > cpus);
        stretched.matters(jvm).then(|| Diagnosis {
            severity: jvm.severity(stretched.lost()),
            title: "Pauses appear to be stretched by the CPU limit of the JVM's cgroup.".into(),
            evidence: vec![
                format!(
                    "The cgroup may use {} CPUs. The kernel throttled it around {}.",
                    self.limit_millicores as f64 / 1000.0,
                    stretched.pauses()
                ),
                format!(
                    "For an estimated {}, the collector was ready to run and got no CPU.",
                    stretched.delay()
                ),
            ],
            advice: sentences([
                say("Raise or remove the CPU limit (in Kubernetes, resources.limits.cpu). A CPU \
                     request reserves time without throttling."),
                (jvm.collector.is_parallel() && has_more_threads).then(|| {
                    format!(
                        "Keep -XX:ParallelGCThreads to {cpus}: more threads use up each \
                         period's quota early, and then all of them wait."
                    )
                }),
                say("Let the cgroup save unused quota for bursts, with cpu.max.burst (in cgroup v1, \
                     cpu.cfs_burst_us)."),
            ]),
            site: None,
        })
    }

    fn unchecked(&self, jvm: &Subject) -> Option<String> {
        jvm.lacks(&[Figure::Throttling])
    }
}

#[derive(Default)]
pub struct PageFaults {
    major: Stretched,
    minor: Stretched,
}

impl Rule for PageFaults {
    fn add(&mut self, event: &Event) -> bool {
        match event.what {
            What::Trouble(Trouble::MajorFaults { pauses, faults, delay_ns }) => {
                self.major.add(pauses, delay_ns, faults)
            }
            What::Trouble(Trouble::MinorFaults { pauses, faults, delay_ns }) => {
                self.minor.add(pauses, delay_ns, faults)
            }
            _ => return false,
        }
        true
    }

    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis> {
        let Self { major, minor } = self;
        let is_major = major.faults >= LEAST_MAJOR_FAULTS && major.matters(jvm);
        // A heap that warms up touches each page once, and the collector's tables are smaller.
        let touched_bytes = minor.faults.saturating_mul(PAGE_BYTES);
        let is_minor = touched_bytes / 2 > jvm.max_heap_bytes() && minor.matters(jvm);
        (is_major || is_minor).then(|| Diagnosis {
            severity: jvm.severity(if is_major { major.lost() } else { minor.lost() }),
            title: match is_major {
                true => "Pauses wait for memory to be read back from swap or disk.".into(),
                false => "Pauses appear to be stretched by memory that the JVM gives back and then \
                          takes again."
                    .into(),
            },
            evidence: sentences([
                is_major.then(|| {
                    format!(
                        "The collector had {} major page faults in {}. It spent an estimated {} \
                         asleep or in the kernel.",
                        major.faults,
                        major.pauses(),
                        major.delay()
                    )
                }),
                is_minor.then(|| {
                    format!(
                        "The collector had {} minor page faults in {}. It spent an estimated {} in \
                         the kernel.",
                        minor.faults,
                        minor.pauses(),
                        minor.delay()
                    )
                }),
                is_minor.then(|| {
                    format!(
                        "That is {} of fresh pages, too many for the warming up of a heap of {}.",
                        size(touched_bytes),
                        size(jvm.max_heap_bytes())
                    )
                }),
            ]),
            advice: sentences([
                say_if(
                    is_major,
                    "Make the JVM fit in memory: raise the container's or machine's memory, or \
                     lower -Xmx. The JVM needs room beside its heap.",
                ),
                say_if(
                    is_major,
                    "Keep it out of swap, with memory.swap.max=0 for its cgroup or a lower \
                     vm.swappiness.",
                ),
                say_if(
                    is_minor && !jvm.vm.is_on("AlwaysPreTouch"),
                    "Set -Xms equal to -Xmx, and -XX:+AlwaysPreTouch, so that the heap keeps its pages.",
                ),
                say_if(is_minor, "Set -XX:+UseTransparentHugePages, which takes far fewer faults."),
            ]),
            site: None,
        })
    }

    fn unchecked(&self, jvm: &Subject) -> Option<String> {
        jvm.lacks(&[Figure::PageFaults])
    }
}
