//! Judges one shape's witnesses, from threads that keep step with their buffers.

use super::witness::Bias;
use agent_ebpf::rhythm::FORESEEN;
use std::collections::HashMap;

/// In standard deviations. It is tried each second.
const LEAST_DISCORD: f64 = 3.3;
/// Witnesses from this many phases of a loop are fair to any line that they show.
const ENOUGH_PHASES: f64 = 32.0;
/// With less, one line is nearly all of a loop, and cannot be far off.
const LEAST_MIXED: f64 = 0.03;
/// The time to write an object of this size is in its bytes. For a smaller one it depends on the
/// code around it, and one line can take several times as long as another.
const LEAST_TIMED_BYTES: u64 = 512;
/// A site whose glimpses have so many times its witnesses' share is passed over, at any size.
const PASSED_OVER: f64 = 8.0;
/// Past this many samples a tally is halved, so that it follows the program.
const MOST_SAMPLES: f64 = 2000.0;
const MAX_ENTRIES: usize = 256;

/// A witness of such a thread.
pub struct Shown {
    pub site: u64,
    pub phase: u64,
    pub bytes: f64,
}

#[derive(Default)]
pub struct Audit {
    sites: Tally,
    phases: Tally,
    /// By whether a sample was away from the busiest site of its thread and second.
    mixing: Tally,
    /// Of the witnesses that were: by whether they were foreseen.
    foresight: Tally,
    /// By site, where a thread had both kinds in one second. They should have the same shares.
    shown: Tally,
    glimpsed: Tally,
    size_bytes: u64,
    /// By site: the bytes that have been paid with a bias.
    biases: HashMap<u64, Bias>,
    verdict: Verdict,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Verdict {
    #[default]
    Fair,
    /// Witnesses are kept, with wider ranges.
    Doubtful,
    /// Glimpses stand in for them.
    Unfair,
}

/// In samples' worth.
#[derive(Default)]
struct Tally {
    parts: HashMap<u64, f64>,
    all: f64,
}

impl Audit {
    /// Those of one thread in one second. A glimpse is its site, and its object's size.
    pub fn add(&mut self, shown: &[Shown], glimpses: &[(u64, u64)]) {
        let [witnesses, ticks] = [shown.len(), glimpses.len()].map(|count| count as f64);
        let sites = Tally::of(shown.iter().map(|it| (it.site, it.bytes)));
        let glimpsed = Tally::of(glimpses.iter().map(|it| (it.0, 1.0)));
        self.sites.add(&sites, witnesses);
        self.phases
            .add(&Tally::of(shown.iter().map(|it| (it.phase | FORESEEN, it.bytes))), witnesses);
        let busiest = sites.busiest().map(|(site, _)| site);
        let away = shown.iter().filter(|it| Some(it.site) != busiest);
        let away = Tally::of(away.map(|it| (it.phase & FORESEEN, 1.0)));
        self.foresight.add(&away, away.all);
        for (tally, samples) in [(&sites, witnesses), (&glimpsed, ticks)] {
            let busiest = tally.busiest().map_or(0.0, |(_, part)| part);
            self.mixing.add(&Tally::of([(0, busiest), (1, tally.all - busiest)]), samples);
        }
        if let Some(&(_, size_bytes)) = glimpses.first() {
            let samples = witnesses * ticks / (witnesses + ticks);
            self.shown.add(&sites, samples);
            self.glimpsed.add(&glimpsed, samples);
            self.size_bytes = size_bytes;
        }
        self.verdict = self.judge();
    }

    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// Of the samples of this site that the verdict leaves in use.
    pub fn bias(&mut self, site: u64) -> Option<Bias> {
        // Phases lie evenly in a loop, so a line has at most one too many or too few.
        let one_phase = self.phases.evenness().recip();
        let (furthest, share) = match self.verdict {
            Verdict::Doubtful => {
                let share = self.sites.share(site);
                let lesser_part = share.min(1.0 - share).max(self.glimpsed.share(site) - share);
                (one_phase.min(lesser_part.max(self.mixing.share(1).min(share))), share)
            }
            Verdict::Unfair if self.size_bytes < LEAST_TIMED_BYTES => {
                let share = self.glimpsed.share(site);
                (one_phase + (share - self.shown.share(site)).abs(), share)
            }
            _ => return None,
        };
        (share > 0.0 && self.biases.len() < MAX_ENTRIES).then(|| {
            let part = (furthest / 2.0 / share).min(1.0);
            Bias { part, ..self.biases.entry(site).or_default().clone() }
        })
    }

