//! Chooses among the implementations that compare blocks.

use crate::blocks::{Block, PatchBuffer};
use crate::portable;
#[cfg(target_arch = "x86_64")]
use crate::x86::Avx2;

/// An implementation that this processor can run. All of them give identical patches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernel(Implementation);

/// The kernels that are built for this target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Implementation {
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(all(
        target_arch = "aarch64",
        target_feature = "neon",
        target_endian = "little"
    ))]
    Neon,
    #[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
    Simd128,
    Portable,
}

impl Kernel {
    /// The fastest kernel that this processor can run.
    pub fn best() -> Self {
        Self::available()
            .next()
            .unwrap_or(Self(Implementation::Portable))
    }

    /// Every kernel that this processor can run, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Implementation::Avx2),
            #[cfg(all(
                target_arch = "aarch64",
                target_feature = "neon",
                target_endian = "little"
            ))]
            Some(Implementation::Neon),
            #[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
            Some(Implementation::Simd128),
            Some(Implementation::Portable),
        ]
        .into_iter()
        .flatten()
        .map(Self)
    }

    /// `avx2`, `neon`, `simd128` or `portable`.
    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Implementation::Avx2(_) => "avx2",
            #[cfg(all(
                target_arch = "aarch64",
                target_feature = "neon",
                target_endian = "little"
            ))]
            Implementation::Neon => "neon",
            #[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
            Implementation::Simd128 => "simd128",
            Implementation::Portable => "portable",
        }
    }

    /// Runs [`blocks::update`](crate::blocks::update) with this kernel's work on each block.
    pub(crate) fn update(
        self,
        kept: &mut [Block],
        new: &[Block],
        first: usize,
        out: &mut PatchBuffer,
    ) {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Implementation::Avx2(kernel) => kernel.update(kept, new, first, out),
            #[cfg(all(
                target_arch = "aarch64",
                target_feature = "neon",
                target_endian = "little"
            ))]
            Implementation::Neon => crate::neon::update(kept, new, first, out),
            #[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
            Implementation::Simd128 => crate::simd128::update(kept, new, first, out),
            Implementation::Portable => portable::update(kept, new, first, out),
        }
    }
}
