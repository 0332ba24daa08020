//! Turns a column into the bytes of a save, and back.

use std::any::TypeId;
use std::marker::PhantomData;
use std::ops::Range;

use hecs::Entity;
use hecs_rewind_format::index::Encoding;
use hecs_rewind_format::values::{self, ValueError};
use serde::Serialize;

use crate::column::{Column, Rows, Stored, bits};
use crate::rewind::{Blanks, Contents, Sight, hash_serialized};
use crate::{BoxError, Context, Savable};

/// An error, and the row at which it arose.
pub(crate) type RowError = (Option<usize>, BoxError);

pub(crate) trait Codec: Send + Sync {
    /// Whether the recorded values must be [converted](Self::convert) before they are encoded.
    fn converts(&self) -> bool {
        false
    }

    /// The values to encode, for the consecutive pieces of one column. This runs on the game's thread.
    fn convert(
        &self,
        _pieces: &[&dyn Column],
        _context: &Context<'_>,
    ) -> Result<Box<dyn Column>, RowError> {
        unreachable!("the caller asked `converts`")
    }

    /// Writes the consecutive pieces of one column. `number` gives the stored number of a reference.
    fn encode(
        &self,
        pieces: &[&dyn Column],
        out: &mut Vec<u8>,
        nesting: u32,
        number: &mut dyn FnMut(Entity) -> u32,
    ) -> Result<Encoding, RowError>;

    /// The rows that `load` wants and that could be built, in order.
    fn decode(
        &self,
        saved: values::StoredRows<'_>,
        load: &mut dyn Loading,
        context: &Context<'_>,
    ) -> Result<Box<dyn Column>, RowError>;

    /// Checks that what [`encode`](Self::encode) wrote reads back as values that serialize the same.
    fn verify(&self, pieces: &[&dyn Column], written: values::Decoder<'_>) -> Result<(), RowError>;

    /// A hash of what a save would hold of a recorded value. A type that is converted has none.
    fn hash(&self, _column: &dyn Column, _row: usize) -> Option<u64> {
        None
    }

    /// Whether saved values of this type are what it reads.
    fn reads(&self, id: TypeId) -> bool;

    /// Whether a value's bytes are its saved form.
    fn is_raw(&self) -> bool {
        false
    }

    /// Whether the saved bytes are an array of the recorded type, so that no row of it can fail to decode.
    fn is_array(&self, _saved: values::StoredRows<'_>) -> bool {
        false
    }

    /// Appends rows of a column that [is an array](Self::is_array).
    fn extend_from_array(
        &self,
        _column: &mut dyn Column,
        _saved: values::StoredRows<'_>,
        _rows: Range<usize>,
    ) {
        unreachable!("the caller asked `is_array`")
    }
}

/// What a load tells a codec about the rows of one column.
pub(crate) trait Loading {
    /// Ascending.
    fn wanted(&self) -> Vec<u32>;
    /// One row to take kept fields from.
    fn base(&mut self, row: usize) -> Option<Box<dyn Column>>;
    /// The live handle for a saved one.
    fn link(&mut self, row: usize, saved: Entity) -> Entity;
    /// A kept field had no value, so the row is left out.
    fn lose(&mut self, row: usize);
    /// A kept field had no value but its default.
    fn leave_blank(&mut self, row: usize, field: &'static str);
    /// The type has no place for this stored field.
    fn ignore(&mut self, field: &str);
}

/// Saves a type through its own serde impls.
pub(crate) struct Direct<S> {
    raw: Option<Encoding>,
    has_kept: bool,
    marker: PhantomData<fn() -> S>,
}

struct AsSaved<S>(S);

impl<S: Stored<Saved: Savable>> Serialize for AsSaved<S> {
    fn serialize<To: serde::Serializer>(&self, serializer: To) -> Result<To::Ok, To::Error> {
        self.0.with_saved(|saved| saved.serialize(serializer))
    }
}

impl<S: Stored<Saved: Savable>> Direct<S> {
    pub fn new() -> Self {
        let contents = Contents::of::<S>();
        let raw = S::plain()
            .filter(|_| !contents.has_assets)
            .and_then(|plain| {
                values::raw_encoding(|bytes| AsSaved(plain.read(bytes, 1).remove(0)))
            });
        Self {
            raw,
            has_kept: contents.has_kept,
            marker: PhantomData,
        }
    }

