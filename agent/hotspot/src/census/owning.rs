//! The second trace. It takes the owners one by one: the roots, and then the [`inner`] holders.
//!
//! An owner claims what nobody has reached. Where it meets what an earlier one has claimed, it goes
//! on and marks that as shared. What an owner has left at the end is what it alone keeps alive.
//!
//! Marks do not say whose an object was. That is kept for all objects of a small heap, and for a
//! sample of a large one's.

use super::{
    Reader, attempts,
    counting::{Counted, LANES},
    inner,
    trace::{
        Ledger, NOWHERE, Object, Tracer,
        paths::{Paths, SHARED},
    },
    tree::Tree,
    unless_restarted,
};
use anyhow::Result;
use foldhash::HashMap;
use model::census::Stage;

const SAMPLES: u64 = 400_000;
/// What the hash table holds before it doubles.
const MAX_SAMPLES: usize = 900_000;
const LEAST_ATTEMPTS: u32 = 5;
/// How often inner holders that keep little are tried again, one field further up.
const WIDENINGS: u32 = 2;
/// That has to gain this part of the heap.
const WORTHWHILE_PART: u64 = 20;
/// A trace that has drifted by more than this part of the heap is made again, while that helps.
const DRIFT_PART: u64 = 250;
const RETRIES: u32 = 2;

pub struct Owned {
    pub paths: Paths,
    /// The path of each root, and then that of each inner holder.
    pub owners: Vec<u32>,
    /// The inner holders, as paths of the first trace.
    pub inner: Vec<u32>,
    /// For an inner holder whose very object another owner points at, that owner.
    pub rivals: Vec<Option<usize>>,
    /// For each path, the part of its objects that is shared.
    pub shared: Vec<f32>,
    /// By an owner's path: the later owner that reaches the most of what it has claimed.
    pub sharers: HashMap<u32, usize>,
    /// An object stands for about so many bytes; 0 if none was left out.
    pub sample_bytes: u64,
    /// If objects moved, how far its sum is from the first trace's. What moves between the turns of
    /// two owners is claimed by both.
    pub drift_bytes: u64,
}

#[derive(Default)]
struct Owning {
    sample_bytes: u64,
    /// Each sampled object's path: the old ones, and the young.
    samples: [HashMap<u64, u32>; 2],
    /// The samples of this round, with their weights.
    round: Vec<(u32, u64)>,
    /// By path: the weight of its samples, and of those that are shared.
    weights: Vec<[u64; 2]>,
    /// What the present owner shares, by path.
    lately_shared: HashMap<u32, u64>,
}

/// `None` if no trace came to the same sum as the first.
pub(super) fn weigh(reader: &mut Reader, counted: &Counted) -> Result<Option<Owned>> {
    let first = Tree::whole(&counted.paths);
    let strong: u64 = counted.roots.iter().map(|&it| first.bytes(it)).sum();
    let (mut best, mut widenings) = (None::<(u64, Owned)>, 0);
    let mut chains = inner::chains(&first, &counted.roots, &reader.catalog);
    for _ in attempts(LEAST_ATTEMPTS).take_while(|_| !counted.losses.is_out_of_memory) {
        let mut attempt = || unless_restarted(trace(reader, counted, inner::ends(&chains), strong));
        let Some(mut owned) = attempt()?.flatten() else { continue };
        for _ in 0..RETRIES {
            let again =
                if owned.drift_bytes > strong / DRIFT_PART { attempt()?.flatten() } else { None };
            let Some(better) = again.filter(|it| it.drift_bytes < owned.drift_bytes) else { break };
            owned = better;
        }
        let kept = owned.exclusive();
        let mut has_widened = false;
        for chain in &mut chains {
            let Some(&end) = chain.last() else { continue };
            let at = counted.roots.len() + owned.inner.partition_point(|&it| it < end);
            if first.bytes(end) >= strong / WORTHWHILE_PART
                && kept.bytes(owned.owners[at]) < first.bytes(end) / 2
            {
                has_widened |= chain.pop().is_some();
            }
        }
        let bytes = owned.owners.iter().map(|&it| kept.bytes(it)).sum::<u64>();
        let bytes = bytes.saturating_sub(2 * owned.drift_bytes);
        best = best.filter(|it| it.0 + strong / WORTHWHILE_PART > bytes).or(Some((bytes, owned)));
        widenings += 1;
        if !has_widened || widenings > WIDENINGS {
            break;
        }
    }
    Ok(best.map(|it| it.1))
}

