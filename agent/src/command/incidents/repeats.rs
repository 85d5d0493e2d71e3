//! Keeps a program that fails again and again from pushing all other incidents out.

use model::{Vm, text::Name};
use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

/// Of one cause in one program.
pub const MOST_AN_HOUR: usize = 3;
const HOUR: Duration = Duration::from_secs(3600);
const REMEMBERED: usize = 4096;

/// What stays the same when a program is restarted, and the cause.
type Trouble = ([Option<Name>; 3], String);

/// What was saved in the last hour, the oldest first.
#[derive(Default)]
pub struct Repeats(VecDeque<(Instant, Trouble)>);

fn trouble(vm: &Vm, cause: &str) -> Trouble {
    ([&vm.main, &vm.labels.namespace, &vm.labels.pod].map(Clone::clone), cause.into())
}

impl Repeats {
    pub fn is_stale(&mut self, vm: &Vm, cause: &str, now: Instant) -> bool {
        self.0.retain(|&(time, _)| now.duration_since(time) < HOUR);
        let trouble = trouble(vm, cause);
        self.0.iter().filter(|it| it.1 == trouble).count() >= MOST_AN_HOUR
    }

    pub fn add(&mut self, vm: &Vm, cause: &str, now: Instant) {
        self.0.drain(..self.0.len().saturating_sub(REMEMBERED - 1));
        self.0.push_back((now, trouble(vm, cause)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trouble_is_stale_for_an_hour_and_only_in_its_own_program() {
        let [shop, bank] = ["Shop", "Bank"].map(|it| Vm { main: Some(it.into()), ..Vm::default() });
        let (mut repeats, now) = (Repeats::default(), Instant::now());
        for _ in 0..MOST_AN_HOUR {
            assert!(!repeats.is_stale(&shop, "crashed", now));
            repeats.add(&shop, "crashed", now);
        }
        assert!(repeats.is_stale(&shop, "crashed", now + HOUR / 2));
        assert!(
            !repeats.is_stale(&shop, "killed", now) && !repeats.is_stale(&bank, "crashed", now)
        );
        assert!(!repeats.is_stale(&shop, "crashed", now + HOUR));
    }
}
