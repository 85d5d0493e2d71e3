//! Class loaders that collections do not free.

use super::{
    Diagnosis, Rule, Severity, Subject,
    heavy_hitters::HeavyHitter,
    makers::Makers,
    resident,
    trend::{Rise, Trend},
    words::{SECOND, count, say, say_if, sentences, size, time},
};
use model::{Classes, CollectionKind, CycleKind, Event, Figure, Part, What};

const LEAST_LOADERS: u64 = 20;
/// An application server makes many as it starts.
const LEAST_WHILE_STARTING: u64 = 200;
const LEAST_COLLECTIONS: u64 = 2;
/// Readings miss the lows of churn by up to a second's worth, so a rise of far more is not churn.
const BEYOND_CHURN_SECONDS: u64 = 10;

#[derive(Default)]
pub struct LoaderLeak {
    /// Many loaders are counted only now and then, so the steadiness is that of the classes.
    classes: Trend<Reading>,
    /// Those that can unload classes.
    collections: u64,
    makers: Makers,
}

#[derive(Clone, Copy, Default)]
struct Reading {
    loaders: u64,
    classes: Classes,
    metaspace_bytes: u64,
    collections: u64,
}

impl LoaderLeak {
    fn rise(&self, least: u64) -> Option<Rise<Reading>> {
        let rise = self.classes.rise_past_peak(least)?;
        (rise.last.with.loaders.saturating_sub(rise.first.with.loaders) >= least).then_some(rise)
    }
}

impl Rule for LoaderLeak {
    fn add(&mut self, event: &Event) -> bool {
        match &event.what {
            What::Pause(it) => self.collections += u64::from(it.kind == Some(CollectionKind::Full)),
            What::Cycle(it) => self.collections += u64::from(it.kind != CycleKind::Minor),
            What::AllocationSamples { samples } => {
                self.makers.add(samples, "java.lang.ClassLoader", "<init>")
            }
            What::Memory(now) => {
                if let Some((loaders, classes)) = now.class_loaders.as_ref().zip(now.classes) {
                    let (metaspace_bytes, collections) =
                        (now.part(Part::Metaspace), self.collections);
                    let reading =
                        Reading { loaders: loaders.count, classes, metaspace_bytes, collections };
                    self.classes.add(event.time, classes.count(), reading);
                }
            }
            _ => {}
        }
        true
    }

    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis> {
        let least = if jvm.is_warm() { LEAST_LOADERS } else { LEAST_WHILE_STARTING };
        let rise @ Rise { first, last } = self.rise(least)?;
        let since =
            |figure: fn(Reading) -> u64| figure(last.with).saturating_sub(figure(first.with));
        let (loaded, kept) = (since(|it| it.classes.loaded), since(|it| it.classes.count()));
        let collections = since(|it| it.collections);
        let each_second = loaded / (rise.ns() / SECOND).max(1);
        let is_kept = kept >= (loaded / 2).min(each_second.saturating_mul(BEYOND_CHURN_SECONDS));
        (is_kept && collections >= LEAST_COLLECTIONS).then_some(())?;

        let now = jvm.memory.latest()?;
        let class = now.class_loaders.as_ref().and_then(|it| it.commonest.as_deref());
        let maker = class.and_then(|class| self.makers.chief_of(class)).map(HeavyHitter::site);
        let definer = resident::site(now, Part::Metaspace);
        Some(Diagnosis {
            severity: Severity::Warning,
            title: "Class loaders pile up with their classes, and collections do not free them."
                .into(),
            evidence: sentences([
                Some(format!(
                    "They went steadily from {} to {} in {}, through {} that could unload classes.",
                    first.with.loaders,
                    last.with.loaders,
                    time(rise.ns()),
                    count(collections, "collection")
                )),
                Some(format!(
                    "In that time {loaded} classes were loaded and {} unloaded, and metaspace went \
                     from {} to {}.",
                    since(|it| it.classes.unloaded),
                    size(first.with.metaspace_bytes),
                    size(last.with.metaspace_bytes)
                )),
                class.map(|class| format!("The commonest is {class}.")),
                maker.as_ref().map(|site| format!("They are made at {site}.")),
                definer.as_ref().map(|site| format!("Classes are defined at {site}.")),
            ]),
            advice: sentences([
                say(
                    "Find what keeps a class, an instance or a thread of each loader: one is enough \
                     to keep it all. `agent heap --pid PID` shows it, with no pause.",
                ),
                say("Make one loader and reuse its classes, if the code is the same each time."),
                say_if(
                    jvm.vm.amount("MaxMetaspaceSize").is_none(),
                    "Metaspace has no limit here, so it grows until the JVM is killed. With \
                     -XX:MaxMetaspaceSize, the JVM throws an error instead.",
                ),
            ]),
            site: maker.or(definer),
        })
    }

    fn may_still_rise(&self) -> bool {
        true
    }

    fn unchecked(&self, jvm: &Subject) -> Option<String> {
        let is_piling = self.rise(LEAST_WHILE_STARTING).is_some_and(|rise| {
            self.collections.saturating_sub(rise.first.with.collections) < LEAST_COLLECTIONS
        });
        jvm.lacks_memory(&[Figure::ClassLoaders, Figure::ThreadsAndClasses]).or(say_if(
            is_piling,
            "their number rises, but too few collections have had the chance to free them",
        ))
    }
}
