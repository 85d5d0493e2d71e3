//! The sites and methods that changed.

use super::{
    Batched,
    chance::{LEAST_BATCHES, Ratio, are_apart, differ, freedom},
    is_one_process,
};
use crate::{
    Period,
    row::{Detail, Row, Topic},
};
use model::{Figure, Frame, Method, ThreadRole, text::Name};
use serde::Serialize;
use std::{collections::HashMap, hash::Hash};
use xxhash_rust::xxh3::Xxh3;

/// The least change that counts: of the share, of its odds, and of the amount a second. Without
/// the last, all sites would seem to fall when one rises.
const LEAST_SHARE: f64 = 0.02;
const LEAST_ODDS: f64 = 1.5;
const LEAST_RATE: f64 = 1.25;
/// So many can have that share on one side or the other.
const TESTS: usize = (2.0 / LEAST_SHARE) as usize;
/// With fewer, only a place that came or went whole could be told from chance.
const LEAST_SAMPLES: u64 = 30;
/// Without batches, the samples are taken to vary this many times as much as independent ones.
const CLUMPING: f64 = 4.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Places {
    Sites,
    Methods,
}

#[derive(Serialize)]
pub struct Change {
    /// As in the second period, if it is there.
    pub name: String,
    /// Of the allocated objects.
    pub class: Option<Name>,
    /// For a site in the JDK: the line outside it that leads there.
    pub caller: Option<String>,
    pub before: Amount,
    pub after: Amount,
}

#[derive(Clone, Copy, Serialize)]
pub struct Amount {
    pub share: f64,
    /// Bytes, or nanoseconds.
    pub per_second: f64,
}

/// It holds from one build to the next, unless the method itself is edited.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    /// The methods, and the class of the objects.
    group: u64,
    /// The bytecodes in those. `None` stands for all.
    bytecodes: Option<[Option<u16>; 2]>,
}

struct Candidate {
    /// For each side, each batch's weight.
    weights: [Vec<f64>; 2],
    /// The heaviest row of the last side that has any.
    example: Option<(usize, Row)>,
}

