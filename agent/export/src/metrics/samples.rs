//! The metrics of sites, lifetimes and hot methods.

use super::{
    admission::Admission,
    families::{counter, gauge, set},
    seconds,
};
use model::{AllocationSample, CpuSample, Event, Lifetimes, Mark, ThreadRole, What};
use prometheus::{CounterVec, IntGaugeVec, Registry, Result};
use std::collections::HashMap;
use store::Site;

/// The values of `site`, `caller` and `class`. Sites on one line share them.
type Labels = [String; 3];

pub struct SampleMetrics {
    bytes: CounterVec,
    objects: CounterVec,
    promoted: CounterVec,
    humongous: CounterVec,
    ages: IntGaugeVec,
    method_cpu: CounterVec,
    thread_cpu: CounterVec,
    jvms: HashMap<u32, Jvm>,
}

#[derive(Default)]
struct Jvm {
    sites: Admission<Labels>,
    methods: Admission<String>,
}

impl SampleMetrics {
    pub fn new(registry: &Registry) -> Result<Self> {
        let site = &["site", "caller", "class"];
        let by_site = |what, help| {
            counter(registry, &format!("jvm_allocation_site_{what}_total"), site, help)
        };
        Ok(Self {
            bytes: by_site("bytes", "Estimate of the bytes allocated.")?,
            objects: by_site("objects", "Estimate of the objects allocated.")?,
            promoted: by_site("promoted_bytes", "Estimate of the bytes promoted.")?,
            humongous: by_site("humongous_bytes", "Estimate of the bytes in humongous objects.")?,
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
            What::AllocationSamples { samples } => samples
                .iter()
                .filter(|it| it.weight_bytes > 0)
                .for_each(|it| self.allocation(pid, &mut jvm, it)),
            What::CpuSamples { samples } => {
                samples.iter().for_each(|it| self.cpu(pid, &mut jvm, it))
            }
            What::Lifetimes(news) => self.promotions(pid, &jvm, news),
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
        let [site, caller, class] =
            if jvm.sites.admit(&own, sample.weight_bytes) { own } else { labels(&Site::other()) };
        let bytes = sample.weight_bytes as f64;
        let add = |counter: &CounterVec, amount| {
            counter.with_label_values(&[pid, &site, &caller, &class]).inc_by(amount)
        };
        add(&self.bytes, bytes);
        add(&self.objects, bytes / sample.size_bytes.max(1) as f64);
        if sample.is_humongous {
            add(&self.humongous, bytes);
        }
    }

    fn cpu(&self, pid: &str, jvm: &mut Jvm, sample: &CpuSample) {
        let time = seconds(sample.weight_ns);
        self.thread_cpu.with_label_values(&[pid, sample.role.name()]).inc_by(time);
        if sample.role == ThreadRole::Application {
            let own = sample.stack.running().method.to_string();
            let method = if jvm.methods.admit(&own, sample.weight_ns) {
                own
            } else {
                Mark::Other.frame().to_string()
            };
            self.method_cpu.with_label_values(&[pid, &method]).inc_by(time);
        }
    }

    fn promotions(&self, pid: &str, jvm: &Jvm, news: &Lifetimes) {
        for object in &news.promotions {
            let own = Some(labels(&Site::of(&object.sample))).filter(|own| jvm.sites.has(own));
            let [site, caller, class] = own.unwrap_or_else(|| labels(&Site::other()));
            self.promoted
                .with_label_values(&[pid, &site, &caller, &class])
                .inc_by(object.weight_bytes as f64);
        }
    }
}

pub fn labels(site: &Site) -> Labels {
    let caller = site.caller.as_ref().map_or(String::new(), |caller| caller.to_string());
    [site.frame.to_string(), caller, site.class.to_string()]
}
