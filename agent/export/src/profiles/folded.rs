//! Folded stacks: a line for each stack, from the outermost frame in, and then its weight.

use model::{Frame, Mark, Stack};
use std::{
    cmp::{Ordering, Reverse},
    fmt::Write as _,
    io::{self, Write},
    sync::Arc,
};
use store::{CallStacks, StackTotal};

/// Holds one line at a time. With `max_bytes`, only the heaviest stacks that fit are written.
pub fn write(stacks: &CallStacks, max_bytes: Option<usize>, out: &mut dyn Write) -> io::Result<()> {
    let mut lines = distinct(stacks.totals());
    if let Some(room) = max_bytes {
        lines = heaviest(lines, room);
    }
    lines.iter().try_for_each(|total| out.write_all(line(total).as_bytes()))
}

/// Stacks can differ in what is not shown, such as a bytecode index. In order, they also pack well.
fn distinct(mut totals: Vec<StackTotal>) -> Vec<StackTotal> {
    totals.sort_unstable_by(as_shown);
    totals.dedup_by(|next, kept| {
        let is_same = as_shown(next, kept).is_eq();
        if is_same {
            kept.weight = kept.weight.saturating_add(next.weight);
        }
        is_same
    });
    totals
}

fn as_shown(left: &StackTotal, right: &StackTotal) -> Ordering {
    fn shown(frame: &Frame) -> (&str, &str, Option<u16>) {
        (&frame.method.class, &frame.method.name, frame.line)
    }
    let (ours, theirs) = (&left.stack.frames, &right.stack.frames);
    (ours.iter().rev().zip(theirs.iter().rev()))
        .filter(|(ours, theirs)| !Arc::ptr_eq(ours, theirs))
        .map(|(ours, theirs)| shown(ours).cmp(&shown(theirs)))
        .find(|order| order.is_ne())
        .unwrap_or_else(|| (ours.len(), &left.class).cmp(&(theirs.len(), &right.class)))
}

/// The weight of the stacks that do not fit goes to `[other]`, which is written even if it does not.
fn heaviest(totals: Vec<StackTotal>, room: usize) -> Vec<StackTotal> {
    let mut sized = Vec::from_iter(totals.into_iter().map(|total| (line(&total).len(), total)));
    if sized.iter().map(|(bytes, _)| bytes).sum::<usize>() > room {
        let other = |weight| {
            let stack = Stack::new(vec![Mark::Other.frame()]);
            StackTotal { stack, class: None, weight, count: 0.0 }
        };
        let whole = sized.iter().fold(0u64, |sum, (_, total)| sum.saturating_add(total.weight));
        let mut room = room.saturating_sub(line(&other(whole)).len());
        sized.sort_by_key(|(_, total)| Reverse(total.weight));
        for (bytes, total) in &mut sized {
            match room.checked_sub(*bytes) {
                Some(left) => room = left,
                None => *total = other(total.weight),
            }
        }
    }
    distinct(sized.into_iter().map(|(_, total)| total).collect())
}

fn line(total: &StackTotal) -> String {
    let mut line = String::new();
    let mut add = |name: &dyn std::fmt::Display| {
        let start = line.len();
        // A String takes any write.
        let _ = write!(line, "{name}");
        if line[start..].contains(';') {
            let name = line.split_off(start);
            line += &name.replace(';', ":");
        }
        line.push(';');
    };
    total.stack.frames.iter().rev().for_each(|frame| add(frame));
    total.class.iter().for_each(|class| add(class));
    line.pop();
    line + &format!(" {}\n", total.weight)
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::Method;
    use proptest::prelude::*;

    /// Each stack is its methods' one-letter names, the outermost first. None shares a frame.
    fn folded<S: AsRef<str>>(stacks: &[(S, u64)], max_bytes: Option<usize>) -> String {
        let mut all = CallStacks::default();
        for (index, (names, weight)) in (0..).zip(stacks) {
            let frames = names.as_ref().chars().rev().map(|name| {
                let method =
                    Method::new("C".into(), name.to_string().into(), "".into(), None, false);
                Arc::new(Frame::new(method.into(), Some(index), None))
            });
            let stack = Stack::new(frames.collect());
            all.add(StackTotal { stack, class: None, weight: *weight, count: 1.0 });
        }
        let mut text = Vec::new();
        write(&all, max_bytes, &mut text).unwrap();
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn stacks_that_read_alike_are_one_line_and_those_that_do_not_fit_keep_their_weight() {
        let stacks = [("ab", 5), ("a;", 30), ("e", 2), ("a;", 40), ("fghij", 9)];
        let whole = "C.a;C.: 70\nC.a;C.b 5\nC.e 2\nC.f;C.g;C.h;C.i;C.j 9\n";
        assert_eq!(folded(&stacks, None), whole);
        assert_eq!(folded(&stacks, Some(whole.len())), whole);
        assert_eq!(folded(&stacks, Some(32)), "[other] 11\nC.a;C.: 70\nC.a;C.b 5\n");
        assert_eq!(folded(&stacks, Some(0)), "[other] 86\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_room_is_kept_to_and_no_weight_is_lost(
            stacks in prop::collection::vec(("[ab]{1,5}", 1..1000u64), 0..30),
            room in 14..400usize,
        ) {
            let text = folded(&stacks, Some(room));
            let weights = text.lines().map(|it| it.rsplit(' ').next().unwrap().parse::<u64>());
            prop_assert!(text.len() <= room);
            prop_assert_eq!(
                weights.map(Result::unwrap).sum::<u64>(),
                stacks.iter().map(|it| it.1).sum::<u64>()
            );
        }
    }
}
