//! Finds and applies differences between frames. Part of `hecs-rewind`; games do not use it directly.
//!
//! Arrays are compared in blocks of 64 bytes. A block that differs costs one head (its distance from the last such
//! block, and a mask of its sixteen words) and the XOR of each word that differs. XOR is its own inverse, so one
//! patch leads both from old to new and from new to old. A [`Packer`] makes consecutive patches smaller still.
//!
//! Values that are not arrays of bytes are compared by their own types, which write what differs to a [`Script`].
//! A [`ScriptPacker`] packs consecutive scripts.
//!
//! The crate knows nothing of hecs or of a game's types, and does no I/O. It reads only bytes that it wrote itself in
//! this process, and so panics on malformed ones. The only code of a caller's that it runs is what it is handed, such
//! as a [`Job`].
//!
//! ```
//! use hecs_rewind_delta::{Encoder, Kernel};
//!
//! let mut kept = *b"the quick brown fox";
//! let mut encoder = Encoder::new(Kernel::best());
//! let span = encoder.update(&mut kept, b"the quick green fox");
//! let patches = encoder.finish();
//! assert_eq!(&kept, b"the quick green fox");
//! patches.apply(span, &mut kept);
//! assert_eq!(&kept, b"the quick brown fox");
//! ```

mod blocks;
mod kernel;
#[cfg(all(
    target_arch = "aarch64",
    target_feature = "neon",
    target_endian = "little"
))]
#[allow(unsafe_code)]
mod neon;
mod pack;
mod patches;
mod portable;
#[cfg(any(
    all(
        target_arch = "aarch64",
        target_feature = "neon",
        target_endian = "little"
    ),
    all(target_arch = "wasm32", target_feature = "simd128")
))]
mod quarters;
mod script;
#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
#[allow(unsafe_code)]
mod simd128;
mod threads;
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod x86;

pub use kernel::Kernel;
pub use pack::{ArrayStep, Packed, PackedScripts, Packer, ScriptPacker};
pub use patches::{Encoder, Patches, Span};
pub use script::{Level, Script, ScriptReader, ScriptWriter};
pub use threads::{Job, Threads};

/// Asks for the memory at an address to be brought into the cache, if the processor can. Any address is harmless.
#[inline(always)]
pub fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    x86::prefetch(address);
    #[cfg(all(
        target_arch = "aarch64",
        target_feature = "neon",
        target_endian = "little"
    ))]
    neon::prefetch(address);
    // Other targets have no prefetch, and would warn of an unused parameter.
    let _ = address;
}

/// Empties a buffer that is filled anew for each frame, and leaves it room for about as much again.
///
/// That room depends on nothing but its length. So one busy frame does not hold its memory for good, and a byte limit
/// sees the same however many threads have filled it.
pub fn recycle<T>(buffer: &mut Vec<T>) {
    let room = if buffer.is_empty() {
        0
    } else {
        buffer.len().next_power_of_two()
    };
    buffer.clear();
    buffer.shrink_to(room);
    buffer.reserve_exact(room);
}

/// Applies the XOR of the word at byte `position` of an array, as far as it lies in `part`, which starts at byte
/// `offset`.
fn xor_within(offset: usize, part: &mut [u8], position: usize, xor: [u8; 4]) {
    for (position, xor) in (position..).zip(xor) {
        if let Some(byte) = position.checked_sub(offset).and_then(|at| part.get_mut(at)) {
            *byte ^= xor;
        }
    }
}
