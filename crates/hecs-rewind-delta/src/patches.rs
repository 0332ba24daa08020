//! Makes and applies the patches of arrays of bytes. `blocks` describes their format.

use crate::blocks::{self, BLOCK, Block, GROUP, PatchBuffer, WORDS, gap_of, mask_of, padded};
use crate::{Job, Kernel, Threads};

/// Collects the patches of many arrays, so that they share one allocation.
#[derive(Debug)]
pub struct Encoder {
    kernel: Kernel,
    /// Shares out long arrays. The patches are the same either way.
    pub threads: Threads,
    out: PatchBuffer,
}

/// Where one array's patch lies within its [`Patches`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    first_head: u32,
    heads: u32,
    first_word: u32,
}

/// The patches that an [`Encoder`] collected.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Patches {
    /// How many of `data` are heads.
    heads: u32,
    /// The heads of all arrays, and then their words.
    data: Box<[u32]>,
}

impl Encoder {
    /// An encoder that holds no patch yet.
    pub fn new(kernel: Kernel) -> Self {
        Self {
            kernel,
            threads: Threads::default(),
            out: PatchBuffer::new(),
        }
    }

    /// Makes `kept` equal to `new` and notes the difference. A shorter `new` counts as ending in zeros.
    ///
    /// # Panics
    /// If `new` is longer than `kept`, or the collected patches exceed 16 GiB.
    pub fn update(&mut self, kept: &mut [u8], new: &[u8]) -> Span {
        assert!(
            new.len() <= kept.len(),
            "lengthen the kept array with zeros first"
        );
        let Self {
            kernel, threads, ..
        } = *self;
        self.collect(|out| {
            let (new_blocks, mut new_tail) = new.as_chunks::<BLOCK>();
            let (shared, rest) = kept.split_at_mut(new_blocks.len() * BLOCK);
            match threads.parts(new.len()) {
                1 => kernel.update(shared.as_chunks_mut().0, new_blocks, 0, out),
                _ => update_in_parts(kernel, threads, shared.as_chunks_mut().0, new_blocks, out),
            }
            // What is left is less than a block of `new`, and any length of `kept`. It goes block by block, padded with
            // zeros.
            if rest == new_tail {
                return;
            }
            for (index, bytes) in rest.chunks_mut(BLOCK).enumerate() {
                let mut block: [Block; 1] = [padded(bytes)];
                let new = [padded(std::mem::take(&mut new_tail))];
                if block != new {
                    kernel.update(&mut block, &new, new_blocks.len() + index, out);
                    bytes.copy_from_slice(&block[0][..bytes.len()]);
                }
            }
        })
    }

    /// Like [`update`](Self::update), for a caller that already knows the ascending `positions` at which they differ.
    ///
    /// # Panics
    /// If a position lies past the end of `kept`.
    pub fn update_at(&mut self, kept: &mut [u64], new: &[u64], positions: &[u32]) -> Span {
        self.collect(|out| {
            for &at in positions {
                let value = new.get(at as usize).copied().unwrap_or(0);
                let xor = (std::mem::replace(&mut kept[at as usize], value) ^ value).to_ne_bytes();
                // A value is two words, in the order in which they lie in memory.
                for (index, &word) in (2 * at..).zip(xor.as_chunks().0) {
                    if word != [0; 4] {
                        out.push_word(index, u32::from_ne_bytes(word));
                    }
                }
            }
        })
    }

    /// Makes what `write` adds the patch of one array.
    pub(crate) fn collect(&mut self, write: impl FnOnce(&mut PatchBuffer)) -> Span {
        let first_head = count(&self.out.heads);
        let first_word = count(&self.out.words);
        self.out.first_head = self.out.heads.len();
        self.out.last_block = 0;
        write(&mut self.out);
        Span {
            first_head,
            heads: count(&self.out.heads) - first_head,
            first_word,
        }
    }

    /// The kernel that it runs.
    pub fn kernel(&self) -> Kernel {
        self.kernel
    }

    /// Hands over the patches collected so far, and starts afresh.
    pub fn finish(&mut self) -> Patches {
        let data = [&self.out.heads[..], &self.out.words[..]]
            .concat()
            .into_boxed_slice();
        let patches = Patches {
            heads: count(&self.out.heads),
            data,
        };
        crate::recycle(&mut self.out.heads);
        crate::recycle(&mut self.out.words);
        patches
    }

