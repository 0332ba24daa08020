//! The loops over blocks that all kernels share. Each kernel supplies the work on one block.
//!
//! A patch has a *head* for each block that differs, and the XOR of each word that differs. A head's high half is its
//! *gap*: how many blocks it lies past the head before it, or past the start. Its low half is a *mask* with a bit for
//! each of the block's words. A head with an empty mask only bridges a gap that is too long for one.

/// The bytes in a block.
pub(crate) const BLOCK: usize = 64;
/// The 32-bit words in a block.
pub(crate) const WORDS: usize = 16;
pub(crate) type Block = [u8; BLOCK];

/// Blocks that are searched before any is encoded. The search has no branch to mispredict, and a group is still in
/// the first-level cache when its changed blocks are visited again.
pub(crate) const GROUP: usize = 64;

/// The most that a head's 16 bits can hold.
const LONGEST_GAP: usize = 0xffff;

/// Changed blocks lie scattered, so each is asked for this many heads before its turn.
const LOOK_AHEAD: usize = 32;

#[inline(always)]
fn make_head(gap: usize, mask: u16) -> u32 {
    (gap as u32) << 16 | u32::from(mask)
}

#[inline(always)]
pub(crate) fn gap_of(head: u32) -> usize {
    (head >> 16) as usize
}

#[inline(always)]
pub(crate) fn mask_of(head: u32) -> u16 {
    head as u16
}

/// The patches that are being written. An [`Encoder`](crate::Encoder) owns it, and the kernels add to it.
///
/// Heads are kept apart from words, so that reading one head never waits for the count of the last one's words.
#[derive(Debug)]
pub(crate) struct PatchBuffer {
    pub heads: Vec<u32>,
    pub words: Vec<u32>,
    /// Where the heads of the current array start.
    pub first_head: usize,
    /// The block of the current array's last head.
    pub last_block: usize,
    /// Where a kernel puts the words of one group. It writes whole vectors, so there is a block's room to spare.
    staged: Box<[u32; (GROUP + 1) * WORDS]>,
}

impl PatchBuffer {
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

    /// Adds one word that differs, past all that the array has so far. `index` counts words from the array's start.
    #[inline]
    pub fn push_word(&mut self, index: u32, xor: u32) {
        let block = index as usize / WORDS;
        let bit: u16 = 1 << (index as usize % WORDS);
        self.words.push(xor);
        if block == self.last_block
            && let Some(head) = self.heads[self.first_head..].last_mut()
        {
            *head |= u32::from(bit);
            return;
        }
        while block - self.last_block > LONGEST_GAP {
            self.heads.push(make_head(LONGEST_GAP, 0));
            self.last_block += LONGEST_GAP;
        }
        self.heads.push(make_head(block - self.last_block, bit));
        self.last_block = block;
    }

    /// Adds heads with no words, until any block of the group that starts at `base` is within reach of the last head.
    #[inline]
    fn approach(&mut self, base: usize) {
        while base + GROUP - self.last_block > LONGEST_GAP {
            let gap = (base - self.last_block).min(LONGEST_GAP);
            self.heads.push(make_head(gap, 0));
            self.last_block += gap;
        }
    }

    /// Adds what was found in a later part of the current array, just as if this had gone on through that part.
    pub fn append(&mut self, later: &Self) {
        let Some(first) = later.heads.iter().position(|&head| mask_of(head) != 0) else {
            return;
        };
        // The gaps of `later` count from the array's start. So the way to its first change is written anew, from here.
        let block: usize = later.heads[..=first].iter().map(|&head| gap_of(head)).sum();
        self.approach(block - block % GROUP);
        let mask = mask_of(later.heads[first]);
        self.heads.push(make_head(block - self.last_block, mask));
        self.heads.extend_from_slice(&later.heads[first + 1..]);
        self.words.extend_from_slice(&later.words);
        self.last_block = later.last_block;
    }

    pub fn heap_bytes(&self) -> usize {
        4 * (self.heads.capacity() + self.words.capacity() + self.staged.len())
    }
}

/// Makes `kept` equal to `new`, and adds the patch to `out`. They are the blocks of an array from `first` on.
///
/// `encode` copies the new block over the kept one, packs the XOR of the words that differed, and returns their mask.
#[inline(always)]
pub(crate) fn update(
    kept: &mut [Block],
    new: &[Block],
    first: usize,
    out: &mut PatchBuffer,
    differs: impl Fn(&Block, &Block) -> bool,
    encode: impl Fn(&mut Block, &Block, &mut [u32; WORDS]) -> u16,
) {
    let mut heads = [0; GROUP];
    for (group, (kept, new)) in kept.chunks_mut(GROUP).zip(new.chunks(GROUP)).enumerate() {
        // One bit for each block of the group that differs.
        let mut changed = 0u64;
        for (kept, new) in kept.iter().zip(new) {
            changed = changed << 1 | u64::from(differs(kept, new));
        }
        if changed == 0 {
            continue;
        }
        // The bits were shifted in from the right. This puts block 0 at bit 0, in a short last group too.
        changed = changed.reverse_bits() >> (GROUP - kept.len());
        let base = first + group * GROUP;
        out.approach(base);
        let mut last = out.last_block;
        let mut head_count = 0;
        let mut word_count = 0;
        while changed != 0 {
            let index = changed.trailing_zeros() as usize;
            changed &= changed - 1;
            let words = out.staged[word_count..]
                .first_chunk_mut()
                .expect("a group's words fit");
            let mask = encode(&mut kept[index], &new[index], words);
            // The remainder changes nothing, but spares the bounds check.
            heads[head_count % GROUP] = make_head(base + index - last, mask);
            last = base + index;
            head_count += 1;
            word_count += mask.count_ones() as usize;
        }
        out.last_block = last;
        out.heads.extend_from_slice(&heads[..head_count]);
        out.words.extend_from_slice(&out.staged[..word_count]);
    }
}

/// Applies a patch. It needs no kernel: most blocks hold only a few words, and spreading them into a vector is no
/// faster.
pub(crate) fn apply(heads: &[u32], mut words: &[u32], bytes: &mut [u8]) {
    let (blocks, tail) = bytes.as_chunks_mut::<BLOCK>();
    // The block of the current head, and that of the head which is prefetched.
    let mut index = 0;
    let mut ahead: usize = heads
        .iter()
        .take(LOOK_AHEAD)
        .map(|&head| gap_of(head))
        .sum();
    for (at, &head) in heads.iter().enumerate() {
        if let Some(later) = heads.get(at + LOOK_AHEAD) {
            ahead += gap_of(*later);
            // An array is not aligned to cache lines, so a block lies in two.
            let start = blocks.as_ptr().wrapping_add(ahead).addr();
            crate::prefetch(start);
            crate::prefetch(start.wrapping_add(BLOCK - 1));
        }
        index += gap_of(head);
        let mask = mask_of(head);
        let (own, rest) = words.split_at(mask.count_ones() as usize);
        words = rest;
        if let Some(block) = blocks.get_mut(index) {
            flip(block, mask, own);
        } else {
            // The array ends within this block.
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

/// At most a block's bytes, filled up with zeros.
pub(crate) fn padded(bytes: &[u8]) -> Block {
    let mut block = [0; BLOCK];
    block[..bytes.len()].copy_from_slice(bytes);
    block
}
