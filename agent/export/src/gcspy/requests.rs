//! Parses what a client sends.

use super::wire::{COMMANDS_END, COMMANDS_START, GREETING, command};
use anyhow::{Context, Result, bail, ensure};
use bytes::Buf;
use model::Moment;
use std::{num::NonZeroU32, time::Duration};

/// The longest that the original client sends has 42.
pub const MAX_MESSAGE_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Pause,
    Restart,
    PlayOne,
    Shutdown,
    Filters(Filters),
}

pub type Filters = [Filter; Moment::ALL.len()];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Filter {
    pub is_enabled: bool,
    /// The rest after each such event.
    pub delay: Duration,
    pub pauses: bool,
    /// One event in so many is sent.
    pub period: NonZeroU32,
}

impl Default for Filter {
    fn default() -> Self {
        Self { is_enabled: true, delay: Duration::ZERO, pauses: false, period: NonZeroU32::MIN }
    }
}

/// Takes the first message out of `received`, if all of it is there.
pub fn take_message(received: &mut Vec<u8>) -> Result<Option<Vec<u8>>> {
    let Ok(length) = received.as_slice().try_get_u32().map(|it| it as usize) else {
        return Ok(None);
    };
    ensure!(
        length <= MAX_MESSAGE_BYTES,
        "it began a message of {length} bytes, and the limit is {MAX_MESSAGE_BYTES}; \
         this port speaks only GCspy"
    );
    Ok((received.len() >= 4 + length).then(|| received.drain(..4 + length).skip(4).collect()))
}

/// Whether the client wants to start paused.
pub fn greeting(message: &[u8]) -> Result<bool> {
    match message.strip_prefix(GREETING) {
        Some(&[pauses]) => Ok(pauses == 1),
        _ => bail!("its first message is not GCspy's greeting; this port speaks only GCspy"),
    }
}

pub fn commands(message: &[u8]) -> Result<Vec<Request>> {
    let mut rest = message
        .strip_prefix(COMMANDS_START)
        .and_then(|rest| rest.strip_suffix(COMMANDS_END))
        .context("a message lacks the marks around its commands")?;
    let mut requests = Vec::new();
    while let Ok(number) = rest.try_get_u8() {
        requests.push(match number {
            command::PAUSE_REQ => Request::Pause,
            command::RESTART => Request::Restart,
            command::PLAY_ONE => Request::PlayOne,
            command::SHUTDOWN_REQ => Request::Shutdown,
            command::EVENT_FILTERS => {
                Request::Filters(filters(&mut rest).context("its event filters are malformed")?)
            }
            _ => bail!("command {number} is not one that a client may send"),
        });
    }
    Ok(requests)
}

fn filters(rest: &mut &[u8]) -> Result<Filters> {
    let mut filters = Filters::default();
    let count = usize::from(rest.try_get_u16()?);
    ensure!(count == filters.len(), "there are {count}, for {} events", filters.len());
    for filter in &mut filters {
        let (enabled, delay) = (rest.try_get_u8()?, rest.try_get_i32()?);
        let (pauses, period) = (rest.try_get_u8()?, rest.try_get_i32()?);
        let period = u32::try_from(period).ok().and_then(NonZeroU32::new);
        *filter = Filter {
            is_enabled: enabled == 1,
            delay: Duration::from_millis(delay.try_into().ok().context("a delay is negative")?),
            pauses: pauses == 1,
            period: period.context("a period is less than 1")?,
        };
    }
    Ok(filters)
}
