//! Class metadata that forces collections, or nears its limit.

use super::{
    Diagnosis, Rule, Severity,
    causes::Caused,
    subject::Subject,
    words::{SECOND, count, percent, say, say_if, sentences, size, total},
};
use model::{Cause, Event, Figure, Metadata, Pool, What};

/// The threshold rises with each one, so even a large application starts with four or five.
const LEAST_COLLECTIONS: u64 = 6;

#[derive(Default)]
pub struct Metaspace {
    collections: Caused,
    last_resorts: Caused,
    first_bytes: Option<u64>,
    all: Option<Pool>,
    classes: Option<Pool>,
}

impl Metaspace {
    /// The pool, its limit, and the flag that sets that.
    fn nearly_full(&self) -> Option<(&Pool, u64, &'static str)> {
        let limits =
            [(&self.classes, "-XX:CompressedClassSpaceSize"), (&self.all, "-XX:MaxMetaspaceSize")];
        // The limit is on what is committed.
        limits.into_iter().find_map(|(pool, flag)| {
            let (pool, limit) = pool.as_ref().and_then(|it| Some((it, it.limit_bytes?)))?;
            (pool.usage.committed_bytes > limit - limit / 10).then_some((pool, limit, flag))
        })
    }
}

impl Rule for Metaspace {
    fn add(&mut self, event: &Event) -> bool {
        let What::Pools { pools } = &event.what else {
            return self.collections.add(event, |cause| cause == Cause::MetadataThreshold)
                | self.last_resorts.add(event, |cause| cause == Cause::MetadataLastResort);
        };
        let pool = |metadata| pools.iter().find(|pool| pool.holds(metadata)).cloned();
        (self.all, self.classes) = (pool(Metadata::All), pool(Metadata::Classes));
        self.first_bytes = self.first_bytes.or(self.all.as_ref().map(|it| it.usage.used_bytes));
        self.nearly_full().is_some()
    }

    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis> {
        let full = self.nearly_full();
        let (collections, last_resorts) = (&self.collections, self.last_resorts.count());
        let is_at_limit = full.is_some() || last_resorts > 0;
        let is_frequent =
            collections.count() >= LEAST_COLLECTIONS.max(jvm.observed_ns / (3600 * SECOND));
        (is_at_limit || is_frequent).then(|| Diagnosis {
            severity: match last_resorts {
                0 => jvm.severity(collections.pauses),
                _ => Severity::Critical,
            },
            title: match is_at_limit {
                true => "Class metadata has come close to its limit.".into(),
                false => "Loading classes keeps forcing collections.".into(),
            },
            evidence: sentences([
                full.map(|(pool, limit, _)| {
                    let taken = percent(pool.usage.committed_bytes, limit);
                    format!("{} has taken {taken} of its limit of {}.", pool.name, size(limit))
                }),
                (last_resorts > 0).then(|| {
                    format!(
                        "The JVM made {} as its last resort before an OutOfMemoryError.",
                        count(last_resorts, "collection")
                    )
                }),
                (collections.count() > 0).then(|| {
                    format!("Metaspace caused {}.", count(collections.count(), "collection"))
                }),
                (collections.pauses.count > 0).then(|| {
                    format!("The application was stopped for {}.", total(collections.pauses))
                }),
                self.first_bytes.zip(self.all.as_ref()).map(|(first, pool)| {
                    let latest = size(pool.usage.used_bytes);
                    format!("Metaspace held {} at first, and {latest} when last seen.", size(first))
                }),
            ]),
            advice: sentences([
                is_at_limit.then(|| {
                    let flag = full.map_or("-XX:MaxMetaspaceSize", |(.., flag)| flag);
                    format!("Raise {flag}, if the application needs all these classes.")
                }),
                say("Look for code that keeps making classes or class loaders, such as proxies, \
                     scripts and redeployments. `jcmd PID GC.class_histogram` counts the loaders."),
                say_if(
                    !is_at_limit,
                    "Set -XX:MetaspaceSize above what the application needs: it is the size at \
                     which these collections start.",
                ),
            ]),
            site: None,
        })
    }

    fn unchecked(&self, jvm: &Subject) -> Option<String> {
        let lacks_sizes = jvm.lacks(&[Figure::NonHeapPools]).filter(|_| self.all.is_none());
        jvm.lacks_causes().or(lacks_sizes
            .map(|why| format!("only its collections are seen, and not its size: {why}")))
    }
}
