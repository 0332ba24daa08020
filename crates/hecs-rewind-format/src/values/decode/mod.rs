//! Reads stored rows into a game's types, through serde.
//!
//! This file has the [`Decoder`], which holds the position in a column. `deserializer` and `access` connect it to
//! serde, `leaf` reads primitives, and `once` reads shared values.
//!
//! It uses `shape`, `sharing` and `primitive`. It runs the game's `Deserialize` code, at most twice for each row, and
//! does no I/O. The bytes are untrusted, but the shapes must have passed `Encoding::check`.

mod access;
mod deserializer;
mod leaf;
mod once;

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::AHashMap;
use serde::de::{DeserializeOwned, IgnoredAny};

pub(super) use self::access::NamedFields;
pub(super) use self::leaf::Leaf;
use super::shape::Shape;
use super::{Encoding, Sharing, ValueError, ValueResult};
use crate::primitive::{self, Decode, Width, malformed};

/// The names that a type gives to `deserialize_struct`.
type FieldNames = &'static [&'static str];

/// Whether the type of this name is a visitor from serde's derive, which alone is known to read a sequence in the order
/// of its field names. If serde ever names its visitors otherwise, that costs nothing but speed.
fn is_derived(visitor: &str) -> bool {
    visitor.contains("::__Visitor")
}

/// What a decoder keeps about one place, so that it need not work that out for each row.
struct PlaceCache<'a> {
    /// The shape of all its values, if they do not start with a number.
    sole: Option<&'a Shape>,
    /// At the place of a struct's first field: the field names of the type that last read it.
    compared_names: FieldNames,
    /// Whether that type can be given the fields as a sequence.
    is_in_order: bool,
}

/// How a struct is given to its type.
#[derive(Clone, Copy, PartialEq, Eq)]
enum StructMode {
    /// As a sequence, as bincode would, wherever the stored fields are exactly the type's. No names are then compared.
    InOrder,
    /// That has failed in the current row, which must be read again by name. Some of the type's names may be aliases,
    /// and an error should name its field.
    InOrderFailed,
    /// As a map from names to values. A decoder never leaves this mode.
    ByName,
}

/// A reference within a row, as [`Decoder::opaque_row`] collects them.
pub(super) struct FoundReference {
    /// How many bytes of the input were left before its number was read.
    pub left_before: usize,
    /// How many were left afterwards.
    pub left_after: usize,
    pub handle: u64,
}

/// serde's `Deserializer` for one value whose shape is known. With no more than two words, it is passed in registers.
pub(super) struct ValueDeserializer<'d, 'a> {
    pub decoder: &'d mut Decoder<'a>,
    pub shape: &'a Shape,
}

/// Reads the rows of one column, in order, into any type that their names and values fit.
pub struct Decoder<'a> {
    /// The bytes that have not been read yet. Within a shared value, they are that value's.
    pub(super) input: &'a [u8],
    pub(super) places: &'a [Vec<Shape>],
    /// One for each place.
    caches: Vec<PlaceCache<'a>>,
    struct_mode: StructMode,
    width: Width,
    /// The limit on `wrappers`. The shapes bound a value's depth, and this bounds what a type may add to that.
    most_wrappers: u32,
    /// How many of the options and newtypes around the current value are only in the type, and were not stored.
    wrappers: u32,
    /// Gives the handle for the number of a stored reference.
    target: Box<dyn Fn(u32) -> Option<u64> + 'a>,
    /// The field or variant whose value is being read.
    field: Option<&'a str>,
    /// Whether the current value lies within one that the type ignores.
    is_skipping: bool,
    /// The names that [`ignored_fields`](Self::ignored_fields) gives.
    ignored: BTreeSet<&'a str>,
    /// The references read so far. They are collected only during [`opaque_row`](Self::opaque_row).
    pub(super) references: Option<Vec<FoundReference>>,
    /// The copies of field and variant names that [`value`](Self::value) has made, by the address of the stored name.
    pub(super) names: AHashMap<usize, Arc<str>>,
    /// Set by [`report_types`](Self::report_types).
    type_reporter: Option<fn(&'static str, usize)>,
    /// How many bytes of shared values have been read as copies, each counted as often as it was.
    shared_bytes: u64,
    _sharing: Sharing,
}

impl<'a> Decoder<'a> {
    /// `target` gives the handle for the number of a stored reference.
    pub fn new(
        encoding: &'a Encoding,
        input: &'a [u8],
        target: impl Fn(u32) -> Option<u64> + 'a,
    ) -> Self {
        let (Encoding::Shaped(shapes) | Encoding::Raw(shapes)) = encoding;
        let caches = shapes.places.iter().map(|shapes| PlaceCache {
            sole: match &shapes[..] {
                [only] if !only.has_no_bytes() => Some(only),
                _ => None,
            },
            compared_names: &[],
            is_in_order: false,
        });
        Self {
            input,
            places: &shapes.places,
            caches: caches.collect(),
            struct_mode: StructMode::InOrder,
            width: encoding.width(),
            most_wrappers: shapes.depth() + 64,
            wrappers: 0,
            target: Box::new(target),
            field: None,
            is_skipping: false,
            ignored: BTreeSet::new(),
            references: None,
            names: AHashMap::default(),
            type_reporter: None,
            shared_bytes: 0,
            _sharing: Sharing::begin(),
        }
    }

