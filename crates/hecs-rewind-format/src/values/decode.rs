use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, IgnoredAny, Visitor};

use super::primitive::{self, Decode, malformed};
use super::shape::Shape;
use super::{MAX_DEPTH, ValueError};
use crate::index::Encoding;

type Read<T> = Result<T, ValueError>;

/// Reads the rows of one column, in order, into any type that their names and values fit.
pub struct Decoder<'a> {
    input: &'a [u8],
    places: &'a [Vec<Shape>],
    full_width: bool,
    target: Box<dyn Fn(u32) -> Option<u64> + 'a>,
}

impl<'a> Decoder<'a> {
    /// `target` gives the handle for the number of a stored reference.
    pub fn new(encoding: &'a Encoding, input: &'a [u8], target: impl Fn(u32) -> Option<u64> + 'a) -> Self {
        let (Encoding::Shaped(shapes) | Encoding::Raw(shapes)) = encoding;
        let full_width = matches!(encoding, Encoding::Raw(_));
        Self { input, places: &shapes.places, full_width, target: Box::new(target) }
    }

    /// Reads the next value.
    ///
    /// # Errors
    /// If it does not fit `T`, or the bytes do not fit their shapes.
    pub fn row<T: DeserializeOwned>(&mut self) -> Read<T> {
        T::deserialize(self.at(0, 0)?)
    }

    /// Passes over the next value.
    ///
    /// # Errors
    /// If the bytes do not fit their shapes.
    pub fn skip(&mut self) -> Read<()> {
        self.row::<IgnoredAny>().map(drop)
    }

    /// Checks that the last value has been read.
    ///
    /// # Errors
    /// If bytes are left over.
    pub fn finish(self) -> Read<()> {
        if self.input.is_empty() { Ok(()) } else { Err(malformed()) }
    }

    #[inline]
    fn shape(&mut self, place: u32) -> Read<&'a Shape> {
        match &self.places[place as usize][..] {
            [only] if !only.has_no_bytes() => Ok(only),
            shapes => shapes.get(primitive::read::<u32>(&mut self.input, false)? as usize).ok_or_else(malformed),
        }
    }

    #[inline]
    fn at(&mut self, place: u32, depth: u32) -> Read<At<'_, 'a>> {
        if depth > MAX_DEPTH {
            return Err(ValueError::too_deep());
        }
        Ok(At { shape: self.shape(place)?, decoder: self, depth })
    }

    #[inline]
    fn primitive<T: Decode<()>>(&mut self) -> Read<T> {
        primitive::read(&mut self.input, self.full_width)
    }

    /// Every element takes a byte or more, which bounds what a length can make a reader allocate.
    #[inline]
    fn len(&mut self) -> Read<usize> {
        let len: u64 = primitive::read(&mut self.input, false)?;
        usize::try_from(len).ok().filter(|&len| len <= self.input.len()).ok_or_else(malformed)
    }

    fn bytes(&mut self) -> Read<&'a [u8]> {
        let len = self.len()?;
        self.input.split_off(..len).ok_or_else(malformed)
    }
}

/// The deserializer for one value whose shape is known.
struct At<'d, 'a> {
    decoder: &'d mut Decoder<'a>,
    shape: &'a Shape,
    depth: u32,
}

impl<'d, 'a> At<'d, 'a> {
    #[inline]
    fn inside(self, place: u32) -> Read<Self> {
        self.decoder.at(place, self.depth + 1)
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
            Shape::I128 => visitor.visit_i128(decoder.primitive()?),
            Shape::U8 => visitor.visit_u8(decoder.primitive()?),
            Shape::U16 => visitor.visit_u16(decoder.primitive()?),
            Shape::U32 => visitor.visit_u32(decoder.primitive()?),
            Shape::U64 => visitor.visit_u64(decoder.primitive()?),
            Shape::U128 => visitor.visit_u128(decoder.primitive()?),
            Shape::F32 => visitor.visit_f32(decoder.primitive()?),
            Shape::F64 => visitor.visit_f64(decoder.primitive()?),
            Shape::Char => visitor.visit_char(decoder.primitive()?),
            Shape::Str => visitor.visit_str(str::from_utf8(decoder.bytes()?).map_err(|_| malformed())?),
            Shape::Bytes => visitor.visit_bytes(decoder.bytes()?),
            Shape::Reference => {
                let number = decoder.primitive()?;
                visitor.visit_u64((decoder.target)(number).ok_or_else(|| ValueError::new("a reference has no target"))?)
            }
            Shape::Unit => visitor.visit_unit(),
            Shape::None => visitor.visit_none(),
            Shape::UnitVariant(name) => visitor.visit_str(name),
            _ => Err(malformed()),
        }
    }

    fn visit_list<'de, V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        let (place, step, left, values) = match *self.shape {
            Shape::Tuple(first, len) => (first, 1, len as usize, None),
            Shape::Seq(place) => (place, 0, self.decoder.len()?, None),
            Shape::Map(keys, values) => (keys, 0, self.decoder.len()?, Some(values)),
            _ => return Err(malformed()),
        };
        let mut list = List { decoder: self.decoder, depth: self.depth + 1, place, step, left, values };
        let value = if values.is_some() { visitor.visit_map(&mut list) } else { visitor.visit_seq(&mut list) }?;
        // Dropping elements silently could put the wrong one in a tuple's field.
        match list.left {
            0 => Ok(value),
            left => Err(ValueError::new(format_args!("the saved value has {left} more elements than the type takes"))),
        }
    }

    fn visit_fields<'de, V: Visitor<'de>>(self, first: u32, visitor: V) -> Read<V::Value> {
        let mut fields =
            Fields { decoder: self.decoder, depth: self.depth + 1, next: Some(first), first, pending: None };
        let value = visitor.visit_map(&mut fields)?;
        while de::MapAccess::next_entry::<IgnoredAny, IgnoredAny>(&mut fields)?.is_some() {}
        Ok(value)
    }
}

