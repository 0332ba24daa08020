//! serde's views of the values that hold others.
//!
//! There is one type for all that are read as a sequence, and one for all that are read as a map. A visitor is compiled
//! once for each, so more would add to every component's code.

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, Visitor};

use super::{Decoder, ValueDeserializer};
use crate::primitive::malformed;
use crate::values::{Shape, ValueError, ValueResult};

/// A tuple, a sequence, the keys of a map, or the fields of a struct that is read in order.
pub(super) struct List<'d, 'a> {
    pub decoder: &'d mut Decoder<'a>,
    /// The place of the next element, or of its field.
    place: u32,
    step: Step,
    /// How many elements have not been read.
    left: usize,
}

/// How a [`List`] finds the place of its next element.
#[derive(Clone, Copy)]
enum Step {
    /// All elements have the same place, as in a sequence.
    Same,
    /// Each has the place after the last, as in a tuple.
    Next,
    /// The place holds a [`Shape::Field`], which names those of its value and of the next field.
    Field,
    /// The elements have no place, since they were written as bytes.
    Byte,
}

impl<'d, 'a> List<'d, 'a> {
    #[inline]
    fn new(container: ValueDeserializer<'d, 'a>, place: u32, step: Step, left: usize) -> Self {
        Self {
            decoder: container.decoder,
            place,
            step,
            left,
        }
    }

    /// The `len` values at the places from `first` on.
    #[inline]
    pub fn tuple(container: ValueDeserializer<'d, 'a>, first: u32, len: u32) -> Self {
        Self::new(container, first, Step::Next, len as usize)
    }

    /// Reads a length. That many values at `place` follow.
    #[inline]
    pub fn sequence(container: ValueDeserializer<'d, 'a>, place: u32) -> ValueResult<Self> {
        let len = container.decoder.len()?;
        Ok(Self::new(container, place, Step::Same, len))
    }

    /// Reads a length. That many bytes follow, each of which is given as a `u8`.
    pub fn bytes(container: ValueDeserializer<'d, 'a>) -> ValueResult<Self> {
        let len = container.decoder.len()?;
        Ok(Self::new(container, 0, Step::Byte, len))
    }

    /// The values of a struct's `len` fields, whose chain starts at `first`. None of them may be absent.
    #[inline]
    pub fn fields(container: ValueDeserializer<'d, 'a>, first: u32, len: usize) -> Self {
        Self::new(container, first, Step::Field, len)
    }

    /// The shape of the next element. There must be one left.
    #[inline]
    fn next(&mut self) -> ValueResult<&'a Shape> {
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
                self.decoder.field = Some(&**name);
                place = *value;
                self.place = *next;
            }
        }
        self.decoder.shape(place)
    }

    /// Fails if the visitor has left elements unread. Nothing says which element a tuple has lost, so dropping the last
    /// could be a misreading.
    #[inline]
    pub fn finish(&self) -> ValueResult<()> {
        match self.left {
            0 => Ok(()),
            left => Err(too_many(left)),
        }
    }
}

/// The error for `left` elements that the type has not read.
#[cold]
fn too_many(left: usize) -> ValueError {
    ValueError::new(format_args!(
        "the saved value has {left} more elements than the type takes"
    ))
}

