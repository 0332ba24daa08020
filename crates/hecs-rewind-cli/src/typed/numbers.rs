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

/// Nothing unless the shape is a number's, and the JSON is a number that it can hold.
pub fn read(shape: &Shape, json: &Json) -> Option<Value> {
    match (shape, json) {
        (Shape::F32, Json::Number(text)) => text
            .parse()
            .ok()
            .filter(|it: &f32| it.is_finite())
            .map(Value::F32),
        (Shape::F64, Json::Number(text)) => text
            .parse()
            .ok()
            .filter(|it: &f64| it.is_finite())
            .map(Value::F64),
        (Shape::F32, Json::Text(text)) => {
            let with_bits = || {
                u32::from_str_radix(text.strip_prefix("NaN:")?, 16)
                    .ok()
                    .map(f32::from_bits)
            };
            text.parse()
                .ok()
                .filter(|_| is_word(text))
                .or_else(with_bits)
                .filter(|it| !it.is_finite())
                .map(Value::F32)
        }
        (Shape::F64, Json::Text(text)) => {
            let with_bits = || {
                u64::from_str_radix(text.strip_prefix("NaN:")?, 16)
                    .ok()
                    .map(f64::from_bits)
            };
            text.parse()
                .ok()
                .filter(|_| is_word(text))
                .or_else(with_bits)
                .filter(|it| !it.is_finite())
                .map(Value::F64)
        }
        (_, Json::Number(text)) => read_whole(shape, text, 0),
        (_, Json::Text(text)) => read_whole(shape, text, LARGEST_SAFE),
        _ => None,
    }
}

fn is_word(text: &str) -> bool {
    ["NaN", "inf", "-inf"].contains(&text)
}

fn read_whole(shape: &Shape, text: &str, least_size: u128) -> Option<Value> {
    match range(shape)? {
        (0, most) => text
            .parse()
            .ok()
            .filter(|it| (least_size..=most).contains(it))
            .map(Value::Unsigned),
        (least, most) => {
            let number: i128 = text.parse().ok()?;
            ((least..=most as i128).contains(&number) && number.unsigned_abs() >= least_size)
                .then_some(Value::Signed(number))
        }
    }
}

/// Nothing unless the value is a number.
pub fn write(value: &Value) -> Option<Json> {
    let (is_number, text) = match *value {
        Value::Signed(number) => (number.unsigned_abs() < LARGEST_SAFE, number.to_string()),
        Value::Unsigned(number) => (number < LARGEST_SAFE, number.to_string()),
        Value::F32(it) if it.is_nan() && it.to_bits() != f32::NAN.to_bits() => {
            (false, format!("NaN:{:x}", it.to_bits()))
        }
        Value::F64(it) if it.is_nan() && it.to_bits() != f64::NAN.to_bits() => {
            (false, format!("NaN:{:x}", it.to_bits()))
        }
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
