use crate::Kernel;
use crate::scan::{BLOCK, Block, Output, padded};

/// Collects the patches of many arrays, so that they share one allocation.
#[derive(Debug)]
pub struct Encoder {
    kernel: Kernel,
    out: Output,
}

/// Where one array's patch lies within its [`Patches`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    first_head: u32,
    heads: u32,
    first_word: u32,
}

/// The patches that an [`Encoder`] collected.
#[derive(Clone, Debug)]
pub struct Patches {
    kernel: Kernel,
    heads: u32,
    data: Box<[u32]>,
}

impl Encoder {
    /// An encoder that holds no patch yet.
    pub fn new(kernel: Kernel) -> Self {
        Self { kernel, out: Output::new() }
    }

    /// Makes `kept` equal to `new` and notes the difference. A shorter `new` counts as ending in zeros.
    ///
    /// # Panics
    /// If `new` is longer than `kept`, or the collected patches exceed 16 GiB.
    pub fn update(&mut self, kept: &mut [u8], new: &[u8]) -> Span {
        assert!(new.len() <= kept.len(), "lengthen the kept array with zeros first");
        let (first_head, first_word) = (count(&self.out.heads), count(&self.out.words));
        self.out.last_block = 0;
        let (new_blocks, mut new_tail) = new.as_chunks::<BLOCK>();
        let (shared, rest) = kept.split_at_mut(new_blocks.len() * BLOCK);
        self.kernel.update(shared.as_chunks_mut().0, new_blocks, 0, &mut self.out);
        for (index, bytes) in rest.chunks_mut(BLOCK).enumerate() {
            let mut block: [Block; 1] = [padded(bytes)];
            let new = [padded(std::mem::take(&mut new_tail))];
            if block != new {
                self.kernel.update(&mut block, &new, new_blocks.len() + index, &mut self.out);
                bytes.copy_from_slice(&block[0][..bytes.len()]);
            }
        }
        Span { first_head, heads: count(&self.out.heads) - first_head, first_word }
    }

    /// Hands over the patches collected so far, and starts afresh.
    pub fn finish(&mut self) -> Patches {
        let data = [&self.out.heads[..], &self.out.words[..]].concat().into_boxed_slice();
        let patches = Patches { kernel: self.kernel, heads: count(&self.out.heads), data };
        for buffer in [&mut self.out.heads, &mut self.out.words] {
            // One busy frame must not hold its memory for good, nor should ordinary ups and downs reallocate.
            if buffer.capacity() > 4 * buffer.len() + 1024 {
                buffer.shrink_to(buffer.capacity() / 2);
            }
            buffer.clear();
        }
        patches
    }

    /// The size of the encoder's working memory.
    pub fn heap_bytes(&self) -> usize {
        self.out.heap_bytes()
    }
}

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
        let (heads, words) = self.data.split_at(self.heads as usize);
        let heads = &heads[span.first_head as usize..][..span.heads as usize];
        self.kernel.apply(heads, &words[span.first_word as usize..], bytes);
    }

    /// The size of all patches.
    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.data)
    }
}

/// Equal patches are equal whichever kernel made them.
impl PartialEq for Patches {
    fn eq(&self, other: &Self) -> bool {
        self.heads == other.heads && self.data == other.data
    }
}
