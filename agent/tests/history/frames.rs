//! Which frames of the heap outlast the others.

use super::made_up::*;
use model::{Moment, What};
use store::Observatory;

#[test]
fn the_longest_pauses_keep_both_frames_whichever_is_told_of_first() {
    let mut dice = Dice(1);
    let mut noise = |_| dice.below(MIB) as u32;
    let events = Vec::from_iter((0..600).flat_map(|second| {
        let time = second as f64;
        let length_ns = if second == 3 || second == 9 { 400_000_000 } else { 2_000_000 + second };
        let mut events = [
            pause(time, length_ns, MIB),
            heap(time + 0.001, Moment::BeforeCollection, &mut noise),
            heap(time + length_ns as f64 / 1e9, Moment::AfterCollection, &mut noise),
            heap(time + 0.5, Moment::Timer, &mut noise),
        ];
        if second == 9 {
            events[..3].rotate_left(1);
        }
        events
    }));
    let history = history(Observatory::default(), events.clone());
    let frames = history.frames();
    assert!(frames.first_recent().unwrap().time > at(300.0));
    let early = frames.after(0).take_while(|it| it.time < at(100.0));
    let early = Vec::from_iter(early.map(|it| it.unpack()));
    assert_eq!(Vec::from_iter(early.iter().map(|it| it.id)), [10, 11, 28, 29]);
    for frame in early {
        let is_sent = |it: &model::Event| match &it.what {
            What::Heap(sent) => {
                it.time == frame.time && sent.spaces[0].tiles == frame.spaces[0].tiles
            }
            _ => false,
        };
        assert!(events.iter().any(is_sent));
    }
    assert!(frames.of_longest(4).all(|it| it.time < at(10.0)));
}
