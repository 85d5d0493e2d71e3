//! Puts the rules to a JVM as its events come, and keeps all that they have ever found.

use super::{
    Checked, Diagnosis, Finding,
    FindingKind::{self, *},
    Findings, Rule, Subject, Unchecked, code_cache, container, death, exhaustion, explicit,
    finalizers, flags, full_heap, gc_locker, growth, holders, humongous, kernel, loaders,
    metaspace, native_growth,
    news::News,
    occupancy::Occupancy,
    out_of_memory, promotion, safepoints, thrashing,
};
use crate::History;
use jiff::{SignedDuration, Timestamp};
use model::{Event, Trouble, What, census::Trigger};
use std::cmp::Reverse;

/// By the events' own times, so that a replay comes to the same findings.
const REVIEW_INTERVAL: SignedDuration = SignedDuration::from_secs(1);

/// A rise is over once its rule has not held for so long.
const LULL: SignedDuration = SignedDuration::from_secs(30);

/// What a full heap brings about.
const SYMPTOMS: [FindingKind; 6] = [
    OutOfMemory,
    GcThrashing,
    HumongousAllocation,
    PrematurePromotion,
    EvacuationFailure,
    AllocationStall,
];

/// Other causes, each with a symptom.
const EXPLAINED: [(FindingKind, FindingKind); 5] = [
    (FinalizerBacklog, GrowingLiveSet),
    (FinalizerBacklog, HeapFull),
    (ClassLoaderLeak, GrowingLiveSet),
    (ClassLoaderLeak, MetaspacePressure),
    (ClassLoaderLeak, NativeGrowth),
];

/// What the events have shown so far.
pub struct Evidence {
    /// Among findings that are equally grave, causes come before their symptoms.
    cases: Vec<Case>,
    heap: Occupancy,
    reviewed: Timestamp,
    news: News,
}

struct Case {
    kind: FindingKind,
    rule: Box<dyn Rule>,
    last_sign: Option<Timestamp>,
    /// With the time of its last sign.
    latest: Option<(Timestamp, Diagnosis)>,
    verdict: Verdict,
}

enum Verdict {
    /// It cannot happen under this collector.
    Impossible,
    Absent,
    Unchecked(String),
    Found(Finding),
}

impl Default for Evidence {
    fn default() -> Self {
        let cases = vec![
            Case::new::<death::OomKill>(OomKilled),
            Case::new::<death::Crash>(Crashed),
            Case::new::<finalizers::Backlog>(FinalizerBacklog),
            Case::new::<loaders::LoaderLeak>(ClassLoaderLeak),
            Case::new::<native_growth::NativeGrowth>(NativeGrowth),
            Case::new::<container::NearLimit>(NearContainerLimit),
            Case::new::<gc_locker::LockedOut>(GcLockerStall),
            Case::new::<full_heap::FullHeap>(HeapFull),
            Case::new::<growth::Growth>(GrowingLiveSet),
            Case::new::<metaspace::Metaspace>(MetaspacePressure),
            Case::new::<out_of_memory::Errors>(OutOfMemory),
            Case::new::<kernel::Throttling>(CpuThrottling),
            Case::new::<kernel::PageFaults>(PageFaults),
            Case::new::<explicit::Explicit>(ExplicitGc),
            Case::new::<humongous::Humongous>(HumongousAllocation),
            Case::new::<promotion::Promotion>(PrematurePromotion),
            Case::new::<thrashing::Thrashing>(GcThrashing),
            Case::new::<exhaustion::FailedEvacuations>(EvacuationFailure),
            Case::new::<exhaustion::Stalls>(AllocationStall),
            Case::new::<safepoints::SlowSafepoints>(LongTimeToSafepoint),
            Case::new::<code_cache::CodeCache>(CodeCacheFull),
        ];
        Self { cases, heap: Occupancy::default(), reviewed: Timestamp::MIN, news: News::default() }
    }
}

impl Evidence {
    /// The other figures are as of this event.
    pub fn add(&mut self, event: &Event, history: &History) {
        self.heap.add(event, &history.vm);
        for case in &mut self.cases {
            if case.rule.add(event) {
                case.last_sign = case.last_sign.max(Some(event.time));
            }
        }
        let is_due = match event.what {
            // No suspect is ever listed ahead of its finding, and the JVM may be about to end.
            What::Lifetimes(_) | What::Trouble(Trouble::OutOfMemory(_)) => true,
            What::Attached(_) | What::Detached { .. } | What::Census(_) => true,
            // These bear the time of their begin.
            What::Pause(_) | What::Cycle(_) | What::Heap(_) => {
                event.time.duration_since(self.reviewed) >= REVIEW_INTERVAL
            }
            _ => event.time.duration_since(self.reviewed).abs() >= REVIEW_INTERVAL,
        };
        if is_due {
            self.reviewed = event.time;
            let suspects = history.suspects();
            let jvm = Subject::new(history, event.time, &suspects, &self.heap);
            self.cases.iter_mut().for_each(|case| case.review(&jvm));
            let census = history.censuses.recent(event.time);
            self.trace_to_causes();
            for kind in [HeapFull, GrowingLiveSet] {
                self.active(kind)
                    .zip(census)
                    .into_iter()
                    .for_each(|(it, census)| holders::name(it, census));
            }
            self.explain_by_others();
            for case in &self.cases {
                if let Verdict::Found(finding) = &case.verdict {
                    self.news.note(finding);
                }
            }
        }
    }

