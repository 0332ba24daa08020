//! Numbers to and from JSON, with no bit lost.

use hecs_rewind_format::values::{Shape, Value};

use super::Json;

/// Past this, a program that reads JSON's numbers as 64-bit floats rounds them.
const LARGEST_SAFE: u128 = 1 << 53;

/// The smallest and largest value of a shape that is a whole number.
pub fn range(shape: &Shape) -> Option<(i128, u128)> {
    let signed = |bits: u32| (i128::MIN >> (128 - bits), u128::MAX >> (129 - bits));
    let unsigned = |bits: u32| (0, u128::MAX >> (128 - bits));
    Some(match shape {
        Shape::I8 => signed(8),
        Shape::I16 => signed(16),
        Shape::I32 => signed(32),
        Shape::I64 => signed(64),
        Shape::I128 => signed(128),
        Shape::U8 => unsigned(8),
        Shape::U16 => unsigned(16),
        Shape::U32 => unsigned(32),
        Shape::U64 => unsigned(64),
        Shape::U128 => unsigned(128),
        _ => return None,
    })
}

/// Reads a number of this shape. Returns `None` if the shape is no number's, or the JSON is no number that it can hold.
pub fn read(shape: &Shape, json: &Json) -> Option<Value> {
    match (shape, json) {
        (Shape::F32, Json::Number(text)) => text
            .parse()
            .ok()
            .filter(|number: &f32| number.is_finite())
            .map(Value::F32),
        (Shape::F64, Json::Number(text)) => text
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
            .map(Value::F64),
        // A float is text only if JSON has no number for it.
        (Shape::F32, Json::Text(text)) => {
            let number = match text.strip_prefix("NaN:") {
                Some(bits) => f32::from_bits(u32::from_str_radix(bits, 16).ok()?),
                None if is_non_finite_word(text) => text.parse().ok()?,
                None => return None,
            };
            (!number.is_finite()).then_some(Value::F32(number))
        }
        (Shape::F64, Json::Text(text)) => {
            let number = match text.strip_prefix("NaN:") {
                Some(bits) => f64::from_bits(u64::from_str_radix(bits, 16).ok()?),
                None if is_non_finite_word(text) => text.parse().ok()?,
                None => return None,
            };
            (!number.is_finite()).then_some(Value::F64(number))
        }
        (_, Json::Number(text)) => read_whole(shape, text, 0),
        // Text is accepted only for a number that is too large for JSON, so `"7"` is refused.
        (_, Json::Text(text)) => read_whole(shape, text, LARGEST_SAFE),
        _ => None,
    }
}

/// Whether this is how Rust prints a float that is not finite.
fn is_non_finite_word(text: &str) -> bool {
    ["NaN", "inf", "-inf"].contains(&text)
}

/// Parses a whole number that fits the shape, and is at least `least_magnitude` away from zero.
fn read_whole(shape: &Shape, text: &str, least_magnitude: u128) -> Option<Value> {
    match range(shape)? {
        (0, most) => text
            .parse()
            .ok()
            .filter(|number| (least_magnitude..=most).contains(number))
            .map(Value::Unsigned),
        (least, most) => {
            let number: i128 = text.parse().ok()?;
            ((least..=most as i128).contains(&number) && number.unsigned_abs() >= least_magnitude)
                .then_some(Value::Signed(number))
        }
    }
}

/// A number as JSON. Returns `None` for any other value.
pub fn write(value: &Value) -> Option<Json> {
    let (is_number, text) = match *value {
        Value::Signed(number) => (number.unsigned_abs() < LARGEST_SAFE, number.to_string()),
        Value::Unsigned(number) => (number < LARGEST_SAFE, number.to_string()),
        // Only the usual NaN reads back from its name. Any other needs its bits.
        Value::F32(number) if number.is_nan() && number.to_bits() != f32::NAN.to_bits() => {
            (false, format!("NaN:{:x}", number.to_bits()))
        }
        Value::F64(number) if number.is_nan() && number.to_bits() != f64::NAN.to_bits() => {
            (false, format!("NaN:{:x}", number.to_bits()))
        }
        // `Debug` gives the shortest text that reads back as the same bits.
        Value::F32(number) => (number.is_finite(), format!("{number:?}")),
        Value::F64(number) => (number.is_finite(), format!("{number:?}")),
        _ => return None,
    };
    Some(if is_number {
        Json::Number(text)
    } else {
        Json::Text(text)
    })
}
