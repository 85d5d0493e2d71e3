//! Counts the objects of a running JVM, and finds out who holds them. docs/census.md has the method.
//!
//! It takes two traces of the [`heap`] from its [`roots`]. The first, [`counting`], gives the classes
//! and the shortest paths. The second, [`owning`], gives what each holder alone keeps alive.

mod catalog;
mod counting;
mod fields;
mod heap;
mod hprof;
mod inner;
pub(crate) mod offsets;
mod owning;
mod report;
mod roots;
mod trace;
mod tree;

pub use roots::locals;

use crate::Jvm;
use anyhow::{Result, ensure};
use catalog::Catalog;
use heap::Heap;
use model::census::{Census, Progress, Stage};
use roots::Roots;
use rustix::time::{ClockId, clock_gettime};
use std::{
    fmt,
    fs::File,
    path::Path,
    time::{Duration, Instant},
};

const BEAT: Duration = Duration::from_millis(20);
const MAX_ATTEMPTS: u32 = 32;
const CHEAP_NS: u64 = 1_000_000_000;

/// Where a heap dump goes.
pub struct Hprof<'a> {
    pub file: &'a File,
    /// For its parts, which take as much room again until they are joined.
    pub folder: &'a Path,
}

/// All that a trace reads through.
struct Reader<'a> {
    heap: Heap<'a>,
    catalog: Catalog<'a>,
    roots: Roots,
    pulse: Pulse<'a>,
}

/// Tells the caller how far the work has come, and hears whether to go on.
struct Pulse<'a> {
    watch: &'a mut dyn FnMut(Progress) -> bool,
    progress: Progress,
    told: Instant,
}

/// So much has moved that a trace has to begin again.
#[derive(Debug)]
struct Restart;

/// `watch` is called many times a second, and cancels the census by returning `false`.
pub fn take(
    jvm: &Jvm,
    hprof: Option<Hprof>,
    watch: &mut dyn FnMut(Progress) -> bool,
) -> Result<Census> {
    jvm.release.vouch_for("the layout of its objects")?;
    let (began, cpu) = (Instant::now(), cpu_ns());
    let mut pulse = Pulse { watch, progress: Progress::default(), told: began };
    pulse.enter(Stage::Roots)?;
    let (mut heap, mut catalog) = (Heap::new(jvm)?, Catalog::new(jvm)?);
    heap.settle(&mut pulse)?;
    let roots = Roots::find(&mut heap, &mut catalog, &mut pulse)?;
    let mut reader = Reader { heap, catalog, roots, pulse };

    let mut counted = counting::count(&mut reader, hprof.as_ref().map(|it| it.folder))?;
    let classes_cpu_ns = cpu_ns() - cpu;
    if let Some((dump, hprof)) = counted.dump.take().zip(hprof) {
        dump.finish(&reader.catalog, &reader.roots, hprof.file)?;
    }
    let owned = owning::weigh(&mut reader, &counted)?;
    Ok(Census {
        duration_ns: began.elapsed().as_nanos() as u64,
        classes_cpu_ns,
        cpu_ns: cpu_ns() - cpu,
        ..report::census(&reader, &counted, owned.as_ref())
    })
}

/// For each attempt at a trace, whether another can follow. One that a collection cuts short early
/// costs little, so there are more than `least` while they have taken little time together.
fn attempts(least: u32) -> impl Iterator<Item = bool> {
    let (began, mut has_next) = (cpu_ns(), true);
    (1..).map_while(move |attempt| {
        has_next.then(|| {
            has_next = attempt < least || attempt < MAX_ATTEMPTS && cpu_ns() - began < CHEAP_NS;
            has_next
        })
    })
}

fn unless_restarted<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(why) if why.is::<Restart>() => Ok(None),
        _ => outcome.map(Some),
    }
}

fn cpu_ns() -> u64 {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default().as_nanos() as u64
}

impl Pulse<'_> {
    fn enter(&mut self, stage: Stage) -> Result<()> {
        self.progress = Progress { stage, share: 0.0 };
        self.tell()
    }

    fn advance(&mut self, share: f64) -> Result<()> {
        self.progress.share = self.progress.share.max(share.min(1.0));
        self.beat()
    }

    fn beat(&mut self) -> Result<()> {
        if self.told.elapsed() < BEAT { Ok(()) } else { self.tell() }
    }

    fn tell(&mut self) -> Result<()> {
        ensure!((self.watch)(self.progress), "the census was cancelled");
        self.told = Instant::now();
        Ok(())
    }
}

impl fmt::Display for Restart {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("the collector rearranges the heap faster than it can be read; try again")
    }
}

impl std::error::Error for Restart {}
