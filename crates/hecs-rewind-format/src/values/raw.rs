//! Finds out whether a type's bytes in memory are also its stored form, so that a column of it can be copied whole.

use serde::Serialize;

use super::encode::Encoder;
use super::{Encoding, Shapes};
use crate::container::ALIGNMENT;
use crate::primitive::Width;

/// The encoding under which an array of `T` is its own stored form, if there is one.
///
/// There is when `T`'s serde fields have fixed widths and cover each of its bytes in order. That is found out by
/// serializing a few bit patterns, each of which `from_bytes` turns into a `T`.
pub fn raw_encoding<T: Serialize>(from_bytes: impl Fn(&[u8]) -> T) -> Option<Encoding> {
    // A section cannot be aligned for such a type.
    if align_of::<T>() > ALIGNMENT {
        return None;
    }
    // Zeros come first: a type that looks its value up in a table shows that before it meets a value out of range.
    let patterns: [fn(usize) -> u8; 4] = [
        |_| 0,
        // Between them, these two give each position a value of its own, which shows fields that are out of order.
        |at| at as u8 ^ 0x55,
        |at| (at >> 8) as u8 ^ 1,
        |_| 0xff,
    ];
    let mut shapes = Shapes::default();
    for pattern in patterns {
        let bytes: Vec<u8> = (0..size_of::<T>()).map(pattern).collect();
        let mut out = Vec::new();
        let mut encoder = Encoder::new(&mut out, &mut shapes, u32::MAX, Width::Full);
        encoder.row(&from_bytes(&bytes), []).ok()?;
        // A `usize` has another size on other platforms.
        if encoder.met_usize || out != bytes || !shapes.is_fixed() {
            return None;
        }
    }
    shapes.check_names().ok().map(|()| Encoding::Raw(shapes))
}
