use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::AHashMap;
use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, IgnoredAny, Visitor};

use super::shape::Shape;
use super::{Value, ValueError};
use crate::index::Encoding;
use crate::primitive::{self, Decode, malformed};

type Read<T> = Result<T, ValueError>;

/// Reads the rows of one column, in order, into any type that their names and values fit.
pub struct Decoder<'a> {
    pub(super) input: &'a [u8],
    places: &'a [Vec<Shape>],
    full_width: bool,
    /// The shapes bound the depth. This bounds what a type may wrap around them.
    deepest: u32,
    target: Box<dyn Fn(u32) -> Option<u64> + 'a>,
    /// The field or variant whose value is being read.
    field: Option<&'a str>,
    is_skipping: bool,
    ignored: BTreeSet<&'a str>,
    /// If wanted: for each reference, the bytes left before and after it, and its handle.
    pub(super) references: Option<Vec<(usize, usize, u64)>>,
    pub(super) names: AHashMap<usize, Arc<str>>,
    report_type: Option<fn(&'static str, usize)>,
}

impl<'a> Decoder<'a> {
    /// `target` gives the handle for the number of a stored reference.
    pub fn new(
        encoding: &'a Encoding,
        input: &'a [u8],
        target: impl Fn(u32) -> Option<u64> + 'a,
    ) -> Self {
        let (Encoding::Shaped(shapes) | Encoding::Raw(shapes)) = encoding;
        let (places, full_width, target) = (&shapes.places, encoding.is_raw(), Box::new(target));
        let (field, is_skipping, ignored, references, names) = Default::default();
        Self {
            input,
            deepest: shapes.depth() + 64,
            places,
            full_width,
            target,
            field,
            is_skipping,
            ignored,
            references,
            names,
            report_type: None,
        }
    }

    /// From now on, calls `report` with the name and size of each struct, enum, option and element of a collection.
    pub fn report_types(&mut self, report: fn(&'static str, usize)) {
        self.report_type = Some(report);
    }

    #[inline]
    fn meet<T>(&self) {
        if let Some(report) = self.report_type {
            report(std::any::type_name::<T>(), size_of::<T>());
        }
    }

    /// Reads the next value.
    ///
    /// # Errors
    /// If it does not fit `T`, or the bytes do not fit their shapes.
    pub fn row<T: DeserializeOwned>(&mut self) -> Read<T> {
        self.field = None;
        T::deserialize(self.at(0, 0)?)
    }

    /// Passes over the next value.
    ///
    /// # Errors
    /// If the bytes do not fit their shapes.
    pub fn skip(&mut self) -> Read<()> {
        self.row::<IgnoredAny>().map(drop)
    }

    /// The names of the stored fields that the types read so far had no place for.
    pub fn ignored_fields(&self) -> impl Iterator<Item = &'a str> {
        self.ignored.iter().copied()
    }

    /// Checks that the last value has been read.
    ///
    /// # Errors
    /// If bytes are left over.
    pub fn finish(&self) -> Read<()> {
        if self.input.is_empty() {
            Ok(())
        } else {
            Err(malformed())
        }
    }

    #[inline]
    fn shape(&mut self, place: u32) -> Read<&'a Shape> {
        match &self.places[place as usize][..] {
            [only] if !only.has_no_bytes() => Ok(only),
            shapes => shapes
                .get(primitive::read::<u32>(&mut self.input, false)? as usize)
                .ok_or_else(malformed),
        }
    }

    #[inline]
    pub(super) fn at(&mut self, place: u32, depth: u32) -> Read<At<'_, 'a>> {
        Ok(At {
            shape: self.shape(place)?,
            decoder: self,
            depth,
        })
    }

    #[inline]
    pub(super) fn primitive<T: Decode<()>>(&mut self) -> Read<T> {
        primitive::read(&mut self.input, self.full_width)
    }

    /// Every element takes a byte or more, which bounds what a length can make a reader allocate.
    #[inline]
    pub(super) fn len(&mut self) -> Read<usize> {
        let len: u64 = primitive::read(&mut self.input, false)?;
        usize::try_from(len)
            .ok()
            .filter(|&len| len <= self.input.len())
            .ok_or_else(malformed)
    }

    pub(super) fn bytes(&mut self) -> Read<&'a [u8]> {
        let len = self.len()?;
        self.input.split_off(..len).ok_or_else(malformed)
    }

    pub(super) fn text(&mut self) -> Read<&'a str> {
        str::from_utf8(self.bytes()?).map_err(|_| malformed())
    }

    fn reference(&mut self) -> Read<u64> {
        let (before, number) = (self.input.len(), self.primitive()?);
        let handle =
            (self.target)(number).ok_or_else(|| ValueError::new("a reference has no target"))?;
        self.references
            .iter_mut()
            .for_each(|references| references.push((before, self.input.len(), handle)));
        Ok(handle)
    }
}

