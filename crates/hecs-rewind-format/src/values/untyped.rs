//! Reads rows for which there is no Rust type.

use std::ops::Range;
use std::sync::Arc;

use super::decode::{At, Decoder, Fields};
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

    /// Reads the next row as a generic value. `path` gives the path for the number of a stored reference.
    ///
    /// # Errors
    /// If the bytes do not fit their shapes.
    pub fn value(&mut self, path: &dyn Fn(u32) -> Option<Path>) -> Read<Value> {
        self.at(0, 0)?.value(path)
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
        let At {
            decoder,
            shape,
            depth,
        } = self;
        let inner = |decoder: &mut Decoder<'_>, place| decoder.at(place, depth + 1)?.value(path);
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
                let (mut fields, mut values) = (Fields::new(decoder, first, depth), Vec::new());
                while let Some((name, shape)) = fields.next_field()? {
                    let name = fields.decoder.shared(name);
                    values.push((
                        name,
                        At {
                            decoder: fields.decoder,
                            shape,
                            depth: depth + 1,
                        }
                        .value(path)?,
                    ));
                }
                Value::Struct(values)
            }
            Shape::Reference => Value::Reference(path(decoder.primitive()?)),
            _ => leaf(decoder, shape)?,
        })
    }
}

pub(super) fn leaf(decoder: &mut Decoder<'_>, shape: &Shape) -> Read<Value> {
    Ok(match shape {
        Shape::Unit => Value::Unit,
        Shape::None => Value::Option(None),
        Shape::Bool => Value::Bool(decoder.primitive()?),
        Shape::I8 => Value::Signed(decoder.primitive::<i8>()?.into()),
        Shape::I16 => Value::Signed(decoder.primitive::<i16>()?.into()),
        Shape::I32 => Value::Signed(decoder.primitive::<i32>()?.into()),
        Shape::I64 => Value::Signed(decoder.primitive::<i64>()?.into()),
        Shape::I128 => Value::Signed(decoder.primitive()?),
        Shape::U8 => Value::Unsigned(decoder.primitive::<u8>()?.into()),
        Shape::U16 => Value::Unsigned(decoder.primitive::<u16>()?.into()),
        Shape::U32 => Value::Unsigned(decoder.primitive::<u32>()?.into()),
        Shape::U64 => Value::Unsigned(decoder.primitive::<u64>()?.into()),
        Shape::U128 => Value::Unsigned(decoder.primitive()?),
        Shape::F32 => Value::F32(decoder.primitive()?),
        Shape::F64 => Value::F64(decoder.primitive()?),
        Shape::Char => Value::Text(decoder.primitive::<char>()?.into()),
        Shape::Str => Value::Text(decoder.text()?.to_owned()),
        Shape::Bytes => Value::Bytes(decoder.bytes()?.to_vec()),
        _ => return Err(primitive::malformed()),
    })
}
