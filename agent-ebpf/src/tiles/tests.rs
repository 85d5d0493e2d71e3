use super::*;
extern crate std;
use std::{vec, vec::Vec};

/// A table of regions with these tags; `None` for one that is not committed.
fn heap(tags: &[Option<u32>]) -> (Table, Vec<u8>) {
    let count = tags.len();
    let (present_bits, entries) = (8, 8 + 8 * count.div_ceil(64));
    let mut memory = vec![0; entries + 8 * count];
    memory[4..8]
        .copy_from_slice(&(tags.iter().filter(|&&it| it == Some(0)).count() as u32).to_ne_bytes());
    for (index, tag) in tags.iter().enumerate() {
        let address = memory.len() as u64;
        memory[entries + 8 * index..][..8].copy_from_slice(&address.to_ne_bytes());
        memory[present_bits + index / 8] |= u8::from(tag.is_some()) << (index % 8);
        memory.extend(u64::from(tag.unwrap_or(7)).to_ne_bytes());
    }
    let table = Table {
        entries: entries as u64,
        present_bits: present_bits as u64,
        free_count: 4,
        count: count as u32,
        fields: Fields::new(0, &[0]).unwrap(),
        ..Table::default()
    };
    (table, memory)
}

#[test]
fn every_region_is_told_once_and_rightly_however_the_heap_changes() {
    let mut state = 4u64;
    let mut draw = |below: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % below
    };
    for count in [1, 31, 32, 33, 64, 500, 1000] {
        let (mut tags, mut cursor) = (vec![Some(0); count], Cursor::zeroed());
        for _ in 0..300 {
            let (start, tag) = (draw(count), [None, Some(0), Some(0), Some(2)][draw(4)]);
            let length = if tag == Some(2) { 1 + draw(3) } else { draw(150) };
            tags[start..count.min(start + length)].fill(tag);
            let ((table, memory), mut told) = (heap(&tags), vec![None; count]);
            let mut tell = |index: u32, tag| assert_eq!(told[index as usize].replace(tag), None);
            cursor.begin(&table, &&memory[..]);
            while !cursor.is_over() {
                match cursor.step(&table, &&memory[..]).unwrap() {
                    Some(Row { index, tag: Row::ALL_FREE, words: [bits, ..] }) => (0..GROUP)
                        .filter(|bit| bits >> bit & 1 != 0)
                        .for_each(|bit| tell(index + bit, 0)),
                    Some(row) => tell(row.index, row.tag),
                    None => {}
                }
            }
            assert_eq!(told, tags);
        }
    }
}
