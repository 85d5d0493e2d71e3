//! The kinds of collector, and what can happen under each.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collector {
    Serial,
    Parallel,
    Cms,
    G1,
    Z {
        generational: bool,
    },
    Shenandoah,
    Epsilon,
    /// A recording may name any.
    Unknown,
}

/// These names are public, and all that a recording holds.
const NAMES: [(Collector, &str); 8] = [
    (Collector::Serial, "Serial"),
    (Collector::Parallel, "Parallel"),
    (Collector::Cms, "CMS"),
    (Collector::G1, "G1"),
    (Collector::Z { generational: false }, "ZGC"),
    (Collector::Z { generational: true }, "Generational ZGC"),
    (Collector::Shenandoah, "Shenandoah"),
    (Collector::Epsilon, "Epsilon"),
];

impl Collector {
    pub fn named(name: &str) -> Self {
        NAMES.iter().find(|it| it.1 == name).map_or(Self::Unknown, |it| it.0)
    }

    pub fn name(self) -> &'static str {
        NAMES.iter().find(|it| it.0 == self).map_or("unknown", |it| it.1)
    }

    /// Whole collections run beside the application, which can outrun them.
    pub fn is_concurrent(self) -> bool {
        matches!(self, Self::Z { .. } | Self::Shenandoah)
    }

    /// Its heap is seen as a young and an old generation. Shenandoah's never is.
    pub fn is_generational(self) -> bool {
        self.can_fail_evacuation() || self == Self::Z { generational: true }
    }

    /// The old generation can be full while the young one has room.
    pub fn has_fixed_generations(self) -> bool {
        matches!(self, Self::Serial | Self::Parallel)
    }

    /// Very large objects get regions of their own.
    pub fn has_humongous_objects(self) -> bool {
        matches!(self, Self::G1 | Self::Shenandoah)
    }

    /// It has workers beside the VM thread.
    pub fn is_parallel(self) -> bool {
        self != Self::Serial
    }

    /// It copies young objects in a pause, and may find no room for them.
    pub fn can_fail_evacuation(self) -> bool {
        matches!(self, Self::Serial | Self::Parallel | Self::Cms | Self::G1)
    }

    /// When allocation outruns a cycle, the threads that want memory wait, and no pause shows it.
    pub fn can_stall(self) -> bool {
        matches!(self, Self::Z { .. })
    }

    /// When allocation outruns a cycle, it finishes the cycle in a pause.
    pub fn can_degenerate(self) -> bool {
        self == Self::Shenandoah
    }

    /// While native code holds an array, it cannot collect. G1 pins the array's region from JDK 22 on.
    pub fn has_gc_locker(self, jdk: u32) -> bool {
        self.can_fail_evacuation() && (self != Self::G1 || jdk < 22)
    }

    /// What one marking finds dead is freed before the next begins.
    pub fn has_mixed_collections(self) -> bool {
        self == Self::G1
    }

    /// A flag decides whether `System.gc()` is a full pause or a concurrent cycle.
    pub fn has_optional_explicit_cycles(self) -> bool {
        matches!(self, Self::G1 | Self::Cms | Self::Shenandoah)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_leads_back_to_its_kind_and_any_other_to_none() {
        assert!(NAMES.iter().all(|&(kind, _)| Collector::named(kind.name()) == kind));
        assert_eq!(Collector::named("Balanced"), Collector::Unknown);
    }
}
