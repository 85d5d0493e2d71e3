//! The metrics of resident memory, and of what takes it.

use super::{
    families::{counter, gauge, label, set},
    raise,
};
use model::Footprint;
use prometheus::{CounterVec, IntGaugeVec, Registry, Result};

pub struct MemoryMetrics {
    resident: IntGaugeVec,
    parts: IntGaugeVec,
    swapped: IntGaugeVec,
    container_limit: IntGaugeVec,
    container_used: IntGaugeVec,
    buffers: IntGaugeVec,
    buffers_used: IntGaugeVec,
    buffers_limit: IntGaugeVec,
    threads: IntGaugeVec,
    classes: IntGaugeVec,
    loaders: IntGaugeVec,
    finalizers: IntGaugeVec,
    loaded: CounterVec,
    unloaded: CounterVec,
}

impl MemoryMetrics {
    pub fn new(registry: &Registry) -> Result<Self> {
        let plain = |name, help| gauge(registry, name, &[], help);
        let of_pool = |name, help| gauge(registry, name, &["jvm_buffer_pool_name"], help);
        let total = |name, help| counter(registry, name, &[], help);
        Ok(Self {
            resident: plain("jvm_process_resident_bytes", "The process's resident memory.")?,
            parts: gauge(
                registry,
                "jvm_process_resident_part_bytes",
                &["part"],
                "The parts that its resident memory adds up from.",
            )?,
            swapped: plain("jvm_process_swapped_bytes", "The process's memory in swap.")?,
            container_limit: plain(
                "jvm_container_memory_limit_bytes",
                "The tightest limit among its cgroups, if there is one.",
            )?,
            container_used: plain(
                "jvm_container_memory_used_bytes",
                "What counts against that limit, less the cache of files.",
            )?,
            buffers: of_pool("jvm_buffer_count", "Buffers in the pool.")?,
            buffers_used: of_pool("jvm_buffer_memory_used_bytes", "Memory that they use.")?,
            buffers_limit: of_pool("jvm_buffer_memory_limit_bytes", "Their total capacity.")?,
            threads: plain("jvm_thread_count", "Live platform threads.")?,
            classes: plain("jvm_class_count", "Classes that are loaded now.")?,
            loaders: plain("jvm_class_loaders", "Class loaders that have not been freed.")?,
            finalizers: plain("jvm_pending_finalizers", "Objects that wait to be finalized.")?,
            loaded: total("jvm_class_loaded_total", "Classes loaded since the JVM started.")?,
            unloaded: total("jvm_class_unloaded_total", "Classes unloaded since it started.")?,
        })
    }

    pub fn handle(&self, pid: &str, now: &Footprint) {
        for (gauge, value) in [
            (&self.resident, Some(now.resident_bytes)),
            (&self.swapped, Some(now.swapped_bytes)),
            (&self.container_limit, now.container.map(|it| it.limit_bytes)),
            (&self.container_used, now.container.map(|it| it.used_bytes)),
            (&self.threads, now.threads),
            (&self.classes, now.classes.map(|it| it.count())),
            (&self.loaders, now.class_loaders.as_ref().map(|it| it.count)),
            (&self.finalizers, now.pending_finalizers),
        ] {
            match value {
                Some(value) => set(gauge, &[pid], value),
                // It fails if there was no such series.
                None => _ = gauge.remove_label_values(&[pid]),
            }
        }
        now.parts.iter().for_each(|(part, &bytes)| set(&self.parts, &[pid, &label(part)], bytes));
        for (pool, buffers) in [("direct", now.direct_buffers), ("mapped", now.mapped_buffers)] {
            let Some(buffers) = buffers else { continue };
            set(&self.buffers, &[pid, pool], buffers.count);
            set(&self.buffers_used, &[pid, pool], buffers.used_bytes);
            set(&self.buffers_limit, &[pid, pool], buffers.capacity_bytes);
        }
        if let Some(classes) = now.classes {
            raise(&self.loaded, &[pid], classes.loaded as f64);
            raise(&self.unloaded, &[pid], classes.unloaded as f64);
        }
    }
}
