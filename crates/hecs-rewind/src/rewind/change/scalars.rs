//! Values that are nothing but their bits.

use bytemuck::Pod;

use super::{ChangeCodec, ChangeReader, ChangeWriter, ValueReader, ValueWriter};
use crate::rewind::ByBits;

/// An unsigned integer, as the byte form of a scalar of its size.
pub(in crate::rewind) trait Bits: Sized {
    /// Takes a place for every four bytes, or one if it has fewer.
    fn write_change(old: Self, new: Self, out: &mut ChangeWriter);
    /// Applies what `write_change` wrote, and gives the other of its two values.
    fn changed(self, input: &mut ChangeReader<'_>) -> Self;
    /// Writes it whole.
    fn write(self, out: &mut ValueWriter);
    fn read(input: &mut ValueReader<'_>) -> Self;
}

/// Implements [`Bits`] for each type, given the bit at which each of its 32-bit words starts.
macro_rules! bits {
    ($($ty:ty: words at $($shift:literal)*;)*) => {$(
        impl Bits for $ty {
            #[inline]
            fn write_change(old: Self, new: Self, out: &mut ChangeWriter) {
                $(out.script.word((old >> $shift) as u32, (new >> $shift) as u32);)*
            }

            #[inline]
            fn changed(self, input: &mut ChangeReader<'_>) -> Self {
                let mut changed = 0;
                $(changed |= (input.script.word((self >> $shift) as u32) as Self) << $shift;)*
                changed
            }

            fn write(self, out: &mut ValueWriter) {
                out.bytes(&self.to_le_bytes());
            }

            fn read(input: &mut ValueReader<'_>) -> Self {
                Self::from_le_bytes(input.bytes(size_of::<Self>()).try_into().expect("it has that length"))
            }
        }
    )*};
}

bits! {
    u8: words at 0;
    u16: words at 0;
    u32: words at 0;
    u64: words at 0 32;
    u128: words at 0 32 64 96;
}

/// A `Pod` value of up to this many bytes takes a place for each word. A larger one takes a level.
const INLINE_BYTES: usize = 64;

/// Up to four bytes as a word, filled up with zeros.
#[inline]
fn word_of(bytes: &[u8]) -> u32 {
    let mut word = [0; 4];
    word[..bytes.len()].copy_from_slice(bytes);
    u32::from_le_bytes(word)
}

/// Makes `recorded` equal to `new`, which is as long, and writes the words that differed.
#[inline]
pub(super) fn write_bytes_change(recorded: &mut [u8], new: &[u8], out: &mut ChangeWriter) {
    if new.len() > INLINE_BYTES {
        out.script.open();
        out.script.blocks(recorded, new, 0..new.len());
        return out.script.close();
    }
    for (old, new) in recorded.chunks(4).zip(new.chunks(4)) {
        out.script.word(word_of(old), word_of(new));
    }
    recorded.copy_from_slice(new);
}

/// Applies what [`write_bytes_change`] wrote.
#[inline]
pub(super) fn apply_bytes_change(bytes: &mut [u8], input: &mut ChangeReader<'_>) {
    if bytes.len() <= INLINE_BYTES {
        for word in bytes.chunks_mut(4) {
            let changed = input.script.word(word_of(word)).to_le_bytes();
            word.copy_from_slice(&changed[..word.len()]);
        }
    } else if let Some(level) = input.script.open() {
        input.script.blocks(bytes);
        input.script.close(level);
    }
}

impl<T: Pod> ChangeCodec<T> for ByBits {
    #[inline]
    fn write_change(recorded: &mut T, new: &T, out: &mut ChangeWriter) {
        write_bytes_change(
            bytemuck::bytes_of_mut(recorded),
            bytemuck::bytes_of(new),
            out,
        );
    }

    #[inline]
    fn apply_change(value: &mut T, input: &mut ChangeReader<'_>) {
        apply_bytes_change(bytemuck::bytes_of_mut(value), input);
    }

    fn write_whole(value: &T, out: &mut ValueWriter) {
        out.bytes(bytemuck::bytes_of(value));
    }

    fn read_whole(input: &mut ValueReader<'_>) -> T {
        bytemuck::pod_read_unaligned(input.bytes(size_of::<T>()))
    }
}