impl<'de> de::SeqAccess<'de> for List<'_, 'de> {
    type Error = ValueError;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> ValueResult<Option<S::Value>> {
        if self.left == 0 {
            return Ok(None);
        }
        self.decoder.report_type::<S::Value>();
        let shape = self.next()?;
        let decoder = &mut *self.decoder;
        seed.deserialize(ValueDeserializer { decoder, shape })
            .map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

/// The fields of a struct that is read by name.
pub(in crate::values) struct NamedFields<'d, 'a> {
    pub decoder: &'d mut Decoder<'a>,
    /// The place of the first field.
    first: u32,
    /// The place of the next field or of the end. It is `None` once the end has been read.
    next: Option<u32>,
    /// The field whose name a visitor has been given, and whose value it has yet to read.
    pending: Option<(&'a str, &'a Shape)>,
}

impl<'d, 'a> NamedFields<'d, 'a> {
    /// Starts at the place `first` of a struct's chain of fields.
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
    pub fn next_field(&mut self) -> ValueResult<Option<(&'a str, &'a Shape)>> {
        while let Some(place) = self.next.take() {
            match self.decoder.shape(place)? {
                Shape::Field(name, value, next) => {
                    self.next = Some(*next);
                    let shape = self.decoder.shape(*value)?;
                    // A field that serde skipped when writing is left out, so that the type supplies its default.
                    if !matches!(shape, Shape::Absent) {
                        return Ok(Some((name, shape)));
                    }
                }
                // A struct with no fields is stored as one byte.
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
    Fields(NamedFields<'d, 'a>),
    /// The key and the value of a lone entry, until they are read.
    One(Option<&'a str>, Option<ValueDeserializer<'d, 'a>>),
}

impl<'a> Entries<'_, 'a> {
    /// The next key, if the keys are names. Those of a real map are read through its [`List`].
    fn next_name(&mut self) -> ValueResult<Option<&'a str>> {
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
    fn next_value(&mut self) -> ValueResult<(ValueDeserializer<'_, 'a>, Option<&'a str>)> {
        match self {
            Self::Map(keys, values) => Ok((keys.decoder.at(*values)?, None)),
            Self::Fields(fields) => {
                let (name, shape) = fields.pending.take().ok_or_else(malformed)?;
                fields.decoder.field = Some(name);
                let at = ValueDeserializer {
                    decoder: fields.decoder,
                    shape,
                };
                Ok((at, Some(name)))
            }
            Self::One(_, value) => Ok((value.take().ok_or_else(malformed)?, None)),
        }
    }

    /// Deals with what the visitor has left unread: a struct's fields are skipped, and anything else is an error.
    pub fn finish(&mut self) -> ValueResult<()> {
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

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> ValueResult<Option<S::Value>> {
        if let Self::Map(keys, _) = self {
            return de::SeqAccess::next_element_seed(keys, seed);
        }
        let name = self.next_name()?;
        name.map(|name| seed.deserialize(BorrowedStrDeserializer::new(name)))
            .transpose()
    }

    #[inline(never)]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> ValueResult<S::Value> {
        if let Self::Map(keys, _) = self {
            keys.decoder.report_type::<S::Value>();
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

/// An enum's variant and its content. A unit variant's content has [`Shape::Unit`].
pub(super) struct Variant<'d, 'a> {
    pub name: &'a str,
    pub at: ValueDeserializer<'d, 'a>,
}

impl<'de> de::EnumAccess<'de> for Variant<'_, 'de> {
    type Error = ValueError;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> ValueResult<(S::Value, Self)> {
        Ok((
            seed.deserialize(BorrowedStrDeserializer::new(self.name))?,
            self,
        ))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_, 'de> {
    type Error = ValueError;

    fn unit_variant(self) -> ValueResult<()> {
        if matches!(self.at.shape, Shape::Unit) {
            return Ok(());
        }
        // The variant has lost its content, which is skipped and reported as an ignored field.
        self.at.decoder.field = Some(self.name);
        self.at.deserialize_ignored_any(IgnoredAny).map(drop)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> ValueResult<S::Value> {
        let at = if let Shape::Newtype(place) = self.at.shape {
            self.at.inside(*place)?
        } else {
            self.at
        };
        seed.deserialize(at)
            .map_err(|error| error.within(self.name))
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> ValueResult<V::Value> {
        self.at
            .deserialize_tuple_struct("", len, visitor)
            .map_err(|error| error.within(self.name))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> ValueResult<V::Value> {
        self.at
            .deserialize_struct("", fields, visitor)
            .map_err(|error| error.within(self.name))
    }
}
