//! Each change of a finding that is worth telling, kept until it has been told.

use super::{Finding, FindingKind, Severity};
use std::collections::HashMap;

/// Nobody may be taking them. The oldest of a kind go first, so its latest state is always told.
const MAX_OF_A_KIND: usize = 8;

#[derive(Default)]
pub struct News {
    /// The severity of each kind's latest news, whether it was active, and whether it had a holder.
    latest: HashMap<FindingKind, (Severity, bool, bool)>,
    untold: Vec<Finding>,
}

impl News {
    /// Keeps the finding if it has begun, become graver, got a holder or ended.
    pub fn note(&mut self, finding: &Finding) {
        let &Finding { kind, severity, is_active, .. } = finding;
        let has_holder = finding.holder.is_some();
        let is_news = self.latest.get(&kind).is_none_or(|&(before, was_active, had_holder)| {
            was_active != is_active || is_active && (severity > before || has_holder && !had_holder)
        });
        if !is_news {
            return;
        }
        self.latest.insert(kind, (severity, is_active, has_holder));
        if self.untold.iter().filter(|it| it.kind == kind).count() == MAX_OF_A_KIND {
            self.untold.extract_if(.., |it| it.kind == kind).next();
        }
        self.untold.push(finding.clone());
    }

    pub fn take(&mut self) -> Vec<Finding> {
        std::mem::take(&mut self.untold)
    }
}
