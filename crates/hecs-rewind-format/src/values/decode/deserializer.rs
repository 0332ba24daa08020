//! serde's `Deserializer` for one stored value.
//!
//! Each method has a fast path for the shape that the type itself would write. Other shapes mostly come from another
//! version of the type. Most of those go through `deserialize_any`, so that the type's visitor decides what it accepts.

use serde::de::{Deserializer, IgnoredAny, Visitor};

use super::access::{Entries, List, NamedFields, Variant};
use super::{FieldNames, StructMode, ValueDeserializer};
use crate::primitive::malformed;
use crate::values::{Shape, Value, ValueError, ValueResult, sharing};

impl<'d, 'a> ValueDeserializer<'d, 'a> {
    /// The deserializer for the value within this one that lies at `place`.
    #[inline]
    pub(super) fn inside(self, place: u32) -> ValueResult<Self> {
        self.decoder.at(place)
    }

    /// Steps into any stored newtypes, since the type may have dropped them since the value was saved.
    #[inline]
    fn unwrapped(mut self) -> ValueResult<Self> {
        while let Shape::Newtype(place) = self.shape {
            self = self.inside(*place)?;
        }
        Ok(self)
    }

    /// Lets `visit` read this value as the content of an option or a newtype that the type has gained since it was
    /// saved.
    ///
    /// That reads no bytes, so only a count stops a recursive type.
    pub(super) fn wrapped<R>(
        self,
        visit: impl FnOnce(ValueDeserializer<'_, 'a>) -> ValueResult<R>,
    ) -> ValueResult<R> {
        let ValueDeserializer { decoder, shape } = self;
        if decoder.wrappers == decoder.most_wrappers {
            return Err(ValueError::too_deep(decoder.most_wrappers));
        }
        decoder.wrappers += 1;
        let value = visit(ValueDeserializer { decoder, shape });
        decoder.wrappers -= 1;
        value
    }

    /// This value as a sequence. A newtype counts as a tuple of one, and a unit as an empty tuple.
    #[inline]
    fn list(self) -> ValueResult<List<'d, 'a>> {
        Ok(match *self.shape {
            Shape::Tuple(first, len) => List::tuple(self, first, len),
            Shape::Newtype(place) => List::tuple(self, place, 1),
            Shape::Unit => List::tuple(self, 0, 0),
            Shape::Seq(place) => List::sequence(self, place)?,
            Shape::Bytes => List::bytes(self)?,
            _ => return Err(malformed()),
        })
    }

    /// This value as a map. A unit counts as a struct with no fields.
    fn entries(self) -> ValueResult<Entries<'d, 'a>> {
        Ok(match *self.shape {
            Shape::Map(keys, values) => Entries::Map(List::sequence(self, keys)?, values),
            Shape::Struct(first) => Entries::Fields(NamedFields::new(self.decoder, first)),
            // serde's buffer for `flatten`, `tag` and `untagged` takes a variant as a map of one entry.
            Shape::Variant(ref name, place) => Entries::One(Some(name), Some(self.inside(place)?)),
            Shape::Unit => Entries::One(None, None),
            _ => return Err(malformed()),
        })
    }