    pub fn need(&self) -> Option<Trigger> {
        let is_active = |kind| {
            self.cases.iter().any(
                |it| matches!(&it.verdict, Verdict::Found(it) if it.kind == kind && it.is_active),
            )
        };
        let troubles = [(HeapFull, Trigger::HeapFull), (GrowingLiveSet, Trigger::Growth)];
        troubles.into_iter().find_map(|(kind, trigger)| is_active(kind).then_some(trigger))
    }

    /// As far as collections have proven it.
    pub fn live_bytes(&self) -> Option<u64> {
        self.heap.live.map(|(level, _)| level.heap)
    }

    /// Each finding as it was when it began, became graver or ended, since the last call.
    pub fn take_news(&mut self) -> Vec<Finding> {
        self.news.take()
    }

    pub fn findings(&self) -> Findings {
        let mut all = Findings::default();
        for &Case { kind, ref verdict, .. } in &self.cases {
            match verdict {
                Verdict::Impossible => {}
                Verdict::Absent => all.checked.push(Checked { kind, name: kind.name() }),
                Verdict::Unchecked(reason) => {
                    all.unchecked.push(Unchecked { kind, reason: reason.clone() })
                }
                Verdict::Found(finding) => all.findings.push(finding.clone()),
            }
        }
        all.findings.sort_by_key(|finding| Reverse((finding.is_active, finding.severity)));
        all
    }

    /// A cause is as grave as the worst that it brings about, and so ranks above that.
    fn trace_to_causes(&mut self) {
        let worst = SYMPTOMS.into_iter().filter_map(|kind| Some(self.active(kind)?.severity)).max();
        let leak = self.active(GrowingLiveSet).and_then(|it| it.site.clone());
        let Some(full) = self.active(HeapFull) else { return };
        full.severity = worst.map_or(full.severity, |worst| worst.max(full.severity));
        full.evidence.extend(leak.iter().map(|site| format!("What kept growing is from {site}.")));
        full.site = leak;
        let severity = full.severity;
        if let Some(growth) = self.active(GrowingLiveSet) {
            growth.severity = growth.severity.max(severity);
        }
    }

    /// Such a symptom's own advice would lead away from its cause.
    fn explain_by_others(&mut self) {
        for (cause, symptom) in EXPLAINED {
            if self.active(cause).is_some()
                && let Some(symptom) = self.active(symptom)
            {
                symptom.advice = vec![format!(
                    "This is likely a symptom of {}. Look at that first.",
                    cause.name()
                )];
                let severity = symptom.severity;
                self.active(cause)
                    .into_iter()
                    .for_each(|it| it.severity = it.severity.max(severity));
            }
        }
    }

    fn active(&mut self, kind: FindingKind) -> Option<&mut Finding> {
        match &mut self.cases.iter_mut().find(|case| case.kind == kind)?.verdict {
            Verdict::Found(finding) if finding.is_active => Some(finding),
            _ => None,
        }
    }
}

impl Case {
    fn new<R: Rule + Default + 'static>(kind: FindingKind) -> Self {
        let rule = Box::<R>::default();
        Self { kind, rule, last_sign: None, latest: None, verdict: Verdict::Impossible }
    }

    fn review(&mut self, jvm: &Subject) {
        let recent = self.last_sign.filter(|&sign| jvm.is_recent(sign));
        let diagnosis = recent.and_then(|sign| Some((sign, self.rule.diagnose(jvm)?)));
        let earlier = self.latest.take().filter(|&(sign, _)| jvm.now.duration_since(sign) < LULL);
        self.latest = diagnosis.or(earlier.filter(|_| self.rule.may_still_rise()));
        self.verdict = match (self.latest.clone(), &mut self.verdict) {
            (Some((last_seen, Diagnosis { severity, title, evidence, advice, site })), before) => {
                let first_seen = match before {
                    Verdict::Found(before) => before.first_seen,
                    _ => last_seen,
                };
                let (kind, is_active) = (self.kind, true);
                Verdict::Found(Finding {
                    kind,
                    severity,
                    title,
                    evidence,
                    advice: flags::fitted(advice, jvm.vm),
                    site,
                    holder: None,
                    first_seen,
                    last_seen,
                    is_active,
                })
            }
            (None, Verdict::Found(finding)) => return finding.is_active = false,
            (None, _) if !jvm.can_have(self.kind) => Verdict::Impossible,
            (None, _) => self.rule.unchecked(jvm).map_or(Verdict::Absent, Verdict::Unchecked),
        };
    }
}
