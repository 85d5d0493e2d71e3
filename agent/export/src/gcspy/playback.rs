//! Where one client is among the frames, and which of them it wants when.

use super::requests::Filters;
use jiff::Timestamp;
use model::Moment;
use std::time::Duration;
use store::KeptFrame;
use tokio::time::Instant;

/// A replay shortens longer gaps to this.
const LONGEST_GAP: Duration = Duration::from_secs(1);

pub struct Playback {
    pub filters: Filters,
    /// The id of the latest frame that was sent or filtered out.
    pub cursor: u64,
    pub counts: [u32; Moment::ALL.len()],
    /// Frames that the history let go before the cursor reached them.
    pub missed: u64,
    /// While paused: how many events are still to be played.
    steps: Option<u32>,
    is_paced: bool,
    /// The time of the frame at the cursor, and when the cursor got there.
    reached: Option<(Timestamp, Instant)>,
    rest_until: Instant,
    last_event: Option<Timestamp>,
    unreported_gathering_ns: u64,
}

/// Since the event before.
#[derive(Debug, PartialEq)]
pub struct Timers {
    pub elapsed_ms: u128,
    pub compensation_ms: u64,
}

impl Playback {
    pub fn new(cursor: u64, is_paced: bool) -> Self {
        Self {
            filters: Filters::default(),
            cursor,
            counts: Default::default(),
            missed: 0,
            steps: None,
            is_paced,
            reached: None,
            rest_until: Instant::now(),
            last_event: None,
            unreported_gathering_ns: 0,
        }
    }

    pub fn enabled_moments(&self) -> Vec<Moment> {
        Moment::ALL.into_iter().filter(|&it| self.filters[it as usize].is_enabled).collect()
    }

    pub fn pause(&mut self) {
        self.steps.get_or_insert(0);
    }

    pub fn restart(&mut self) {
        self.steps = None;
    }

    pub fn play_one(&mut self) {
        self.steps = self.steps.map(|steps| steps.saturating_add(1));
    }

    pub fn is_held(&self) -> bool {
        self.steps == Some(0)
    }

    /// Until when the next frame must wait, if at all. A step waits for nothing.
    pub fn due(&self, frame: &KeptFrame) -> Option<Instant> {
        let paced = (self.reached.filter(|_| self.is_paced))
            .map(|(time, reached)| reached + between(time, frame.time).min(LONGEST_GAP));
        paced.max(Some(self.rest_until)).filter(|&due| self.steps.is_none() && due > Instant::now())
    }

    /// Moves the cursor to this frame. `None` if the filters hide it.
    pub fn advance(&mut self, frame: &KeptFrame) -> Option<Timers> {
        self.missed += frame.id - self.cursor - 1;
        self.cursor = frame.id;
        self.reached = Some((frame.time, Instant::now()));
        let gathering_ns = (self.unreported_gathering_ns)
            .saturating_add(frame.probe_ns)
            .saturating_add(frame.agent_ns);
        self.unreported_gathering_ns = gathering_ns;
        let event = frame.moment as usize;
        self.counts[event] = self.counts[event].saturating_add(1);
        let filter = self.filters[event];
        if !filter.is_enabled || self.counts[event] % filter.period != 0 {
            return None;
        }
        self.steps = self.steps.map(|steps| steps.saturating_sub(1));
        self.rest_until = Instant::now() + filter.delay;
        // Most frames take less than the protocol's millisecond, so the remainder is carried.
        self.unreported_gathering_ns %= 1_000_000;
        let since = self.last_event.replace(frame.time).unwrap_or(frame.time);
        Some(Timers {
            elapsed_ms: between(since, frame.time).as_millis(),
            compensation_ms: gathering_ns / 1_000_000,
        })
    }
}

/// Zero if the clock was set back.
fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    later.duration_since(earlier).try_into().unwrap_or_default()
}
