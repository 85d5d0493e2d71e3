//! Which local variables of an interpreted frame hold references.
//!
//! A variable does if every way to this bytecode has last stored one in it. The collector neither
//! follows nor updates any other, such as that of a loop which has ended, so its word is stale.

/// The variables after these are taken to hold references.
pub const TRACKED: u64 = 128;

const WIDE: u8 = 196;

/// A bit for each variable. `None` if only an exception leads to `goal`, or the code is malformed.
pub fn references(code: &[u8], parameters: u16, goal: usize) -> Option<u128> {
    let mut states = vec![None::<u128>; code.len()];
    let mut waiting = vec![(0, !u128::MAX.unbounded_shl(parameters.into()))];
    // A state only ever loses bits, but hostile code could make that slow.
    let mut patience = 16 * code.len();
    while let Some((at, arriving)) = waiting.pop() {
        patience = patience.checked_sub(1)?;
        let known = states.get_mut(at)?;
        let state = known.map_or(arriving, |known| known & arriving);
        if known.replace(state) != Some(state) {
            let after = stored(&code[at..], state)?;
            let next = successors(code, at)?;
            patience = patience.checked_sub(next.len().saturating_sub(2))?;
            waiting.extend(next.into_iter().map(|next| (next, after)));
        }
    }
    *states.get(goal)?
}

fn stored(code: &[u8], state: u128) -> Option<u128> {
    // The types come in the order int, long, float, double, reference.
    let (kind, variable) = match *code {
        [store @ 54..=58, variable, ..] => (store - 54, variable.into()),
        [store @ 59..=78, ..] => ((store - 59) / 4, ((store - 59) % 4).into()),
        [WIDE, store @ 54..=58, high, low, ..] => {
            (store - 54, u16::from_be_bytes([high, low]).into())
        }
        _ => return Some(state),
    };
    let bits = if matches!(kind, 1 | 3) { 3u128 } else { 1 }.unbounded_shl(variable);
    Some(if kind == 4 { state | bits } else { state & !bits })
}

/// With the bytecodes from 203 on, into which the interpreter rewrites others.
fn successors(code: &[u8], at: usize) -> Option<Vec<usize>> {
    let int = |at: usize| Some(i32::from_be_bytes(*code.get(at..)?.first_chunk()?));
    let far = |place: usize| at.checked_add_signed(int(place)? as isize);
    let near =
        || at.checked_add_signed(i16::from_be_bytes(*code.get(at + 1..)?.first_chunk()?).into());
    let table = (at + 1).next_multiple_of(4);
    let cases = |count: i32, stride: usize| -> Option<Vec<usize>> {
        let places = (0..usize::try_from(count).ok()?).map(|case| table + 12 + stride * case);
        places.chain([table]).map(far).collect()
    };
    let length = match code[at] {
        153..=166 | 168 | 198 | 199 => return Some(vec![at + 3, near()?]),
        167 => return Some(vec![near()?]),
        200 => return Some(vec![far(at + 1)?]),
        201 => return Some(vec![at + 5, far(at + 1)?]),
        170 => return cases(int(table + 8)?.checked_sub(int(table + 4)?)?.checked_add(1)?, 4),
        171 | 228 | 229 => return cases(int(table + 4)?, 8),
        169 | 172..=177 | 191 | 232 => return Some(Vec::new()),
        // A debugger's breakpoint hides what it stands for.
        202 | 238.. => return None,
        WIDE if *code.get(at + 1)? == 132 => 6,
        WIDE | 197 => 4,
        185 | 186 => 5,
        16 | 18 | 21..=25 | 54..=58 | 188 | 224..=226 | 230 | 237 => 2,
        17
        | 19
        | 20
        | 132
        | 178..=184
        | 187
        | 189
        | 192
        | 193
        | 203..=219
        | 227
        | 231
        | 233..=235 => 3,
        _ => 1,
    };
    Some(vec![at + length])
}

#[cfg(test)]
mod tests {
    use super::references;
    use proptest::{prelude::*, test_runner::RngSeed};

    #[test]
    fn a_variable_of_a_loop_is_dead_after_it() {
        // astore_1; while (iload_0) { astore_2 }; return
        let code = [76, 26, 153, 0, 7, 77, 167, 0xff, 0xfb, 177];
        assert_eq!([6, 9].map(|goal| references(&code, 1, goal)), [Some(0b111), Some(0b011)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn at_the_start_of_any_code_only_parameters_are_references(code in prop::collection::vec(any::<u8>(), 0..64)) {
            prop_assert!(references(&code, 2, 0).is_none_or(|bits| bits <= 0b11));
        }
    }
}
