//! Reads stored rows into a game's types, through serde.

mod access;
mod at;
mod leaf;
mod once;

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::AHashMap;
use serde::de::{DeserializeOwned, IgnoredAny};

pub(super) use self::access::Fields;
pub(super) use self::at::At;
pub(super) use self::leaf::Leaf;
use super::Sharing;
use super::ValueError;
use super::shape::Shape;
use crate::index::Encoding;
use crate::primitive::{self, Decode, malformed};

type Read<T> = Result<T, ValueError>;

/// The names that a type gives to `deserialize_struct`.
type FieldNames = &'static [&'static str];

/// Only serde's derive is known to read a sequence in the order of its names. If it ever names its visitors otherwise,
/// that costs nothing but speed.
fn is_derived(visitor: &str) -> bool {
    visitor.contains("::__Visitor")
}

/// What is known of a place before any of its values is read.
struct Shortcut<'a> {
    /// The shape of all its values, if they do not start with a number.
    sole: Option<&'a Shape>,
    /// Where a struct's fields start: the last type's names, and whether the stored fields are just those.
    compared: (FieldNames, bool),
}

/// How a struct is given to its type.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Structs {
    /// As a sequence, as bincode would, wherever the stored fields are just the type's. No names are then compared.
    InOrder,
    /// That failed in the current row. Some of the names may be aliases, and an error should name its field.
    Refused,
    ByName,
}

/// Reads the rows of one column, in order, into any type that their names and values fit.
pub struct Decoder<'a> {
    pub(super) input: &'a [u8],
    pub(super) places: &'a [Vec<Shape>],
    /// By place.
    shortcuts: Vec<Shortcut<'a>>,
    structs: Structs,
    full_width: bool,
    /// The shapes bound the depth. This bounds what a type may wrap around them.
    most_wrappers: u32,
    /// How many options and newtypes, of those that the current value is in, were not stored.
    wrappers: u32,
    target: Box<dyn Fn(u32) -> Option<u64> + 'a>,
    /// The field or variant whose value is being read.
    field: Option<&'a str>,
    is_skipping: bool,
    ignored: BTreeSet<&'a str>,
    /// If wanted: for each reference, the bytes left before and after it, and its handle.
    pub(super) references: Option<Vec<(usize, usize, u64)>>,
    pub(super) names: AHashMap<usize, Arc<str>>,
    report_type: Option<fn(&'static str, usize)>,
    /// How many bytes of shared values have been read, each counted as often as it was.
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
        let (places, full_width, target) = (&shapes.places, encoding.is_raw(), Box::new(target));
        let (field, is_skipping, ignored, references, names) = Default::default();
        let shortcuts = places.iter().map(|shapes| Shortcut {
            sole: match &shapes[..] {
                [only] if !only.has_no_bytes() => Some(only),
                _ => None,
            },
            compared: (&[], false),
        });
        Self {
            input,
            shortcuts: shortcuts.collect(),
            structs: Structs::InOrder,
            most_wrappers: shapes.depth() + 64,
            wrappers: 0,
            places,
            full_width,
            target,
            field,
            is_skipping,
            ignored,
            references,
            names,
            report_type: None,
            shared_bytes: 0,
            _sharing: Sharing::begin(),
        }
    }

    /// From now on, calls `report` with the name and size of each struct, enum, option and element of a collection.
    pub fn report_types(&mut self, report: fn(&'static str, usize)) {
        self.report_type = Some(report);
        // In a sequence, fields would pass for elements.
        self.structs = Structs::ByName;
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
        let start = self.input;
        loop {
            self.field = None;
            let row = T::deserialize(self.at(0)?);
            if self.structs != Structs::Refused {
                return row;
            }
            (self.input, self.structs) = (start, Structs::ByName);
        }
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
        match self.shortcuts[place as usize].sole {
            Some(shape) => Ok(shape),
            None => self.numbered_shape(place),
        }
    }

    fn numbered_shape(&mut self, place: u32) -> Read<&'a Shape> {
        let number: u32 = primitive::read(&mut self.input, false)?;
        let shapes = &self.places[place as usize];
        shapes.get(number as usize).ok_or_else(malformed)
    }

    /// Whether the struct whose fields start at `first` can be given as a sequence to the type with these names and visitor.
    #[inline]
    fn is_in_order(&mut self, first: u32, names: FieldNames, visitor: &'static str) -> bool {
        if self.structs != Structs::InOrder {
            return false;
        }
        if !std::ptr::eq(self.shortcuts[first as usize].compared.0, names) {
            let fits = is_derived(visitor) && self.has_just(first, names);
            self.shortcuts[first as usize].compared = (names, fits);
        }
        self.shortcuts[first as usize].compared.1
    }

    /// Whether every row has these fields, in this order, and no others.
    fn has_just(&self, first: u32, names: FieldNames) -> bool {
        let mut place = first as usize;
        for wanted in names {
            let Some(Shape::Field(name, value, next)) = self.shortcuts[place].sole else {
                return false;
            };
            if name != wanted || self.places[*value as usize].contains(&Shape::Absent) {
                return false;
            }
            place = *next as usize;
        }
        // A struct with no fields has a byte to pass over.
        !names.is_empty() && self.shortcuts[place].sole == Some(&Shape::End)
    }

    #[inline]
    pub(super) fn at(&mut self, place: u32) -> Read<At<'_, 'a>> {
        Ok(At {
            shape: self.shape(place)?,
            decoder: self,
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
