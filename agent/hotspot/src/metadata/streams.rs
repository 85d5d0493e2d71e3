//! The VM's packed tables of line numbers and of inlined scopes.

use crate::Release;

/// Numbers of one to five bytes, of which all but the last are large.
#[derive(Clone, Copy)]
pub struct Packing {
    /// Added to each byte.
    least_byte: u32,
}

/// One method in a compiled frame.
#[derive(Debug, PartialEq)]
pub struct Scope {
    /// Where the scope of the method that it is inlined into is; 0 if it is the outermost.
    pub caller: u32,
    /// Counts from 1 in the compiled code's list of metadata.
    pub method: u32,
    /// `None` on entry to the method.
    pub bytecode_index: Option<u16>,
}

/// From each bytecode index on, the line; in the class file's order.
#[derive(Debug, Default, PartialEq)]
pub struct Lines(Vec<(u16, u16)>);

impl Packing {
    /// The most bytes in a scope's first three numbers.
    pub const SCOPE_BYTES: usize = 15;

    pub fn of(release: Release) -> Self {
        Self { least_byte: release.least_packed_byte() }
    }

    pub fn scope(self, mut bytes: &[u8]) -> Option<Scope> {
        let mut next = || self.number(&mut bytes);
        let (caller, method, index) = (next()?, next()?, next()?);
        let bytecode_index = index.checked_sub(1).map(u16::try_from).transpose().ok()?;
        Some(Scope { caller, method, bytecode_index })
    }

    /// `None` unless the table ends within `bytes`.
    pub fn lines(self, mut bytes: &[u8]) -> Option<Lines> {
        let (mut lines, mut index, mut line) = (Vec::new(), 0u16, 0u16);
        loop {
            let (more_index, more_line) = match *bytes.split_off_first()? {
                0 => return Some(Lines(lines)),
                0xff => (self.signed(&mut bytes)?, self.signed(&mut bytes)?),
                both => ((both >> 3).into(), (both & 7).into()),
            };
            index = index.wrapping_add(more_index as u16);
            line = line.wrapping_add(more_line as u16);
            lines.push((index, line));
        }
    }

    pub(crate) fn number(self, bytes: &mut &[u8]) -> Option<u32> {
        let mut sum = 0u32;
        for position in 0..5 {
            let byte = u32::from(*bytes.split_off_first()?);
            sum = sum.wrapping_add(byte.checked_sub(self.least_byte)? << (6 * position));
            if byte < 192 {
                break;
            }
        }
        Some(sum)
    }

    /// The sign is in the lowest bit.
    fn signed(self, bytes: &mut &[u8]) -> Option<i32> {
        let number = self.number(bytes)?;
        Some((number >> 1) as i32 ^ -((number & 1) as i32))
    }
}

impl Lines {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }

    /// As the VM's stack traces have it: the first exact entry, or the last of the nearest before.
    pub fn line(&self, bytecode_index: u16) -> Option<u16> {
        let exact = self.0.iter().find(|(start, _)| *start == bytecode_index);
        let before = self.0.iter().filter(|(start, _)| *start < bytecode_index);
        exact.or(before.max_by_key(|(start, _)| *start)).map(|&(_, line)| line)
    }
}
