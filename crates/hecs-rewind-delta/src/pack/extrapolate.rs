//! Guesses a word's next value from its last three, which are given newest first.
//!
//! A word's type is not known. If all three values look like ordinary floats the guess is made in floats, and otherwise
//! in integers. A wrong choice only costs bits, since what is stored is the exact error of the guess.

/// Whether the bits are a float whose sums stay normal, so that no processor or mode can round them differently.
#[inline]
fn is_safe_float(bits: u32) -> bool {
    // Either the exponent is far from both ends of its range, or the value is zero.
    (32..224).contains(&(bits >> 23 & 0xff)) | (bits << 1 == 0)
}

/// The next point on a line through the last two values, and on a parabola through the last three.
#[inline]
pub(super) fn line_and_curve(past: [u32; 3]) -> [u32; 2] {
    // Unlike `all`, this has no branch for each value.
    if past
        .iter()
        .fold(true, |all, &bits| all & is_safe_float(bits))
    {
        let [a, b, c] = past.map(f32::from_bits);
        let step = a - b;
        let earlier_step = b - c;
        [a + step, a + (step + (step - earlier_step))].map(f32::to_bits)
    } else {
        let [a, b, c] = past;
        let step = a.wrapping_sub(b);
        [a.wrapping_add(step), c.wrapping_add(step.wrapping_mul(3))]
    }
}

/// The last value, moved on by the step before the last.
pub(super) fn at_old_pace(past: [u32; 3]) -> u32 {
    if past.into_iter().all(is_safe_float) {
        let [a, b, c] = past.map(f32::from_bits);
        (a + (b - c)).to_bits()
    } else {
        let [a, b, c] = past;
        a.wrapping_add(b.wrapping_sub(c))
    }
}
