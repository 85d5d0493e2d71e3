//! A JVM's flags and past, and the settings that its load calls for, as text.

use super::format::{bytes, percent};
use model::{
    Vm,
    settings::{Origin, Total, Value},
};
use store::sizing::{Advice, Forecast, Measured, Sizing};

/// Those of them that the JVM chose are worth a look. The JSON has all.
const CHOSEN: [&str; 3] = ["InitialHeapSize", "MaxHeapSize", "ParallelGCThreads"];

/// Nothing for a recording that lacks them.
pub fn lines(vm: &Vm) -> Vec<String> {
    let is_telling = |name: &str, value| match value {
        Value::Switch(is_on) => is_on && name.ends_with("GC"),
        _ => CHOSEN.contains(&name) && value != Value::Number(0.0),
    };
    let (set, others): (Vec<_>, Vec<_>) = vm.flags.iter().partition(|it| it.origin == Origin::Set);
    let chosen = Vec::from_iter(others.into_iter().filter(|it| is_telling(&it.name, it.value)));
    let flags = [("set", set), ("chosen by the JVM", chosen)].into_iter();
    let flags = flags.filter(|_| vm.has_flags()).map(|(origin, flags)| {
        let flags = flags.iter().map(ToString::to_string).reduce(|a, b| format!("{a} {b}"));
        format!("memory flags {origin}: {}", flags.unwrap_or("none".into()))
    });
    let past = vm.before_attach.iter().map(|past| {
        let totals = past.collectors.iter().chain([&past.safepoints]).filter(|it| it.count > 0);
        let totals = totals.map(|Total { name, count, total_ns }| {
            format!("{name}: {count} in {:.3} s", *total_ns as f64 / 1e9)
        });
        let totals = totals.reduce(|a, b| format!("{a}; {b}")).unwrap_or("no pauses".into());
        format!("in the {:.1} s before the attach: {totals}", past.uptime_ns as f64 / 1e9)
    });
    flags.chain(past).collect()
}

pub fn render(vm: &Vm, sizing: &Sizing) -> String {
    let mut all = vec!["SETTINGS".to_owned()];
    all.extend(lines(vm).iter().map(|line| line[..1].to_uppercase() + &line[1..]));
    all.extend(sizing.mistakes.iter().map(|it| format!("Mistake: {}", it.text)));
    all.extend(sizing.withheld.iter().map(|why| format!("No sizes are advised: {why}.")));
    if let Some((measured, advice)) = sizing.measured.zip(sizing.advice.as_ref()) {
        all.extend(advised(measured, advice, sizing.mistakes.is_empty()));
    }
    all.join("\n")
}

fn advised(measured: Measured, advice: &Advice, is_sound: bool) -> Vec<String> {
    let Forecast { collections_per_second: [few, many], stopped_share, resident_bytes } =
        advice.expected;
    let live = match measured.is_live_proven {
        true => format!("{} live", bytes(measured.live_bytes)),
        false => format!("at most {} live (`agent heap` would tell)", bytes(measured.live_bytes)),
    };
    let limit = advice.container_limit_bytes;
    let lines = [
        Some(format!(
            "{}For this load, with {live}, {}/s allocated and CPUs worth {}:",
            if is_sound { "No mistake was found. " } else { "" },
            bytes(measured.allocated_bytes_per_second as u64),
            measured.cpu_millicores as f64 / 1000.0
        )),
        Some(format!("  flags     {}", advice.flags.join(" "))),
        (!advice.remove.is_empty()).then(|| format!("  remove    {}", advice.remove.join(" "))),
        Some(format!(
            "  limit     {}Mi or more{}",
            limit >> 20,
            match measured.container_limit_bytes {
                Some(now) if now < limit =>
                    format!(": raise the container's, from {}Mi", now >> 20),
                Some(now) => format!(": the container's {}Mi will do", now >> 20),
                None => ", in a container".into(),
            }
        )),
        Some(format!(
            "  expect    {few:.2} to {many:.2} collections a second (now {:.2}), {}at most {} resident (now {})",
            measured.collections_per_second,
            stopped_share.map_or(String::new(), |[low, high]| {
                let now = percent(measured.stopped_share);
                format!("stopped for {} to {} (now {now}), ", percent(low), percent(high))
            }),
            bytes(resident_bytes),
            bytes(measured.resident_bytes)
        )),
    ];
    lines.into_iter().flatten().collect()
}
