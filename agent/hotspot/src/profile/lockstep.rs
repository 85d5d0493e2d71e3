//! Corrects the weights of a thread that allocates in lockstep with its TLABs.
//!
//! A loop that repeats the same few sizes ends each TLAB at the same object, which would get all
//! the bytes. But a TLAB's contents show the loop's true mix. So each sample's weight is shared out
//! by that mix, and a sample takes only what its own class and size are owed.

use crate::Shape;
use std::{collections::HashMap, mem};

/// The longest loop, in objects, that is recognised.
const MAX_PERIOD: usize = 32;
const REPEATS: usize = 3;
pub const OBJECTS_READ: usize = REPEATS * MAX_PERIOD;
const FEWEST_OBJECTS: usize = 12;

/// A thread is looked at once this many samples in a row had no more than a few shapes.
const STEADY_SAMPLES: usize = 16;
const FEW_SHAPES: usize = 8;

/// `T` is what was known of the last sample of a shape.
pub struct Lockstep<T> {
    recent: Vec<Shape>,
    mix: Vec<Part>,
    last: HashMap<Shape, T>,
    is_due: bool,
    last_look_had_no_loop: bool,
}

struct Part {
    shape: Shape,
    share: f64,
    owed: f64,
}

impl<T> Default for Lockstep<T> {
    fn default() -> Self {
        let (recent, mix, last) = Default::default();
        Self { recent, mix, last, is_due: true, last_look_had_no_loop: false }
    }
}

impl<T: Clone> Lockstep<T> {
    /// Returns the weight that the sample is to have.
    pub fn weigh(&mut self, shape: Shape, weight: u64, known: T) -> u64 {
        if self.recent.len() == STEADY_SAMPLES {
            self.recent.remove(0);
        }
        self.recent.push(shape);
        if self.last.len() < 4 * MAX_PERIOD || self.is_in_mix(shape) {
            self.last.insert(shape, known);
        }
        if !self.is_in_mix(shape) || !self.fits() {
            return weight;
        }
        let mut own = 0.0;
        for part in &mut self.mix {
            part.owed += part.share * weight as f64;
            if part.shape == shape {
                own = mem::take(&mut part.owed);
            }
        }
        own.round() as u64
    }

    /// Whether to [`look`](Self::look). One look that reads enough lasts until the next settling.
    pub fn wants_look(&self) -> bool {
        let firsts =
            (0..STEADY_SAMPLES).filter(|&at| !self.recent[..at].contains(&self.recent[at]));
        self.is_due && self.recent.len() == STEADY_SAMPLES && firsts.count() <= FEW_SHAPES
    }

    /// `objects` are the first of a TLAB. Returns one turn of their loop, if they have one.
    pub fn look<'a>(&mut self, objects: &'a [Shape]) -> &'a [Shape] {
        let mut periods = 1..=objects.len() / REPEATS;
        let period = periods.find(|&period| objects[period..] == objects[..objects.len() - period]);
        if objects.len() < FEWEST_OBJECTS || period.is_none() && objects.len() < OBJECTS_READ {
            return &[];
        }
        // The thread runs on while its TLAB is read, so one look without a loop may have been torn.
        let is_repeated = mem::replace(&mut self.last_look_had_no_loop, period.is_none());
        if period.is_none() && !is_repeated {
            return &[];
        }
        self.is_due = false;
        let turn = &objects[..period.unwrap_or(0)];
        let bytes: f64 = turn.iter().map(|shape| shape.size as f64).sum();
        // What is owed stays until it is settled.
        self.mix.iter_mut().for_each(|part| part.share = 0.0);
        for &shape in turn {
            match self.mix.iter_mut().find(|part| part.shape == shape) {
                Some(part) => part.share += shape.size as f64 / bytes,
                None => self.mix.push(Part { shape, share: shape.size as f64 / bytes, owed: 0.0 }),
            }
        }
        turn
    }

    /// The bytes that no sample has come for, with the last sample of their shape if there was one.
    pub fn settle(&mut self) -> Vec<(Shape, u64, Option<T>)> {
        let owed =
            self.mix.iter_mut().map(|part| (part.shape, mem::take(&mut part.owed).round() as u64));
        let owed = owed
            .filter(|&(_, bytes)| bytes > 0)
            .map(|(shape, bytes)| (shape, bytes, self.last.get(&shape).cloned()))
            .collect();
        self.mix.retain(|part| part.share > 0.0);
        self.last.retain(|shape, _| self.mix.iter().any(|part| part.shape == *shape));
        self.is_due = true;
        owed
    }

    pub fn has_class(&self, class: u64) -> bool {
        self.mix.iter().any(|part| part.shape.class == class)
    }

    fn is_in_mix(&self, shape: Shape) -> bool {
        self.mix.iter().any(|part| part.shape == shape && part.share > 0.0)
    }

    /// A loop that was only passing through explains few of the samples.
    fn fits(&self) -> bool {
        self.recent.iter().filter(|&&shape| !self.is_in_mix(shape)).count() <= 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TURN: [Shape; 3] = [
        Shape { class: 1, size: 700 },
        Shape { class: 1, size: 200 },
        Shape { class: 2, size: 100 },
    ];

    fn after_looking(samples: &[Shape], objects: &[Shape]) -> Lockstep<&'static str> {
        let mut thread = Lockstep::default();
        for &shape in samples.iter().cycle().take(STEADY_SAMPLES) {
            assert!(!thread.wants_look());
            assert_eq!(thread.weigh(shape, 1000, "seen"), 1000);
        }
        assert!(thread.wants_look());
        thread.look(objects);
        thread
    }

    #[test]
    fn a_weight_is_shared_out_by_the_loops_mix_and_none_is_lost() {
        let mut thread = after_looking(&TURN[..2], &TURN.repeat(5));
        assert_eq!(
            [0, 0, 1, 0].map(|index| thread.weigh(TURN[index], 1000, "seen")),
            [700, 700, 600, 1400]
        );
        assert_eq!(thread.settle(), [(TURN[1], 200, Some("seen")), (TURN[2], 400, None)]);
    }

    #[test]
    fn a_loop_that_does_not_explain_the_samples_changes_nothing() {
        let mut thread = after_looking(&[TURN[0], Shape { class: 3, size: 16 }], &TURN.repeat(5));
        assert_eq!((thread.weigh(TURN[0], 1000, "seen"), thread.settle()), (1000, vec![]));
    }

    #[test]
    fn a_loop_is_given_up_only_after_two_looks_in_a_row_without_it() {
        let no_loop =
            Vec::from_iter((0..OBJECTS_READ).map(|index| TURN[index.count_ones() as usize % 3]));
        let mut thread = after_looking(&TURN[..1], &TURN.repeat(5));
        let looks = [&no_loop, &TURN.repeat(5), &no_loop, &no_loop, &no_loop].map(|objects| {
            thread.settle();
            thread.look(objects);
            (thread.wants_look(), thread.weigh(TURN[0], 1000, "seen"))
        });
        assert_eq!(looks, [(true, 700), (false, 700), (true, 700), (false, 1000), (false, 1000)]);
    }
}
