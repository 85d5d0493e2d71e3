//! Lets a few JVMs be opened at a time: each holds its symbol tables, tens of MiB, meanwhile.

use parking_lot::{Condvar, Mutex};
use std::time::{Duration, Instant};

const AT_ONCE: usize = 3;
/// A turn that takes longer no longer counts, so that a JVM whose files hang keeps nobody waiting.
const LONGEST_TURN: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Turns {
    /// When each began, the oldest first.
    under_way: Mutex<Vec<Instant>>,
    ended: Condvar,
}

pub struct Turn<'a> {
    turns: &'a Turns,
    began: Instant,
}

impl Turns {
    pub fn take(&self) -> Turn<'_> {
        let mut under_way = self.under_way.lock();
        loop {
            under_way.retain(|began| began.elapsed() < LONGEST_TURN);
            if under_way.len() < AT_ONCE {
                let began = Instant::now();
                under_way.push(began);
                return Turn { turns: self, began };
            }
            let lapse = under_way[0] + LONGEST_TURN;
            self.ended.wait_until(&mut under_way, lapse);
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.turns.under_way.lock().retain(|&began| began != self.began);
        self.turns.ended.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_that_never_end_are_waited_for_and_then_passed() {
        let (turns, began) = (Turns::default(), Instant::now());
        let _stuck = [(); AT_ONCE].map(|()| turns.take());
        assert!(turns.take().began >= began + LONGEST_TURN);
    }
}
