//! The kernel for 64-bit ARM, where every processor has NEON.

use std::arch::aarch64::*;

use crate::blocks::{self, Block, PatchBuffer};
use crate::quarters::SET_WORDS_FIRST;

pub(crate) fn update(kept: &mut [Block], new: &[Block], first: usize, out: &mut PatchBuffer) {
    // SAFETY: this module is built only for targets that have NEON.
    unsafe { update_128(kept, new, first, out) }
}

#[inline]
#[target_feature(enable = "neon")]
fn load(bytes: &[u8; 16]) -> uint8x16_t {
    // SAFETY: they are sixteen readable bytes, and the load needs no alignment.
    unsafe { vld1q_u8(bytes.as_ptr()) }
}

#[inline]
#[target_feature(enable = "neon")]
fn xor_quarters(a: &Block, b: &Block) -> [uint8x16_t; 4] {
    let (a, b) = (a.as_chunks().0, b.as_chunks().0);
    std::array::from_fn(|at| veorq_u8(load(&a[at]), load(&b[at])))
}

#[target_feature(enable = "neon")]
fn update_128(kept: &mut [Block], new: &[Block], first: usize, out: &mut PatchBuffer) {
    let differs = |kept: &Block, new: &Block| {
        let [a, b, c, d] = xor_quarters(kept, new);
        let any = vorrq_u8(vorrq_u8(a, b), vorrq_u8(c, d));
        vmaxvq_u32(vreinterpretq_u32_u8(any)) != 0
    };
    // NEON cannot gather a bit from each lane. So each lane is given its own bit, and they are added up.
    let lane_bits = vreinterpretq_u32_u8(load(&[1, 0, 0, 0, 2, 0, 0, 0, 4, 0, 0, 0, 8, 0, 0, 0]));
    blocks::update(kept, new, first, out, differs, |kept, new, words| {
        let mut mask = 0;
        let mut count = 0;
        for (quarter, xor) in xor_quarters(kept, new).into_iter().enumerate() {
            let as_words = vreinterpretq_u32_u8(xor);
            let lanes = vaddvq_u32(vandq_u32(vtstq_u32(as_words, as_words), lane_bits));
            // The shuffle moves the words that differ to the front. What follows them is overwritten or ignored.
            let packed = vqtbl1q_u8(xor, load(&SET_WORDS_FIRST[lanes as usize % 16]));
            let target = &mut words[count..count + 4];
            // SAFETY: `target` is four writable words.
            unsafe { vst1q_u32(target.as_mut_ptr(), vreinterpretq_u32_u8(packed)) };
            count += lanes.count_ones() as usize;
            mask |= (lanes as u16) << (4 * quarter);
        }
        *kept = *new;
        mask
    });
}

#[inline(always)]
pub(crate) fn prefetch(address: usize) {
    // SAFETY: a prefetch neither reads nor faults, and changes no register.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nomem, nostack, preserves_flags))
    }
}