/// `None` if it lost its way. The first trace found `strong` bytes.
fn trace(
    reader: &mut Reader,
    counted: &Counted,
    inner: Vec<u32>,
    strong: u64,
) -> Result<Option<Owned>> {
    reader.pulse.enter(Stage::Holders)?;
    reader.heap.settle(&mut reader.pulse)?;
    let era = reader.heap.zones.era;
    let objects: u64 = counted.tally.classes.iter().map(|[objects, _]| objects).sum();
    let sample_bytes = if objects > SAMPLES { strong / SAMPLES } else { 0 };
    let mut tracer =
        Tracer::new(reader, Owning { sample_bytes, ..Owning::default() }, 1 + inner.len());
    (tracer.is_fenced, tracer.expected_bytes) = (true, strong);
    tracer.is_eager = tracer.reader.heap.zones.era > 1;
    LANES.into_iter().for_each(|(field, _)| tracer.route(field, NOWHERE));
    let root_count = counted.roots.len();
    let owners = Vec::from_iter(
        (0..root_count + inner.len())
            .map(|it| tracer.paths.add_root((it + 1).saturating_sub(root_count) as u8)),
    );
    for (lane, (&index, &top)) in (1..).zip(inner.iter().zip(&owners[root_count..])) {
        let path = counted.paths.get(index);
        tracer.route(path.field, lane);
        tracer.lanes[usize::from(lane)].top = Some(top);
        if let Some(&example) =
            counted.examples.get(index as usize).filter(|_| path.count.instances == 1)
        {
            tracer.reserve(example, lane.into());
        }
    }

    let (mut sharers, mut rivals) =
        (HashMap::<u32, (u64, usize)>::default(), vec![None; inner.len()]);
    for (owner, &path) in owners.iter().enumerate() {
        let lane = (owner + 1).saturating_sub(root_count);
        if lane == 0 {
            tracer.add_root(owner, path);
        }
        tracer.run(lane..lane + 1)?;
        tracer.take_trespasses().for_each(|lane| _ = rivals[lane - 1].get_or_insert(owner));
        let mut by_top = HashMap::<u32, u64>::default();
        for (path, weight) in std::mem::take(&mut tracer.ledger.lately_shared) {
            *by_top.entry(tracer.paths.get(path).top).or_default() += weight;
        }
        for (top, weight) in by_top {
            let most = sharers.entry(top).or_default();
            *most = (weight, owner).max(*most);
        }
    }

    let Tracer { mut paths, losses, ledger: Owning { weights, .. }, .. } = tracer;
    paths.seal();
    let bytes: u64 = paths.all[1..].iter().map(|it| it.count.bytes).sum();
    // The heap may have grown or shrunk since. But a loss must not pass for that.
    let slack = strong / if losses.references > counted.losses.swapped { 33 } else { 8 };
    if losses.is_out_of_memory || bytes + slack < strong {
        return Ok(None);
    }
    let mut shared = vec![0.0; paths.all.len()];
    for (index, path) in paths.all.iter().enumerate().skip(1) {
        shared[index] = match weights.get(index) {
            Some(&[sampled @ (1..), both]) => (both as f32 / sampled as f32).min(1.0),
            _ if path.parent == SHARED => 0.0,
            _ => shared[path.parent as usize],
        };
    }
    let sharers = sharers.into_iter().map(|(top, (_, owner))| (top, owner)).collect();
    let drift_bytes = if reader.heap.zones.era == era { 0 } else { bytes.abs_diff(strong) };
    Ok(Some(Owned { paths, owners, inner, rivals, shared, sharers, sample_bytes, drift_bytes }))
}

impl Owned {
    pub fn exclusive(&self) -> Tree<'_> {
        Tree::new(&self.paths, self.shared.iter().map(|shared| 1.0 - shared).collect())
    }

    pub fn common(&self) -> Tree<'_> {
        Tree::new(&self.paths, self.shared.clone())
    }
}

impl Owning {
    /// The bytes that it stands for, if it is in the sample. Its address alone decides that.
    #[inline(always)]
    fn weight(&self, &Object { address, bytes, .. }: &Object) -> Option<u64> {
        let mixed = (address ^ address >> 17).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let lot = (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32;
        (lot.wrapping_mul(self.sample_bytes) >> 32 < bytes).then(|| bytes.max(self.sample_bytes))
    }

    fn weigh(&mut self, path: u32) -> &mut [u64; 2] {
        self.weights.resize(self.weights.len().max(path as usize + 1), [0; 2]);
        &mut self.weights[path as usize]
    }
}

impl Ledger for Owning {
    #[inline(always)]
    fn claim(&mut self, object: &Object) {
        let Some(weight) = self.weight(object) else { return };
        if self.samples[0].len() + self.samples[1].len() < MAX_SAMPLES {
            self.samples[usize::from(object.is_young)].insert(object.address, object.path);
            if object.is_young {
                self.round.push((object.path, weight))
            } else {
                self.weigh(object.path)[0] += weight
            }
        }
    }

    #[inline(always)]
    fn share(&mut self, object: &Object) {
        if let Some(weight) = self.weight(object)
            && let Some(path) = self.samples[usize::from(object.is_young)].remove(&object.address)
        {
            self.weigh(path)[1] += weight;
            *self.lately_shared.entry(path).or_default() += weight;
        }
    }

    fn end_round(&mut self, is_kept: bool) {
        for (path, weight) in std::mem::take(&mut self.round).into_iter().filter(|_| is_kept) {
            self.weigh(path)[0] += weight;
        }
    }

    fn forget_young(&mut self) {
        self.samples[1].clear();
    }
}
