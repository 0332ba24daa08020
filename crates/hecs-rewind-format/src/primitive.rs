//! Numbers and characters as bytes. The only module that uses bincode.

use bincode::config;
use bincode::enc::write::Writer;
use bincode::error::EncodeError;
pub(crate) use bincode::{Decode, Encode};

use crate::values::ValueError;

struct Appender<'a>(&'a mut Vec<u8>);

impl Writer for Appender<'_> {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) -> Result<(), EncodeError> {
        self.0.extend_from_slice(bytes);
        Ok(())
    }
}

#[inline(always)]
pub(crate) fn write(out: &mut Vec<u8>, value: impl Encode, full_width: bool) {
    let written = if full_width {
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

#[inline(always)]
pub(crate) fn read<T: Decode<()>>(input: &mut &[u8], full_width: bool) -> Result<T, ValueError> {
    let read = if full_width {
        bincode::decode_from_slice(input, config::standard().with_fixed_int_encoding())
    } else {
        bincode::decode_from_slice(input, config::standard())
    };
    let (value, len) = read.map_err(|_| malformed())?;
    *input = &input[len..];
    Ok(value)
}

#[cold]
pub(crate) fn malformed() -> ValueError {
    ValueError::new("the stored bytes do not fit the stored shape")
}
