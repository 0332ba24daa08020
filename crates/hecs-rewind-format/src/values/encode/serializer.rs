//! serde's `Serializer` for one value, and the types through which it writes the values within that one.
//!
//! Each method picks the value's shape at its place, and then writes the bytes.

use serde::ser::{self, Serialize};

use super::{SoleField, ValueSerializer};
use crate::primitive::{self, Encode, Width};
use crate::values::{Shape, ValueError, ValueResult, sharing};

/// Calls `Encoder::choose` at the place of the serializer `$at`, and gives `$found` for the shape that matches
/// `$known`. If there is none, `$new` makes it with `$children` new places.
macro_rules! places {
    ($at:expr, $known:pat $(if $guard:expr)? => $found:expr, $children:expr, $new:expr) => {
        $at.encoder.choose($at.place, |shape| match shape { $known $(if $guard)? => Some($found), _ => None }, $children, $new)
    };
}

impl<'e, 'a> ValueSerializer<'e, 'a> {
    /// Writes a value that holds no others.
    #[inline(always)]
    fn primitive(self, shape: impl Fn() -> Shape + Copy, value: impl Encode) -> ValueResult<()> {
        self.encoder.leaf(self.place, shape);
        primitive::write(self.encoder.out, value, self.encoder.width);
        Ok(())
    }

    /// The serializer for a place one level further down.
    #[inline]
    fn inside(self, place: u32) -> Self {
        Self {
            place,
            depth: self.depth + 1,
            ..self
        }
    }

    /// Picks the shape of a variant, and gives the serializer for its content.
    fn variant(self, name: &str) -> Self {
        let new = |first| Shape::Variant(name.to_owned(), first);
        let place = places!(self, Shape::Variant(known, place) if known == name => *place, 1, new);
        self.inside(place)
    }

    /// Starts a sequence or a map, whose elements or keys lie at `place`.
    #[inline]
    fn list(self, place: u32, len: Option<usize>) -> ListSerializer<'e, 'a> {
        let start = self.encoder.out.len();
        // serde does not always know the length. `end` corrects it if it was wrong.
        let promised = len.unwrap_or(0);
        primitive::write(self.encoder.out, promised as u64, Width::Varint);
        ListSerializer {
            len_bytes: start..self.encoder.out.len(),
            at: self.inside(place),
            promised,
            len: 0,
        }
    }

    /// Writes a value at another place of the same depth.
    #[inline]
    fn write<T: Serialize + ?Sized>(&mut self, place: u32, value: &T) -> ValueResult<()> {
        self.encoder.value(place, self.depth, value)
    }
}

/// Implements the methods for primitives that have one shape each.
macro_rules! primitives {
    ($($method:ident $ty:ty => $shape:ident,)*) => {$(
        #[inline]
        fn $method(self, value: $ty) -> ValueResult<()> {
            self.primitive(|| Shape::$shape, value)
        }
    )*};
}

// `is_human_readable` keeps its default of true, which is what serde's own buffer for `flatten`, `tag` and `untagged`
// reports when reading. Types such as `IpAddr` would otherwise be written in one form and read in the other.
impl<'e, 'a> ser::Serializer for ValueSerializer<'e, 'a> {
    type Ok = ();
    type Error = ValueError;
    type SerializeSeq = ListSerializer<'e, 'a>;
    type SerializeMap = ListSerializer<'e, 'a>;
    type SerializeTuple = TupleSerializer<'e, 'a>;
    type SerializeTupleStruct = TupleSerializer<'e, 'a>;
    type SerializeTupleVariant = TupleSerializer<'e, 'a>;
    type SerializeStruct = StructSerializer<'e, 'a>;
    type SerializeStructVariant = StructSerializer<'e, 'a>;

    primitives! {
        serialize_bool bool => Bool, serialize_char char => Char, serialize_f32 f32 => F32, serialize_f64 f64 => F64,
        serialize_i8 i8 => I8, serialize_i16 i16 => I16, serialize_i32 i32 => I32, serialize_i64 i64 => I64,
        serialize_u8 u8 => U8, serialize_u16 u16 => U16, serialize_u32 u32 => U32,
        serialize_i128 i128 => I128, serialize_u128 u128 => U128,
        serialize_str &str => Str, serialize_bytes &[u8] => Bytes,
    }

