use crate::portable;
use crate::scan::{Block, Output};
#[cfg(target_arch = "x86_64")]
use crate::x86::Avx2;

/// An implementation that this processor can run. All of them give identical patches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernel(Choice);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Choice {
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
        Self::available().next().unwrap_or(Self(Choice::Portable))
    }

    /// Every kernel that this processor can run, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Choice::Avx2),
            #[cfg(all(
                target_arch = "aarch64",
                target_feature = "neon",
                target_endian = "little"
            ))]
            Some(Choice::Neon),
            #[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
            Some(Choice::Simd128),
            Some(Choice::Portable),
        ]
        .into_iter()
        .flatten()
        .map(Self)
    }

    /// `avx2`, `neon`, `simd128` or `portable`.
    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Choice::Avx2(_) => "avx2",
            #[cfg(all(
                target_arch = "aarch64",
                target_feature = "neon",
                target_endian = "little"
            ))]
            Choice::Neon => "neon",
            #[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
            Choice::Simd128 => "simd128",
            Choice::Portable => "portable",
        }
    }

    pub(crate) fn update(self, kept: &mut [Block], new: &[Block], first: usize, out: &mut Output) {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Choice::Avx2(kernel) => kernel.update(kept, new, first, out),
            #[cfg(all(
                target_arch = "aarch64",
                target_feature = "neon",
                target_endian = "little"
            ))]
            Choice::Neon => crate::neon::update(kept, new, first, out),
            #[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
            Choice::Simd128 => crate::simd128::update(kept, new, first, out),
            Choice::Portable => portable::update(kept, new, first, out),
        }
    }
}
