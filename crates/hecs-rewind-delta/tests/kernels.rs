//! Every kernel gives the same patch, and the patch leads both ways.

use hecs_rewind_delta::{Encoder, Kernel, Patches, Threads};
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

#[test]
fn threads_make_the_patch_that_one_thread_makes() {
    let old = vec![0; 20_000_003];
    let patch = |threads: usize, changed: &[usize]| {
        let (mut kept, mut new) = (old.clone(), old.clone());
        changed.iter().for_each(|&at| new[at] = 1);
        let mut encoder = Encoder::new(Kernel::best());
        encoder.threads = Threads::for_parts_of(1);
        let pool = rayon_core::ThreadPoolBuilder::new().num_threads(threads);
        let span = pool
            .build()
            .unwrap()
            .install(|| encoder.update(&mut kept, &new));
        assert!(kept == new);
        (span, encoder.finish())
    };
    let dense: Vec<usize> = (0..old.len()).step_by(9973).collect();
    // The gaps of the last two are too long for one head, within a part and across several.
    for changed in [&dense[..], &[5, 9_999_999, 20_000_002], &[19_000_000]] {
        let alone = patch(1, changed);
        assert!(patch(2, changed) == alone && patch(7, changed) == alone);
    }
}
