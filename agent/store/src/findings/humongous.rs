//! Objects so large that they get regions of their own.

use super::{
    Diagnosis, Rule,
    causes::Caused,
    heavy_hitters::{HeavyHitter, HeavyHitters},
    subject::Subject,
    words::{count, percent, say, say_if, sentences, size, total},
};
use model::{Cause, Collector, Event, Figure, What};

const LEAST_COLLECTIONS: u64 = 3;

/// With fewer regions than this, a larger region does more harm than good.
const LEAST_REGIONS: u64 = 64;

#[derive(Default)]
pub struct Humongous {
    collections: Caused,
    sampled_bytes: u64,
    bytes: u64,
    /// The figure is an object's size.
    sites: HeavyHitters,
}

impl Rule for Humongous {
    fn add(&mut self, event: &Event) -> bool {
        let What::AllocationSamples { samples } = &event.what else {
            return self.collections.add(event, Cause::is_humongous);
        };
        for sample in samples {
            self.sampled_bytes = self.sampled_bytes.saturating_add(sample.weight_bytes);
            if sample.is_humongous {
                self.bytes = self.bytes.saturating_add(sample.weight_bytes);
                if let Some(frame) = sample.stack.own_frame() {
                    let class = Some(&sample.class);
                    self.sites.add(frame, class, sample.weight_bytes, sample.size_bytes);
                }
            }
        }
        samples.iter().any(|sample| sample.is_humongous)
    }

    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis> {
        let (collections, site) = (&self.collections, self.sites.heaviest());
        // Large tables that are made once cannot add up to more than the heap.
        let is_churn = self.bytes > jvm.max_heap_bytes() && self.bytes >= self.sampled_bytes / 10;
        let forces_collections =
            collections.count() >= LEAST_COLLECTIONS && jvm.is_recurrent(collections.pauses);
        (is_churn || forces_collections).then(|| Diagnosis {
            severity: jvm.severity(collections.pauses),
            title: "The application keeps allocating humongous objects, which take whole regions \
                    of the heap."
                .into(),
            evidence: sentences([
                (collections.count() > 0).then(|| {
                    format!(
                        "They caused {}, which stopped the application for {}.",
                        count(collections.count(), "collection"),
                        total(collections.pauses)
                    )
                }),
                (self.bytes > 0).then(|| {
                    format!(
                        "They come to an estimated {}, or {} of all that was allocated.",
                        size(self.bytes),
                        percent(self.bytes, self.sampled_bytes)
                    )
                }),
                site.map(|site| {
                    format!(
                        "{} of that is {} from {}, of up to {} each.",
                        percent(site.weight, self.bytes),
                        site.class(),
                        site.site(),
                        size(site.peak)
                    )
                }),
            ]),
            advice: sentences([
                say("Reuse these arrays, or work through the data in smaller pieces."),
                site.and_then(|site| larger_regions(jvm, site)),
                say_if(
                    site.is_none() && jvm.collector == Collector::G1,
                    "Raise -XX:G1HeapRegionSize: an object is humongous above half a region.",
                ),
                say_if(
                    collections.count() > 0,
                    "A larger heap (-Xmx) makes the collections that they cause rarer.",
                ),
            ]),
            site: site.map(HeavyHitter::site),
        })
    }

    fn unchecked(&self, jvm: &Subject) -> Option<String> {
        let lacks_sites = (!jvm.vm.estimated.contains_key(&Figure::Sites)).then(|| {
            jvm.lacks(&[Figure::Sites]).unwrap_or("allocation is not being sampled".into())
        });
        match jvm.collector {
            Collector::G1 => lacks_sites.and(jvm.lacks_causes()),
            _ => lacks_sites,
        }
    }
}

fn larger_regions(jvm: &Subject, site: &HeavyHitter) -> Option<String> {
    let region = site.peak.checked_mul(2)?.checked_next_power_of_two()?;
    let greatest = if jvm.jdk >= 18 { 512 << 20 } else { 32 << 20 };
    let fits = (1 << 20..=greatest.min(jvm.max_heap_bytes() / LEAST_REGIONS)).contains(&region);
    (jvm.collector == Collector::G1 && fits).then(|| {
        format!(
            "Set -XX:G1HeapRegionSize={}m, under which they are ordinary objects.",
            region >> 20
        )
    })
}
