//! The kernel for WebAssembly. A module cannot ask for vectors while it runs, so the build must turn `simd128` on.

use std::arch::wasm32::*;

use crate::blocks::{self, Block, PatchBuffer};
use crate::quarters::SET_WORDS_FIRST;

#[inline(always)]
fn load(bytes: &[u8; 16]) -> v128 {
    // SAFETY: they are sixteen readable bytes, and the load needs no alignment.
    unsafe { v128_load(bytes.as_ptr().cast()) }
}

#[inline(always)]
fn xor_quarters(a: &Block, b: &Block) -> [v128; 4] {
    let (a, b) = (a.as_chunks().0, b.as_chunks().0);
    std::array::from_fn(|at| v128_xor(load(&a[at]), load(&b[at])))
}

pub(crate) fn update(kept: &mut [Block], new: &[Block], first: usize, out: &mut PatchBuffer) {
    let differs = |kept: &Block, new: &Block| {
        let [a, b, c, d] = xor_quarters(kept, new);
        v128_any_true(v128_or(v128_or(a, b), v128_or(c, d)))
    };
    blocks::update(kept, new, first, out, differs, |kept, new, words| {
        let mut mask = 0;
        let mut count = 0;
        for (quarter, xor) in xor_quarters(kept, new).into_iter().enumerate() {
            let lanes = u32x4_bitmask(u32x4_ne(xor, u32x4_splat(0)));
            // The shuffle moves the words that differ to the front. What follows them is overwritten or ignored.
            let packed = u8x16_swizzle(xor, load(&SET_WORDS_FIRST[usize::from(lanes) % 16]));
            let target = &mut words[count..count + 4];
            // SAFETY: `target` is four writable words, and the store needs no alignment.
            unsafe { v128_store(target.as_mut_ptr().cast(), packed) };
            count += lanes.count_ones() as usize;
            mask |= u16::from(lanes) << (4 * quarter);
        }
        *kept = *new;
        mask
    });
}
