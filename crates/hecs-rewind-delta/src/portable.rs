use crate::scan::{self, Block, Output, WORDS};

pub(crate) fn update(kept: &mut [Block], new: &[Block], first: usize, out: &mut Output) {
    scan::update(kept, new, first, out, differs, encode);
}

#[inline(always)]
fn differs(kept: &Block, new: &Block) -> bool {
    let pairs = kept.as_chunks::<8>().0.iter().zip(new.as_chunks::<8>().0);
    pairs.fold(0, |any, (a, b)| {
        any | (u64::from_ne_bytes(*a) ^ u64::from_ne_bytes(*b))
    }) != 0
}

#[inline(always)]
fn encode(kept: &mut Block, new: &Block, out: &mut [u32; WORDS]) -> u16 {
    let (mut mask, mut count) = (0, 0);
    for (index, (a, b)) in kept
        .as_chunks::<4>()
        .0
        .iter()
        .zip(new.as_chunks::<4>().0)
        .enumerate()
    {
        let word = u32::from_ne_bytes(*a) ^ u32::from_ne_bytes(*b);
        out[count % WORDS] = word;
        count += usize::from(word != 0);
        mask |= u16::from(word != 0) << index;
    }
    *kept = *new;
    mask
}
