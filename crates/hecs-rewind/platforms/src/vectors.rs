//! Checks the `simd128` kernel against the portable one.

use hecs_rewind_delta::{Encoder, Kernel};

/// Gives both kernels a block for each of the 65,536 ways in which its words can differ.
pub fn check() -> Result<(), &'static str> {
    let kernels: Vec<Kernel> = Kernel::available().collect();
    if !kernels
        .iter()
        .map(|it| it.name())
        .eq(["simd128", "portable"])
    {
        return Err("the build has no vector kernel");
    }
    let word = |at: u32| (at / 16 >> (at % 16) & 1) * at.wrapping_mul(0x9e37_79b9);
    let new: Vec<u8> = (0..16 << 16)
        .flat_map(|at| word(at).to_le_bytes())
        .collect();
    let [vector, portable] = [kernels[0], kernels[1]].map(|kernel| {
        let (mut encoder, mut kept) = (Encoder::new(kernel), vec![0; new.len()]);
        encoder.update(&mut kept, &new);
        (encoder.finish(), kept)
    });
    if vector != portable || vector.1 != new {
        return Err("the simd128 kernel differs from the portable one");
    }
    Ok(())
}