/// The deserializer for one value whose shape is known.
pub(super) struct At<'d, 'a> {
    pub decoder: &'d mut Decoder<'a>,
    pub shape: &'a Shape,
    pub depth: u32,
}

impl<'d, 'a> At<'d, 'a> {
    #[inline]
    fn inside(self, place: u32) -> Read<Self> {
        self.decoder.at(place, self.depth + 1)
    }

    /// A value may have left its newtype since it was saved.
    #[inline]
    fn unwrapped(mut self) -> Read<Self> {
        while let Shape::Newtype(place) = self.shape {
            self = self.inside(*place)?;
        }
        Ok(self)
    }

    /// Or it may have been wrapped in something. That reads no bytes, so only the depth stops a recursive type.
    fn wrapped(self) -> Read<Self> {
        if self.depth < self.decoder.deepest {
            Ok(Self {
                depth: self.depth + 1,
                ..self
            })
        } else {
            Err(ValueError::too_deep(self.depth))
        }
    }

    /// Kept apart from the shapes that nest, so that its many temporaries take no stack at each level.
    fn visit_leaf<'de, V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        let decoder = self.decoder;
        match self.shape {
            Shape::Bool => visitor.visit_bool(decoder.primitive()?),
            Shape::I8 => visitor.visit_i8(decoder.primitive()?),
            Shape::I16 => visitor.visit_i16(decoder.primitive()?),
            Shape::I32 => visitor.visit_i32(decoder.primitive()?),
            Shape::I64 => visitor.visit_i64(decoder.primitive()?),
            // serde's narrower numbers take a 64-bit one that fits, but no 128-bit one.
            Shape::I128 => match decoder.primitive::<i128>()? {
                number if i64::try_from(number).is_ok() => visitor.visit_i64(number as i64),
                number => visitor.visit_i128(number),
            },
            Shape::U8 => visitor.visit_u8(decoder.primitive()?),
            Shape::U16 => visitor.visit_u16(decoder.primitive()?),
            Shape::U32 => visitor.visit_u32(decoder.primitive()?),
            Shape::U64 => visitor.visit_u64(decoder.primitive()?),
            Shape::U128 => match decoder.primitive::<u128>()? {
                number if u64::try_from(number).is_ok() => visitor.visit_u64(number as u64),
                number => visitor.visit_u128(number),
            },
            Shape::F32 => visitor.visit_f32(decoder.primitive()?),
            Shape::F64 => visitor.visit_f64(decoder.primitive()?),
            Shape::Char => visitor.visit_char(decoder.primitive()?),
            Shape::Str => visitor.visit_str(decoder.text()?),
            Shape::Bytes => visitor.visit_bytes(decoder.bytes()?),
            Shape::Reference => visitor.visit_u64(decoder.reference()?),
            Shape::Unit => visitor.visit_unit(),
            Shape::None => visitor.visit_none(),
            Shape::UnitVariant(name) => visitor.visit_str(name),
            _ => Err(malformed()),
        }
    }

    fn visit_list<'de, V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        let (place, step, left, values) = match *self.shape {
            Shape::Tuple(first, len) => (first, 1, len as usize, None),
            Shape::Newtype(place) => (place, 1, 1, None),
            Shape::Unit => (0, 0, 0, None),
            Shape::Seq(place) => (place, 0, self.decoder.len()?, None),
            Shape::Map(keys, values) => (keys, 0, self.decoder.len()?, Some(values)),
            _ => return Err(malformed()),
        };
        let mut list = List {
            decoder: self.decoder,
            depth: self.depth + 1,
            place,
            step,
            left,
            values,
        };
        let value = if values.is_some() {
            visitor.visit_map(&mut list)
        } else {
            visitor.visit_seq(&mut list)
        }?;
        // Nothing says which element of a tuple was removed, so dropping the last could be a misreading.
        match list.left {
            0 => Ok(value),
            left => Err(ValueError::new(format_args!(
                "the saved value has {left} more elements than the type takes"
            ))),
        }
    }

    fn visit_fields<'de, V: Visitor<'de>>(self, first: u32, visitor: V) -> Read<V::Value> {
        let mut fields = Fields::new(self.decoder, first, self.depth);
        let value = visitor.visit_map(&mut fields)?;
        while de::MapAccess::next_entry::<IgnoredAny, IgnoredAny>(&mut fields)?.is_some() {}
        Ok(value)
    }

    /// serde would round a number that does not fit a float, and say nothing.
    fn visit_float<'de, V: Visitor<'de>>(
        self,
        visitor: V,
        round: fn(f64) -> f64,
    ) -> Read<V::Value> {
        use Shape::*;
        if !matches!(self.shape, I32 | I64 | I128 | U32 | U64 | U128 | F64) {
            return self.deserialize_any(visitor);
        }
        let (float, is_exact) = match super::untyped::leaf(self.decoder, self.shape)? {
            Value::Signed(number) => (number as f64, round(number as f64) as i128 == number),
            Value::Unsigned(number) => (number as f64, round(number as f64) as u128 == number),
            Value::F64(number) => (number, round(number) == number || number.is_nan()),
            _ => return Err(malformed()),
        };
        if is_exact {
            visitor.visit_f64(float)
        } else {
            Err(ValueError::new(format_args!("{float} would be rounded")))
        }
    }
}

