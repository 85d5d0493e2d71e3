//! Tells when a full collection is only marking.
//!
//! A JVM with a full heap goes from one full collection to the next, with breaks too short to read
//! anything in. But each begins by marking, which moves nothing and takes longer than a trace.

use super::motion::Reading;
use std::time::{Duration, Instant};

/// Looks that are closer than this cannot have a whole full collection between them.
pub const WATCHFUL: Duration = Duration::from_millis(10);
/// Where the VM does not say: marking takes more than this part of any full collection.
const LEAST_PART: u32 = 4;

pub struct Marking {
    last: (Instant, Reading),
    /// When the full collection that is under way began, at the earliest.
    began: Option<Instant>,
    /// How many have been seen to end, and the shortest of them.
    seen: (u32, Duration),
}

#[derive(Debug, PartialEq)]
pub enum Window {
    Closed,
    /// For as long as the signs hold.
    Open,
    Until(Instant),
}

impl Marking {
    pub fn new(first: Reading) -> Self {
        Self { last: (Instant::now(), first), began: None, seen: (0, Duration::MAX) }
    }

    /// Has to be told of every look. `is_flagged` says that the VM's flag for marking is known.
    pub fn window(&mut self, time: Instant, now: Reading, is_flagged: bool) -> Window {
        let (then, before) = std::mem::replace(&mut self.last, (time, now));
        let collections = now.collections.wrapping_sub(before.collections);
        let full = now.full_collections.wrapping_sub(before.full_collections);
        if let Some(began) = self.began.take_if(|_| !now.is_stopped || collections > 0 || full > 0)
        {
            self.seen = (self.seen.0 + 1, self.seen.1.min(time - began));
        }
        // A young collection, which sets the flag too, may have begun since the full one.
        if now.is_stopped
            && full > 0
            && (time - then < WATCHFUL || full == collections && !before.is_stopped)
        {
            self.began = Some(then);
        }
        match self.began {
            _ if !now.is_stopped => Window::Open,
            Some(_) if is_flagged && now.is_marking() => Window::Open,
            Some(began)
                if !is_flagged && self.seen.0 >= 2 && time < began + self.seen.1 / LEAST_PART =>
            {
                Window::Until(began + self.seen.1 / LEAST_PART)
            }
            _ => Window::Closed,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Window::*, *};

    /// Each look has its millisecond, both counts, and whether the VM is stopped and marking.
    fn windows(
        is_flagged: bool,
        start: Instant,
        looks: &[(u64, u32, u32, bool, bool)],
    ) -> Vec<Window> {
        let mut marking =
            Marking { last: (start, Reading::default()), ..Marking::new(Reading::default()) };
        let windows = looks.iter().map(|&(ms, collections, full_collections, is_stopped, flag)| {
            let reading =
                Reading { is_stopped, collections, full_collections, own: [flag.into(); 2] };
            marking.window(start + Duration::from_millis(ms), reading, is_flagged)
        });
        windows.collect()
    }

    #[test]
    fn only_the_marking_of_a_full_collection_is_open() {
        let looks = [
            (1, 1, 0, true, true),
            (2, 2, 1, true, true),
            (50, 2, 1, true, false),
            (300, 4, 2, true, true),
            (301, 4, 2, false, false),
        ];
        assert_eq!(windows(true, Instant::now(), &looks), [Closed, Open, Closed, Closed, Open]);
    }

    #[test]
    fn without_the_flag_it_is_a_part_of_the_shortest_collection() {
        let looks = [
            (1, 1, 1, true, false),
            (80, 1, 1, false, false),
            (81, 2, 2, true, false),
            (200, 2, 2, false, false),
            (201, 3, 3, true, false),
            (221, 3, 3, true, false),
        ];
        let start = Instant::now();
        let until = Until(start + Duration::from_millis(220));
        assert_eq!(windows(false, start, &looks), [Closed, Open, Closed, Open, until, Closed]);
    }
}