    /// From now on, calls `report` with the name and size of each struct, enum, option and element of a collection.
    pub fn report_types(&mut self, report: fn(&'static str, usize)) {
        self.type_reporter = Some(report);
        // In a sequence, fields would pass for elements.
        self.struct_mode = StructMode::ByName;
    }

    /// Passes `T` to the function that [`report_types`](Self::report_types) has set, if there is one.
    #[inline]
    fn report_type<T>(&self) {
        if let Some(report) = self.type_reporter {
            report(std::any::type_name::<T>(), size_of::<T>());
        }
    }

    /// Reads the next value.
    ///
    /// # Errors
    /// If it does not fit `T`, or the bytes do not fit their shapes.
    pub fn row<T: DeserializeOwned>(&mut self) -> ValueResult<T> {
        let start = self.input;
        loop {
            self.field = None;
            let row = T::deserialize(self.at(0)?);
            if self.struct_mode != StructMode::InOrderFailed {
                return row;
            }
            // Read the row again from its start, by name.
            self.input = start;
            self.struct_mode = StructMode::ByName;
        }
    }

    /// Passes over the next value.
    ///
    /// # Errors
    /// If the bytes do not fit their shapes.
    pub fn skip(&mut self) -> ValueResult<()> {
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
    pub fn finish(&self) -> ValueResult<()> {
        if self.input.is_empty() {
            Ok(())
        } else {
            Err(malformed())
        }
    }

    /// The shape of the next value, which lies at `place`. It reads the shape's number if there is one.
    #[inline]
    fn shape(&mut self, place: u32) -> ValueResult<&'a Shape> {
        match self.caches[place as usize].sole {
            Some(shape) => Ok(shape),
            None => self.numbered_shape(place),
        }
    }

    /// The slow path of `shape`.
    fn numbered_shape(&mut self, place: u32) -> ValueResult<&'a Shape> {
        let number: u32 = primitive::read(&mut self.input, Width::Varint)?;
        let shapes = &self.places[place as usize];
        shapes.get(number as usize).ok_or_else(malformed)
    }

    /// Whether the struct whose fields start at `first` can be given as a sequence to the type with these names and
    /// visitor.
    #[inline]
    fn is_in_order(&mut self, first: u32, names: FieldNames, visitor: &'static str) -> bool {
        if self.struct_mode != StructMode::InOrder {
            return false;
        }
        // A type's list of names is a static, so its address tells whether this is the type that was compared last.
        if !std::ptr::eq(self.caches[first as usize].compared_names, names) {
            let fits = is_derived(visitor) && self.has_exactly(first, names);
            let cache = &mut self.caches[first as usize];
            cache.compared_names = names;
            cache.is_in_order = fits;
        }
        self.caches[first as usize].is_in_order
    }

    /// Whether every row has these fields, in this order, and no others.
    fn has_exactly(&self, first: u32, names: FieldNames) -> bool {
        let mut place = first as usize;
        for wanted in names {
            let Some(Shape::Field(name, value, next)) = self.caches[place].sole else {
                return false;
            };
            if name != wanted || self.places[*value as usize].contains(&Shape::Absent) {
                return false;
            }
            place = *next as usize;
        }
        // A struct with no fields has a byte to pass over.
        !names.is_empty() && self.caches[place].sole == Some(&Shape::End)
    }

    /// Reads the shape of the next value, which lies at `place`, and gives the deserializer for that value.
    #[inline]
    pub(super) fn at(&mut self, place: u32) -> ValueResult<ValueDeserializer<'_, 'a>> {
        Ok(ValueDeserializer {
            shape: self.shape(place)?,
            decoder: self,
        })
    }

    /// Reads a number, a truth value or a character.
    #[inline]
    pub(super) fn primitive<T: Decode<()>>(&mut self) -> ValueResult<T> {
        primitive::read(&mut self.input, self.width)
    }

    /// Reads the length of a list, a map, a text or bytes.
    ///
    /// Every element takes a byte or more, which bounds what a length can make a reader allocate.
    #[inline]
    pub(super) fn len(&mut self) -> ValueResult<usize> {
        let len: u64 = primitive::read(&mut self.input, Width::Varint)?;
        usize::try_from(len)
            .ok()
            .filter(|&len| len <= self.input.len())
            .ok_or_else(malformed)
    }

    /// Reads a length, and that many bytes.
    pub(super) fn bytes(&mut self) -> ValueResult<&'a [u8]> {
        let len = self.len()?;
        self.input.split_off(..len).ok_or_else(malformed)
    }

    /// Reads a length, and that many bytes of UTF-8.
    pub(super) fn text(&mut self) -> ValueResult<&'a str> {
        str::from_utf8(self.bytes()?).map_err(|_| malformed())
    }

    /// Reads the number of a reference, and gives the handle that it stands for.
    fn reference(&mut self) -> ValueResult<u64> {
        let left_before = self.input.len();
        let number = self.primitive()?;
        let handle =
            (self.target)(number).ok_or_else(|| ValueError::new("a reference has no target"))?;
        if let Some(references) = &mut self.references {
            references.push(FoundReference {
                left_before,
                left_after: self.input.len(),
                handle,
            });
        }
        Ok(handle)
    }
}
