//! Seeded property tests of how the kernel reads a filled buffer, on made-up objects.

use crate::sampler::rng;
use agent_ebpf::{
    shape::{ClassBits, MAX_SIZE, MAX_STEPS, Shape, ShapeLayout},
    stretch::{MAX_OBJECTS, MAX_RUNS, Reach, Stretch},
    weigh::Filled,
};
use proptest::{
    prelude::*,
    test_runner::{RngSeed, TestRng},
};

const ARRAYS: u64 = 16;
const BUFFER: u64 = 128;

/// One class of `long[]`, and then a buffer of such arrays, full of words that look like marks.
fn buffer_of(lengths: &[u64], rng: &mut TestRng) -> (ShapeLayout, Vec<u8>) {
    let mut words = vec![0; BUFFER as usize / 8];
    words[2..4].copy_from_slice(&[0xc010_0003, 0xfeed]);
    for &length in lengths {
        words.extend([1, ARRAYS | length << 32]);
        let decoy = rng.random_range(0..=length);
        words
            .extend((0..length).map(|at| if at == decoy { 1 } else { rng.random::<u64>() | 0x42 }));
    }
    words.resize(words.len() + 16, 0);
    let class = ClassBits { offset: 8, mask: u32::MAX.into(), ..ClassBits::default() };
    let layout = ShapeLayout {
        class,
        fixed_mark_bits: 0x7b,
        array_length: 12,
        alignment: 8,
        layout_helper: 0,
        first_ancestor: 8,
        buffer_top: 0,
    };
    (layout, bytemuck::cast_slice(&words).to_vec())
}

fn sizes(lengths: &[u64]) -> impl Iterator<Item = u64> + Clone {
    lengths.iter().map(|length| 16 + 8 * length)
}

/// The runs of a stretch, each as its shape and bytes, and the stretch after them.
fn read(
    (vm, memory): &(ShapeLayout, Vec<u8>),
    buffer_bytes: u64,
    offset: u64,
    length: u64,
) -> (Vec<(Shape, u64)>, Stretch) {
    let memory = &memory[..];
    let mut hunt = vm.hunt(&memory, BUFFER, ARRAYS, offset).unwrap();
    (0..MAX_STEPS).try_for_each(|_| hunt.step(vm, &memory, &mut [0; 16]));
    let filled = Filled { start: BUFFER, first_class: ARRAYS, bytes: buffer_bytes };
    let mut stretch = Stretch::new(&filled, offset, length, &hunt);
    let runs = (0..MAX_RUNS).map(|_| (stretch.shape, stretch.run(vm, &memory)));
    (runs.take_while(|run| run.1 > 0).collect(), stretch)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn each_byte_of_a_buffer_leads_to_its_own_array(lengths in prop::collection::vec(0..2000u64, 1..9), seed: u8) {
        let (vm, memory) = buffer_of(&lengths, &mut rng(seed));
        let (memory, mut start) = (&memory[..], 0);
        for size in lengths.iter().map(|length| 16 + 8 * length) {
            for offset in (start..start + size).step_by(61) {
                let mut hunt = vm.hunt(&memory, BUFFER, ARRAYS, offset).unwrap();
                prop_assert!((0..MAX_STEPS).any(|_| hunt.step(&vm, &memory, &mut [0; 16]).is_none()));
                prop_assert_eq!(hunt.found, Shape { class: ARRAYS, size });
            }
            let top = BUFFER + start + size;
            let newest = (BUFFER..top).filter_map(|at| Some((at, vm.newest(&memory, at, top)?)));
            prop_assert_eq!(Vec::from_iter(newest), [(BUFFER + start, Shape { class: ARRAYS, size })]);
            start += size;
        }
    }

    /// So every byte of the buffer has the same chance.
    #[test]
    fn a_stretch_tells_the_truth_of_its_first_bytes_and_draws_from_the_others(
        lengths in prop::collection::vec(prop_oneof![8 => Just(6u64), 1 => 0..40u64], 1..60),
        part in 0.0..1.0,
        seed: u8,
    ) {
        let buffer = buffer_of(&lengths, &mut rng(seed));
        let shapes = sizes(&lengths).map(|size| Shape { class: ARRAYS, size });
        let truth = Vec::from_iter(shapes.flat_map(|it| vec![it.rounded(); it.size as usize]));
        let bytes = truth.len() as u64;
        let length = 1 + (part * bytes as f64) as u64;
        for offset in (0..bytes).step_by(7) {
            let (runs, stretch) = read(&buffer, bytes, offset, length);
            let mut places = (offset..offset + length).map(|at| at % bytes);
            for shape in runs.iter().flat_map(|&(shape, bytes)| vec![shape; bytes as usize]) {
                prop_assert_eq!(shape.rounded(), truth[places.next().unwrap() as usize]);
            }
            prop_assert!(places.eq((0..stretch.left).map(|lot| stretch.draw(lot as u32))));
        }
    }
}

#[test]
fn a_byte_far_into_an_array_is_of_a_large_object_and_a_reused_buffer_gives_none() {
    let (vm, memory) = buffer_of(&[MAX_SIZE], &mut rng(1));
    let mut hunt = vm.hunt(&&memory[..], BUFFER, ARRAYS, 3 * MAX_SIZE).unwrap();
    assert!((0..MAX_STEPS).any(|_| hunt.step(&vm, &&memory[..], &mut [0; 16]).is_none()));
    assert_eq!(hunt.found, Shape::LARGE);
    assert!(vm.hunt(&&memory[..], BUFFER, ARRAYS + 8, 0).is_none());
}

#[test]
fn a_stretch_ends_where_the_next_header_is_unknown_or_overwritten() {
    let large = buffer_of(&[MAX_SIZE, 1], &mut rng(1));
    let (runs, stretch) = read(&large, 8 * MAX_SIZE + 40, 3 * MAX_SIZE, 1000);
    assert_eq!((runs, stretch.left), (vec![(Shape::LARGE, 1)], 999));

    let mut small = buffer_of(&[6; 4], &mut rng(1));
    small.1[BUFFER as usize + 2 * 64 + 8] += 8;
    let (runs, stretch) = read(&small, 4 * 64, 10, 200);
    assert_eq!((runs, stretch.left), (vec![(Shape { class: ARRAYS, size: 64 }, 118)], 82));
}

#[test]
fn stretches_grow_among_like_objects_and_seldom_begin_among_unlike_ones() {
    let lengths_of_stretches = |lengths: &[u64]| {
        let (mut rng, mut reach) = (rng(1), Reach::default());
        let (buffer, bytes) = (buffer_of(lengths, &mut rng), sizes(lengths).sum());
        let all = (0..2000).map(|_| {
            reach.note(&read(&buffer, bytes, rng.random_range(0..bytes), reach.bytes()).1);
            reach.bytes()
        });
        Vec::from_iter(all.skip(1000))
    };
    let mean = lengths_of_stretches(&[126; 100]).iter().sum::<u64>() / 1000;
    assert!((MAX_OBJECTS * 3 / 4..MAX_OBJECTS).contains(&(mean / 1024)), "{mean}");
    let unlike = lengths_of_stretches(&[0, 1, 2].repeat(100));
    assert!(unlike.iter().filter(|&&bytes| bytes > 1).count() < 120, "{unlike:?}");
}