    // These two are not inlined, so that a type's `visit_seq` and `visit_map` are each compiled once.
    #[inline(never)]
    fn visit_list<V: Visitor<'a>>(list: &mut List<'_, 'a>, visitor: V) -> ValueResult<V::Value> {
        let value = visitor.visit_seq(&mut *list)?;
        list.finish().map(|()| value)
    }

    #[inline(never)]
    fn visit_entries<V: Visitor<'a>>(self, visitor: V) -> ValueResult<V::Value> {
        let mut entries = self.entries()?;
        let value = visitor.visit_map(&mut entries)?;
        entries.finish().map(|()| value)
    }

    /// Reads a value that holds no others, and gives it to the visitor.
    fn visit_leaf<V: Visitor<'a>>(self, visitor: V) -> ValueResult<V::Value> {
        self.decoder.leaf(self.shape)?.visit(visitor)
    }

    /// Reads a value of another shape into a float. `round` reduces a number to the precision of the wanted type.
    ///
    /// It fails if the number does not fit exactly, where serde would round it and say nothing.
    #[inline(never)]
    fn visit_float<V: Visitor<'a>>(
        self,
        visitor: V,
        round: fn(f64) -> f64,
    ) -> ValueResult<V::Value> {
        use Shape::*;
        let at = self.unwrapped()?;
        // Any other number fits even an `f32` exactly.
        if !matches!(at.shape, I32 | I64 | I128 | U32 | U64 | U128 | F64) {
            return at.deserialize_any(visitor);
        }
        let (float, is_exact) = match at.decoder.leaf(at.shape)?.into_value() {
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

/// Implements the methods for primitives that have one shape each.
macro_rules! primitives {
    ($($method:ident $shape:ident $visit:ident,)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
            match self.shape {
                Shape::$shape => visitor.$visit(self.decoder.primitive()?),
                _ => self.deserialize_any(visitor),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for ValueDeserializer<'_, 'de> {
    type Error = ValueError;

    #[inline(never)]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
        let at = self.unwrapped()?;
        match at.shape {
            Shape::Some(place) => visitor.visit_some(at.inside(*place)?),
            Shape::Tuple(..) | Shape::Seq(_) => Self::visit_list(&mut at.list()?, visitor),
            Shape::Map(..) | Shape::Struct(_) | Shape::Variant(..) => at.visit_entries(visitor),
            // The content lies apart from the row, so skipping reads only its number.
            Shape::Shared(_, list) if at.decoder.is_skipping => at
                .decoder
                .shared_value(*list)
                .and_then(|_| visitor.visit_unit()),
            Shape::Shared(place, list) => {
                at.copy_of_shared(*place, *list, |at| at.deserialize_any(visitor))
            }
            _ => at.visit_leaf(visitor),
        }
    }

    primitives! {
        deserialize_bool Bool visit_bool, deserialize_i8 I8 visit_i8, deserialize_i16 I16 visit_i16,
        deserialize_i32 I32 visit_i32, deserialize_i64 I64 visit_i64, deserialize_u8 U8 visit_u8,
        deserialize_u16 U16 visit_u16, deserialize_u32 U32 visit_u32, deserialize_u64 U64 visit_u64,
        deserialize_i128 I128 visit_i128, deserialize_u128 U128 visit_u128,
    }

    #[inline]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
        match self.shape {
            Shape::Str => visitor.visit_borrowed_str(self.decoder.text()?),
            _ => self.deserialize_any(visitor),
        }
    }

    /// A text or a list of `u8` can be read as bytes, since all three are stored alike. That is so in bincode and
    /// postcard too, and types rely on it.
    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
        let at = self.unwrapped()?;
        let is_bytes = match *at.shape {
            Shape::Bytes | Shape::Str => true,
            // The place of the elements has no shapes if every list there was empty.
            Shape::Seq(place) => matches!(at.decoder.places[place as usize][..], [] | [Shape::U8]),
            _ => false,
        };
        match is_bytes {
            true => visitor.visit_borrowed_bytes(at.decoder.bytes()?),
            false => at.deserialize_any(visitor),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
        self.deserialize_bytes(visitor)
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
        match self.shape {
            Shape::Tuple(..) | Shape::Seq(_) | Shape::Bytes => {
                Self::visit_list(&mut self.list()?, visitor)
            }
            _ => self.deserialize_any(visitor),
        }
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> ValueResult<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
        let ValueDeserializer { decoder, shape } = self;
        let was_skipping = std::mem::replace(&mut decoder.is_skipping, true);
        // Only the outermost ignored field is reported, and not those within it.
        if !was_skipping && let Some(field) = decoder.field {
            decoder.ignored.insert(field);
        }
        let value = ValueDeserializer {
            decoder: &mut *decoder,
            shape,
        }
        .deserialize_any(visitor);
        decoder.is_skipping = was_skipping;
        value
    }

    #[inline]
    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
        match self.shape {
            Shape::F32 => visitor.visit_f32(self.decoder.primitive()?),
            _ => self.visit_float(visitor, |number| f64::from(number as f32)),
        }
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
        match self.shape {
            Shape::F64 => visitor.visit_f64(self.decoder.primitive()?),
            _ => self.visit_float(visitor, |number| number),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
        self.decoder.report_type::<V::Value>();
        match self.shape {
            Shape::None => visitor.visit_none(),
            Shape::Some(place) => visitor.visit_some(self.inside(*place)?),
            // The option was in a newtype, which the type has dropped.
            Shape::Newtype(place)
                if matches!(
                    self.decoder.places[*place as usize].first(),
                    Some(Shape::None | Shape::Some(_))
                ) =>
            {
                self.inside(*place)?.deserialize_option(visitor)
            }
            // The value has become optional since it was saved.
            _ => self.wrapped(|at| visitor.visit_some(at)),
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> ValueResult<V::Value> {
        match self.shape {
            _ if name == sharing::NEWTYPE => self.visit_shared(visitor),
            Shape::Newtype(place) => visitor.visit_newtype_struct(self.inside(*place)?),
            _ => self.wrapped(|at| visitor.visit_newtype_struct(at)),
        }
    }

    #[inline]
    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: usize,
        visitor: V,
    ) -> ValueResult<V::Value> {
        match self.shape {
            // A newtype or a unit struct has gained fields.
            Shape::Newtype(_) | Shape::Unit => Self::visit_list(&mut self.list()?, visitor),
            _ => self.deserialize_seq(visitor),
        }
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: FieldNames,
        visitor: V,
    ) -> ValueResult<V::Value> {
        self.decoder.report_type::<V::Value>();
        let at = self.unwrapped()?;
        match *at.shape {
            Shape::Struct(first)
                if at
                    .decoder
                    .is_in_order(first, names, std::any::type_name::<V>()) =>
            {
                let mut fields = List::fields(at, first, names.len());
                let value = Self::visit_list(&mut fields, visitor);
                // `Decoder::row` sees this, and reads the row again by name.
                if value.is_err() {
                    fields.decoder.struct_mode = StructMode::InOrderFailed;
                }
                value
            }
            // A unit struct has gained fields, which take their defaults if they have any.
            Shape::Unit => at.visit_entries(visitor),
            _ => at.deserialize_any(visitor),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> ValueResult<V::Value> {
        match self.shape {
            // The struct has lost all its fields.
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
    ) -> ValueResult<V::Value> {
        self.decoder.report_type::<V::Value>();
        let at = self.unwrapped()?;
        match at.shape {
            Shape::UnitVariant(name) => visitor.visit_enum(Variant {
                name,
                at: ValueDeserializer {
                    shape: &Shape::Unit,
                    ..at
                },
            }),
            Shape::Variant(name, place) => visitor.visit_enum(Variant {
                name,
                at: at.inside(*place)?,
            }),
            Shape::Shared(place, list) => {
                at.copy_of_shared(*place, *list, |at| at.deserialize_enum("", &[], visitor))
            }
            _ => at.deserialize_any(visitor),
        }
    }

    serde::forward_to_deserialize_any! {
        char str unit map identifier
    }
}