    fn read(
        &self,
        saved: values::StoredRows<'_>,
        load: &mut dyn Loading,
    ) -> Result<Vec<S>, RowError> {
        let wanted = load.wanted();
        let bytes = self
            .raw
            .as_ref()
            .filter(|raw| saved.is_array_of(raw, size_of::<S>()))
            .map(|_| saved.bytes);
        if let Some((bytes, plain)) = bytes.zip(S::plain()) {
            let all = plain.read(bytes, saved.rows);
            return Ok(if wanted.len() == all.len() {
                all
            } else {
                wanted
                    .iter()
                    .map(|&row| all[row as usize].clone())
                    .collect()
            });
        }
        let (mut values, mut blanks) = (Vec::with_capacity(wanted.len()), Blanks::default());
        read_rows(saved, &wanted, load, &mut |decoder, row, load| {
            let form = decoder.row::<S::Saved>()?;
            let base = if self.has_kept { load.base(row) } else { None };
            let base = base.as_ref().map(|base| &base.rows::<S>()[0]);
            let Some(mut value) = S::from_saved(form, base) else {
                load.lose(row);
                return Ok(());
            };
            value.map_entities(&mut |entity| load.link(row, entity));
            // This comes second, since a map's keys can be handles.
            if self.has_kept {
                for field in blanks.fill_value(&mut value, base) {
                    load.leave_blank(row, field);
                }
            }
            values.push(value);
            Ok(())
        })?;
        Ok(values)
    }
}

// The next two functions are all of reading that needs no type, so a game compiles them once.

type ReadRow<'a> =
    &'a mut dyn FnMut(&mut values::Decoder<'_>, usize, &mut dyn Loading) -> Result<(), ValueError>;

/// Calls `read` for each of the wanted rows, and skips the others.
fn read_rows(
    saved: values::StoredRows<'_>,
    wanted: &[u32],
    load: &mut dyn Loading,
    read: ReadRow<'_>,
) -> Result<(), RowError> {
    let mut decoder = saved.decoder();
    let mut next = 0;
    for row in wanted.iter().map(|&row| row as usize) {
        for row in next..row {
            decoder.skip().map_err(|error| (Some(row), error.into()))?;
        }
        next = row + 1;
        read(&mut decoder, row, load).map_err(|error| (Some(row), error.into()))?;
    }
    decoder
        .ignored_fields()
        .for_each(|field| load.ignore(field));
    if next == saved.rows {
        decoder.finish().map_err(|error| (None, error.into()))?;
    }
    Ok(())
}

/// `reads_back` reads the next row, and tells whether it equals the given row of a piece.
fn verify_rows(
    pieces: &[&dyn Column],
    reads_back: &mut dyn FnMut(&dyn Column, usize) -> Result<bool, ValueError>,
) -> Result<(), RowError> {
    const HELP: &str = "check its serde attributes, such as `skip_serializing` with no `default`";
    let rows = pieces
        .iter()
        .flat_map(|piece| (0..piece.len()).map(|row| (*piece, row)));
    for (at, (piece, row)) in rows.enumerate() {
        let failure = match reads_back(piece, row) {
            Ok(true) => continue,
            Ok(false) => format!("it reads back as another value; {HELP}"),
            Err(error) => format!("it cannot be read back ({error}); {HELP}"),
        };
        return Err((Some(at), failure.into()));
    }
    Ok(())
}

impl<S: Stored<Saved: Savable>> Codec for Direct<S> {
    fn encode(
        &self,
        pieces: &[&dyn Column],
        out: &mut Vec<u8>,
        nesting: u32,
        number: &mut dyn FnMut(Entity) -> u32,
    ) -> Result<Encoding, RowError> {
        if let Some((raw, plain)) = self.raw.as_ref().zip(S::plain()) {
            pieces
                .iter()
                .for_each(|piece| out.extend_from_slice((plain.bytes)(piece.rows())));
            return Ok(raw.clone());
        }
        let mut at = 0;
        let encoding = values::encode(out, nesting, |encoder| {
            at = 0;
            for piece in pieces {
                for value in piece.rows::<S>().iter() {
                    value.visit_entities(&mut |entity| encoder.refer(bits(entity), number(entity)));
                    value.with_saved(|saved| encoder.row(saved, []))?;
                    at += 1;
                }
            }
            Ok(())
        });
        encoding.map_err(|error| (Some(at), error.into()))
    }

    fn decode(
        &self,
        saved: values::StoredRows<'_>,
        load: &mut dyn Loading,
        _: &Context<'_>,
    ) -> Result<Box<dyn Column>, RowError> {
        self.read(saved, load).map(Rows::boxed)
    }

    fn verify(
        &self,
        pieces: &[&dyn Column],
        mut written: values::Decoder<'_>,
    ) -> Result<(), RowError> {
        verify_rows(pieces, &mut |piece, row| {
            let read = written.row::<S::Saved>()?;
            let is_equal = |sight| {
                piece.rows::<S>()[row].with_saved(|saved| hash_serialized(saved, sight))
                    == hash_serialized(&read, sight)
            };
            // A foreign set can pass for a list, and comes back in another order.
            Ok([Sight::Checksum, Sight::WithoutOrder]
                .into_iter()
                .any(is_equal))
        })
    }

