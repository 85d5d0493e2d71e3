//! The metrics of sites, lifetimes and hot methods.

use super::{
    admission::Admission,
    families::{counter, gauge, set},
    seconds,
};
use model::{AllocationSample, CpuSample, Event, Lifetimes, Mark, ThreadRole, What};
use prometheus::{CounterVec, IntGaugeVec, Registry, Result};
use std::collections::HashMap;
use store::{Site, Survival, Volume, largest};

const MAX_LIVE_SERIES: usize = 50;

/// The values of `site` and `class`. Sites on one line share them.
type Labels = [String; 2];

pub struct SampleMetrics {
    bytes: CounterVec,
    objects: CounterVec,
    promoted: CounterVec,
    humongous: CounterVec,
    live: IntGaugeVec,
    growth: IntGaugeVec,
    ages: IntGaugeVec,
    method_cpu: CounterVec,
    thread_cpu: CounterVec,
    jvms: HashMap<u32, Jvm>,
}

#[derive(Default)]
struct Jvm {
    sites: Admission<Labels>,
    methods: Admission<String>,
    survival: Survival,
    /// The gauges' series, which come and go.
    live: Vec<Vec<String>>,
    growth: Vec<Vec<String>>,
}

impl SampleMetrics {
    pub fn new(registry: &Registry) -> Result<Self> {
        let site = &["site", "class"];
        let by_site = |what, help| {
            counter(registry, &format!("jvm_allocation_site_{what}_total"), site, help)
        };
        Ok(Self {
            bytes: by_site("bytes", "Estimate of the bytes allocated.")?,
            objects: by_site("objects", "Estimate of the objects allocated.")?,
            promoted: by_site("promoted_bytes", "Estimate of the bytes promoted.")?,
            humongous: by_site("humongous_bytes", "Estimate of the bytes in humongous objects.")?,
            live: gauge(
                registry,
                "jvm_allocation_site_live_bytes",
                site,
                "Estimate of the bytes that have survived a collection, and are not yet found dead.",
            )?,
            growth: gauge(
                registry,
                "jvm_leak_suspect_growth_bytes_per_second",
                &["site", "class", "confirmed"],
                "Estimate of how fast a suspect's live bytes grow.",
            )?,
            ages: gauge(registry, "jvm_gc_survivor_bytes", &["age"], "The JVM's own age table.")?,
            method_cpu: counter(
                registry,
                "jvm_method_cpu_seconds_total",
                &["method"],
                "Estimate of a method's own CPU time.",
            )?,
            thread_cpu: counter(
                registry,
                "jvm_sampled_cpu_seconds_total",
                &["threads"],
                "Estimate of CPU time, by kind of thread.",
            )?,
            jvms: HashMap::new(),
        })
    }

    pub fn handle(&mut self, pid: &str, event: &Event) {
        let mut jvm = self.jvms.remove(&event.pid).unwrap_or_default();
        match &event.what {
            What::AllocationSamples { samples } => {
                samples.iter().for_each(|it| self.allocation(pid, &mut jvm, it))
            }
            What::CpuSamples { samples } => {
                samples.iter().for_each(|it| self.cpu(pid, &mut jvm, it))
            }
            What::Lifetimes(news) => {
                jvm.survival.add(event.time, news);
                self.lifetimes(pid, &mut jvm, news);
            }
            What::Ages { bytes_by_age } => {
                for (age, &bytes) in (1..).zip(bytes_by_age) {
                    set(&self.ages, &[pid, &age.to_string()], bytes);
                }
            }
            _ => {}
        }
        self.jvms.insert(event.pid, jvm);
    }

    fn allocation(&self, pid: &str, jvm: &mut Jvm, sample: &AllocationSample) {
        let own = labels(&Site::of(sample));
        let [site, class] =
            if jvm.sites.admit(&own, sample.weight_bytes) { own } else { labels(&Site::other()) };
        let volume = Volume::of(sample, sample.weight_bytes);
        let add = |counter: &CounterVec, amount| {
            counter.with_label_values(&[pid, &site, &class]).inc_by(amount)
        };
        add(&self.bytes, volume.bytes as f64);
        add(&self.objects, volume.objects);
        if sample.is_humongous {
            add(&self.humongous, volume.bytes as f64);
        }
    }

    fn cpu(&self, pid: &str, jvm: &mut Jvm, sample: &CpuSample) {
        let time = seconds(sample.weight_ns);
        self.thread_cpu.with_label_values(&[pid, sample.role.name()]).inc_by(time);
        if sample.role == ThreadRole::Application {
            let own = sample.stack.top().method.to_string();
            let method = if jvm.methods.admit(&own, sample.weight_ns) {
                own
            } else {
                Mark::Other.frame().to_string()
            };
            self.method_cpu.with_label_values(&[pid, &method]).inc_by(time);
        }
    }

    fn lifetimes(&self, pid: &str, jvm: &mut Jvm, news: &Lifetimes) {
        for object in &news.promotions {
            let own = Some(labels(&Site::of(&object.sample))).filter(|own| jvm.sites.has(own));
            let [site, class] = own.unwrap_or_else(|| labels(&Site::other()));
            self.promoted
                .with_label_values(&[pid, &site, &class])
                .inc_by(object.weight_bytes as f64);
        }
        let live = largest(&jvm.survival.live_bytes, usize::MAX, |&(_, &bytes)| bytes);
        let live = live.into_iter().enumerate().map(|(rank, (site, &bytes))| {
            (
                labels(&if rank < MAX_LIVE_SERIES { site.clone() } else { Site::other() }).into(),
                bytes,
            )
        });
        replace(&self.live, pid, &mut jvm.live, live);
        let growth = jvm.survival.suspects.iter().map(|suspect| {
            let confirmed = [suspect.is_confirmed.to_string()];
            ([&labels(&suspect.site)[..], &confirmed].concat(), suspect.growth_bytes_per_second)
        });
        replace(&self.growth, pid, &mut jvm.growth, growth);
    }
}

fn labels(site: &Site) -> Labels {
    [site.frame.to_string(), site.class.to_string()]
}

/// Leaves the gauge with these series, and without those of `shown` that are not among them.
fn replace(
    gauge: &IntGaugeVec,
    pid: &str,
    shown: &mut Vec<Vec<String>>,
    values: impl Iterator<Item = (Vec<String>, u64)>,
) {
    let mut sums = HashMap::<_, u64>::new();
    for (labels, value) in values {
        let sum = sums.entry([vec![pid.to_owned()], labels].concat()).or_default();
        *sum = sum.saturating_add(value);
    }
    for labels in shown.iter().filter(|&labels| !sums.contains_key(labels)) {
        let _ = gauge.remove_label_values(labels);
    }
    for (labels, &value) in &sums {
        set(gauge, &Vec::from_iter(labels.iter().map(String::as_str)), value);
    }
    *shown = sums.into_keys().collect();
}
