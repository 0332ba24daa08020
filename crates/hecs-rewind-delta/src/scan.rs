//! The loops that all kernels share. Each kernel supplies the work on one block.

pub(crate) const BLOCK: usize = 64;
pub(crate) const WORDS: usize = 16;
pub(crate) type Block = [u8; BLOCK];

/// Blocks that are searched before any is encoded. The search has no branch to mispredict, and a group is still in
/// the first-level cache when its changed blocks are visited again.
pub(crate) const GROUP: usize = 64;
const LONGEST_GAP: usize = 0xffff;

/// Changed blocks lie scattered, so each is asked for this many heads before its turn.
const LOOK_AHEAD: usize = 32;

/// Heads are kept apart from words, so that reading one head never waits for the count of the last one's words.
#[derive(Debug)]
pub(crate) struct Output {
    pub heads: Vec<u32>,
    pub words: Vec<u32>,
    /// Where the heads of the current array start.
    pub first_head: usize,
    pub last_block: usize,
    staged: Box<[u32; (GROUP + 1) * WORDS]>,
}

impl Output {
    pub fn new() -> Self {
        Self {
            heads: Vec::new(),
            words: Vec::new(),
            first_head: 0,
            last_block: 0,
            staged: Box::new([0; _]),
        }
    }

    /// An empty output for one of several `parts`, with its share of the room that the last frame needed.
    pub fn share(&self, parts: usize) -> Self {
        Self {
            heads: Vec::with_capacity(self.heads.capacity() / parts),
            words: Vec::with_capacity(self.words.capacity() / parts),
            ..Self::new()
        }
    }

    /// Adds one word that differs, past all that the array has so far.
    #[inline]
    pub fn push_word(&mut self, index: u32, xor: u32) {
        let (block, bit) = (index as usize / WORDS, 1 << (index as usize % WORDS));
        self.words.push(xor);
        if let Some(head) = self.heads[self.first_head..]
            .last_mut()
            .filter(|_| block == self.last_block)
        {
            return *head |= bit;
        }
        while block - self.last_block > LONGEST_GAP {
            self.heads.push((LONGEST_GAP as u32) << 16);
            self.last_block += LONGEST_GAP;
        }
        self.heads
            .push(((block - self.last_block) as u32) << 16 | bit);
        self.last_block = block;
    }

    /// Adds heads with no words, until any block of the group that starts at `base` is within reach of the last head.
    #[inline]
    fn approach(&mut self, base: usize) {
        while base + GROUP - self.last_block > LONGEST_GAP {
            let gap = (base - self.last_block).min(LONGEST_GAP);
            self.heads.push((gap as u32) << 16);
            self.last_block += gap;
        }
    }

    /// Adds what was found in a later part of the current array, just as if this had gone on through that part.
    pub fn append(&mut self, later: &Self) {
        let Some(first) = later.heads.iter().position(|&head| head as u16 != 0) else {
            return;
        };
        let block: usize = later.heads[..=first]
            .iter()
            .map(|head| (head >> 16) as usize)
            .sum();
        self.approach(block - block % GROUP);
        let mask = later.heads[first] & 0xffff;
        self.heads
            .push(((block - self.last_block) as u32) << 16 | mask);
        self.heads.extend_from_slice(&later.heads[first + 1..]);
        self.words.extend_from_slice(&later.words);
        self.last_block = later.last_block;
    }

    pub fn heap_bytes(&self) -> usize {
        4 * (self.heads.capacity() + self.words.capacity() + self.staged.len())
    }
}

/// `encode` copies the new block over the kept one, packs the XOR of the words that differed, and returns their mask.
#[inline(always)]
pub(crate) fn update(
    kept: &mut [Block],
    new: &[Block],
    first: usize,
    out: &mut Output,
    differs: impl Fn(&Block, &Block) -> bool,
    encode: impl Fn(&mut Block, &Block, &mut [u32; WORDS]) -> u16,
) {
    let mut heads = [0; GROUP];
    for (group, (kept, new)) in kept.chunks_mut(GROUP).zip(new.chunks(GROUP)).enumerate() {
        let mut changed = 0u64;
        for (kept, new) in kept.iter().zip(new) {
            changed = changed << 1 | u64::from(differs(kept, new));
        }
        if changed == 0 {
            continue;
        }
        changed = changed.reverse_bits() >> (GROUP - kept.len());
        let base = first + group * GROUP;
        out.approach(base);
        let mut last = out.last_block;
        let (mut head_count, mut word_count) = (0, 0);
        while changed != 0 {
            let index = changed.trailing_zeros() as usize;
            changed &= changed - 1;
            let words = out.staged[word_count..]
                .first_chunk_mut()
                .expect("a group's words fit");
            let mask = encode(&mut kept[index], &new[index], words);
            heads[head_count % GROUP] = ((base + index - last) as u32) << 16 | u32::from(mask);
            last = base + index;
            head_count += 1;
            word_count += mask.count_ones() as usize;
        }
        out.last_block = last;
        out.heads.extend_from_slice(&heads[..head_count]);
        out.words.extend_from_slice(&out.staged[..word_count]);
    }
}

/// Applies a patch. It needs no kernel: most blocks hold only a few words, and spreading them into a vector is no faster.
pub(crate) fn apply(heads: &[u32], mut words: &[u32], bytes: &mut [u8]) {
    let (blocks, tail) = bytes.as_chunks_mut::<BLOCK>();
    let gap = |head: &u32| (head >> 16) as usize;
    let (mut index, mut ahead) = (0, heads.iter().take(LOOK_AHEAD).map(gap).sum::<usize>());
    for (at, &head) in heads.iter().enumerate() {
        if let Some(later) = heads.get(at + LOOK_AHEAD) {
            ahead += gap(later);
            // An array is not aligned to cache lines, so a block lies in two.
            let start = blocks.as_ptr().wrapping_add(ahead).addr();
            crate::prefetch(start);
            crate::prefetch(start.wrapping_add(BLOCK - 1));
        }
        index += gap(&head);
        let mask = head as u16;
        let (own, rest) = words.split_at(mask.count_ones() as usize);
        words = rest;
        if let Some(block) = blocks.get_mut(index) {
            flip(block, mask, own);
        } else {
            assert_eq!(index, blocks.len(), "the patch was made for a longer array");
            let mut block = padded(tail);
            flip(&mut block, mask, own);
            tail.copy_from_slice(&block[..tail.len()]);
        }
    }
}

/// XORs one of `words` into each word of the block whose bit is set in `mask`.
#[inline(always)]
fn flip(block: &mut Block, mut mask: u16, words: &[u32]) {
    let block = block.as_chunks_mut::<4>().0;
    for word in words {
        let target = &mut block[mask.trailing_zeros() as usize % WORDS];
        *target = (u32::from_ne_bytes(*target) ^ word).to_ne_bytes();
        mask &= mask - 1;
    }
}

pub(crate) fn padded(bytes: &[u8]) -> Block {
    let mut block = [0; BLOCK];
    block[..bytes.len()].copy_from_slice(bytes);
    block
}
