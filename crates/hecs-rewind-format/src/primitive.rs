//! Numbers and characters as bytes. The only module that uses bincode.
//!
//! Of this crate it uses only `ValueError`. It runs none of the game's code and does no I/O.

use bincode::config;
use bincode::enc::write::Writer;
use bincode::error::EncodeError;
pub(crate) use bincode::{Decode, Encode};

use crate::values::ValueError;

/// How integers of more than one byte are stored. Other primitives are the same either way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Width {
    /// In one byte if below 251, and otherwise in more. Lengths and the numbers of shapes are always stored so.
    Varint,
    /// At the size of their type, as in a raw column.
    Full,
}

/// Lets bincode append to a `Vec`.
struct Appender<'a>(&'a mut Vec<u8>);

impl Writer for Appender<'_> {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) -> Result<(), EncodeError> {
        self.0.extend_from_slice(bytes);
        Ok(())
    }
}

/// Appends a value to `out`.
#[inline(always)]
pub(crate) fn write(out: &mut Vec<u8>, value: impl Encode, width: Width) {
    let written = if width == Width::Full {
        bincode::encode_into_writer(
            value,
            Appender(out),
            config::standard().with_fixed_int_encoding(),
        )
    } else {
        bincode::encode_into_writer(value, Appender(out), config::standard())
    };
    written.expect("a primitive always encodes into memory");
}

/// Reads a value, and advances `input` past it.
#[inline(always)]
pub(crate) fn read<T: Decode<()>>(input: &mut &[u8], width: Width) -> Result<T, ValueError> {
    let read = if width == Width::Full {
        bincode::decode_from_slice(input, config::standard().with_fixed_int_encoding())
    } else {
        bincode::decode_from_slice(input, config::standard())
    };
    let (value, len) = read.map_err(|_| malformed())?;
    *input = &input[len..];
    Ok(value)
}

/// The error for a row that cannot be read with its column's shapes.
#[cold]
pub(crate) fn malformed() -> ValueError {
    ValueError::new("the stored bytes do not fit the stored shape")
}
