//! Undoes OpenTelemetry's translation to Prometheus, so a new metric needs no line here, and a
//! receiver that translates it again arrives at the name that `/metrics` has.

/// By the end of the name, after any `_total`.
const UNITS: [(&str, &str); 4] =
    [("_bytes_per_second", "By/s"), ("_bytes", "By"), ("_seconds", "s"), ("_ratio", "1")];

/// These are one part of a name.
const PHRASES: [&str; 6] = [
    "used_after_last_gc",
    "used_after_gc",
    "out_of_memory_errors",
    "pending_finalizers",
    "leak_suspect",
    "previous_exit",
];

/// The conventions' own, with their units. Those that are not counters are up-down counters.
const CONVENTIONAL: [(&str, &str); 13] = [
    ("jvm.memory.used", "By"),
    ("jvm.memory.committed", "By"),
    ("jvm.memory.limit", "By"),
    ("jvm.memory.used_after_last_gc", "By"),
    ("jvm.buffer.memory.used", "By"),
    ("jvm.buffer.memory.limit", "By"),
    ("jvm.buffer.count", "{buffer}"),
    ("jvm.thread.count", "{thread}"),
    ("jvm.class.count", "{class}"),
    ("jvm.class.loaded", "{class}"),
    ("jvm.class.unloaded", "{class}"),
    ("process.cpu.time", "s"),
    ("process.memory.usage", "By"),
];

pub struct Instrument {
    pub name: String,
    pub unit: &'static str,
    pub is_conventional: bool,
}

impl Instrument {
    /// `None` for those of Prometheus's `process_*` that are not sent.
    pub fn of(family: &str) -> Option<Self> {
        let bare = family.strip_suffix("_total").unwrap_or(family);
        let with_unit = UNITS.iter().find_map(|&(end, unit)| Some((bare.strip_suffix(end)?, unit)));
        let (bare, unit) = with_unit.unwrap_or((bare, ""));
        let name = match bare {
            "process_cpu" => "process.cpu.time".into(),
            "process_resident_memory" => "process.memory.usage".into(),
            _ if bare.starts_with("process_") => return None,
            _ => PHRASES.iter().fold(dotted(bare), |name, it| name.replace(&dotted(it), it)),
        };
        let conventional = CONVENTIONAL.iter().find(|it| it.0 == name).map(|it| it.1);
        Some(Self {
            name,
            unit: conventional.unwrap_or(unit),
            is_conventional: conventional.is_some(),
        })
    }

    pub fn is_whole(&self) -> bool {
        self.unit == "By" || self.unit.starts_with('{')
    }

    /// All other counters begin at the attach.
    pub fn counts_from_the_start(&self) -> bool {
        matches!(&*self.name, "jvm.class.loaded" | "jvm.class.unloaded")
    }
}

pub fn attribute(label: &str) -> String {
    if label.starts_with("jvm_") { dotted(label) } else { label.into() }
}

fn dotted(name: &str) -> String {
    name.replace('_', ".")
}
