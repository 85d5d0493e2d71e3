//! The parser of a client's commands, on any bytes and in any pieces.

use super::client::{PLAY_ONE, commands, filters};
use export::gcspy::requests::{self, Request};
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

fn parse(bytes: &[u8], piece: usize) -> anyhow::Result<Vec<Request>> {
    let (mut received, mut all) = (Vec::new(), Vec::new());
    for piece in bytes.chunks(piece) {
        received.extend(piece);
        while let Some(message) = requests::take_message(&mut received)? {
            all.extend(requests::commands(&message)?);
        }
    }
    Ok(all)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn commands_survive_any_split_and_damage_causes_no_panic(
        sent in prop::array::uniform3((any::<bool>(), 0..=i32::MAX, any::<bool>(), 1..=i32::MAX)),
        piece in 1..80usize,
        (place, damage) in any::<(Index, u8)>(),
    ) {
        let mut bytes = [commands(&filters(&sent)), commands(&[PLAY_ONE])].concat();
        let parsed = parse(&bytes, piece).unwrap();
        let [Request::Filters(got), Request::PlayOne] = &parsed[..] else { panic!("{parsed:?}") };
        let got = got.map(|it| {
            (it.is_enabled, it.delay.as_millis() as i32, it.pauses, it.period.get() as i32)
        });
        prop_assert_eq!(got, sent);
        *place.get_mut(&mut bytes) = damage;
        prop_assert_eq!(parse(&bytes, piece).ok(), parse(&bytes, bytes.len()).ok());
    }
}
