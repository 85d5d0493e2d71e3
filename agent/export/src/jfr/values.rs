//! JFR's encoding of values, with its compressed integers.

/// What the JDK's tools show as "N/A".
const NO_LONG: i64 = i64::MIN;
const NO_INT: i32 = i32::MIN;

/// The fields of an event or a constant, in the order of its type.
#[derive(Default)]
pub struct Values(pub Vec<u8>);

impl Values {
    /// LEB128, but for the ninth byte, which has eight bits.
    pub fn long(mut self, value: i64) -> Self {
        let mut rest = value.cast_unsigned();
        for _ in 0..8 {
            if rest < 0x80 {
                break;
            }
            self.0.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.0.push(rest as u8);
        self
    }

    /// Bytes, nanoseconds, or a constant's key.
    pub fn amount(self, value: impl Into<Option<u64>>) -> Self {
        self.long(value.into().map_or(NO_LONG, |it| it.try_into().unwrap_or(i64::MAX)))
    }

    pub fn int(self, value: impl Into<Option<i32>>) -> Self {
        self.long(value.into().unwrap_or(NO_INT).cast_unsigned().into())
    }

    pub fn count(self, count: usize) -> Self {
        self.amount(count as u64)
    }

    pub fn flag(self, is_set: bool) -> Self {
        self.long(is_set.into())
    }

    pub fn text<'a>(self, text: impl Into<Option<&'a str>>) -> Self {
        const NULL: i64 = 0;
        const UTF_8: i64 = 3;
        match text.into() {
            Some(text) => self.long(UTF_8).count(text.len()).and(text.as_bytes()),
            None => self.long(NULL),
        }
    }

    pub fn and(mut self, encoded: &[u8]) -> Self {
        self.0.extend(encoded);
        self
    }

    /// An event begins with its size, which counts its own bytes too.
    pub fn append_as_event(self, out: &mut Vec<u8>) {
        let sizes = (1..).map(|own| (own, Self::default().count(self.0.len() + own).0));
        out.extend(sizes.filter(|(own, size)| size.len() == *own).take(1).flat_map(|it| it.1));
        out.extend(self.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ninth_byte_is_whole() {
        assert_eq!(Values::default().long(300).0, [0xac, 2]);
        assert_eq!(Values::default().long(-1).0, [0xff; 9]);
    }

    #[test]
    fn a_size_counts_itself() {
        for (length, size) in [(126, &[127][..]), (127, &[0x81, 1]), (16_382, &[0x81, 0x80, 1])] {
            let mut out = Vec::new();
            Values(vec![0; length]).append_as_event(&mut out);
            assert_eq!(&out[..out.len() - length], size);
        }
    }
}
