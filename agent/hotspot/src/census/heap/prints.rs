//! Tells by its contents whether a stretch of the heap has been moved.
//!
//! A collector that moves any object of a zone changes what lies at the zone's end: it slides the
//! later objects down, or it frees the zone for other use. The application changes only a few words.

use super::pages::Pages;
use process::Memory;

const WORDS: usize = 64;
const BYTES: u64 = 8 * WORDS as u64;

pub struct Print {
    address: u64,
    words: Box<[u64; WORDS]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Likeness {
    Same,
    Different,
    /// Nothing but zeros, then and now.
    Blank,
}

/// Of the last bytes before each of these addresses.
pub fn take(memory: &dyn Memory, pages: &Pages, ends: &[u64]) -> Vec<Print> {
    let addresses =
        Vec::from_iter(ends.iter().map(|end| end.saturating_sub(BYTES) / BYTES * BYTES));
    let words = read(memory, pages, &addresses);
    let prints = addresses.into_iter().zip(words);
    prints.map(|(address, words)| Print { address, words: words.into() }).collect()
}

/// `plain` takes the colour off a pointer.
pub fn compare(
    memory: &dyn Memory,
    pages: &Pages,
    prints: &[&Print],
    plain: impl Fn(u64) -> u64,
) -> Vec<Likeness> {
    let now = read(memory, pages, &Vec::from_iter(prints.iter().map(|it| it.address)));
    prints
        .iter()
        .zip(&now)
        .map(|(print, now)| likeness(&print.words.map(&plain), &now.map(&plain)))
        .collect()
}

fn read(memory: &dyn Memory, pages: &Pages, addresses: &[u64]) -> Vec<[u64; WORDS]> {
    let addresses = Vec::from_iter(addresses.iter().map(|&it| pages.resident(it)));
    let mut words = vec![[0; WORDS]; addresses.len()];
    // What cannot be read stays blank.
    memory.gather(&addresses, BYTES as usize, bytemuck::cast_slice_mut(&mut words));
    words
}

fn likeness(then: &[u64; WORDS], now: &[u64; WORDS]) -> Likeness {
    let telling = then.iter().zip(now).filter(|(a, b)| *a | *b != 0);
    let (same, all) =
        telling.fold((0, 0), |(same, all), (a, b)| (same + u32::from(a == b), all + 1));
    match all {
        0 => Likeness::Blank,
        // A marking rewrites every header's first word.
        _ if 4 * same >= all => Likeness::Same,
        _ => Likeness::Different,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slide_shows_and_a_marking_does_not() {
        let objects = |mark: u64, shift: usize| {
            std::array::from_fn(|at| [mark, 0x1234, (at + shift) as u64][(at + shift) % 3])
        };
        assert_eq!(likeness(&objects(1, 0), &objects(3, 0)), Likeness::Same);
        assert_eq!(likeness(&objects(1, 0), &objects(1, 2)), Likeness::Different);
        assert_eq!(likeness(&[0; WORDS], &[0; WORDS]), Likeness::Blank);
    }
}
