//! A container that is close to its memory limit.

use super::{
    Diagnosis, Rule, Severity, Subject,
    occupancy::reaches,
    resident::{Account, account},
    words::{percent, size},
};
use model::{Event, Figure};

/// Percentages of the limit.
const NEAR: u64 = 90;
const CRITICAL: u64 = 97;

/// All that it needs is in the JVM's `memory`.
#[derive(Default)]
pub struct NearLimit;

impl Rule for NearLimit {
    fn add(&mut self, _: &Event) -> bool {
        true
    }

    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis> {
        let container = jvm.memory.latest()?.container?;
        let (used, limit) = (container.used_bytes, container.limit_bytes);
        reaches(used, NEAR, Some(limit)).then_some(())?;
        let Account { evidence, advice, site } = account(jvm, &jvm.memory.report()?);
        let first = format!(
            "It uses {}, {} of its limit of {}, without the cache of files.",
            size(used),
            percent(used, limit),
            size(limit)
        );
        Some(Diagnosis {
            severity: match reaches(used, CRITICAL, Some(limit)) {
                true => Severity::Critical,
                false => Severity::Warning,
            },
            title: "The container is close to its memory limit, at which the kernel kills the JVM."
                .into(),
            evidence: [first].into_iter().chain(evidence).collect(),
            advice,
            site,
        })
    }

    fn unchecked(&self, jvm: &Subject) -> Option<String> {
        jvm.lacks_memory(&[Figure::ContainerMemory])
    }
}
