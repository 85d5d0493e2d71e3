//! Only the latest collection of each manager is on record. Those before it are put back here, without sizes.

use super::{MAX_IN_ONE_STOP, Operation, Stop, Work};

/// Those that came just before the last stop's go to the earlier stops that are likest, and else to that stop itself.
pub fn add(stops: &mut [Stop], has_gap: bool) {
    let Some((last, earlier)) = stops.split_last_mut() else { return };
    let mut own = Vec::new();
    for work in last.works.iter().filter(|it| it.missed > 0) {
        let like = |begin_ns, end_ns, cause| Work {
            manager: work.manager.clone(),
            begin_ns,
            end_ns,
            cause,
            ..Work::default()
        };
        let hosts = earlier.iter_mut().rev().filter(|it| it.works.is_empty());
        let mut hosts = Vec::from_iter(
            hosts.filter_map(|it| Some((unlikeness(work, &last.operation, it)?, it))),
        );
        hosts.sort_by_key(|it| it.0);
        let mut left = work.missed;
        for (_, Stop { operation, works, .. }) in hosts.into_iter().take(left as usize) {
            works.push(like(operation.begin_ns, operation.end_ns, operation.cause.clone()));
            left -= 1;
        }
        let count = if has_gap || work.is_phase { 0 } else { left.min(MAX_IN_ONE_STOP) };
        let sooner = last.works.iter().map(|it| it.end_ns).filter(|&it| it <= work.begin_ns);
        let from_ns = sooner.max().unwrap_or(last.operation.begin_ns);
        let each_ns = work.begin_ns.saturating_sub(from_ns) / count.max(1);
        let at = |nth: u64| from_ns + nth * each_ns;
        own.extend((0..count).map(|nth| like(at(nth), at(nth + 1), work.cause.clone())));
    }
    last.works.iter_mut().for_each(|work| work.missed = 0);
    last.works.extend(own);
    last.works.sort_by_key(|it| it.begin_ns);
    last.works.truncate(MAX_IN_ONE_STOP as usize);
}

/// `None` if the stop cannot have had a collection like `work`, whose own operation is `known`.
fn unlikeness(work: &Work, known: &Operation, stop: &Stop) -> Option<u8> {
    let Operation { name, cause, .. } = &stop.operation;
    if !work.is_phase {
        let collects = !stop.is_phase() && (name.contains("Collect") || name.contains("GC"));
        return (collects || *name == known.name).then_some((*name != known.name).into());
    }
    // ZGC books a step of the old generation as a minor cycle's only if one is in progress.
    let rank = match (name.contains("Old"), work.manager.contains("Minor")) {
        (true, false) => 0,
        (false, _) => 1 + u8::from(*cause != known.cause),
        (true, true) => 3,
    };
    stop.is_phase().then_some(rank)
}
