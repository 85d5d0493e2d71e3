//! The JVM's own log, which is the truth that the agent is held to.

use regex::Regex;

pub fn flags(jdk: u32) -> &'static [&'static str] {
    match jdk {
        8 => &["-XX:+PrintGC", "-XX:+PrintHeapAtGC", "-XX:+PrintGCApplicationStoppedTime"],
        _ => &["-Xlog:safepoint,gc,gc+heap=debug:stdout:none"],
    }
}

#[derive(Debug, Default)]
pub struct Safepoint {
    /// JDK 8 does not log it.
    pub operation: Option<String>,
    pub duration_ns: u64,
    pub to_safepoint_ns: u64,
    /// KiB in use: in the young and the old generation, or in all of G1's heap.
    pub before_kib: Vec<u64>,
    pub after_kib: Vec<u64>,
    /// The whole heap before and after, from the collection's main line: each a number of units,
    /// and the unit's size.
    pub headline: Option<[(u64, u64); 2]>,
}

pub fn safepoints(log: &str) -> Vec<Safepoint> {
    let pattern = |text| Regex::new(text).unwrap();
    let modern = pattern(r#"Safepoint "(.+?)".*Reaching safepoint: (\d+) ns.*Total: (\d+) ns"#);
    let classic = pattern(r"were stopped: ([\d.]+) seconds, Stopping threads took: ([\d.]+)");
    let entering = pattern(r"Entering safepoint region: (.+)");
    let heading = pattern(r"(?i)Heap (before|after) GC");
    let generation =
        pattern(r"(?:generation|DefNew|Tenured|Gen|garbage-first heap) +total .*?used (\d+)K");
    let headline = pattern(
        r"(?:Pause (?:Young|Full|Degenerated)|\[GC pause|\[Full GC).* (\d+)([KM])->(\d+)([KM])",
    );

    let (mut all, mut open, mut after) = (Vec::new(), Safepoint::default(), false);
    for line in log.lines() {
        let ns = |seconds: &str| (seconds.parse::<f64>().unwrap() * 1e9).round() as u64;
        if let Some(found) = modern.captures(line) {
            open.operation = Some(found[1].into());
            (open.to_safepoint_ns, open.duration_ns) =
                (found[2].parse().unwrap(), found[3].parse().unwrap());
        } else if let Some(found) = classic.captures(line) {
            (open.duration_ns, open.to_safepoint_ns) = (ns(&found[1]), ns(&found[2]));
        } else {
            if let Some(found) = entering.captures(line) {
                open.operation = Some(found[1].into());
            } else if let Some(found) = heading.captures(line) {
                // With several collections in one stop, keep the first before and the last after.
                after |= found[1].eq_ignore_ascii_case("after");
                open.after_kib.clear();
            }
            // JDK 11 puts the first generation on the heading's line.
            if let Some(found) = generation.captures(line) {
                if after { &mut open.after_kib } else { &mut open.before_kib }
                    .push(found[1].parse().unwrap());
            } else if let Some(found) = headline.captures(line) {
                let size = |group: usize| {
                    (
                        found[group].parse().unwrap(),
                        if &found[group + 1] == "K" { 1 << 10 } else { 1 << 20 },
                    )
                };
                open.headline = Some([open.headline.map_or(size(1), |[first, _]| first), size(3)]);
            }
            continue;
        }
        all.push(std::mem::take(&mut open));
        after = false;
    }
    all
}

/// ZGC's heap in use, in MiB, at the start of each (young) collection.
pub fn zgc_mark_starts(log: &str) -> Vec<u64> {
    // Only the whole heap's row has six columns; the old generation's collections repeat it.
    let row =
        Regex::new(r"(?m)^GC\(\d+\) (?:[yY]:)? +Used: +(\d+)M \(\d+%\)(?: +\d+M \(\d+%\)){5}")
            .unwrap();
    row.captures_iter(log).map(|found| found[1].parse().unwrap()).collect()
}
