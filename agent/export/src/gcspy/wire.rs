//! GCspy's messages: a length, then big-endian numbers, strings that end in NUL, and arrays.

use bytes::BufMut;

pub const GREETING: &[u8] = b"GCspy666\0\0\0\0\x01";
pub const COMMANDS_START: &[u8] = &666_666i32.to_be_bytes();
/// Command 0, and then -666.
pub const COMMANDS_END: &[u8] = &[0, 0xff, 0xff, 0xfd, 0x66];
/// Longer text is cut, which keeps every message far below the 4 MiB that a client takes.
const MAX_TEXT_BYTES: usize = 32 << 10;

pub mod command {
    pub const PAUSE_REQ: u8 = 1;
    pub const PAUSE: u8 = 2;
    pub const RESTART: u8 = 3;
    pub const PLAY_ONE: u8 = 4;
    pub const SHUTDOWN_REQ: u8 = 5;
    pub const SHUTDOWN: u8 = 6;
    pub const STREAM: u8 = 7;
    pub const EVENT: u8 = 8;
    pub const CONTROL: u8 = 9;
    pub const EVENT_FILTERS: u8 = 10;
    pub const EVENT_COUNT: u8 = 11;
    pub const SUMMARY: u8 = 12;
    pub const SPACE_INFO: u8 = 13;
    pub const SPACE: u8 = 14;
}

/// Whole messages, ready to be sent.
#[derive(Default)]
pub struct Messages(Vec<u8>);

impl Messages {
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn message(&mut self, fill: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let body = self.int(0).0.len();
        let length = fill(self).0.len() - body;
        self.0[body - 4..body].copy_from_slice(&(length as u32).to_be_bytes());
        self
    }

    pub fn command(&mut self, number: u8, fill: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        self.message(|out| fill(out.raw(COMMANDS_START).raw(&[number])).raw(COMMANDS_END))
    }

    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.put_slice(bytes);
        self
    }

    pub fn short(&mut self, value: usize) -> &mut Self {
        self.0.put_u16(value as u16);
        self
    }

    pub fn int(&mut self, value: i32) -> &mut Self {
        self.0.put_i32(value);
        self
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        // Swing renders a label that starts with `<html>`, and fetches its images.
        if text.starts_with('<') {
            self.0.put_u8(b' ');
        }
        let is_hidden = |c: char| c.is_control() && c != '\n';
        let text = text[..text.floor_char_boundary(MAX_TEXT_BYTES)].replace(is_hidden, "?");
        self.raw(text.as_bytes()).raw(&[0])
    }

    pub fn texts(&mut self, texts: impl IntoIterator<Item: AsRef<str>>) -> &mut Self {
        texts.into_iter().fold(self, |out, text| out.text(text.as_ref()))
    }

    pub fn byte_array(&mut self, values: impl ExactSizeIterator<Item = u8>) -> &mut Self {
        self.int(values.len() as i32).0.extend(values);
        self
    }

    pub fn int_array(&mut self, values: &[i32]) -> &mut Self {
        values.iter().fold(self.int(values.len() as i32), |out, &value| out.int(value))
    }
}

pub fn saturated(value: impl TryInto<i32>) -> i32 {
    value.try_into().unwrap_or(i32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_end_early_become_markup_or_grow_without_bound() {
        assert_eq!(Messages::default().text("<html>a\0\x1b\né").0, " <html>a??\né\0".as_bytes());
        let long = "€".repeat(MAX_TEXT_BYTES);
        assert_eq!(Messages::default().text(&long).0.len(), MAX_TEXT_BYTES / 3 * 3 + 1);
    }
}
