//! Adds what a census says to a finding about the heap.

use super::{
    Finding, FindingKind,
    words::{percent, size, time},
};
use crate::census::Kept;
use jiff::SignedDuration;

/// A census from this long before a finding began still speaks of it.
const LEAD: SignedDuration = SignedDuration::from_mins(1);

pub fn name(finding: &mut Finding, kept: &Kept) {
    let (census, growing) = (&kept.census, kept.growing.first());
    let largest = census.holders.iter().find(|it| it.kind.is_strong());
    let Some(largest) = largest.filter(|_| finding.first_seen.duration_since(kept.time) < LEAD)
    else {
        return;
    };
    let keeps = |path: &str, bytes| {
        let (size, share) = (size(bytes), percent(bytes, census.bytes));
        match census.is_whole() {
            true => format!("{path} keeps {size}, {share} of all that is reachable"),
            false => format!("{path} keeps {size}, {share} of the part that the census reached"),
        }
    };

    let mut sentences = Vec::new();
    // Before it is known which holder grows, the largest is the likeliest.
    if growing.is_none_or(|it| it.holder != largest.name && finding.kind == FindingKind::HeapFull) {
        let shared = largest.shared_with.as_ref().map(|other| format!(", together with {other}"));
        sentences.push(format!(
            "{}{}.",
            keeps(&largest.path, largest.retained_bytes),
            shared.unwrap_or_default()
        ));
        finding.holder = Some(largest.name.to_string());
    }
    if let Some(it) = growing {
        let filler = it.site.as_ref().map(|site| format!(", and seems to be filled from {site}"));
        sentences.push(format!(
            "{}. It has grown by {} a second for {}{}.",
            keeps(&it.path, it.retained_bytes),
            size(it.growth_bytes_per_second),
            time(it.growing_for_ns),
            filler.unwrap_or_default()
        ));
        finding.holder.get_or_insert_with(|| it.holder.to_string());
        finding.site = finding.site.take().or(it.site.clone());
    }
    finding.evidence.extend(sentences);
    if let Some(advice) = finding.advice.first_mut() {
        let holder = finding.holder.as_deref().unwrap_or_default();
        *advice = format!(
            "Look at what adds to {holder}, and at what should take from it. `agent heap --pid PID` lists all holders."
        );
    }
}
