//! The first trace. It goes out from all roots together, so each object is found by a short path.
//! What is held in weaker ways comes afterwards, a lane for each way.

use super::{
    Reader, Restart, attempts,
    fields::{FINAL, GUESS, SOFT, WEAK},
    hprof::Dump,
    trace::{Ledger, Losses, Object, Tracer, paths::Paths},
    unless_restarted,
};
use anyhow::Result;
use model::census::{HolderKind, Stage};
use std::path::Path;

/// After the strong one.
pub const LANES: [(u32, HolderKind); 4] = [
    (GUESS, HolderKind::RunningThread),
    (FINAL, HolderKind::Finalizer),
    (SOFT, HolderKind::Soft),
    (WEAK, HolderKind::Weak),
];
const FINALIZER_LANE: u8 = 2;
const WEAK_LANE: usize = 4;

const LEAST_ATTEMPTS: u32 = 6;
/// About so many bytes are picked, to show where classes and holders lie.
const PICKS: u64 = 1 << 17;
/// So much may have moved in a trace. After two that differ by less, a third would not help.
const TOLERANCE: f64 = 0.01;

pub struct Counted {
    pub paths: Paths,
    /// The path of each root.
    pub roots: Vec<u32>,
    pub tally: Tally,
    /// For each path: its latest object, and the era of that address.
    pub examples: Vec<(u64, u32)>,
    pub losses: Losses,
    pub used_bytes: u64,
    pub coverage: f64,
    pub dump: Option<Dump>,
}

/// Without what is only weakly held.
#[derive(Default)]
pub struct Tally {
    /// Objects and bytes.
    pub classes: Vec<[u64; 2]>,
    pub zones: Vec<ZoneTally>,
    pub picks: Vec<Pick>,
}

#[derive(Clone, Copy, Default)]
pub struct ZoneTally {
    pub objects: u64,
    pub array_bytes: u64,
    pub instance_bytes: u64,
    pub references: u64,
}

pub struct Pick {
    pub zone: u32,
    pub class: u32,
    pub path: u32,
}

struct Counting {
    /// What is kept, and what is of this round.
    tallies: [Tally; 2],
    examples: Vec<(u64, u32)>,
    pick_bytes: u64,
    until_pick: u64,
    dice: u64,
}

pub(super) fn count(reader: &mut Reader, dump_folder: Option<&Path>) -> Result<Counted> {
    let mut best = None::<Counted>;
    for may_restart in attempts(LEAST_ATTEMPTS) {
        let outcome = trace(reader, dump_folder, may_restart);
        let Some(mut counted) = unless_restarted(outcome)? else { continue };
        let (bytes, losses) = (counted.tally.bytes().max(1) as f64, counted.losses);
        let is_final = losses.is_out_of_memory || losses.swapped > 0;
        // For all that is known, the rest of the heap lay behind what was lost.
        let whole = if is_final || losses.references > 0 {
            bytes.max(counted.used_bytes as f64)
        } else {
            bytes
        };
        counted.coverage = ((bytes - losses.moved_bytes as f64) / whole).max(0.0);
        let is_the_same =
            |earlier: &Counted| (earlier.tally.bytes() as f64 / bytes - 1.0).abs() < TOLERANCE;
        let is_enough = is_final
            || counted.coverage >= 1.0 - TOLERANCE
            || counted.coverage > 0.5 && best.as_ref().is_some_and(is_the_same);
        best = best.filter(|it| it.coverage > counted.coverage).or(Some(counted));
        if is_enough {
            break;
        }
    }
    Ok(best.ok_or(Restart)?)
}

