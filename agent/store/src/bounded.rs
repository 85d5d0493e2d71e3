//! Tables of bounded size that always have room for a newcomer.
//!
//! Were a full table closed, threads and generated classes that are long gone would keep out
//! whatever matters later.

use super::ranking::largest;
use std::{collections::HashMap, hash::Hash};

/// Before `key` is added: if the table is full, takes out its lightest quarter and returns that.
pub(super) fn make_room<K: Hash + Eq, V>(
    table: &mut HashMap<K, V>,
    capacity: usize,
    key: &K,
    weight: impl Fn(&V) -> u64,
) -> Vec<V> {
    if table.len() < capacity || table.contains_key(key) {
        return Vec::new();
    }
    let mut ranked = largest(table.drain(), usize::MAX, |(_, value)| weight(value)).into_iter();
    table.extend(ranked.by_ref().take(capacity * 3 / 4));
    ranked.map(|(_, value)| value).collect()
}

#[cfg(test)]
mod tests {
    use crate::{MethodOrder, Profile, row::Row};
    use jiff::Timestamp;
    use model::{AllocationSample, CpuSample, Frame, Method, Stack, ThreadRole};
    use std::sync::Arc;

    fn add(profile: &mut Profile, name: &str) {
        let method = Method::new(name.into(), "run".into(), "()V".into(), None, false);
        let stack = Stack::new(vec![Arc::new(Frame::new(method.into(), None, None))]);
        let time = Timestamp::UNIX_EPOCH;
        let tick = CpuSample { stack: stack.clone(), role: ThreadRole::Application, weight_ns: 1 };
        let sample = AllocationSample {
            time,
            stack,
            class: name.into(),
            thread: name.into(),
            size_bytes: 1,
            weight_bytes: 1,
            is_humongous: false,
            is_remainder: false,
            variance: None,
            address: None,
        };
        Row::allocated(&sample)
            .iter()
            .chain([&Row::running(&tick)])
            .for_each(|row| profile.add(row));
    }

    #[test]
    fn a_heavy_latecomer_is_named_after_a_flood_and_no_weight_is_lost() {
        let mut profile = Profile::default();
        for turn in 0..40_000 {
            let is_late = turn >= 30_000 && turn % 100 == 0;
            add(&mut profile, &if is_late { "Late".into() } else { format!("Passing{turn}") });
        }
        let report = profile.sites(usize::MAX);
        let sites =
            Vec::from_iter(report.sites.iter().map(|it| (&*it.site.class, it.volume.bytes)));
        let threads = Vec::from_iter(report.threads.iter().map(|it| (&*it.name, it.volume.bytes)));
        for (rows, limit) in [(sites, 14_000), (threads, 1024)] {
            assert_eq!((rows[0].0, rows[1]), ("[other]", ("Late", 100)));
            assert_eq!(rows.iter().map(|row| row.1).sum::<u64>(), 40_000);
            assert!(rows.len() <= limit);
        }
        let report = profile.methods.report(usize::MAX, MethodOrder::SelfTime);
        assert_eq!((&*report.methods[0].method, report.methods[0].self_ns), ("Late.run", 100));
        let named: u64 = report.methods.iter().map(|row| row.self_ns).sum();
        assert_eq!(named + report.unattributed_ns["[other]"], 40_000);
        assert!(report.methods.len() <= 28_000);
    }
}
