//! Neighbouring words, fetched in one read. Inside a pause a read costs far more than its bytes.

use crate::{MAX_OPERANDS, Operand};

pub const MAX_RUN: usize = 8;
/// The verifier cannot relate a run's length to its start, so the longest has to fit after any.
pub const STARTS: usize = MAX_OPERANDS - MAX_RUN;

/// Values of [`Operand::loads`]. A run's first operand has its length in `second_offset`.
pub const STARTS_RUN: u8 = 0xfe;
pub const IN_RUN: u8 = 0xff;

/// Marks the runs, for the program that records.
pub fn join(operands: &mut [Operand]) {
    let mut start = 0;
    while start < operands.len().min(STARTS) {
        let first = operands[start];
        let word = |index: usize| Operand {
            constant: first.constant.wrapping_add(8 * index as u64),
            ..Operand::register(first.register).load(0)
        };
        let rest = &mut operands[start..];
        let length = (0..rest.len().min(MAX_RUN)).take_while(|&at| rest[at] == word(at)).count();
        if length > 1 {
            rest[..length].iter_mut().for_each(|operand| operand.loads = IN_RUN);
            (rest[0].loads, rest[0].second_offset) = (STARTS_RUN, length as u32);
        }
        start += length.max(1);
    }
}
