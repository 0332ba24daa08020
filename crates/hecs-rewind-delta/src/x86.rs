//! The kernel for x86-64. It waits for memory, so vectors wider than AVX2's make it no faster.

use std::arch::x86_64::*;

use crate::blocks::{self, Block, PatchBuffer};

/// Proof that the processor has AVX2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let has_all = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("popcnt")
            && is_x86_feature_detected!("bmi1");
        has_all.then_some(Self(()))
    }

    pub fn update(self, kept: &mut [Block], new: &[Block], first: usize, out: &mut PatchBuffer) {
        // SAFETY: `self` exists only if `detect` found the features.
        unsafe { update_256(kept, new, first, out) }
    }
}

/// For each mask of eight lanes, the numbers of its set lanes, one in each byte.
static SET_LANES: [u64; 256] = {
    let mut table = [0; 256];
    let mut mask = 1usize;
    while mask < 256 {
        table[mask] = table[mask & (mask - 1)] << 8 | mask.trailing_zeros() as u64;
        mask += 1;
    }
    table
};

/// The XOR of two blocks, in two halves.
#[inline]
#[target_feature(enable = "avx2")]
fn xor_256(a: &Block, b: &Block) -> [__m256i; 2] {
    let (a, b) = (a.as_ptr().cast::<__m256i>(), b.as_ptr().cast::<__m256i>());
    // SAFETY: a block is two readable halves of 32 bytes, and the loads need no alignment.
    unsafe {
        [
            _mm256_xor_si256(_mm256_loadu_si256(a), _mm256_loadu_si256(b)),
            _mm256_xor_si256(_mm256_loadu_si256(a.add(1)), _mm256_loadu_si256(b.add(1))),
        ]
    }
}

#[target_feature(enable = "avx2,popcnt,bmi1")]
fn update_256(kept: &mut [Block], new: &[Block], first: usize, out: &mut PatchBuffer) {
    let differs = |kept: &Block, new: &Block| {
        let [low, high] = xor_256(kept, new);
        let any = _mm256_or_si256(low, high);
        _mm256_testz_si256(any, any) == 0
    };
    blocks::update(kept, new, first, out, differs, |kept, new, words| {
        let mut mask = 0;
        let mut count = 0;
        for (half, xor) in xor_256(kept, new).into_iter().enumerate() {
            let equal = _mm256_cmpeq_epi32(xor, _mm256_setzero_si256());
            let lanes = !_mm256_movemask_ps(_mm256_castsi256_ps(equal)) as u8;
            // The permutation moves the words that differ to the front. What follows them is overwritten or ignored.
            let order =
                _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(SET_LANES[usize::from(lanes)] as i64));
            let target = &mut words[count..count + 8];
            // SAFETY: `target` is eight writable words, and the store needs no alignment.
            unsafe {
                _mm256_storeu_si256(
                    target.as_mut_ptr().cast(),
                    _mm256_permutevar8x32_epi32(xor, order),
                )
            };
            count += lanes.count_ones() as usize;
            mask |= u16::from(lanes) << (8 * half);
        }
        *kept = *new;
        mask
    });
}

#[inline(always)]
pub(crate) fn prefetch(address: usize) {
    // SAFETY: every x86-64 processor has SSE, and a prefetch neither reads nor faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address)) }
}
