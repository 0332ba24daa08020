use serde::Serialize;

use super::encode::Encoder;
use super::shape::Shapes;
use crate::container::ALIGNMENT;
use crate::index::Encoding;

/// The encoding under which an array of `T` is its own stored form, if there is one.
///
/// There is when `T`'s serde fields have fixed widths and cover each of its bytes in order. That is found out by
/// serializing a few bit patterns, each of which `from_bytes` turns into a `T`.
pub fn raw_encoding<T: Serialize>(from_bytes: impl Fn(&[u8]) -> T) -> Option<Encoding> {
    if align_of::<T>() > ALIGNMENT {
        return None;
    }
    // Zeros come first: a type that looks its value up in a table shows that before it meets a value out of range.
    let patterns: [fn(usize) -> u8; 4] = [
        |_| 0,
        |at| at as u8 ^ 0x55,
        |at| (at >> 8) as u8 ^ 1,
        |_| 0xff,
    ];
    let mut shapes = Shapes::new();
    for pattern in patterns {
        let bytes: Vec<u8> = (0..size_of::<T>()).map(pattern).collect();
        let mut out = Vec::new();
        let mut encoder = Encoder::new(&mut out, &mut shapes, u32::MAX, true);
        encoder.row(&from_bytes(&bytes), []).ok()?;
        if encoder.met_usize || out != bytes || !shapes.is_fixed() {
            return None;
        }
    }
    shapes.check_names().ok().map(|()| Encoding::Raw(shapes))
}
