//! The flags that bear on memory and collections, and the VM's totals from before the attach.

use crate::Jvm;
use model::settings::{Flag, Past, Total, Value};
use process::Memory;

/// Only these are ever shown, so no flag that holds text is, in any release.
const SWITCHES: &str = "UseSerialGC UseParallelGC UseConcMarkSweepGC UseG1GC UseZGC ZGenerational \
    UseShenandoahGC UseEpsilonGC UseContainerSupport UseCompressedOops UseCompactObjectHeaders \
    AlwaysPreTouch UseLargePages UseTransparentHugePages UseAdaptiveSizePolicy DisableExplicitGC \
    ExplicitGCInvokesConcurrent UseStringDeduplication ClassUnloading UseCodeCacheFlushing \
    TieredCompilation UseTLAB HeapDumpOnOutOfMemoryError ExitOnOutOfMemoryError CrashOnOutOfMemoryError";
const SIZES: &str = "InitialHeapSize MaxHeapSize SoftMaxHeapSize NewSize MaxNewSize G1HeapRegionSize \
    MetaspaceSize MaxMetaspaceSize CompressedClassSpaceSize MaxDirectMemorySize ReservedCodeCacheSize \
    MaxRAM MaxGCPauseMillis";
const COUNTS: &str = "ParallelGCThreads ConcGCThreads ActiveProcessorCount NewRatio SurvivorRatio \
    MaxTenuringThreshold InitiatingHeapOccupancyPercent G1IHOP G1ReservePercent GCTimeRatio \
    ThreadStackSize";
const PERCENTAGES: &str = "InitialRAMPercentage MinRAMPercentage MaxRAMPercentage";

const MAX_COLLECTORS: u32 = 4;

/// From a flag's name and the word at its address.
type Reading = fn(&str, u64) -> Option<Value>;

pub fn flags(jvm: &Jvm) -> Vec<Flag> {
    let kinds: [(&str, Reading); 4] = [
        (SWITCHES, |_, word| Some(Value::Switch(word as u8 != 0))),
        (SIZES, |name, word| match (name.ends_with("Millis"), (word < 1 << 62).then_some(word)) {
            (true, goal) => Some(Value::Number(goal? as f64)),
            (false, bytes) => Some(Value::Bytes(bytes)),
        }),
        (COUNTS, |_, word| Some(Value::Number((word as i32).into()))),
        (PERCENTAGES, |_, word| {
            Some(f64::from_bits(word)).filter(|it| it.is_finite()).map(Value::Number)
        }),
    ];
    let flags = kinds.into_iter().flat_map(|(names, value)| {
        names.split_whitespace().filter_map(move |name| {
            let (word, origin) = jvm.flags.with_origin(name)?;
            Some(Flag { name: name.into(), value: value(name, word)?, origin })
        })
    });
    flags.collect()
}

/// `None` without performance counters, and until the VM has started.
pub fn started_at(jvm: &Jvm) -> Option<jiff::Timestamp> {
    let ms = jvm.memory.word(jvm.perfdata.address("sun.rt.createVmBeginTime")?).ok()?;
    jiff::Timestamp::from_millisecond(ms.cast_signed()).ok().filter(|_| ms > 0)
}

/// `None` without performance counters.
pub fn past(jvm: &Jvm) -> Option<Past> {
    let number = |name: &str| jvm.memory.word(jvm.perfdata.address(name)?).ok();
    let frequency = number("sun.os.hrt.frequency")?;
    let total = |name, count: &str, ticks: &str| {
        let ns = (u128::from(number(ticks)?) * 1_000_000_000).checked_div(frequency.into())?;
        Some(Total { name, count: number(count)?, total_ns: ns.try_into().ok()? })
    };
    let collectors = (0..MAX_COLLECTORS).filter_map(|index| {
        let counter = |name| format!("sun.gc.collector.{index}.{name}");
        let name = jvm.memory.string(jvm.perfdata.address(&counter("name"))?).ok()?;
        total(name, &counter("invocations"), &counter("time"))
    });
    let now_ms = jiff::Timestamp::now().as_millisecond().unsigned_abs();
    let uptime_ms = now_ms.saturating_sub(number("sun.rt.createVmBeginTime")?);
    Some(Past {
        uptime_ns: uptime_ms.saturating_mul(1_000_000),
        safepoints: total("safepoints".into(), "sun.rt.safepoints", "sun.rt.safepointTime")?,
        collectors: collectors.collect(),
    })
}
