//! Sizes before and after, in the log's forms.

use crate::transcript::sum;
use model::{Collector, Metadata, PoolChange, Role, Usage};

type Change = [Usage; 2];

/// ` 20M->4M(32M)`
pub fn headline([before, after]: Change) -> String {
    let [before, after, capacity] =
        [before.used_bytes, after.used_bytes, after.committed_bytes].map(|it| it >> 20);
    format!(" {before}M->{after}M({capacity}M)")
}

/// ZGC's ` 62M(48%)->56M(44%)`.
pub fn shares((change, max_bytes): (Change, u64)) -> Option<String> {
    let [before, after] = change.map(|Usage { used_bytes, .. }| {
        format!("{}M({:.0}%)", used_bytes >> 20, 100.0 * used_bytes as f64 / max_bytes as f64)
    });
    (max_bytes > 0).then(|| format!(" {before}->{after}"))
}

/// The lines on generations and metaspace, each with its tags. G1's count regions, which no pool does.
pub fn details(pools: &[PoolChange], collector: Collector) -> Vec<(&'static str, String)> {
    let names = match collector {
        Collector::Serial => Some(("DefNew", "Tenured")),
        Collector::Parallel => Some(("PSYoungGen", "ParOldGen")),
        Collector::Cms => Some(("ParNew", "CMS")),
        _ => None,
    };
    let of = |roles: &[Role]| sum(pools, |pool| roles.contains(&pool.role)).map(detail);
    let young = names.and_then(|(name, _)| {
        let (all, eden) = (of(&[Role::Eden, Role::Survivor])?, of(&[Role::Eden])?);
        Some(format!("{name}: {all} Eden: {eden} From: {}", of(&[Role::Survivor])?))
    });
    let old = names.and_then(|(_, name)| Some(format!("{name}: {}", of(&[Role::Old])?)));
    let lines = [("gc,heap", young), ("gc,heap", old), ("gc,metaspace", metaspace(pools))];
    lines.into_iter().filter_map(|(tags, text)| Some((tags, text?))).collect()
}

fn metaspace(pools: &[PoolChange]) -> Option<String> {
    let of = |part: Metadata| sum(pools, |pool| &*pool.name == part.name());
    let all = of(Metadata::All)?;
    let parts = of(Metadata::Classes).map(|classes| {
        let rest = [0, 1].map(|when| Usage {
            used_bytes: all[when].used_bytes.saturating_sub(classes[when].used_bytes),
            committed_bytes: all[when]
                .committed_bytes
                .saturating_sub(classes[when].committed_bytes),
        });
        format!(" NonClass: {} Class: {}", detail(rest), detail(classes))
    });
    Some(format!("Metaspace: {}{}", detail(all), parts.unwrap_or_default()))
}

/// `8832K(9920K)->1088K(9920K)`
fn detail(change: Change) -> String {
    change.map(|it| format!("{}K({}K)", it.used_bytes >> 10, it.committed_bytes >> 10)).join("->")
}
