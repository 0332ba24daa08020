//! No kernel reaches outside the arrays that it is given. `.ci/memory` runs this under tools that would see it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use hecs_rewind_delta::{ArrayStep, Encoder, Kernel, Packer};

/// Holds `bytes` from `offset` on, and ends where they do, so that a byte too far is outside the allocation.
fn placed(offset: usize, bytes: impl Iterator<Item = u8>) -> Box<[u8]> {
    std::iter::repeat_n(0xaa, offset).chain(bytes).collect()
}

fn round_trip(
    encoder: &mut Encoder,
    offset: usize,
    len: usize,
    new_len: usize,
    first_change: usize,
) {
    let old = placed(offset, (0..len).map(|at| at as u8 | 1));
    let new = placed(
        63 - offset,
        (0..new_len).map(|at| if at < first_change { at as u8 | 1 } else { 2 }),
    );
    let (mut kept, new) = (old.clone(), &new[63 - offset..]);
    let span = encoder.update(&mut kept[offset..], new);
    assert!(
        kept[offset..][..new_len] == *new && kept[offset + new_len..].iter().all(|byte| *byte == 0)
    );
    encoder.finish().apply(span, &mut kept[offset..]);
    assert!(kept == old);
}

#[test]
fn every_length_and_start_stays_in_bounds() {
    for kernel in Kernel::available() {
        println!("kernel {}", kernel.name());
        let mut encoder = Encoder::new(kernel);
        // Up to three blocks, and around a group of 64.
        for len in (0..=200).chain(4030..=4162) {
            for offset in if len <= 200 {
                0..64
            } else {
                len % 64..len % 64 + 1
            } {
                round_trip(&mut encoder, offset, len, len, 0);
                round_trip(
                    &mut encoder,
                    offset,
                    len,
                    len,
                    len.saturating_sub(offset + 1),
                );
                round_trip(
                    &mut encoder,
                    offset,
                    len,
                    len.saturating_sub(offset + 1),
                    len,
                );
            }
        }
    }
}

#[test]
fn wrong_arguments_at_worst_panic() {
    let mut panics = 0;
    let mut attempt = |call: &mut dyn FnMut()| {
        panics += usize::from(catch_unwind(AssertUnwindSafe(call)).is_err())
    };
    for kernel in Kernel::available() {
        let mut encoder = Encoder::new(kernel);
        attempt(&mut || _ = encoder.update(&mut [0; 63], &[1; 64]));
        // The last is long enough for the look-ahead to point past a short array.
        let made = [(1, 1), (65, 1), (200, 70), (4200, 1)].map(|(len, step)| {
            let new: Vec<u8> = (0..len).map(|at| u8::from(at % step == 0)).collect();
            let spans = [(); 2].map(|()| encoder.update(&mut vec![0; len], &new));
            (spans, encoder.finish())
        });
        for (span, (_, patches)) in made
            .iter()
            .flat_map(|it| it.0)
            .flat_map(|span| made.iter().map(move |it| (span, it)))
        {
            attempt(&mut || _ = patches.bytes_of(span));
            for len in [0, 63, 64, 4200] {
                let mut bytes = placed(0, (0..len).map(|_| 0));
                attempt(&mut || patches.apply(span, &mut bytes));
                attempt(&mut || {
                    let (mut packer, part) = (
                        Packer::default(),
                        ArrayStep {
                            key: 0,
                            lengths: [u32::MAX, 0],
                            span,
                        },
                    );
                    packer.push(0, patches, &[(part, &bytes), (part, &[])]);
                    for (_, patches, parts) in packer.finish().unpack() {
                        parts
                            .iter()
                            .for_each(|part| patches.apply(part.span, &mut bytes));
                    }
                });
            }
        }
    }
    assert!(panics > 0);
}