    fn judge(&self) -> Verdict {
        let sites = self.shown.parts.keys().chain(self.glimpsed.parts.keys());
        let shares = sites.map(|&site| (self.shown.share(site), self.glimpsed.share(site)));
        let mut discordant = shares.filter(|&(shown, glimpsed)| {
            let (mean, samples) = (shown.midpoint(glimpsed), self.shown.all);
            let deviation = (samples * mean * (1.0 - mean)).max(1.0).sqrt();
            samples * (shown - glimpsed).abs() > LEAST_DISCORD * deviation
        });
        let is_discordant = discordant.clone().next().is_some();
        // A thread that is nearly always at one line is easy to foresee, though it leaves it at random.
        let is_loop = self.foresight.share(FORESEEN) >= 0.5;
        if discordant.any(|(shown, glimpsed)| glimpsed > PASSED_OVER * shown) {
            Verdict::Unfair
        } else if self.phases.evenness() >= ENOUGH_PHASES {
            Verdict::Fair
        } else if is_loop && is_discordant && self.size_bytes >= LEAST_TIMED_BYTES {
            Verdict::Unfair
        } else if (is_loop || is_discordant) && self.mixing.share(1) >= LEAST_MIXED {
            Verdict::Doubtful
        } else {
            Verdict::Fair
        }
    }
}

impl Tally {
    fn of(parts: impl IntoIterator<Item = (u64, f64)>) -> Self {
        let mut tally = Self::default();
        parts.into_iter().for_each(|(key, part)| tally.put(key, part));
        tally
    }

    fn put(&mut self, key: u64, part: f64) {
        self.all += part;
        if self.parts.len() < MAX_ENTRIES || self.parts.contains_key(&key) {
            *self.parts.entry(key).or_default() += part;
        }
    }

    /// Adds the other's shares, as so many samples.
    fn add(&mut self, other: &Self, samples: f64) {
        other.parts.keys().for_each(|&key| self.put(key, samples * other.share(key)));
        if self.all > MOST_SAMPLES {
            self.all /= 2.0;
            self.parts.values_mut().for_each(|part| *part /= 2.0);
            self.parts.retain(|_, part| *part >= 1.0);
        }
    }

    fn share(&self, key: u64) -> f64 {
        self.parts.get(&key).map_or(0.0, |part| part / self.all.max(f64::EPSILON))
    }

    fn busiest(&self) -> Option<(u64, f64)> {
        self.parts.iter().map(|(&key, &part)| (key, part)).max_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// As many equal parts would be as even.
    fn evenness(&self) -> f64 {
        self.all.powi(2) / self.parts.values().map(|it| it.powi(2)).sum::<f64>().max(f64::EPSILON)
    }
}

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};

    /// After some seconds in which each site has so many witnesses, of so many phases, and glimpses.
    fn audit(shown: [u64; 3], phases: u64, glimpses: [u64; 3], size: u64) -> Audit {
        audit_with(shown, |_, at| (at % phases) << 8 | FORESEEN, glimpses, size)
    }

    fn audit_with(
        shown: [u64; 3],
        phase: impl Fn(u64, u64) -> u64,
        glimpses: [u64; 3],
        size: u64,
    ) -> Audit {
        let sites =
            |counts: [u64; 3]| (0..3).flat_map(move |at| (0..counts[at]).map(move |_| at as u64));
        let shown = sites(shown).zip(0..).map(|(site, at)| Shown {
            site,
            phase: phase(site, at),
            bytes: 1e6,
        });
        let (shown, mut audit) = (Vec::from_iter(shown), Audit::default());
        let glimpses = Vec::from_iter(sites(glimpses).map(|site| (site, size)));
        (0..30).for_each(|_| audit.add(&shown, &glimpses));
        audit
    }

    #[test]
    fn glimpses_stand_in_only_where_they_are_surer_than_witnesses() {
        for (shown, phases, glimpses, size, verdict) in [
            ([100, 0, 0], 1, [100, 0, 0], 1024, Fair),
            ([99, 1, 0], 2, [98, 2, 0], 24, Fair),
            ([55, 30, 15], 50, [30, 55, 15], 1024, Fair),
            ([55, 30, 15], 20, [30, 55, 15], 24, Doubtful),
            ([55, 30, 15], 20, [55, 30, 15], 1024, Doubtful),
            ([60, 30, 10], 10, [0, 0, 0], 1024, Doubtful),
            ([70, 20, 10], 10, [55, 30, 15], 1024, Unfair),
            ([75, 25, 0], 4, [30, 55, 15], 24, Unfair),
            ([100, 0, 0], 50, [99, 1, 0], 24, Unfair),
        ] {
            assert_eq!(
                audit(shown, phases, glimpses, size).verdict(),
                verdict,
                "{shown:?} {glimpses:?}"
            );
        }
    }

    #[test]
    fn lines_that_come_by_surprise_keep_their_witnesses() {
        let phase = |site, _| (site + 1) << 8 | u64::from(site == 0);
        for (glimpses, verdict) in
            [([94, 5, 1], Fair), ([0, 0, 0], Fair), ([85, 12, 3], Doubtful), ([40, 45, 15], Unfair)]
        {
            assert_eq!(
                audit_with([94, 5, 1], phase, glimpses, 1024).verdict(),
                verdict,
                "{glimpses:?}"
            );
        }
    }

    #[test]
    fn a_doubtful_share_may_be_off_by_one_phase() {
        let mut audit = audit([60, 30, 10], 20, [0, 0, 0], 24);
        for (site, share) in [(0, 0.6), (1, 0.3), (2, 0.1)] {
            assert!((2.0 * audit.bias(site).unwrap().part * share - 0.05).abs() < 1e-9);
        }
    }
}
