//! Finds and applies differences between byte arrays. Part of `hecs-rewind`; games do not use it directly.
//!
//! Arrays are compared in blocks of 64 bytes. A block that differs costs one head (its distance from the last such
//! block, and a mask of its sixteen words) and the XOR of each word that differs. XOR is its own inverse, so one
//! patch leads both from old to new and from new to old. A [`Packer`] makes a run of patches smaller still.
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
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod x86;

pub use kernel::Kernel;
pub use pack::{Packed, Packer, Part};
pub use patches::{Encoder, Patches, Span};