impl<'de> Deserializer<'de> for At<'_, '_> {
    type Error = ValueError;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        let at = self.unwrapped()?;
        match at.shape {
            Shape::Some(place) => visitor.visit_some(at.inside(*place)?),
            Shape::Tuple(..) | Shape::Seq(_) | Shape::Map(..) => at.visit_list(visitor),
            Shape::Struct(first) => at.visit_fields(*first, visitor),
            // serde's buffer for `flatten`, `tag` and `untagged` takes a variant as a map of one entry.
            Shape::Variant(name, place) => {
                let mut entry = Entry {
                    name: Some(name),
                    value: Some(at.inside(*place)?),
                };
                let value = visitor.visit_map(&mut entry)?;
                if entry.value.is_none() {
                    Ok(value)
                } else {
                    Err(ValueError::new("a variant's content was not read"))
                }
            }
            _ => at.visit_leaf(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        let At {
            decoder,
            shape,
            depth,
        } = self;
        let was_skipping = std::mem::replace(&mut decoder.is_skipping, true);
        decoder
            .ignored
            .extend(decoder.field.filter(|_| !was_skipping));
        let value = At {
            decoder: &mut *decoder,
            shape,
            depth,
        }
        .deserialize_any(visitor);
        decoder.is_skipping = was_skipping;
        value
    }

    #[inline]
    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        self.unwrapped()?
            .visit_float(visitor, |number| f64::from(number as f32))
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        self.unwrapped()?.visit_float(visitor, |number| number)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        self.decoder.meet::<V::Value>();
        match self.shape {
            Shape::None | Shape::Some(_) => self.deserialize_any(visitor),
            Shape::Newtype(place)
                if matches!(
                    self.decoder.places[*place as usize].first(),
                    Some(Shape::None | Shape::Some(_))
                ) =>
            {
                self.inside(*place)?.deserialize_option(visitor)
            }
            _ => visitor.visit_some(self.wrapped()?),
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Read<V::Value> {
        match self.shape {
            Shape::Newtype(place) => visitor.visit_newtype_struct(self.inside(*place)?),
            _ => visitor.visit_newtype_struct(self.wrapped()?),
        }
    }

    #[inline]
    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: usize,
        visitor: V,
    ) -> Read<V::Value> {
        match self.shape {
            Shape::Newtype(_) | Shape::Unit => self.visit_list(visitor),
            _ => self.deserialize_any(visitor),
        }
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        self.decoder.meet::<V::Value>();
        let at = self.unwrapped()?;
        match at.shape {
            Shape::Unit => visitor.visit_map(Entry {
                name: None,
                value: None,
            }),
            _ => at.deserialize_any(visitor),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Read<V::Value> {
        match self.shape {
            Shape::Struct(_) => self
                .deserialize_any(IgnoredAny)
                .and_then(|_| visitor.visit_unit()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        self.decoder.meet::<V::Value>();
        let at = self.unwrapped()?;
        match at.shape {
            Shape::UnitVariant(name) => visitor.visit_enum(Variant {
                name,
                at: At {
                    shape: &Shape::Unit,
                    ..at
                },
            }),
            Shape::Variant(name, place) => visitor.visit_enum(Variant {
                name,
                at: at.inside(*place)?,
            }),
            _ => at.deserialize_any(visitor),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 char str string bytes byte_buf unit seq tuple map identifier
    }
}

/// A tuple, sequence or map.
struct List<'d, 'a> {
    decoder: &'d mut Decoder<'a>,
    depth: u32,
    place: u32,
    step: u32,
    left: usize,
    values: Option<u32>,
}

impl<'de> de::SeqAccess<'de> for List<'_, '_> {
    type Error = ValueError;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        let Some(left) = self.left.checked_sub(1) else {
            return Ok(None);
        };
        let place = self.place;
        (self.left, self.place) = (left, place + self.step);
        self.decoder.meet::<S::Value>();
        seed.deserialize(self.decoder.at(place, self.depth)?)
            .map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

impl<'de> de::MapAccess<'de> for List<'_, '_> {
    type Error = ValueError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<S::Value> {
        self.decoder.meet::<S::Value>();
        seed.deserialize(
            self.decoder
                .at(self.values.ok_or_else(malformed)?, self.depth)?,
        )
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

pub(super) struct Fields<'d, 'a> {
    pub decoder: &'d mut Decoder<'a>,
    depth: u32,
    first: u32,
    next: Option<u32>,
    pending: Option<(&'a str, &'a Shape)>,
}

impl<'d, 'a> Fields<'d, 'a> {
    /// `depth` is that of the struct.
    #[inline]
    pub fn new(decoder: &'d mut Decoder<'a>, first: u32, depth: u32) -> Self {
        Self {
            decoder,
            depth: depth + 1,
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

impl<'de> de::MapAccess<'de> for Fields<'_, '_> {
    type Error = ValueError;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        self.pending = self.next_field()?;
        self.pending
            .map(|(name, _)| seed.deserialize(StrDeserializer::new(name)))
            .transpose()
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<S::Value> {
        let (name, shape) = self.pending.take().ok_or_else(malformed)?;
        self.decoder.field = Some(name);
        seed.deserialize(At {
            decoder: self.decoder,
            shape,
            depth: self.depth,
        })
        .map_err(|error| error.within(name))
    }
}

/// A map of one entry or none.
struct Entry<'d, 'a> {
    name: Option<&'a str>,
    value: Option<At<'d, 'a>>,
}

impl<'de> de::MapAccess<'de> for Entry<'_, '_> {
    type Error = ValueError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        self.name
            .take()
            .map(|name| seed.deserialize(StrDeserializer::new(name)))
            .transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<S::Value> {
        seed.deserialize(self.value.take().ok_or_else(malformed)?)
    }
}

struct Variant<'d, 'a> {
    name: &'a str,
    at: At<'d, 'a>,
}

impl<'de> de::EnumAccess<'de> for Variant<'_, '_> {
    type Error = ValueError;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Read<(S::Value, Self)> {
        Ok((seed.deserialize(StrDeserializer::new(self.name))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_, '_> {
    type Error = ValueError;

    fn unit_variant(self) -> Read<()> {
        self.at.decoder.field = Some(self.name).filter(|_| !matches!(self.at.shape, Shape::Unit));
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