impl<'de> Deserializer<'de> for At<'_, '_> {
    type Error = ValueError;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        match self.shape {
            Shape::Some(place) => visitor.visit_some(self.inside(*place)?),
            Shape::Tuple(..) | Shape::Seq(_) | Shape::Map(..) => self.visit_list(visitor),
            Shape::Struct(first) => self.visit_fields(*first, visitor),
            // serde's buffer for `flatten`, `tag` and `untagged` takes a variant as a map of one entry.
            Shape::Variant(name, place) => {
                let at = self.inside(*place)?;
                let mut entry = Entry { name: Some(name), value: Some(at) };
                let value = visitor.visit_map(&mut entry)?;
                if entry.value.is_none() { Ok(value) } else { Err(ValueError::new("a variant's content was not read")) }
            }
            _ => self.visit_leaf(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        match self.shape {
            Shape::None | Shape::Some(_) => self.deserialize_any(visitor),
            // A field may have become optional. That reads no bytes, so only the depth stops a recursive type.
            _ if self.depth < MAX_DEPTH => visitor.visit_some(At { depth: self.depth + 1, ..self }),
            _ => Err(ValueError::too_deep()),
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Read<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        match self.shape {
            Shape::Unit => visitor.visit_map(Entry { name: None, value: None }),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Read<V::Value> {
        match self.shape {
            Shape::Struct(_) => self.deserialize_any(IgnoredAny).and_then(|_| visitor.visit_unit()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        match self.shape {
            Shape::UnitVariant(name) => visitor.visit_enum(Variant { name, at: At { shape: &Shape::Unit, ..self } }),
            Shape::Variant(name, place) => visitor.visit_enum(Variant { name, at: self.inside(*place)? }),
            _ => self.deserialize_any(visitor),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit seq tuple
        tuple_struct map identifier ignored_any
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
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        let place = self.place;
        (self.left, self.place) = (left, place + self.step);
        seed.deserialize(self.decoder.at(place, self.depth)?).map(Some)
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
        seed.deserialize(self.decoder.at(self.values.ok_or_else(malformed)?, self.depth)?)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

struct Fields<'d, 'a> {
    decoder: &'d mut Decoder<'a>,
    depth: u32,
    first: u32,
    next: Option<u32>,
    pending: Option<(&'a str, &'a Shape)>,
}

impl<'de> de::MapAccess<'de> for Fields<'_, '_> {
    type Error = ValueError;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        while let Some(place) = self.next.take() {
            match self.decoder.shape(place)? {
                Shape::Field(name, value, next) => {
                    self.next = Some(*next);
                    let shape = self.decoder.shape(*value)?;
                    if !matches!(shape, Shape::Absent) {
                        self.pending = Some((name, shape));
                        return seed.deserialize(StrDeserializer::new(name)).map(Some);
                    }
                }
                Shape::End if place == self.first => drop(self.decoder.primitive::<u8>()?),
                Shape::End => {}
                _ => return Err(malformed()),
            }
        }
        Ok(None)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<S::Value> {
        let (name, shape) = self.pending.take().ok_or_else(malformed)?;
        if self.depth > MAX_DEPTH {
            return Err(ValueError::too_deep());
        }
        seed.deserialize(At { decoder: self.decoder, shape, depth: self.depth }).map_err(|error| error.within(name))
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
        self.name.take().map(|name| seed.deserialize(StrDeserializer::new(name))).transpose()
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
        self.at.deserialize_any(IgnoredAny).map(drop)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Read<S::Value> {
        seed.deserialize(self.at).map_err(|error| error.within(self.name))
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Read<V::Value> {
        self.at.deserialize_tuple(len, visitor).map_err(|error| error.within(self.name))
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &'static [&'static str], visitor: V) -> Read<V::Value> {
        self.at.deserialize_struct("", fields, visitor).map_err(|error| error.within(self.name))
    }
}
