//! One topic's rows in one segment. Sealed, each takes some tens of bytes, stack and all.

use super::{dictionary::Dictionary, thinning::thin};
use crate::{
    packing::{pack, unpack},
    row::{Detail, Row, Sum},
};
use model::Stack;
use serde::{Deserialize, Serialize};
use std::mem;

#[derive(Clone, Default)]
pub struct Table {
    /// A [`Stored`], packed; or nothing.
    sealed: Box<[u8]>,
    sealed_rows: usize,
    /// What has come since.
    pub loose: Vec<Row>,
}

/// In the order of their stacks, from the outermost frame, so that neighbours share most callers.
#[derive(Default, Serialize, Deserialize)]
struct Stored {
    /// For each row: how many frames it shares with the row before, and how many follow those.
    depths: Vec<(usize, usize)>,
    frames: Vec<u32>,
    names: Vec<u32>,
    details: Vec<Detail>,
    sums: Vec<Sum>,
}

impl Table {
    pub fn len(&self) -> usize {
        self.sealed_rows + self.loose.len()
    }

    pub fn sealed_bytes(&self) -> usize {
        self.sealed.len()
    }

    pub fn rows(&self, dictionary: &Dictionary) -> Vec<Row> {
        self.stored().rows(dictionary).chain(self.loose.iter().cloned()).collect()
    }

    /// Leaves it empty.
    pub fn take(&mut self, dictionary: &mut Dictionary) -> Vec<Row> {
        let (stored, mut rows) = (self.stored(), mem::take(self).loose);
        rows.extend(stored.rows(dictionary));
        stored.frames.iter().for_each(|&number| dictionary.release_frame(number));
        stored.names.iter().for_each(|&number| dictionary.release_name(number));
        rows
    }

    pub fn seal(&mut self, limit: usize, seed: u64, dictionary: &mut Dictionary) {
        if self.loose.is_empty() && self.sealed_rows <= limit {
            return;
        }
        let mut rows = thin(self.take(dictionary), limit, seed);
        rows.sort_by(|a, b| outermost_first(&a.stack).cmp(outermost_first(&b.stack)));
        let (mut stored, mut previous) = (Stored::default(), None);
        for Row { stack, name, detail, sum } in &rows {
            let shared = previous.replace(stack).map_or(0, |previous| {
                let pairs = outermost_first(previous).zip(outermost_first(stack));
                pairs.take_while(|(theirs, own)| theirs == own).count()
            });
            let own = stack.frames.iter().rev().skip(shared);
            stored.depths.push((shared, own.len()));
            stored.frames.extend(own.map(|frame| dictionary.hold_frame(frame)));
            stored.names.push(dictionary.hold_name(name));
            stored.details.push(*detail);
            stored.sums.push(*sum);
        }
        (self.sealed, self.sealed_rows) = (pack(&stored), rows.len());
    }

    fn stored(&self) -> Stored {
        if self.sealed.is_empty() { Stored::default() } else { unpack(&self.sealed) }
    }
}

impl Stored {
    fn rows(&self, dictionary: &Dictionary) -> impl Iterator<Item = Row> {
        let (mut numbers, mut frames) = (self.frames.iter(), Vec::new());
        self.depths.iter().enumerate().map(move |(row, &(shared, own))| {
            frames.truncate(shared);
            frames.extend(numbers.by_ref().take(own).map(|&number| dictionary.frame(number)));
            Row {
                stack: Stack::new(frames.iter().rev().map(|&frame| frame.clone()).collect()),
                name: dictionary.name(self.names[row]).clone(),
                detail: self.details[row],
                sum: self.sums[row],
            }
        })
    }
}

fn outermost_first(stack: &Stack) -> impl Iterator<Item = u64> {
    stack.frames.iter().rev().map(|frame| frame.id)
}
