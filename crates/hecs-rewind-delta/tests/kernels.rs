//! Every kernel gives the same patch, and the patch leads both ways.

use hecs_rewind_delta::{Encoder, Kernel, Patches};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn check(old: &[u8], new: &[u8]) -> Patches {
    let mut extended = new.to_vec();
    extended.resize(old.len(), 0);
    let mut results: Vec<Patches> = Kernel::available()
        .map(|kernel| {
            let mut encoder = Encoder::new(kernel);
            encoder.update(&mut [1; 70], &[2; 70]);
            let mut kept = old.to_vec();
            let span = encoder.update(&mut kept, new);
            let patches = encoder.finish();
            assert!(kept == extended, "{} updates", kernel.name());
            assert_eq!(span.is_empty(), old == extended);
            patches.apply(span, &mut kept);
            assert!(kept == old, "{} goes back", kernel.name());
            patches.apply(span, &mut kept);
            assert!(kept == extended, "{} goes forward", kernel.name());
            patches
        })
        .collect();
    let portable = results.pop().unwrap();
    assert!(results.iter().all(|patches| *patches == portable));
    portable
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn kernels_agree_on_scattered_edits(
        old in vec(any::<u8>(), 1..10_000),
        edits in vec((any::<usize>(), 1..200usize, any::<u8>()), 0..40),
        cut in prop_oneof![Just(0), 0..300usize],
        offset in 0..64usize,
    ) {
        let mut new = old.clone();
        for (at, len, value) in edits {
            new.iter_mut().skip(at % old.len()).take(len).step_by(1 + len % 11).for_each(|byte| *byte = value);
        }
        let offset = offset.min(old.len());
        check(&old[offset..], &new[offset..old.len().saturating_sub(cut).max(offset)]);
    }
}

#[test]
fn every_mask_of_a_block_is_packed_alike() {
    let word = |mask: u32, lane: u32| ((mask >> lane & 1) * (lane + 1)).to_le_bytes();
    let new = (0..16 << 16)
        .map(|at| word(at / 16, at % 16))
        .collect::<Vec<_>>()
        .into_flattened();
    check(&vec![0; new.len()], &new);
}

#[test]
fn changes_megabytes_apart_cost_a_few_words() {
    let old = vec![0; 13_000_003];
    let mut new = old.clone();
    for at in [5, 64 * 65_535, 13_000_002] {
        new[at] = 1;
    }
    assert!(check(&old, &new).heap_bytes() < check(&[], &[]).heap_bytes() + 50);
}