    #[inline]
    fn serialize_u64(self, value: u64) -> ValueResult<()> {
        // A handle arrives as a plain `u64`, and is recognized only by its value.
        let references = &self.encoder.references;
        match references
            .binary_search_by_key(&value, |reference| reference.0)
            .map(|at| references[at].1)
        {
            Ok(number) => self.primitive(|| Shape::Reference, number),
            Err(_) => self.primitive(|| Shape::U64, value),
        }
    }

    fn serialize_unit(self) -> ValueResult<()> {
        self.primitive(|| Shape::Unit, ())
    }

    fn serialize_unit_struct(self, _: &'static str) -> ValueResult<()> {
        self.serialize_unit()
    }

    fn serialize_none(self) -> ValueResult<()> {
        self.primitive(|| Shape::None, ())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> ValueResult<()> {
        let place = places!(self, Shape::Some(place) => *place, 1, Shape::Some);
        self.inside(place).write(place, value)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> ValueResult<()> {
        if name == sharing::NEWTYPE {
            return self.write_once(value);
        }
        let place = places!(self, Shape::Newtype(place) => *place, 1, Shape::Newtype);
        self.inside(place).write(place, value)
    }

    fn serialize_unit_variant(
        self,
        _: &'static str,
        _: u32,
        name: &'static str,
    ) -> ValueResult<()> {
        places!(self, Shape::UnitVariant(known) if known == name => (), 0, |_| Shape::UnitVariant(name.to_owned()));
        Ok(())
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        name: &'static str,
        value: &T,
    ) -> ValueResult<()> {
        // The content of a variant is always a newtype, a tuple or a struct.
        self.variant(name).serialize_newtype_struct("", value)
    }

    #[inline]
    fn serialize_seq(self, len: Option<usize>) -> Result<ListSerializer<'e, 'a>, ValueError> {
        let place = places!(self, Shape::Seq(place) => *place, 1, Shape::Seq);
        Ok(self.list(place, len))
    }

    fn serialize_map(self, len: Option<usize>) -> Result<ListSerializer<'e, 'a>, ValueError> {
        let place = places!(self, Shape::Map(key, _) => *key, 2, |key| Shape::Map(key, key + 1));
        Ok(self.list(place, len))
    }

    #[inline]
    fn serialize_tuple(self, len: usize) -> Result<TupleSerializer<'e, 'a>, ValueError> {
        let new = |first| Shape::Tuple(first, len as u32);
        let first =
            places!(self, Shape::Tuple(first, known) if *known as usize == len => *first, len, new);
        Ok(TupleSerializer {
            at: self.inside(first),
            end: first + len as u32,
        })
    }

    fn serialize_tuple_struct(
        self,
        _: &'static str,
        len: usize,
    ) -> Result<TupleSerializer<'e, 'a>, ValueError> {
        self.serialize_tuple(len)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        name: &'static str,
        len: usize,
    ) -> Result<TupleSerializer<'e, 'a>, ValueError> {
        self.variant(name).serialize_tuple(len)
    }

    #[inline]
    fn serialize_struct(
        self,
        _: &'static str,
        _: usize,
    ) -> Result<StructSerializer<'e, 'a>, ValueError> {
        let first = places!(self, Shape::Struct(first) => *first, 1, Shape::Struct);
        Ok(StructSerializer {
            at: self.inside(first),
            is_empty: true,
        })
    }

    fn serialize_struct_variant(
        self,
        ty: &'static str,
        _: u32,
        name: &'static str,
        len: usize,
    ) -> Result<StructSerializer<'e, 'a>, ValueError> {
        self.variant(name).serialize_struct(ty, len)
    }
}

/// Writes the elements of a sequence, or the entries of a map. A map's values lie at the place after its keys.
pub(super) struct ListSerializer<'e, 'a> {
    at: ValueSerializer<'e, 'a>,
    /// Where in the output the length was written.
    len_bytes: std::ops::Range<usize>,
    /// The length that was written there.
    promised: usize,
    /// How many elements or keys have followed.
    len: usize,
}

impl ser::SerializeSeq for ListSerializer<'_, '_> {
    type Ok = ();
    type Error = ValueError;

    #[inline]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> ValueResult<()> {
        self.len += 1;
        self.at.write(self.at.place, value)
    }

    #[inline]
    fn end(self) -> ValueResult<()> {
        if self.len != self.promised {
            let mut len_bytes = Vec::new();
            primitive::write(&mut len_bytes, self.len as u64, Width::Varint);
            // The right length may take another number of bytes.
            self.at.encoder.out.splice(self.len_bytes, len_bytes);
        }
        Ok(())
    }
}

impl ser::SerializeMap for ListSerializer<'_, '_> {
    type Ok = ();
    type Error = ValueError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> ValueResult<()> {
        ser::SerializeSeq::serialize_element(self, key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> ValueResult<()> {
        self.at.write(self.at.place + 1, value)
    }

    fn end(self) -> ValueResult<()> {
        ser::SerializeSeq::end(self)
    }
}

/// Writes the elements of a tuple, which have consecutive places.
pub(super) struct TupleSerializer<'e, 'a> {
    /// Stands at the place of the next element.
    at: ValueSerializer<'e, 'a>,
    /// One past the place of the last element.
    end: u32,
}

/// Implements serde's three traits for tuples, which differ only in names.
macro_rules! tuples {
    ($($kind:ident $method:ident),*) => {$(
        impl ser::$kind for TupleSerializer<'_, '_> {
            type Ok = ();
            type Error = ValueError;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> ValueResult<()> {
                if self.at.place == self.end {
                    return Err(ValueError::new("a tuple has more elements than it announced"));
                }
                self.at.place += 1;
                self.at.write(self.at.place - 1, value)
            }

            #[inline]
            fn end(self) -> ValueResult<()> {
                if self.at.place == self.end { Ok(()) } else { Err(ValueError::new("a tuple has fewer elements than it announced")) }
            }
        }
    )*};
}
tuples!(SerializeTuple serialize_element, SerializeTupleStruct serialize_field, SerializeTupleVariant serialize_field);

/// Writes the fields of a struct, whose places form a chain.
pub(super) struct StructSerializer<'e, 'a> {
    /// Stands at the place of the next field, or of the end.
    at: ValueSerializer<'e, 'a>,
    /// Whether no field has come yet.
    is_empty: bool,
}

impl StructSerializer<'_, '_> {
    /// Picks the shape of a field and moves past it. Gives the place of the field's value.
    #[inline]
    fn advance(&mut self, name: &'static str) -> u32 {
        let (value, next) = match self.at.encoder.sole_fields.get(self.at.place as usize) {
            Some(Some(sole)) if std::ptr::eq(sole.name, name) => (sole.value, sole.next),
            _ => self.find(name),
        };
        self.at.place = next;
        self.is_empty = false;
        value
    }

    /// The slow path of `advance`, which compares names as text. Gives the places of the field's value and of what
    /// follows.
    #[inline(never)]
    fn find(&mut self, name: &'static str) -> (u32, u32) {
        let new = |first| Shape::Field(name.to_owned(), first, first + 1);
        let (value, next) = places!(self.at, Shape::Field(known, value, next) if known == name => (*value, *next), 2, new);
        let encoder = &mut *self.at.encoder;
        let place = self.at.place as usize;
        // With one shape there is no number to write, so later rows can skip this function.
        if encoder.places[place].len() == 1 {
            encoder.sole_fields.resize(encoder.places.len(), None);
            encoder.sole_fields[place] = Some(SoleField { name, value, next });
        }
        (value, next)
    }
}

/// Implements serde's two traits for structs.
macro_rules! structs {
    ($($kind:ident),*) => {$(
        impl ser::$kind for StructSerializer<'_, '_> {
            type Ok = ();
            type Error = ValueError;

            #[inline]
            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> ValueResult<()> {
                let place = self.advance(name);
                self.at.write(place, value).map_err(|error| error.within(name))
            }

            fn skip_field(&mut self, name: &'static str) -> ValueResult<()> {
                let place = self.advance(name);
                self.at.encoder.leaf(place, || Shape::Absent);
                Ok(())
            }

            #[inline]
            fn end(self) -> ValueResult<()> {
                self.at.encoder.leaf(self.at.place, || Shape::End);
                // Every value must take a byte or more.
                if self.is_empty {
                    self.at.encoder.out.push(0);
                }
                Ok(())
            }
        }
    )*};
}
structs!(SerializeStruct, SerializeStructVariant);
