//! Reads rows for which there is no Rust type.

use std::ops::Range;
use std::sync::Arc;

use super::decode::{At, Decoder, Fields, Leaf};
use super::{Shape, Value, ValueError};
use crate::Path;
use crate::primitive;

type Read<T> = Result<T, ValueError>;

/// The bytes of one row, to be written again under the same shapes.
#[derive(Clone, Debug)]
pub struct OpaqueRow {
    bytes: Box<[u8]>,
    references: Box<[Range<usize>]>,
}

impl OpaqueRow {
    /// Appends the row, with new stored numbers for its references.
    pub fn write(
        &self,
        out: &mut Vec<u8>,
        numbers: impl IntoIterator<Item = u32>,
        full_width: bool,
    ) {
        let mut start = 0;
        for (place, number) in self.references.iter().zip(numbers) {
            out.extend_from_slice(&self.bytes[start..place.start]);
            primitive::write(out, number, full_width);
            start = place.end;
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
    pub fn opaque_row(&mut self) -> Read<(OpaqueRow, Vec<u64>)> {
        let before = self.input;
        self.references = Some(Vec::new());
        self.skip()?;
        let found = self.references.take().unwrap_or_default();
        let references = found
            .iter()
            .map(|&(start, end, _)| before.len() - start..before.len() - end)
            .collect();
        let bytes = before[..before.len() - self.input.len()].into();
        Ok((
            OpaqueRow { bytes, references },
            found.into_iter().map(|(.., handle)| handle).collect(),
        ))
    }

    /// Passes over the next row, and gives its bytes. If they are `likely` to be those of a known row, that is tried first.
    pub(crate) fn row_bytes(&mut self, likely: Option<&[u8]>) -> Read<&'a [u8]> {
        let before = self.input;
        // No row is the start of another.
        match likely
            .filter(|it| !it.is_empty())
            .and_then(|it| before.strip_prefix(it))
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
    pub fn value(&mut self, path: &dyn Fn(u32) -> Option<Path>) -> Read<Value> {
        self.at(0)?.value(path)
    }

    /// A name is stored once, and must not be copied for each row.
    fn shared(&mut self, name: &'a str) -> Arc<str> {
        self.names
            .entry(name.as_ptr().addr())
            .or_insert_with(|| name.into())
            .clone()
    }
}

impl At<'_, '_> {
    fn value(self, path: &dyn Fn(u32) -> Option<Path>) -> Read<Value> {
        let At { decoder, shape } = self;
        let inner = |decoder: &mut Decoder<'_>, place| decoder.at(place)?.value(path);
        Ok(match *shape {
            Shape::Some(place) => Value::Option(Some(inner(decoder, place)?.into())),
            Shape::Newtype(place) => inner(decoder, place)?,
            Shape::Variant(ref name, place) => {
                Value::Variant(decoder.shared(name), inner(decoder, place)?.into())
            }
            Shape::UnitVariant(ref name) => {
                Value::Variant(decoder.shared(name), Value::Unit.into())
            }
            Shape::Tuple(first, len) => Value::List(
                (first..first + len)
                    .map(|place| inner(decoder, place))
                    .collect::<Read<_>>()?,
            ),
            Shape::Seq(place) => Value::List(
                (0..decoder.len()?)
                    .map(|_| inner(decoder, place))
                    .collect::<Read<_>>()?,
            ),
            Shape::Map(keys, values) => {
                let entries = (0..decoder.len()?)
                    .map(|_| Ok((inner(decoder, keys)?, inner(decoder, values)?)));
                Value::Map(entries.collect::<Read<_>>()?)
            }
            Shape::Struct(first) => {
                let (mut fields, mut values) = (Fields::new(decoder, first), Vec::new());
                while let Some((name, shape)) = fields.next_field()? {
                    let name = fields.decoder.shared(name);
                    values.push((
                        name,
                        At {
                            decoder: fields.decoder,
                            shape,
                        }
                        .value(path)?,
                    ));
                }
                Value::Struct(values)
            }
            Shape::Shared(place, list) => {
                At { decoder, shape }.copy_of_shared((place, list), |at| at.value(path))?
            }
            Shape::Reference => Value::Reference(path(decoder.primitive()?)),
            _ => decoder.leaf(shape)?.into_value(),
        })
    }
}

impl Leaf<'_> {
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
