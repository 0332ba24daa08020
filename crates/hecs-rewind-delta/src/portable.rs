//! The kernel for any processor, in safe Rust.

use crate::blocks::{self, Block, PatchBuffer, WORDS};

pub(crate) fn update(kept: &mut [Block], new: &[Block], first: usize, out: &mut PatchBuffer) {
    blocks::update(kept, new, first, out, differs, encode);
}

#[inline(always)]
fn differs(kept: &Block, new: &Block) -> bool {
    let pairs = kept.as_chunks::<8>().0.iter().zip(new.as_chunks::<8>().0);
    pairs.fold(0, |any, (a, b)| {
        any | (u64::from_ne_bytes(*a) ^ u64::from_ne_bytes(*b))
    }) != 0
}

/// Copies `new` over `kept`, puts the XOR of each word that differed at the front of `out`, and returns their mask.
#[inline(always)]
fn encode(kept: &mut Block, new: &Block, out: &mut [u32; WORDS]) -> u16 {
    let mut mask = 0;
    let mut count = 0;
    let pairs = kept.as_chunks::<4>().0.iter().zip(new.as_chunks::<4>().0);
    for (index, (a, b)) in pairs.enumerate() {
        let word = u32::from_ne_bytes(*a) ^ u32::from_ne_bytes(*b);
        // Every word is stored, and one that is 0 is overwritten by the next. That needs no branch.
        out[count % WORDS] = word;
        count += usize::from(word != 0);
        mask |= u16::from(word != 0) << index;
    }
    *kept = *new;
    mask
}
