//! A size, as a weighted sum of words in the VM's memory.
//!
//! One formula serves twice: a probe fetches its words at the exact moment of an event, and the
//! agent reads the same words when it samples.

use agent_ebpf::Operand;
use process::Memory;
use std::ops::{Add, Mul, Sub};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Formula {
    constant: u64,
    /// Weights wrap around, which stands in for their sign.
    terms: Vec<(Operand, u64)>,
}

impl Formula {
    pub fn constant(constant: u64) -> Self {
        Self { constant, terms: Vec::new() }
    }

    pub fn word(address: u64) -> Self {
        Self { constant: 0, terms: vec![(Operand::word(address), 1)] }
    }

    /// A 32-bit number.
    pub fn half_word(address: u64) -> Self {
        Self { constant: 0, terms: vec![(Operand::word(address).narrow(4), 1)] }
    }

    /// A field of whichever object the word at `pointer` names at the time.
    pub fn through(pointer: u64, offset: u64) -> Self {
        let word = Operand { loads: 2, second_offset: offset as u32, ..Operand::constant(pointer) };
        Self { constant: 0, terms: vec![(word, 1)] }
    }

    pub fn words(&self) -> impl Iterator<Item = Operand> {
        self.terms.iter().map(|&(word, _)| word)
    }

    /// `None` if a word is unknown, or if the words were torn and give a negative size.
    pub fn evaluate(&self, value_of: impl Fn(Operand) -> Option<u64>) -> Option<u64> {
        let add = |sum: u64, &(word, weight): &(Operand, u64)| {
            Some(sum.wrapping_add(value_of(word)?.wrapping_mul(weight)))
        };
        self.terms.iter().try_fold(self.constant, add).filter(|sum| sum.cast_signed() >= 0)
    }
}

/// Reads one of a formula's words now.
pub fn read_word(memory: &impl Memory, word: Operand) -> Option<u64> {
    let mut value = memory.word(word.constant).ok()?;
    if word.loads > 1 {
        value = memory.field(value, word.second_offset.into()).ok()?;
    }
    Some(value & (u64::MAX >> word.unused_bits))
}

impl Add for Formula {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self.constant = self.constant.wrapping_add(other.constant);
        for (word, weight) in other.terms {
            match self.terms.iter_mut().find(|(known, _)| *known == word) {
                Some((_, known)) => *known = known.wrapping_add(weight),
                None => self.terms.push((word, weight)),
            }
        }
        self
    }
}

impl Sub for Formula {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.add(other.mul(1u64.wrapping_neg()))
    }
}

impl Mul<u64> for Formula {
    type Output = Self;

    fn mul(mut self, factor: u64) -> Self {
        self.constant = self.constant.wrapping_mul(factor);
        self.terms.iter_mut().for_each(|(_, weight)| *weight = weight.wrapping_mul(factor));
        self
    }
}