fn trace(reader: &mut Reader, dump_folder: Option<&Path>, may_restart: bool) -> Result<Counted> {
    reader.pulse.enter(Stage::Objects)?;
    reader.heap.settle(&mut reader.pulse)?;
    let zones = &reader.heap.zones;
    let tally = || Tally { zones: vec![ZoneTally::default(); zones.all.len()], ..Tally::default() };
    let pick_bytes = (zones.used_bytes() / PICKS).max(256);
    let ledger = Counting {
        tallies: [tally(), tally()],
        examples: Vec::new(),
        pick_bytes,
        until_pick: 0,
        dice: 1,
    };
    let mut dump = dump_folder.map(|folder| Dump::new(folder, zones.era)).transpose()?;

    let mut tracer = Tracer::new(reader, ledger, 1 + LANES.len());
    (tracer.dump, tracer.may_restart) = (dump.as_mut(), may_restart);
    (1..).zip(LANES).for_each(|(lane, (field, _))| tracer.route(field, lane));
    let roots = Vec::from_iter(tracer.reader.roots.all.iter().map(|_| tracer.paths.add_root(0)));
    roots.iter().enumerate().rev().for_each(|(root, &path)| tracer.add_root(root, path));
    tracer.lanes[usize::from(FINALIZER_LANE)].top = Some(tracer.paths.add_root(FINALIZER_LANE));
    tracer.run(0..1 + LANES.len())?;

    let Tracer {
        mut paths, losses, ledger: Counting { tallies: [tally, _], examples, .. }, ..
    } = tracer;
    paths.seal();
    reader.heap.update_use();
    let used_bytes = reader.heap.zones.used_bytes();
    Ok(Counted { paths, roots, tally, examples, losses, used_bytes, coverage: 0.0, dump })
}

impl Tally {
    pub fn bytes(&self) -> u64 {
        self.classes.iter().map(|[_, bytes]| bytes).sum()
    }

    #[inline(always)]
    fn add(&mut self, class: usize, [objects, bytes]: [u64; 2]) {
        if class >= self.classes.len() {
            self.classes.resize(class + 1, [0; 2]);
        }
        self.classes[class][0] += objects;
        self.classes[class][1] += bytes;
    }
}

impl Ledger for Counting {
    #[inline(always)]
    fn claim(&mut self, object: &Object) {
        let &Object { address, bytes, class, path, zone, zones, .. } = object;
        if !object.is_part {
            if path as usize >= self.examples.len() {
                self.examples.resize(path as usize + 1, (0, 0));
            }
            self.examples[path as usize] = (address, zones.era);
        }
        if object.lane == WEAK_LANE {
            return;
        }
        let tally = &mut self.tallies[usize::from(object.is_young)];
        tally.add(class as usize, [1, bytes]);
        tally.zones[zone].objects += 1;
        let mut fill = |zone: usize, bytes: u64| {
            let zone = &mut tally.zones[zone];
            *if object.is_array { &mut zone.array_bytes } else { &mut zone.instance_bytes } +=
                bytes;
        };
        if u64::from(zones.offset(address)) + bytes <= zones.bytes() {
            fill(zone, bytes);
        } else {
            zones
                .parts(address..address + bytes)
                .for_each(|(zone, part)| fill(zone, part.len() as u64));
        }
        while self.until_pick < bytes {
            if (tally.picks.len() as u64) < 4 * PICKS {
                let zone = zones.index(address + self.until_pick).unwrap_or(zone) as u32;
                tally.picks.push(Pick { zone, class, path });
            }
            // Even steps would fall in with a heap's repeating patterns.
            self.dice = self.dice.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            self.until_pick += self.pick_bytes / 2 + (self.dice >> 32) % self.pick_bytes;
        }
        self.until_pick -= bytes;
    }

    #[inline(always)]
    fn refer(&mut self, zone: usize, is_young: bool) {
        self.tallies[usize::from(is_young)].zones[zone].references += 1;
    }

    fn end_round(&mut self, is_kept: bool) {
        let [kept, round] = &mut self.tallies;
        if is_kept {
            round.classes.iter().enumerate().for_each(|(class, &count)| kept.add(class, count));
            kept.picks.append(&mut round.picks);
            for (kept, round) in kept.zones.iter_mut().zip(&round.zones) {
                kept.objects += round.objects;
                kept.array_bytes += round.array_bytes;
                kept.instance_bytes += round.instance_bytes;
                kept.references += round.references;
            }
        }
        round.classes.clear();
        round.picks.clear();
        round.zones.fill(ZoneTally::default());
    }
}