    /// The size of the encoder's working memory.
    pub fn heap_bytes(&self) -> usize {
        self.out.heap_bytes()
    }
}

/// Gives each thread a range of whole groups. This thread takes the first, which needs no copying afterwards.
fn update_in_parts(
    kernel: Kernel,
    threads: Threads,
    kept: &mut [Block],
    new: &[Block],
    out: &mut PatchBuffer,
) {
    let bytes = size_of_val(new);
    let len = new
        .len()
        .div_ceil(threads.parts(bytes))
        .next_multiple_of(GROUP)
        .max(GROUP);
    let mut parts = kept.chunks_mut(len).zip(new.chunks(len)).enumerate();
    let Some((_, (first_kept, first_new))) = parts.next() else {
        return;
    };
    let count = parts.len();
    let mut later: Vec<PatchBuffer> = (0..count).map(|_| out.share(count + 1)).collect();
    let jobs = parts.zip(&mut later).map(|((at, (kept, new)), out)| {
        Box::new(move || kernel.update(kept, new, at * len, out)) as Job<'_>
    });
    threads.run(bytes, jobs, || kernel.update(first_kept, first_new, 0, out));
    for part in &later {
        out.append(part);
    }
}

/// The length of a list, as a span stores it.
fn count(words: &[u32]) -> u32 {
    u32::try_from(words.len()).expect("the patches of one frame stay under 16 GiB")
}

impl Span {
    /// Whether the arrays were equal.
    pub fn is_empty(self) -> bool {
        self.heads == 0
    }
}

impl Patches {
    /// Turns either of the two arrays that gave `span` into the other.
    ///
    /// # Panics
    /// May panic if `span` belongs to other patches, or `bytes` is shorter than the kept array was.
    pub fn apply(&self, span: Span, bytes: &mut [u8]) {
        let (heads, words) = self.heads_and_words(span);
        blocks::apply(heads, words, bytes);
    }

    /// Like [`apply`](Self::apply), for the part of the array that starts at `offset`.
    pub fn apply_within(&self, span: Span, offset: usize, part: &mut [u8]) {
        let (heads, mut words) = self.heads_and_words(span);
        let mut start = 0;
        for &head in heads {
            start += gap_of(head) * BLOCK;
            if start >= offset + part.len() {
                return;
            }
            // The words of blocks before the part must be stepped over too.
            let mask = mask_of(head);
            let (own, rest) = words.split_at(mask.count_ones() as usize);
            words = rest;
            if start + BLOCK > offset {
                let changed = (0..WORDS).filter(|word| mask >> word & 1 == 1);
                for (word, xor) in changed.zip(own) {
                    crate::xor_within(offset, part, start + 4 * word, xor.to_ne_bytes());
                }
            }
        }
    }

    /// The span's heads, and the words from its first on.
    fn heads_and_words(&self, span: Span) -> (&[u32], &[u32]) {
        let (heads, words) = self.data.split_at(self.heads as usize);
        (
            &heads[span.first_head as usize..][..span.heads as usize],
            &words[span.first_word as usize..],
        )
    }

    /// Calls `visit` with the index and the XOR of each word that differs, ascending.
    #[inline]
    pub(crate) fn for_each_word(&self, span: Span, mut visit: impl FnMut(u32, u32)) {
        let (heads, words) = self.heads_and_words(span);
        let mut block = 0;
        let mut at = 0;
        for &head in heads {
            block += gap_of(head) as u32;
            let mut mask = mask_of(head);
            while mask != 0 {
                visit(block * WORDS as u32 + mask.trailing_zeros(), words[at]);
                mask &= mask - 1;
                at += 1;
            }
        }
    }

    /// The size of one array's patch.
    pub fn bytes_of(&self, span: Span) -> usize {
        let (heads, _) = self.heads_and_words(span);
        heads
            .iter()
            .map(|&head| 4 + 4 * mask_of(head).count_ones() as usize)
            .sum()
    }

    /// The size of all patches.
    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.data)
    }
}
