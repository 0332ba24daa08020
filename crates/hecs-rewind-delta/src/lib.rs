//! Finds and applies differences between frames. Part of `hecs-rewind`; games do not use it directly.
//!
//! Arrays are compared in blocks of 64 bytes. A block that differs costs one head (its distance from the last such
//! block, and a mask of its sixteen words) and the XOR of each word that differs. XOR is its own inverse, so one
//! patch leads both from old to new and from new to old. A [`Packer`] makes a run of patches smaller still.
//!
//! Values that are not arrays of bytes are compared by their own types, which write what differs to a [`Script`].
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

mod kernel;
mod pack;
mod patches;
mod portable;
mod scan;
mod script;
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod x86;

pub use kernel::Kernel;
pub use pack::{Packed, PackedScripts, Packer, Part, ScriptPacker};
pub use patches::{Encoder, Patches, Span};
pub use script::{Level, Script, ScriptReader, ScriptWriter};

/// Asks for the memory at an address to be brought into the cache, if the processor can. Any address is harmless.
#[inline(always)]
pub fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    x86::prefetch(address);
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Empties a buffer that is filled anew for each frame.
pub fn recycle<T>(buffer: &mut Vec<T>) {
    // One busy frame must not hold its memory for good, nor should ordinary ups and downs reallocate.
    if buffer.capacity() > 4 * buffer.len() + 1024 {
        buffer.shrink_to(buffer.capacity() / 2);
    }
    buffer.clear();
}
