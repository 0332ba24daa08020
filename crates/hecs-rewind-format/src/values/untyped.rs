//! Reads rows for which there is no Rust type: as bytes to be carried to another file, or as a [`Value`].

use std::ops::Range;
use std::sync::Arc;

use super::decode::{Decoder, Leaf, NamedFields, ValueDeserializer};
use super::{Shape, Value, ValueResult};
use crate::Path;
use crate::primitive::{self, Width};

/// The bytes of one row, to be written again under the same shapes.
#[derive(Clone, Debug)]
pub struct OpaqueRow {
    bytes: Box<[u8]>,
    /// Where in `bytes` the number of each reference lies, ascending.
    references: Box<[Range<usize>]>,
}

impl OpaqueRow {
    /// Appends the row, with new stored numbers for its references. `full_width` is whether its column is raw.
    pub fn write(
        &self,
        out: &mut Vec<u8>,
        numbers: impl IntoIterator<Item = u32>,
        full_width: bool,
    ) {
        let width = if full_width {
            Width::Full
        } else {
            Width::Varint
        };
        let mut start = 0;
        // A new number may take more or fewer bytes than the old one, so the row is copied piece by piece.
        for (range, number) in self.references.iter().zip(numbers) {
            out.extend_from_slice(&self.bytes[start..range.start]);
            primitive::write(out, number, width);
            start = range.end;
        }
        out.extend_from_slice(&self.bytes[start..]);
    }

    /// The size of the row in memory.
    pub fn heap_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.references)
    }
}

impl<'a> Decoder<'a> {
    /// Reads the next row as it is stored, and the handles of its references.
    ///
    /// # Errors
    /// If the bytes do not fit their shapes.
    pub fn opaque_row(&mut self) -> ValueResult<(OpaqueRow, Vec<u64>)> {
        let before = self.input;
        // Skipping the row finds its end, and while this is set it also notes each reference on the way.
        self.references = Some(Vec::new());
        self.skip()?;
        let found = self.references.take().unwrap_or_default();
        let references = found
            .iter()
            .map(|reference| {
                before.len() - reference.left_before..before.len() - reference.left_after
            })
            .collect();
        let bytes = before[..before.len() - self.input.len()].into();
        Ok((
            OpaqueRow { bytes, references },
            found
                .into_iter()
                .map(|reference| reference.handle)
                .collect(),
        ))
    }

    /// Passes over the next row, and gives its bytes. `likely` is a whole row of the same shapes that it may well
    /// equal, which is quicker to compare than to decode.
    pub(crate) fn row_bytes(&mut self, likely: Option<&[u8]>) -> ValueResult<&'a [u8]> {
        let before = self.input;
        // No whole row is the start of another, so a match is the whole of the next row.
        match likely
            .filter(|row| !row.is_empty())
            .and_then(|row| before.strip_prefix(row))
        {
            Some(rest) => self.input = rest,
            None => self.skip()?,
        }
        Ok(&before[..before.len() - self.input.len()])
    }

    /// Reads the next row as a generic value. `path` gives the path for the number of a stored reference.
    ///
    /// # Errors
    /// If the bytes do not fit their shapes.
    pub fn value(&mut self, path: &dyn Fn(u32) -> Option<Path>) -> ValueResult<Value> {
        self.at(0)?.value(path)
    }

    /// One `Arc` for each stored name. A name is stored once, and must not be copied for each row.
    fn intern(&mut self, name: &'a str) -> Arc<str> {
        self.names
            .entry(name.as_ptr().addr())
            .or_insert_with(|| name.into())
            .clone()
    }
}

impl ValueDeserializer<'_, '_> {
    /// Reads this value and all within it.
    fn value(self, path: &dyn Fn(u32) -> Option<Path>) -> ValueResult<Value> {
        let ValueDeserializer { decoder, shape } = self;
        let inner = |decoder: &mut Decoder<'_>, place| decoder.at(place)?.value(path);
        Ok(match *shape {
            Shape::Some(place) => Value::Option(Some(inner(decoder, place)?.into())),
            Shape::Newtype(place) => inner(decoder, place)?,
            Shape::Variant(ref name, place) => {
                Value::Variant(decoder.intern(name), inner(decoder, place)?.into())
            }
            Shape::UnitVariant(ref name) => {
                Value::Variant(decoder.intern(name), Value::Unit.into())
            }
            Shape::Tuple(first, len) => Value::List(
                (first..first + len)
                    .map(|place| inner(decoder, place))
                    .collect::<ValueResult<_>>()?,
            ),
            Shape::Seq(place) => Value::List(
                (0..decoder.len()?)
                    .map(|_| inner(decoder, place))
                    .collect::<ValueResult<_>>()?,
            ),
            Shape::Map(keys, values) => {
                let entries = (0..decoder.len()?)
                    .map(|_| Ok((inner(decoder, keys)?, inner(decoder, values)?)));
                Value::Map(entries.collect::<ValueResult<_>>()?)
            }
            Shape::Struct(first) => {
                let mut fields = NamedFields::new(decoder, first);
                let mut values = Vec::new();
                while let Some((name, shape)) = fields.next_field()? {
                    let decoder = &mut *fields.decoder;
                    let name = decoder.intern(name);
                    let value = ValueDeserializer { decoder, shape }.value(path)?;
                    values.push((name, value));
                }
                Value::Struct(values)
            }
            Shape::Shared(place, list) => {
                ValueDeserializer { decoder, shape }
                    .copy_of_shared(place, list, |at| at.value(path))?
            }
            Shape::Reference => Value::Reference(path(decoder.primitive()?)),
            _ => decoder.leaf(shape)?.into_value(),
        })
    }
}

impl Leaf<'_> {
    /// The same value, with an integer of any width widened to 128 bits.
    pub(super) fn into_value(self) -> Value {
        match self {
            Self::Unit => Value::Unit,
            Self::None => Value::Option(None),
            Self::Bool(value) => Value::Bool(value),
            Self::I8(number) => Value::Signed(number.into()),
            Self::I16(number) => Value::Signed(number.into()),
            Self::I32(number) => Value::Signed(number.into()),
            Self::I64(number) => Value::Signed(number.into()),
            Self::I128(number) => Value::Signed(number),
            Self::U8(number) => Value::Unsigned(number.into()),
            Self::U16(number) => Value::Unsigned(number.into()),
            Self::U32(number) => Value::Unsigned(number.into()),
            Self::U64(number) => Value::Unsigned(number.into()),
            Self::U128(number) => Value::Unsigned(number),
            Self::F32(number) => Value::F32(number),
            Self::F64(number) => Value::F64(number),
            Self::Char(value) => Value::Text(value.into()),
            Self::Str(text) => Value::Text(text.to_owned()),
            Self::Bytes(bytes) => Value::Bytes(bytes.to_vec()),
        }
    }
}
