//! serde's views of the values that hold others.
//!
//! There is one type for all that are read as a sequence, and one for all that are read as a map. A visitor is compiled
//! once for each, so more would add to every component's code.

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, Visitor};

use super::{At, Decoder, Read};
use crate::primitive::malformed;
use crate::values::{Shape, ValueError};

/// A tuple, a sequence, the keys of a map, or the fields of a struct that is read in order.
pub(super) struct List<'d, 'a> {
    pub decoder: &'d mut Decoder<'a>,
    place: u32,
    step: Step,
    left: usize,
}

/// How to find the place of the next element.
#[derive(Clone, Copy)]
enum Step {
    Same,
    Next,
    /// The place holds a [`Shape::Field`], which tells.
    Field,
    /// There is no place, since they were written as bytes.
    Byte,
}

impl<'d, 'a> List<'d, 'a> {
    #[inline]
    fn new(of: At<'d, 'a>, place: u32, step: Step, left: usize) -> Self {
        Self {
            decoder: of.decoder,
            place,
            step,
            left,
        }
    }

    #[inline]
    pub fn tuple(of: At<'d, 'a>, first: u32, len: u32) -> Self {
        Self::new(of, first, Step::Next, len as usize)
    }

    #[inline]
    pub fn sequence(of: At<'d, 'a>, place: u32) -> Read<Self> {
        let len = of.decoder.len()?;
        Ok(Self::new(of, place, Step::Same, len))
    }

    pub fn bytes(of: At<'d, 'a>) -> Read<Self> {
        let len = of.decoder.len()?;
        Ok(Self::new(of, 0, Step::Byte, len))
    }

    #[inline]
    pub fn fields(of: At<'d, 'a>, first: u32, len: usize) -> Self {
        Self::new(of, first, Step::Field, len)
    }

    /// The shape of the next element. There must be one left.
    #[inline]
    fn next(&mut self) -> Read<&'a Shape> {
        let mut place = self.place;
        self.left -= 1;
        match self.step {
            Step::Same => {}
            Step::Byte => return Ok(&Shape::U8),
            Step::Next => self.place += 1,
            Step::Field => {
                let Shape::Field(name, value, next) = self.decoder.shape(place)? else {
                    return Err(malformed());
                };
                (self.decoder.field, place, self.place) = (Some(&**name), *value, *next);
            }
        }
        self.decoder.shape(place)
    }

    /// Nothing says which element of a tuple was removed, so dropping the last could be a misreading.
    #[inline]
    pub fn finish(&self) -> Read<()> {
        match self.left {
            0 => Ok(()),
            left => Err(too_many(left)),
        }
    }
}

#[cold]
fn too_many(left: usize) -> ValueError {
    ValueError::new(format_args!(
        "the saved value has {left} more elements than the type takes"
    ))
}

impl<'de> de::SeqAccess<'de> for List<'_, 'de> {
    type Error = ValueError;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        if self.left == 0 {
            return Ok(None);
        }
        self.decoder.meet::<S::Value>();
        let (shape, decoder) = (self.next()?, &mut *self.decoder);
        seed.deserialize(At { decoder, shape }).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

/// The fields of a struct that is read by name.
pub(in crate::values) struct Fields<'d, 'a> {
    pub decoder: &'d mut Decoder<'a>,
    first: u32,
    next: Option<u32>,
    pending: Option<(&'a str, &'a Shape)>,
}

impl<'d, 'a> Fields<'d, 'a> {
    #[inline]
    pub fn new(decoder: &'d mut Decoder<'a>, first: u32) -> Self {
        Self {
            decoder,
            first,
            next: Some(first),
            pending: None,
        }
    }