impl Places {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sites => "Allocation sites",
            Self::Methods => "Methods",
        }
    }

    /// Else why they cannot be compared.
    pub fn compare(self, sides: &[Batched; 2]) -> Result<Vec<Change>, String> {
        let figure = if self == Self::Sites { Figure::Sites } else { Figure::Methods };
        sides.iter().find_map(|side| side.lacks_samples(figure)).map_or(Ok(()), Err)?;
        let (mut weights, mut totals, mut samples) =
            (HashMap::<_, [f64; 2]>::new(), [0.0; 2], [0; 2]);
        for (side, Batched { all, name, .. }) in sides.iter().enumerate() {
            for row in self.rows(all) {
                (totals[side], samples[side]) =
                    (totals[side] + weight(&row), samples[side] + row.sum.samples);
                self.key(&row)
                    .into_iter()
                    .for_each(|key| weights.entry(key).or_default()[side] += weight(&row));
            }
            if samples[side] < LEAST_SAMPLES {
                return Err(format!(
                    "the {name} has {} of the {LEAST_SAMPLES} samples that it takes",
                    samples[side]
                ));
            }
        }
        weights.values_mut().for_each(|it| *it = [it[0] / totals[0], it[1] / totals[1]]);
        let shares = if is_one_process(sides) { weights } else { join_edited(weights) };

        let batches = || sides.each_ref().map(|side| vec![0.0; side.batches.len()]);
        let apart = shares.into_iter().filter(|(_, it)| (it[0] - it[1]).abs() >= LEAST_SHARE);
        let mut candidates = HashMap::<_, _>::from_iter(
            apart.map(|(key, _)| (key, Candidate { weights: batches(), example: None })),
        );
        let mut wholes = batches();
        for (side, Batched { batches, .. }) in sides.iter().enumerate() {
            for (index, (batch, _)) in batches.iter().enumerate() {
                for row in self.rows(batch) {
                    wholes[side][index] += weight(&row);
                    let keys = self.key(&row).into_iter().flat_map(|key| [key, key.joined()]);
                    let known = keys.into_iter().find(|key| candidates.contains_key(key));
                    if let Some(candidate) = known.and_then(|key| candidates.get_mut(&key)) {
                        candidate.add(side, index, row);
                    }
                }
            }
        }
        let seconds = sides.each_ref().map(Batched::seconds);
        let changes =
            candidates.into_values().filter_map(|it| self.judge(it, &wholes, samples, seconds));
        let mut changes = Vec::from_iter(changes);
        let size = |it: &Change| (it.after.per_second - it.before.per_second).abs();
        changes.sort_by(|a, b| size(b).total_cmp(&size(a)).then(a.name.cmp(&b.name)));
        Ok(changes)
    }

    fn judge(
        self,
        Candidate { weights, example }: Candidate,
        wholes: &[Vec<f64>; 2],
        samples: [u64; 2],
        seconds: [f64; 2],
    ) -> Option<Change> {
        let mut shares = [0, 1]
            .map(|side| Ratio::of(weights[side].iter().copied().zip(wholes[side].iter().copied())));
        let (freedom, samples) = (freedom(shares), samples.map(|count| count as f64));
        let pooled = (shares[0].value * samples[0] + shares[1].value * samples[1])
            / (samples[0] + samples[1]);
        let has_batches = shares.iter().all(|share| share.batches >= LEAST_BATCHES);
        let is_beyond_spread = !has_batches || differ(shares, freedom, TESTS);
        for (share, samples) in shares.iter_mut().zip(samples) {
            share.variance =
                pooled * (1.0 - pooled) / samples * if has_batches { 1.0 } else { CLUMPING };
        }
        let is_beyond_sampling = differ(shares, (samples[0] + samples[1]) as usize, TESTS);

        let [before, after] = [0, 1].map(|side| Amount {
            share: shares[side].value,
            per_second: weights[side].iter().fold(0.0, |sum, it| sum + it) / seconds[side],
        });
        let is_large =
            are_apart([before, after].map(|it| it.share / (1.0 - it.share).max(0.0)), LEAST_ODDS)
                && are_apart([before.per_second, after.per_second], LEAST_RATE)
                && (after.share > before.share) == (after.per_second > before.per_second);
        let (_, row) = example.filter(|_| is_large && is_beyond_spread && is_beyond_sampling)?;
        let [inner, own] = self.frames(&row)?;
        Some(match self {
            Self::Sites => Change {
                name: inner.to_string(),
                class: Some(row.name.clone()),
                caller: (own != inner).then(|| own.to_string()),
                before,
                after,
            },
            Self::Methods => {
                Change { name: inner.method.to_string(), class: None, caller: None, before, after }
            }
        })
    }

    fn rows(self, period: &Period) -> impl Iterator<Item = Row> {
        let topic = if self == Self::Sites { Topic::Allocation } else { Topic::Cpu };
        let is_own = |row: &Row| !matches!(row.detail, Detail::Running(role) if role != ThreadRole::Application);
        period.rows(topic).filter(is_own)
    }

    /// The innermost frame that is Java's, and the one that stands for its callers.
    fn frames(self, row: &Row) -> Option<[&Frame; 2]> {
        let inner = row.stack.frames.iter().find(|frame| !frame.method.is_mark())?;
        Some([inner, if self == Self::Sites { row.stack.own_frame()? } else { inner }])
    }

    fn key(self, row: &Row) -> Option<Key> {
        let (frames, mut hasher) = (self.frames(row)?, Xxh3::new());
        for Method { class, name, descriptor, .. } in frames.map(|frame| &*frame.method) {
            [class, name, descriptor, &row.name].map(|it| unnumbered(it)).hash(&mut hasher);
        }
        let bytecodes = (self == Self::Sites).then(|| frames.map(|frame| frame.bytecode_index));
        Some(Key { group: hasher.digest(), bytecodes })
    }
}

impl Key {
    fn joined(self) -> Self {
        Self { bytecodes: None, ..self }
    }
}

impl Candidate {
    fn add(&mut self, side: usize, batch: usize, row: Row) {
        self.weights[side][batch] += weight(&row);
        if self
            .example
            .as_ref()
            .is_none_or(|(at, it)| (*at, it.sum.weight) < (side, row.sum.weight))
        {
            self.example = Some((side, row));
        }
    }
}

fn weight(row: &Row) -> f64 {
    row.sum.weight as f64
}

/// A method in which one site has gone and a like one has come was edited. Its sites count as one.
fn join_edited(shares: HashMap<Key, [f64; 2]>) -> HashMap<Key, [f64; 2]> {
    let mut only_in = HashMap::<u64, [f64; 2]>::new();
    for (key, share) in &shares {
        for side in [0, 1].into_iter().filter(|side| share[1 - side] == 0.0) {
            only_in.entry(key.group).or_default()[side] += share[side];
        }
    }
    let mut joined = HashMap::<_, [f64; 2]>::new();
    for (key, [before, after]) in shares {
        let is_edited =
            only_in.get(&key.group).is_some_and(|it| it[0].min(it[1]) >= LEAST_SHARE / 4.0);
        let sum = joined.entry(if is_edited { key.joined() } else { key }).or_default();
        *sum = [sum[0] + before, sum[1] + after];
    }
    joined
}

/// Generated classes are numbered in the order in which a run happens to need them.
fn unnumbered(name: &str) -> &str {
    let marks = ["$$Lambda", "$Proxy", "GeneratedMethodAccessor", "GeneratedConstructorAccessor"];
    let end = marks.iter().find_map(|mark| Some(name.find(mark)? + mark.len()));
    &name[..end.unwrap_or(name.len())]
}
