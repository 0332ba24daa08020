//! Packed steps come back as patches that do the same.

use hecs_rewind_delta::{ArrayStep, Encoder, Kernel, Packer};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Packs the steps between the states of several arrays, checks them, and gives the loose and the packed size.
fn check(states: &[Vec<Vec<u8>>]) -> (usize, usize) {
    let (mut encoder, mut packer, mut loose) = (Encoder::new(Kernel::best()), Packer::default(), 0);
    for (label, pair) in (0..).zip(states.windows(2)) {
        let changed = (0..)
            .zip(pair[0].iter().zip(&pair[1]))
            .filter(|(_, (old, new))| old != new);
        let parts = changed.map(|(key, (old, new))| {
            let mut kept = old.clone();
            kept.resize(old.len().max(new.len()), 0);
            let span = encoder.update(&mut kept, new);
            (
                ArrayStep {
                    key,
                    lengths: [old.len() as u32, new.len() as u32],
                    span,
                },
                &new[..],
            )
        });
        let parts: Vec<_> = parts.collect();
        let patches = encoder.finish();
        loose += patches.heap_bytes();
        packer.push(label % 2 * u32::MAX, &patches, &parts);
    }
    let packed = packer.finish();
    let (mut arrays, mut steps) = (states[0].clone(), 0);
    for (label, patches, parts) in packed.unpack() {
        assert_eq!(label, steps % 2 * u32::MAX);
        for ArrayStep {
            key,
            lengths: [before, after],
            span,
        } in parts
        {
            let array = &mut arrays[key as usize];
            assert_eq!(array.len(), before as usize);
            array.resize(before.max(after) as usize, 0);
            patches.apply(span, array);
            array.truncate(after as usize);
        }
        steps += 1;
        assert!(arrays == states[steps as usize], "step {steps}");
    }
    assert_eq!(steps as usize, states.len() - 1);
    (loose, packed.heap_bytes())
}

/// Words at the edges of what floats and integers can be.
fn awkward() -> impl Strategy<Value = u32> {
    let floats = [
        0.0,
        -0.0,
        1.0,
        f32::NAN,
        f32::INFINITY,
        f32::MAX,
        f32::MIN,
        f32::MIN_POSITIVE,
        1e29,
        -2.6e-29,
    ];
    prop_oneof![
        any::<u32>(),
        0..4_u32,
        Just(u32::MAX),
        prop::sample::select(floats.map(f32::to_bits).to_vec())
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_steps_survive(steps in vec(vec((0..3_usize, 0..6_u8, 0..40_usize, awkward()), 0..12), 0..40)) {
        let mut states = vec![vec![vec![7; 10], vec![0; 160], Vec::new()]];
        for edits in steps {
            let mut arrays = states[states.len() - 1].clone();
            for (array, kind, at, value) in edits {
                let words = arrays[array].as_chunks_mut::<4>().0.iter_mut();
                match kind {
                    0 => arrays[array].resize(at * 5, value as u8),
                    1 | 2 => words.skip(at % 4).take(2).for_each(|word| *word = value.to_ne_bytes()),
                    3 => words.skip(at).for_each(|it| *it = u32::from_ne_bytes(*it).wrapping_add(value).to_ne_bytes()),
                    _ => words.for_each(|it| *it = (f32::from_ne_bytes(*it) + f32::from_bits(value)).to_ne_bytes()),
                }
            }
            states.push(arrays);
        }
        check(&states);
    }
}

#[test]
fn steady_motion_falling_and_counting_cost_a_few_bits_a_word() {
    let state = |step: u32| {
        let time = step as f32 / 60.0;
        let words = (0..100).flat_map(|body| {
            let [drift, fall] = [
                body as f32 - 0.37 * time,
                90.0 + body as f32 - 4.905 * time * time,
            ];
            [drift.to_bits(), fall.to_bits(), body + 3 * step, body]
        });
        vec![words.flat_map(u32::to_ne_bytes).collect()]
    };
    let (loose, packed) = check(&(0..256).map(state).collect::<Vec<_>>());
    assert!(
        8 * packed < 4 * 300 * 255 && 8 * packed < loose,
        "{packed} of {loose}"
    );
}

#[test]
fn words_megabytes_apart_survive() {
    let mut states = vec![vec![vec![0; 9_000_003]]; 2];
    for at in [5, 64 * 65_535, 9_000_002] {
        states[1][0][at] = 1;
    }
    assert!(check(&states).1 < 100);
}
