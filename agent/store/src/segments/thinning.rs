//! Makes fewer rows stand for many, without bias.
//!
//! Heavy rows stay as they are. The light ones are sampled systematically, by weight, and share
//! the light rows' weight equally. So the total is exact, and stacks keep their callers. The rows
//! of one method or site lie together, so its sum is off by less than one light row's new weight.

use crate::row::Row;
use std::cmp::Reverse;

/// At most `limit` rows, of which no two are alike.
pub fn thin(mut rows: Vec<Row>, limit: usize, seed: u64) -> Vec<Row> {
    fn key(row: &Row) -> impl Ord {
        let top = row.stack.top();
        (
            top.method.id,
            top.id,
            row.stack.caller().map(|it| it.id),
            &row.name,
            row.stack.id,
            row.detail,
        )
    }
    rows.sort_by(|a, b| key(a).cmp(&key(b)));
    rows.dedup_by(|next, kept| {
        let is_alike = key(next) == key(kept);
        if is_alike {
            kept.sum.add(next.sum);
        }
        is_alike
    });
    if rows.len() <= limit {
        return rows;
    }

    let mut weights = Vec::from_iter(rows.iter().map(|row| u128::from(row.sum.weight)));
    weights.sort_unstable_by_key(|&weight| Reverse(weight));
    let (mut light, mut places) = (weights.iter().sum::<u128>(), limit as u128);
    for weight in weights {
        if weight * places < light || weight == 0 {
            break;
        }
        (light, places) = (light - weight, places - 1);
    }
    let (mut passed, mut picked) = (u128::from(seed) % light.max(1), 0);
    rows.retain_mut(|row| {
        let weight = u128::from(row.sum.weight);
        if weight > 0 && weight * places >= light {
            return true;
        }
        passed += weight * places;
        if weight == 0 || passed < light {
            return false;
        }
        let share = (picked + 1) * light / places - picked * light / places;
        (passed, picked) = (passed - light, picked + 1);
        let (own, whole) = (weight as f32, share as f32);
        row.sum.count *= whole / own;
        row.sum.variance = row.sum.variance * whole / own + whole * (whole - own).max(0.0);
        row.sum.weight = share.try_into().unwrap_or(u64::MAX);
        true
    });
    rows
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::row::{Detail, Sum};
    use model::{Frame, Stack};
    use proptest::prelude::*;
    use xxhash_rust::xxh3::xxh3_64;

    /// Each has a site and a weight, and a caller of its own.
    fn rows(sites: &[(u8, u64)]) -> Vec<Row> {
        let row = |(caller, &(site, weight)): (usize, &(u8, u64))| Row {
            stack: Stack::new([site.into(), caller].map(|it| Frame::named(&it.to_string())).into()),
            name: site.to_string().into(),
            detail: Detail::Live,
            sum: Sum { weight, ..Sum::default() },
        };
        sites.iter().enumerate().map(row).collect()
    }

    fn weight(rows: &[Row], is_counted: impl Fn(&Row) -> bool) -> u64 {
        rows.iter().filter(|row| is_counted(row)).map(|row| row.sum.weight).sum()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_total_is_exact_and_each_site_within_one_row(
            sites in prop::collection::vec((0..5u8, prop_oneof![0..50u64, 0..9000u64]), 0..80),
            limit in 1..40usize,
            seed: u64,
        ) {
            let all = rows(&sites);
            let (few, total) = (thin(all.clone(), limit, seed), weight(&all, |_| true));
            prop_assert!(few.len() <= limit);
            prop_assert_eq!(weight(&few, |_| true), total);
            for site in ["0", "1", "2", "3", "4"] {
                let [truth, kept] = [&all, &few].map(|it| weight(it, |row| &*row.name == site));
                prop_assert!(truth.abs_diff(kept) <= total / limit as u64 + 1);
            }
        }
    }

    #[test]
    fn a_site_that_is_seldom_kept_has_its_true_weight_in_the_long_run() {
        let all = rows(&[&[(0, 10)], &[(1, 99); 10][..]].concat());
        let kept = (0..4000u32).map(|turn| thin(all.clone(), 4, xxh3_64(&turn.to_le_bytes())));
        let sum: u64 = kept.map(|few| weight(&few, |row| &*row.name == "0")).sum();
        assert!((32_000..48_000).contains(&sum), "{sum}");
    }
}
