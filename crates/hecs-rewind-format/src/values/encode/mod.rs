//! Writes rows through serde, and notes their shapes.
//!
//! This file has the passes over a column and the [`Encoder`], which keeps the shapes. `serializer` connects that to
//! serde, and `once` deals with shared values.
//!
//! It uses `shape`, `sharing` and `primitive`. It runs the game's `Serialize` code, possibly several times for each
//! row, and does no I/O.

mod once;
mod serializer;

use std::mem::{ManuallyDrop, discriminant};

use serde::Serialize;

use self::once::SharedValues;
pub(super) use self::once::identity_of;
use super::shape::{Shape, Shapes, is_numbered};
use super::sharing::Sharing;
use super::{Encoding, ValueError, ValueResult};
use crate::primitive::{self, Width};

/// What an encoder's output is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// It becomes a column.
    Store,
    /// It is only hashed, to give a shared value its identity. A shared value within that one is written as its own
    /// identity.
    Identify,
}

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
    mut rows: impl FnMut(&mut Encoder<'_>) -> ValueResult<()>,
) -> Result<Encoding, ValueError> {
    encode_in_passes(out, nesting, Purpose::Store, &mut rows)
}

/// Writes all rows again and again, until a pass finds no second shape for any place that had one.
///
/// It is not generic, unlike [`encode()`], so that it is not compiled again for each type.
fn encode_in_passes(
    out: &mut Vec<u8>,
    nesting: u32,
    purpose: Purpose,
    rows: &mut dyn FnMut(&mut Encoder<'_>) -> ValueResult<()>,
) -> Result<Encoding, ValueError> {
    const MOST_PASSES: usize = 8;
    // The first rows show most of the places that have several shapes. So once the first pass is known to be in vain,
    // it stops writing at this length.
    const TRIAL_BYTES: usize = 2048;
    let start = out.len();
    let mut shapes = Shapes::default();
    // Identities of shared values are kept from pass to pass, so that each is computed only once.
    let _sharing = Sharing::begin();
    for pass in 0..MOST_PASSES {
        out.truncate(start);
        // The shapes are kept from the last pass, but shared values are written anew, since their bytes may lack
        // numbers too.
        shapes.forget_stored();
        let mut encoder = Encoder::new(out, &mut shapes, nesting, Width::Varint);
        encoder.purpose = purpose;
        if pass == 0 {
            encoder.trial_end = start + TRIAL_BYTES;
        }
        rows(&mut encoder)?;
        if !encoder.needs_another_pass {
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
    /// The column's shapes, which grow as new ones are met and last from pass to pass.
    places: &'a mut Vec<Vec<Shape>>,
    /// The current row's handles and their stored numbers, sorted while it is written.
    references: Vec<(u64, u32)>,
    /// The greatest depth that a value may have.
    nesting: u32,
    width: Width,
    purpose: Purpose,
    /// Whether a place has gained a second shape, so that the values written there so far lack their numbers.
    needs_another_pass: bool,
    /// A pass that needs another skips its rows once the output is this long.
    trial_end: usize,
    /// For each place whose only shape is a field: that field.
    sole_fields: Vec<Option<SoleField>>,
    shared: SharedValues,
    /// Whether a `usize` or an `isize` has been written. It is tracked only at full width, for `raw_encoding`.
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
        width: Width,
    ) -> Self {
        Self {
            out,
            places: &mut shapes.places,
            references: Vec::new(),
            nesting,
            width,
            purpose: Purpose::Store,
            needs_another_pass: false,
            trial_end: usize::MAX,
            sole_fields: Vec::new(),
            shared: SharedValues::default(),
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
    ) -> ValueResult<()> {
        self.references.extend(references);
        if self.references.len() > 1 {
            self.sort_references();
        }
        let is_skipped = self.needs_another_pass && self.out.len() >= self.trial_end;
        let written = match is_skipped {
            true => Ok(()),
            false => self.value(0, 0, value),
        };
        self.references.clear();
        written
    }

    /// Sorts the row's handles, so that each `u64` can be looked up by binary search.
    fn sort_references(&mut self) {
        self.references.sort_unstable();
    }

    /// Gives the next [`row`](Self::row) one more handle and its number.
    #[inline]
    pub fn refer(&mut self, handle: u64, number: u32) {
        self.references.push((handle, number));
    }

    /// Writes a value that lies at `place`, `depth` levels below its row.
    #[inline]
    fn value<T: Serialize + ?Sized>(
        &mut self,
        place: u32,
        depth: u32,
        value: &T,
    ) -> ValueResult<()> {
        if depth > self.nesting {
            return Err(ValueError::too_deep(self.nesting));
        }
        if self.width == Width::Full {
            // serde writes these as 64-bit integers, so only the type shows them.
            let pointer_sized = [
                typeid::of::<usize>(),
                typeid::of::<isize>(),
                typeid::of::<&usize>(),
                typeid::of::<&isize>(),
            ];
            self.met_usize |= pointer_sized.contains(&typeid::of::<T>());
        }
        value.serialize(ValueSerializer {
            encoder: self,
            place,
            depth,
        })
    }

    /// Picks the shape of the value at `place`, and writes the shape's number if the place needs one.
    ///
    /// `recognize` gives the result for the wanted shape, which is usually the places within it. If the place has no
    /// such shape, `children` new places are added, and `make` builds the shape from the first of them.
    #[inline(always)]
    fn choose<R>(
        &mut self,
        place: u32,
        recognize: impl Fn(&Shape) -> Option<R>,
        children: usize,
        make: impl FnOnce(u32) -> Shape,
    ) -> R {
        // The fast path: the place has just this shape, so no number is written.
        if let [only] = &self.places[place as usize][..]
            && let Some(found) = recognize(only)
            && !only.has_no_bytes()
        {
            return found;
        }
        self.choose_numbered(place as usize, recognize, children, make)
    }

    /// The slow path of `choose`. It is not inlined, so that the usual place with its one shape costs a few
    /// instructions.
    #[inline(never)]
    fn choose_numbered<R>(
        &mut self,
        place: usize,
        recognize: impl Fn(&Shape) -> Option<R>,
        children: usize,
        make: impl FnOnce(u32) -> Shape,
    ) -> R {
        let known = self.places[place]
            .iter()
            .enumerate()
            .find_map(|(number, shape)| Some((number, recognize(shape)?)));
        let (number, found) = known.unwrap_or_else(|| {
            let shape = make(self.places.len() as u32);
            let found = recognize(&shape).expect("`make` gives what `recognize` accepts");
            (self.add(place, shape, children), found)
        });
        if is_numbered(&self.places[place]) {
            primitive::write(self.out, number as u32, Width::Varint);
        }
        found
    }

    /// Adds a shape to a place, and `children` empty places for it. Returns the shape's number.
    #[cold]
    fn add(&mut self, place: usize, shape: Shape, children: usize) -> usize {
        self.places.resize(self.places.len() + children, Vec::new());
        // From now on each value here needs its number, which the fast path for fields would not write.
        if let Some(sole) = self.sole_fields.get_mut(place) {
            *sole = None;
        }
        let shapes = &mut self.places[place];
        // Values of a sole shape were written with no number, unless that shape has no bytes.
        self.needs_another_pass |= shapes.len() == 1 && !shapes[0].has_no_bytes();
        shapes.push(shape);
        shapes.len() - 1
    }

    /// Picks a shape that has no fields. `shape` is a function, since a `Shape` that was made in vain would have to be
    /// dropped.
    #[inline(always)]
    fn leaf(&mut self, place: u32, shape: impl Fn() -> Shape + Copy) {
        let recognize = move |known: &Shape| {
            (discriminant(known) == discriminant(&*ManuallyDrop::new(shape()))).then_some(())
        };
        self.choose(place, recognize, 0, move |_| shape());
    }
}

/// serde's `Serializer` for the value at one place.
struct ValueSerializer<'e, 'a> {
    encoder: &'e mut Encoder<'a>,
    place: u32,
    depth: u32,
}
