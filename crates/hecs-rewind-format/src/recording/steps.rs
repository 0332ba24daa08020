//! The difference between two cells, taken as two long little-endian numbers.
//!
//! That needs no knowledge of where a cell's fields lie. A float or a counter that moves steadily adds the same
//! difference in each frame, whatever its offset.

/// The digits of a difference that are not zero, each with its offset, ascending. Digits have a sign, so that a small
/// step down is as short as a small step up.
pub type Steps = Vec<(u32, i8)>;

/// Splits the lowest signed digit off `sum`, and leaves the rest there as the carry.
fn take_digit(sum: &mut i32) -> i8 {
    let digit = *sum as i8;
    *sum = (*sum - i32::from(digit)) >> 8;
    digit
}

/// The steps that turn `old` into `new`, once `old` has been cut or filled with zeros to the length of `new`.
pub fn between(old: &[u8], new: &[u8]) -> Steps {
    const CHUNK: usize = 64;
    let mut steps = Steps::new();
    let mut carry = 0;
    for (start, chunk) in (0..).step_by(CHUNK).zip(new.chunks(CHUNK)) {
        // An equal chunk yields no digits, unless a carry runs into it.
        if carry == 0 && old.get(start..start + chunk.len()) == Some(chunk) {
            continue;
        }
        for (at, byte) in (start..).zip(chunk) {
            carry += i32::from(*byte) - i32::from(old.get(at).copied().unwrap_or(0));
            match take_digit(&mut carry) {
                0 => {}
                digit => steps.push((at as u32, digit)),
            }
        }
    }
    steps
}

/// `a` plus `sign` times `b`, where `sign` is 1 or -1. Digits from the offset `len` on are dropped, as they are when
/// steps are added to a cell of that length.
pub fn sum(a: &[(u32, i8)], sign: i32, b: &[(u32, i8)], len: usize) -> Steps {
    let mut a = a.iter().peekable();
    let mut b = b.iter().peekable();
    let mut steps = Steps::new();
    let mut carry = 0;
    let mut at = 0;
    loop {
        // With no carry, nothing happens until the next offset at which either side has a digit.
        if carry == 0 {
            let next = [a.peek(), b.peek()]
                .into_iter()
                .flatten()
                .map(|(offset, _)| *offset)
                .min();
            at = next.unwrap_or(u32::MAX);
        }
        if at as usize >= len {
            return steps;
        }
        if let Some(&(_, digit)) = a.next_if(|(offset, _)| *offset == at) {
            carry += i32::from(digit);
        }
        if let Some(&(_, digit)) = b.next_if(|(offset, _)| *offset == at) {
            carry += sign * i32::from(digit);
        }
        match take_digit(&mut carry) {
            0 => {}
            digit => steps.push((at, digit)),
        }
        at += 1;
    }
}

/// Adds steps to a cell, and drops any carry past its end. Returns how many bytes it has touched.
#[inline]
pub fn add(bytes: &mut [u8], steps: &[(u32, i8)]) -> usize {
    let mut touched = 0;
    for &(offset, digit) in steps {
        let mut carry = i32::from(digit);
        for byte in bytes.iter_mut().skip(offset as usize) {
            carry += i32::from(*byte);
            *byte = carry as u8;
            carry >>= 8;
            touched += 1;
            if carry == 0 {
                break;
            }
        }
    }
    touched
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_lead_from_one_cell_to_the_other_and_add_up() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in (0..200).chain([4; 2000]) {
            let [a, b, c] = [(); 3].map(|()| {
                Vec::from_iter((0..len).map(|_| [0, 0, 1, 127, 128, 255, 255][random.usize(..7)]))
            });
            let mut moved = a.clone();
            add(&mut moved, &between(&a, &b));
            assert_eq!(moved, b);
            assert_eq!(
                sum(&between(&a, &b), 1, &between(&b, &c), len),
                between(&a, &c)
            );
            assert_eq!(
                sum(&between(&a, &c), -1, &between(&a, &b), len),
                between(&b, &c)
            );
        }
    }
}