    fn hash(&self, column: &dyn Column, row: usize) -> Option<u64> {
        Some(column.rows::<S>()[row].with_saved(|saved| hash_serialized(saved, Sight::Checksum)))
    }

    fn reads(&self, id: TypeId) -> bool {
        // The saved form of a type with kept fields cannot be named, so any type has to do.
        id == TypeId::of::<S>() || S::NEEDS_BASE
    }

    fn is_raw(&self) -> bool {
        self.raw.is_some()
    }

    fn is_array(&self, saved: values::StoredRows<'_>) -> bool {
        self.raw
            .as_ref()
            .is_some_and(|raw| saved.is_array_of(raw, size_of::<S>()))
    }

    fn extend_from_array(
        &self,
        column: &mut dyn Column,
        saved: values::StoredRows<'_>,
        rows: Range<usize>,
    ) {
        // The bytes need not be aligned, so they pass through a buffer that stays in the cache.
        const BUFFER: usize = 16 << 10;
        let (plain, size) = (
            S::plain().expect("only a plain type is raw"),
            size_of::<S>(),
        );
        let step = BUFFER.div_ceil(size.max(1));
        for start in rows.clone().step_by(step) {
            let len = step.min(rows.end - start);
            column
                .rows_mut()
                .extend(&plain.read(&saved.bytes[start * size..][..len * size], len));
        }
    }
}

type Conversion<From, To> = Box<dyn Fn(From, &Context<'_>) -> Result<To, BoxError> + Send + Sync>;
type BorrowingConversion<From, To> =
    Box<dyn Fn(&From, &Context<'_>) -> Result<To, BoxError> + Send + Sync>;

/// Saves a `T` as an `S`, through the game's own functions.
pub(crate) struct Converted<T, S> {
    pub to_saved: BorrowingConversion<T, S>,
    pub from_saved: Conversion<S, T>,
    pub saved: Direct<S>,
}

impl<T: Stored, S: Stored<Saved = S> + Savable> Codec for Converted<T, S> {
    fn converts(&self) -> bool {
        true
    }

    fn convert(
        &self,
        pieces: &[&dyn Column],
        context: &Context<'_>,
    ) -> Result<Box<dyn Column>, RowError> {
        let rows = pieces
            .iter()
            .flat_map(|piece| piece.rows::<T>().iter())
            .enumerate();
        let saved = rows.map(|(row, value)| {
            (self.to_saved)(value, context).map_err(|error| (Some(row), error))
        });
        Ok(Rows::boxed(saved.collect::<Result<_, _>>()?))
    }

    fn encode(
        &self,
        pieces: &[&dyn Column],
        out: &mut Vec<u8>,
        nesting: u32,
        number: &mut dyn FnMut(Entity) -> u32,
    ) -> Result<Encoding, RowError> {
        self.saved.encode(pieces, out, nesting, number)
    }

    fn verify(&self, pieces: &[&dyn Column], written: values::Decoder<'_>) -> Result<(), RowError> {
        self.saved.verify(pieces, written)
    }

    fn reads(&self, id: TypeId) -> bool {
        self.saved.reads(id)
    }

    fn decode(
        &self,
        saved: values::StoredRows<'_>,
        load: &mut dyn Loading,
        context: &Context<'_>,
    ) -> Result<Box<dyn Column>, RowError> {
        let rows = self
            .saved
            .read(saved, &mut WithoutBases(load))?
            .into_iter()
            .zip(load.wanted());
        let values = rows.map(|(saved, row)| {
            (self.from_saved)(saved, context).map_err(|error| (Some(row as usize), error))
        });
        Ok(Rows::boxed(values.collect::<Result<_, _>>()?))
    }
}

/// The bases of a converted column have the live type, which is of no use for building the saved one.
struct WithoutBases<'a>(&'a mut dyn Loading);

impl Loading for WithoutBases<'_> {
    fn wanted(&self) -> Vec<u32> {
        self.0.wanted()
    }

    fn base(&mut self, _: usize) -> Option<Box<dyn Column>> {
        None
    }

    fn link(&mut self, row: usize, saved: Entity) -> Entity {
        self.0.link(row, saved)
    }

    fn lose(&mut self, row: usize) {
        self.0.lose(row);
    }

    fn leave_blank(&mut self, row: usize, field: &'static str) {
        self.0.leave_blank(row, field);
    }

    fn ignore(&mut self, field: &str) {
        self.0.ignore(field);
    }
}
