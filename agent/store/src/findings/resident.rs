//! Sentences about resident memory, which several findings share.

use super::{
    Subject,
    words::{between, count, list, say, say_if, sentences, size, time},
};
use crate::{MemoryReport, largest};
use model::{Figure, Footprint, Part};

/// What fills it, what has grown, and which line is behind that.
pub struct Account {
    pub evidence: Vec<String>,
    pub advice: Vec<String>,
    pub site: Option<String>,
}

pub fn account(jvm: &Subject, report: &MemoryReport) -> Account {
    let now = &*report.footprint;
    let parts = largest(
        now.parts.iter().filter(|it| *it.1 >= now.resident_bytes / 50),
        4,
        |&(_, &bytes)| bytes,
    );
    let grown = report.growth.iter().flat_map(|it| &it.parts);
    // A heap grows to its limit by design, so it is to blame only if nothing else has grown as much.
    let culprit = grown.clone().next().map(|it| it.part).or(parts.first().map(|it| *it.0));
    let culprit = culprit.unwrap_or(Part::Heap);
    let parts = parts.iter().map(|&(part, &bytes)| format!("{} in {}", size(bytes), part.name()));
    let others = now.others_bytes().filter(|&bytes| bytes >= now.resident_bytes / 4);
    let evidence = sentences([
        Some(format!("The JVM had {} resident, with {}.", size(now.resident_bytes), list(parts))),
        Some(match &report.growth {
            Some(growth) => format!(
                "What had grown, in {}: {}.",
                time(between(growth.since, report.time)),
                list(grown.map(|it| {
                    format!(
                        "{} from {} to {}",
                        it.part.name(),
                        size(it.from_bytes),
                        size(it.to_bytes)
                    )
                }))
            ),
            None => format!("No part had grown much in the {} observed.", time(jvm.observed_ns)),
        }),
        report
            .growth
            .as_ref()
            .filter(|_| culprit.is_native())
            .and_then(|_| blame(jvm, now, culprit)),
        others.map(|bytes| {
            format!(
                "Other processes, tmpfs and the kernel had {} more in the container.",
                size(bytes)
            )
        }),
    ]);
    Account { evidence, advice: cures(jvm, now, culprit), site: site(now, culprit) }
}

pub fn site(now: &Footprint, part: Part) -> Option<String> {
    now.native_site(part).filter(|it| it.is_java()).map(|it| it.site.to_string())
}

/// Who took the memory of this part, or why that is not known.
pub fn blame(jvm: &Subject, now: &Footprint, part: Part) -> Option<String> {
    let Some(site) = now.native_site(part) else {
        let why = jvm.lacks(&[Figure::NativeSites]);
        let why = why.unwrap_or("no page of it has been sampled".into());
        return Some(format!("The line behind it is not known: {why}."));
    };
    let through = site.through.as_ref().map_or(String::new(), |it| format!(", through {it}"));
    let (place, samples) = (&site.site, count(site.samples, "sampled page"));
    Some(match part {
        Part::ThreadStacks => format!("New threads are started at {place} ({samples})."),
        _ => format!(
            "An estimated {} of it was first touched {} {place}{through} ({samples}).",
            size(site.bytes.min(now.part(part))),
            if site.is_java() { "at" } else { "by a" }
        ),
    })
}

pub fn cures(jvm: &Subject, now: &Footprint, part: Part) -> Vec<String> {
    let through = now.native_site(part).and_then(|it| it.through.as_deref()).unwrap_or_default();
    let (is_zip, is_unsafe) = (through.starts_with("java.util.zip."), through.contains(".Unsafe."));
    match part {
        Part::Malloc => sentences([
            say_if(is_zip, "Call end() on each Deflater and Inflater, and close each zip stream."),
            say_if(is_unsafe, "Free each block of Unsafe.allocateMemory with freeMemory."),
            say_if(
                !is_zip && !is_unsafe,
                "Look for native memory that is never freed: zip streams that are not closed, \
                 Unsafe, arenas, or a JNI library.",
            ),
            say("No flag bounds this memory, and a smaller heap only puts the end off."),
        ]),
        Part::DirectBuffers => sentences([
            say("Release or reuse direct buffers: one is freed only when its object is collected."),
            Some(match jvm.vm.amount("MaxDirectMemorySize").filter(|&it| it > 0) {
                Some(limit) => {
                    format!("At {}, the JVM throws an OutOfMemoryError for them.", size(limit))
                }
                None => "Set -XX:MaxDirectMemorySize: without it, they may take as much again as \
                         the heap's limit."
                    .into(),
            }),
        ]),
        Part::ThreadStacks => sentences([say(
            "Shut down executors and timers once they are done with, and bound the pools.",
        )]),
        Part::Metaspace => sentences([
            say("Look for code that keeps making classes or class loaders."),
            say_if(
                jvm.vm.amount("MaxMetaspaceSize").is_none(),
                "Set -XX:MaxMetaspaceSize, so that the JVM throws an error and is not killed.",
            ),
        ]),
        _ => vec![heap_room(jvm, now)],
    }
}

fn heap_room(jvm: &Subject, now: &Footprint) -> String {
    let (heap, rest) = (size(jvm.max_heap_bytes()), now.beside_heap_bytes());
    match now.container.map(|it| (it.limit_bytes / 10 * 9).saturating_sub(rest) >> 20) {
        Some(room @ 8..) if room << 20 < jvm.max_heap_bytes() => format!(
            "The heap may grow to {heap}, and {} is in use beside it. Set -Xmx{room}m or less, or \
             raise the container's limit.",
            size(rest)
        ),
        _ => format!("Allow for a heap of {heap} and {} beside it, and a tenth more.", size(rest)),
    }
}
