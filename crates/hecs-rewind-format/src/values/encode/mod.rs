//! Writes rows through serde, and notes their shapes.

mod once;

use std::mem::{ManuallyDrop, discriminant};

use serde::ser::{self, Serialize};

use self::once::Once;
pub(super) use self::once::identity_of;
use super::ValueError;
use super::shape::{Shape, Shapes};
use super::shared::{self, Sharing};
use crate::index::Encoding;
use crate::primitive::{self, Encode};

type Written = Result<(), ValueError>;

/// Appends a column to `out`. `rows` calls [`Encoder::row`] for each value.
///
/// Whether a value starts with the number of its shape depends on the values after it. So `rows` runs again if a
/// place turned out to have several shapes.
///
/// # Errors
/// If a value fails to serialize, nests more than `nesting` levels deep, takes new shapes each time, or has a field
/// or variant with too long a name.
pub fn encode(
    out: &mut Vec<u8>,
    nesting: u32,
    mut rows: impl FnMut(&mut Encoder<'_>) -> Written,
) -> Result<Encoding, ValueError> {
    encode_in_passes(out, nesting, false, &mut rows)
}

/// Apart from [`encode`], so that it is not compiled again for each type.
fn encode_in_passes(
    out: &mut Vec<u8>,
    nesting: u32,
    is_identifying: bool,
    rows: &mut dyn FnMut(&mut Encoder<'_>) -> Written,
) -> Result<Encoding, ValueError> {
    const MOST_PASSES: usize = 8;
    // The first rows show most of the places that have several shapes.
    const TRIAL_BYTES: usize = 2048;
    let start = out.len();
    let (mut shapes, _sharing) = (Shapes::new(), Sharing::begin());
    for pass in 0..MOST_PASSES {
        out.truncate(start);
        shapes.forget_stored();
        let mut encoder = Encoder::new(out, &mut shapes, nesting, false);
        encoder.once.is_identifying = is_identifying;
        if pass == 0 {
            encoder.trial_end = start + TRIAL_BYTES;
        }
        rows(&mut encoder)?;
        if !encoder.forked {
            shapes.check_names().map_err(ValueError::new)?;
            return Ok(Encoding::Shaped(shapes));
        }
    }
    Err(ValueError::new(
        "the value serializes differently each time",
    ))
}

/// Writes the rows of one column.
pub struct Encoder<'a> {
    out: &'a mut Vec<u8>,
    places: &'a mut Vec<Vec<Shape>>,
    /// The current row's handles and their stored numbers, sorted while it is written.
    references: Vec<(u64, u32)>,
    nesting: u32,
    full_width: bool,
    /// Whether a place has gained a second shape, so that this pass is in vain.
    forked: bool,
    /// A pass that is in vain skips its rows once the output is this long.
    trial_end: usize,
    /// By place, where its one shape is a field.
    fields: Vec<Option<SoleField>>,
    once: Once,
    pub(super) met_usize: bool,
}

/// A [`Shape::Field`] that is known by the address of its name, which spares comparing the text in every row.
#[derive(Clone, Copy)]
struct SoleField {
    name: &'static str,
    value: u32,
    next: u32,
}

impl<'a> Encoder<'a> {
    pub(super) fn new(
        out: &'a mut Vec<u8>,
        shapes: &'a mut Shapes,
        nesting: u32,
        full_width: bool,
    ) -> Self {
        Self {
            out,
            places: &mut shapes.places,
            references: Vec::new(),
            nesting,
            full_width,
            forked: false,
            trial_end: usize::MAX,
            fields: Vec::new(),
            once: Once::default(),
            met_usize: false,
        }
    }

    /// Writes one value, given the handles within it and the number to store for each.
    ///
    /// serde shows a handle as a mere `u64`, so any `u64` that equals one of them is stored as a reference. It is read
    /// back with the same bits either way.
    ///
    /// # Errors
    /// If the value fails to serialize or nests too deeply.
    #[inline]
    pub fn row<T: Serialize + ?Sized>(
        &mut self,
        value: &T,
        references: impl IntoIterator<Item = (u64, u32)>,
    ) -> Written {
        self.references.extend(references);
        if self.references.len() > 1 {
            self.sort_references();
        }
        let is_skipped = self.forked && self.out.len() >= self.trial_end;
        let written = match is_skipped {
            true => Ok(()),
            false => self.value(0, 0, value),
        };
        self.references.clear();
        written
    }

    fn sort_references(&mut self) {
        self.references.sort_unstable();
    }

    /// Gives the next [`row`](Self::row) one more handle and its number.
    #[inline]
    pub fn refer(&mut self, handle: u64, number: u32) {
        self.references.push((handle, number));
    }

    #[inline]
    fn value<T: Serialize + ?Sized>(&mut self, place: u32, depth: u32, value: &T) -> Written {
        if depth > self.nesting {
            return Err(ValueError::too_deep(self.nesting));
        }
        if self.full_width {
            let sizes = [
                typeid::of::<usize>(),
                typeid::of::<isize>(),
                typeid::of::<&usize>(),
                typeid::of::<&isize>(),
            ];
            self.met_usize |= sizes.contains(&typeid::of::<T>());
        }
        value.serialize(At {
            encoder: self,
            place,
            depth,
        })
    }

    /// Finds the shape at `place` that `is` accepts, or adds one with `children` new places, and writes its number.
    #[inline(always)]
    fn choose<R>(
        &mut self,
        place: u32,
        is: impl Fn(&Shape) -> Option<R>,
        children: usize,
        make: impl FnOnce(u32) -> Shape,
    ) -> R {
        if let [only] = &self.places[place as usize][..]
            && let Some(found) = is(only)
            && !only.has_no_bytes()
        {
            return found;
        }
        self.choose_numbered(place as usize, is, children, make)
    }

    /// Kept apart, so that the usual place with its one shape costs a few instructions.
    #[inline(never)]
    fn choose_numbered<R>(
        &mut self,
        place: usize,
        is: impl Fn(&Shape) -> Option<R>,
        children: usize,
        make: impl FnOnce(u32) -> Shape,
    ) -> R {
        let known = self.places[place]
            .iter()
            .enumerate()
            .find_map(|(number, shape)| Some((number, is(shape)?)));
        let (number, found) = known.unwrap_or_else(|| {
            let shape = make(self.places.len() as u32);
            let found = is(&shape).expect("`make` gives what `is` accepts");
            (self.add(place, shape, children), found)
        });
        let shapes = &self.places[place];
        if shapes.len() > 1 || shapes[0].has_no_bytes() {
            primitive::write(self.out, number as u32, false);
        }
        found
    }

    #[cold]
    fn add(&mut self, place: usize, shape: Shape, children: usize) -> usize {
        self.places.resize(self.places.len() + children, Vec::new());
        if let Some(sole) = self.fields.get_mut(place) {
            *sole = None;
        }
        let shapes = &mut self.places[place];
        self.forked |= shapes.len() == 1 && !shapes[0].has_no_bytes();
        shapes.push(shape);
        shapes.len() - 1
    }

    /// `shape` is a function, since a `Shape` that was made in vain would have to be dropped.
    #[inline(always)]
    fn leaf(&mut self, place: u32, shape: impl Fn() -> Shape + Copy) {
        let is = move |known: &Shape| {
            (discriminant(known) == discriminant(&*ManuallyDrop::new(shape()))).then_some(())
        };
        self.choose(place, is, 0, move |_| shape());
    }
}

/// The serializer for the value at one place.
struct At<'e, 'a> {
    encoder: &'e mut Encoder<'a>,
    place: u32,
    depth: u32,
}

/// The places named by the shape at `$at` that matches `$known`, which is `$new` if there was none.
macro_rules! places {
    ($at:expr, $known:pat $(if $guard:expr)? => $found:expr, $children:expr, $new:expr) => {
        $at.encoder.choose($at.place, |shape| match shape { $known $(if $guard)? => Some($found), _ => None }, $children, $new)
    };
}

impl<'e, 'a> At<'e, 'a> {
    #[inline(always)]
    fn primitive(self, shape: impl Fn() -> Shape + Copy, value: impl Encode) -> Written {
        self.encoder.leaf(self.place, shape);
        primitive::write(self.encoder.out, value, self.encoder.full_width);
        Ok(())
    }

    #[inline]
    fn inside(self, place: u32) -> Self {
        Self {
            place,
            depth: self.depth + 1,
            ..self
        }
    }

    fn variant(self, name: &str) -> Self {
        let new = |first| Shape::Variant(name.to_owned(), first);
        let place = places!(self, Shape::Variant(known, place) if known == name => *place, 1, new);
        self.inside(place)
    }

    #[inline]
    fn list(self, place: u32, len: Option<usize>) -> List<'e, 'a> {
        let start = self.encoder.out.len();
        let promised = len.unwrap_or(0);
        primitive::write(self.encoder.out, promised as u64, false);
        List {
            prefix: start..self.encoder.out.len(),
            at: self.inside(place),
            promised,
            len: 0,
        }
    }

    #[inline]
    fn write<T: Serialize + ?Sized>(&mut self, place: u32, value: &T) -> Written {
        self.encoder.value(place, self.depth, value)
    }
}

macro_rules! primitives {
    ($($method:ident $ty:ty => $shape:ident,)*) => {$(
        #[inline]
        fn $method(self, value: $ty) -> Written {
            self.primitive(|| Shape::$shape, value)
        }
    )*};
}

// `is_human_readable` keeps its default of true, which is what serde's own buffer for `flatten`, `tag` and `untagged`
// reports when reading. Types such as `IpAddr` would otherwise be written in one form and read in the other.
impl<'e, 'a> ser::Serializer for At<'e, 'a> {
    type Ok = ();
    type Error = ValueError;
    type SerializeSeq = List<'e, 'a>;
    type SerializeMap = List<'e, 'a>;
    type SerializeTuple = Items<'e, 'a>;
    type SerializeTupleStruct = Items<'e, 'a>;
    type SerializeTupleVariant = Items<'e, 'a>;
    type SerializeStruct = Fields<'e, 'a>;
    type SerializeStructVariant = Fields<'e, 'a>;

    primitives! {
        serialize_bool bool => Bool, serialize_char char => Char, serialize_f32 f32 => F32, serialize_f64 f64 => F64,
        serialize_i8 i8 => I8, serialize_i16 i16 => I16, serialize_i32 i32 => I32, serialize_i64 i64 => I64,
        serialize_u8 u8 => U8, serialize_u16 u16 => U16, serialize_u32 u32 => U32,
        serialize_i128 i128 => I128, serialize_u128 u128 => U128,
        serialize_str &str => Str, serialize_bytes &[u8] => Bytes,
    }

    #[inline]
    fn serialize_u64(self, value: u64) -> Written {
        let references = &self.encoder.references;
        match references
            .binary_search_by_key(&value, |reference| reference.0)
            .map(|at| references[at].1)
        {
            Ok(number) => self.primitive(|| Shape::Reference, number),
            Err(_) => self.primitive(|| Shape::U64, value),
        }
    }

    fn serialize_unit(self) -> Written {
        self.primitive(|| Shape::Unit, ())
    }

    fn serialize_unit_struct(self, _: &'static str) -> Written {
        self.serialize_unit()
    }

    fn serialize_none(self) -> Written {
        self.primitive(|| Shape::None, ())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Written {
        let place = places!(self, Shape::Some(place) => *place, 1, Shape::Some);
        self.inside(place).write(place, value)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Written {
        if name == shared::NEWTYPE {
            return self.write_once(value);
        }
        let place = places!(self, Shape::Newtype(place) => *place, 1, Shape::Newtype);
        self.inside(place).write(place, value)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, name: &'static str) -> Written {
        places!(self, Shape::UnitVariant(known) if known == name => (), 0, |_| Shape::UnitVariant(name.to_owned()));
        Ok(())
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        name: &'static str,
        value: &T,
    ) -> Written {
        self.variant(name).serialize_newtype_struct("", value)
    }

    #[inline]
    fn serialize_seq(self, len: Option<usize>) -> Result<List<'e, 'a>, ValueError> {
        let place = places!(self, Shape::Seq(place) => *place, 1, Shape::Seq);
        Ok(self.list(place, len))
    }

    fn serialize_map(self, len: Option<usize>) -> Result<List<'e, 'a>, ValueError> {
        let place = places!(self, Shape::Map(key, _) => *key, 2, |key| Shape::Map(key, key + 1));
        Ok(self.list(place, len))
    }

    #[inline]
    fn serialize_tuple(self, len: usize) -> Result<Items<'e, 'a>, ValueError> {
        let new = |first| Shape::Tuple(first, len as u32);
        let first =
            places!(self, Shape::Tuple(first, known) if *known as usize == len => *first, len, new);
        Ok(Items {
            at: self.inside(first),
            end: first + len as u32,
        })
    }

    fn serialize_tuple_struct(
        self,
        _: &'static str,
        len: usize,
    ) -> Result<Items<'e, 'a>, ValueError> {
        self.serialize_tuple(len)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        name: &'static str,
        len: usize,
    ) -> Result<Items<'e, 'a>, ValueError> {
        self.variant(name).serialize_tuple(len)
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Fields<'e, 'a>, ValueError> {
        let first = places!(self, Shape::Struct(first) => *first, 1, Shape::Struct);
        Ok(Fields {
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
    ) -> Result<Fields<'e, 'a>, ValueError> {
        self.variant(name).serialize_struct(ty, len)
    }
}

/// A sequence or a map.
struct List<'e, 'a> {
    at: At<'e, 'a>,
    prefix: std::ops::Range<usize>,
    promised: usize,
    len: usize,
}

impl ser::SerializeSeq for List<'_, '_> {
    type Ok = ();
    type Error = ValueError;

    #[inline]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Written {
        self.len += 1;
        self.at.write(self.at.place, value)
    }

    #[inline]
    fn end(self) -> Written {
        if self.len != self.promised {
            let mut prefix = Vec::new();
            primitive::write(&mut prefix, self.len as u64, false);
            self.at.encoder.out.splice(self.prefix, prefix);
        }
        Ok(())
    }
}

impl ser::SerializeMap for List<'_, '_> {
    type Ok = ();
    type Error = ValueError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Written {
        ser::SerializeSeq::serialize_element(self, key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Written {
        self.at.write(self.at.place + 1, value)
    }

    fn end(self) -> Written {
        ser::SerializeSeq::end(self)
    }
}

struct Items<'e, 'a> {
    at: At<'e, 'a>,
    end: u32,
}

macro_rules! items {
    ($($kind:ident $method:ident),*) => {$(
        impl ser::$kind for Items<'_, '_> {
            type Ok = ();
            type Error = ValueError;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Written {
                if self.at.place == self.end {
                    return Err(ValueError::new("a tuple has more elements than it announced"));
                }
                self.at.place += 1;
                self.at.write(self.at.place - 1, value)
            }

            #[inline]
            fn end(self) -> Written {
                if self.at.place == self.end { Ok(()) } else { Err(ValueError::new("a tuple has fewer elements than it announced")) }
            }
        }
    )*};
}
items!(SerializeTuple serialize_element, SerializeTupleStruct serialize_field, SerializeTupleVariant serialize_field);

struct Fields<'e, 'a> {
    at: At<'e, 'a>,
    is_empty: bool,
}

impl Fields<'_, '_> {
    /// Gives the place of the field's value.
    #[inline]
    fn advance(&mut self, name: &'static str) -> u32 {
        let (value, next) = match self.at.encoder.fields.get(self.at.place as usize) {
            Some(Some(sole)) if std::ptr::eq(sole.name, name) => (sole.value, sole.next),
            _ => self.find(name),
        };
        self.at.place = next;
        self.is_empty = false;
        value
    }

    /// The places of a field's value and of what follows it.
    #[inline(never)]
    fn find(&mut self, name: &'static str) -> (u32, u32) {
        let new = |first| Shape::Field(name.to_owned(), first, first + 1);
        let (value, next) = places!(self.at, Shape::Field(known, value, next) if known == name => (*value, *next), 2, new);
        let (encoder, place) = (&mut *self.at.encoder, self.at.place as usize);
        if encoder.places[place].len() == 1 {
            encoder.fields.resize(encoder.places.len(), None);
            encoder.fields[place] = Some(SoleField { name, value, next });
        }
        (value, next)
    }
}

macro_rules! fields {
    ($($kind:ident),*) => {$(
        impl ser::$kind for Fields<'_, '_> {
            type Ok = ();
            type Error = ValueError;

            #[inline]
            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Written {
                let place = self.advance(name);
                self.at.write(place, value).map_err(|error| error.within(name))
            }

            fn skip_field(&mut self, name: &'static str) -> Written {
                let place = self.advance(name);
                self.at.encoder.leaf(place, || Shape::Absent);
                Ok(())
            }

            #[inline]
            fn end(self) -> Written {
                self.at.encoder.leaf(self.at.place, || Shape::End);
                if self.is_empty {
                    self.at.encoder.out.push(0);
                }
                Ok(())
            }
        }
    )*};
}
fields!(SerializeStruct, SerializeStructVariant);
