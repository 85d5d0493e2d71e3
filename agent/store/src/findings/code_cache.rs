//! A code cache with no room left, for which the JVM turns its compilers off.

use super::{
    Diagnosis, Rule, Severity, Subject,
    words::{percent, say, say_if, sentences, size},
};
use model::{Event, Figure, What};

#[derive(Default)]
pub struct CodeCache {
    is_off: bool,
    /// In use, and the limit.
    bytes: Option<(u64, u64)>,
}

impl Rule for CodeCache {
    fn add(&mut self, event: &Event) -> bool {
        match &event.what {
            What::Memory(now) => {
                self.is_off = now.is_compiler_off.unwrap_or(self.is_off);
                return self.is_off;
            }
            What::Pools { pools } => {
                let code = pools.iter().filter(|pool| pool.holds_code());
                let each = code.filter_map(|it| Some((it.usage.used_bytes, it.limit_bytes?)));
                self.bytes = each.reduce(|a, b| (a.0.saturating_add(b.0), a.1.saturating_add(b.1)));
            }
            _ => {}
        }
        false
    }

    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis> {
        let limit = jvm.vm.amount("ReservedCodeCacheSize").or(self.bytes.map(|it| it.1));
        // The default is 240 MiB.
        let wanted = limit.map_or(240, |bytes| (bytes >> 19).clamp(240, 2048));
        let is_flushing_off =
            jvm.vm.is_set("UseCodeCacheFlushing") && !jvm.vm.is_on("UseCodeCacheFlushing");
        Some(Diagnosis {
            severity: if self.is_off { Severity::Critical } else { Severity::Warning },
            title: match self.is_off {
                true => "The code cache is full, and the JIT compiler is off.".into(),
                false => "The code cache was full, and the JIT compiler was off for a time.".into(),
            },
            evidence: sentences([
                self.bytes.map(|(used, limit)| {
                    let (share, limit) = (percent(used, limit), size(limit));
                    format!("Compiled code takes {}, {share} of the limit of {limit}.", size(used))
                }),
                say("While the compiler is off, methods that become hot stay in the interpreter, \
                     which is many times slower."),
            ]),
            advice: sentences([
                Some(format!("Set -XX:ReservedCodeCacheSize={wanted}m.")),
                say_if(
                    is_flushing_off,
                    "Remove -XX:-UseCodeCacheFlushing: with it, the compiler never comes back.",
                ),
                say("If it fills again, look for code that keeps making classes."),
            ]),
            site: None,
        })
    }

    fn unchecked(&self, jvm: &Subject) -> Option<String> {
        jvm.lacks_memory(&[Figure::Compiler])
    }
}