    /// The name and shape of the next field that is not absent. Its value must be read before the next call.
    #[inline]
    pub fn next_field(&mut self) -> Read<Option<(&'a str, &'a Shape)>> {
        while let Some(place) = self.next.take() {
            match self.decoder.shape(place)? {
                Shape::Field(name, value, next) => {
                    self.next = Some(*next);
                    let shape = self.decoder.shape(*value)?;
                    if !matches!(shape, Shape::Absent) {
                        return Ok(Some((name, shape)));
                    }
                }
                Shape::End if place == self.first => drop(self.decoder.primitive::<u8>()?),
                Shape::End => {}
                _ => return Err(malformed()),
            }
        }
        Ok(None)
    }
}

/// What is read as a map.
pub(super) enum Entries<'d, 'a> {
    /// The keys, and the place of the values.
    Map(List<'d, 'a>, u32),
    Fields(Fields<'d, 'a>),
    /// The key and the value of a lone entry, until they are read.
    One(Option<&'a str>, Option<At<'d, 'a>>),
}

impl<'a> Entries<'_, 'a> {
    fn next_name(&mut self) -> Read<Option<&'a str>> {
        match self {
            Self::Map(..) => Ok(None),
            Self::Fields(fields) => {
                fields.pending = fields.next_field()?;
                Ok(fields.pending.map(|(name, _)| name))
            }
            Self::One(name, _) => Ok(name.take()),
        }
    }

    /// The value whose key has just been read, and its name if it is a field.
    fn next_value(&mut self) -> Read<(At<'_, 'a>, Option<&'a str>)> {
        match self {
            Self::Map(keys, values) => Ok((keys.decoder.at(*values)?, None)),
            Self::Fields(fields) => {
                let (name, shape) = fields.pending.take().ok_or_else(malformed)?;
                fields.decoder.field = Some(name);
                let at = At {
                    decoder: fields.decoder,
                    shape,
                };
                Ok((at, Some(name)))
            }
            Self::One(_, value) => Ok((value.take().ok_or_else(malformed)?, None)),
        }
    }

    /// Deals with what the visitor has left unread.
    pub fn finish(&mut self) -> Read<()> {
        match self {
            Self::Map(keys, _) => keys.finish(),
            Self::Fields(_) => {
                while de::MapAccess::next_entry::<IgnoredAny, IgnoredAny>(self)?.is_some() {}
                Ok(())
            }
            Self::One(_, None) => Ok(()),
            Self::One(_, Some(_)) => Err(ValueError::new("a variant's content was not read")),
        }
    }
}

impl<'de> de::MapAccess<'de> for Entries<'_, 'de> {
    type Error = ValueError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        if let Self::Map(keys, _) = self {
            return de::SeqAccess::next_element_seed(keys, seed);
        }
        let name = self.next_name()?;
        name.map(|name| seed.deserialize(BorrowedStrDeserializer::new(name)))
            .transpose()
    }

    #[inline(never)]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<S::Value> {
        if let Self::Map(keys, _) = self {
            keys.decoder.meet::<S::Value>();
        }
        let (value, field) = self.next_value()?;
        seed.deserialize(value).map_err(|error| match field {
            Some(name) => error.within(name),
            None => error,
        })
    }

    fn size_hint(&self) -> Option<usize> {
        match self {
            Self::Map(keys, _) => Some(keys.left),
            Self::Fields(_) | Self::One(..) => None,
        }
    }
}

pub(super) struct Variant<'d, 'a> {
    pub name: &'a str,
    pub at: At<'d, 'a>,
}

impl<'de> de::EnumAccess<'de> for Variant<'_, 'de> {
    type Error = ValueError;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Read<(S::Value, Self)> {
        Ok((
            seed.deserialize(BorrowedStrDeserializer::new(self.name))?,
            self,
        ))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_, 'de> {
    type Error = ValueError;

    fn unit_variant(self) -> Read<()> {
        if matches!(self.at.shape, Shape::Unit) {
            return Ok(());
        }
        self.at.decoder.field = Some(self.name);
        self.at.deserialize_ignored_any(IgnoredAny).map(drop)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Read<S::Value> {
        let at = if let Shape::Newtype(place) = self.at.shape {
            self.at.inside(*place)?
        } else {
            self.at
        };
        seed.deserialize(at)
            .map_err(|error| error.within(self.name))
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Read<V::Value> {
        self.at
            .deserialize_tuple_struct("", len, visitor)
            .map_err(|error| error.within(self.name))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        self.at
            .deserialize_struct("", fields, visitor)
            .map_err(|error| error.within(self.name))
    }
}
