//! The codec for a type that is saved as it is recorded.

use std::any::TypeId;
use std::marker::PhantomData;
use std::ops::Range;

use hecs::Entity;
use hecs_rewind_format::index::Encoding;
use hecs_rewind_format::values::{self, ValueError};
use serde::Serialize;

use super::{Codec, Loading, RowError};
use crate::column::{AnyColumn, Rows, Stored, bits};
use crate::rewind::{Blanks, ComparisonMode, Contents, hash_serialized};
use crate::{Context, Savable};

/// Saves a type through its own serde impls.
pub(crate) struct DirectCodec<S> {
    /// Set if a value's bytes are just what serde would write, so that a column can be copied whole.
    raw: Option<Encoding>,
    /// Whether the type has a kept field, which a load fills from a base value.
    has_kept: bool,
    marker: PhantomData<fn() -> S>,
}

/// Serializes a value in its saved form.
struct AsSaved<S>(S);

impl<S: Stored<Saved: Savable>> Serialize for AsSaved<S> {
    fn serialize<To: serde::Serializer>(&self, serializer: To) -> Result<To::Ok, To::Error> {
        self.0.with_saved(|saved| saved.serialize(serializer))
    }
}

impl<S: Stored<Saved: Savable>> DirectCodec<S> {
    pub fn new() -> Self {
        let contents = Contents::of::<S>();
        // An asset is saved as its key, even if its handle is plain.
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

    /// Decodes the rows that `load` wants, links their references and fills their kept fields.
    pub(super) fn read(
        &self,
        saved: values::StoredRows<'_>,
        load: &mut dyn Loading,
    ) -> Result<Vec<S>, RowError> {
        let wanted = load.wanted();
        // Plain values have no references to link, so an array of them is only copied.
        if self.is_array(saved)
            && let Some(plain) = S::plain()
        {
            let all = plain.read(saved.bytes, saved.rows);
            if wanted.len() == all.len() {
                return Ok(all);
            }
            return Ok(wanted
                .iter()
                .map(|&row| all[row as usize].clone())
                .collect());
        }
        let mut values = Vec::with_capacity(wanted.len());
        let mut blanks = Blanks::default();
        read_rows(saved, &wanted, load, &mut |decoder, row, load| {
            let saved_value = decoder.row::<S::Saved>()?;
            let base = if self.has_kept { load.base(row) } else { None };
            let base = base.as_ref().map(|base| &base.rows::<S>()[0]);
            let Some(mut value) = S::from_saved(saved_value, base) else {
                load.lose(row);
                return Ok(());
            };
            value.map_entities(&mut |entity| load.link(row, entity));
            // Kept fields are filled after linking, since the keys that match a map's entries to the base's can be handles.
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

// `read_rows` and `verify_rows` are not generic, so a game compiles them once and not for each of its types.

/// Decodes the row at which the decoder stands, and is told that row's number.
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
        // Rows vary in length, so the way to one leads through all before it.
        for row in next..row {
            decoder.skip().map_err(|error| (Some(row), error.into()))?;
        }
        next = row + 1;
        read(&mut decoder, row, load).map_err(|error| (Some(row), error.into()))?;
    }
    for field in decoder.ignored_fields() {
        load.ignore(field);
    }
    // Bytes that are left over can be noticed only if the last row was read.
    if next == saved.rows {
        decoder.finish().map_err(|error| (None, error.into()))?;
    }
    Ok(())
}

/// Fails at the first row that does not read back. `reads_back` decodes the next row, and tells whether it equals the
/// given row of a chunk.
fn verify_rows(
    chunks: &[&dyn AnyColumn],
    reads_back: &mut dyn FnMut(&dyn AnyColumn, usize) -> Result<bool, ValueError>,
) -> Result<(), RowError> {
    const HELP: &str = "check its serde attributes, such as `skip_serializing` with no `default`";
    let rows = chunks
        .iter()
        .flat_map(|chunk| (0..chunk.len()).map(|row| (*chunk, row)));
    for (at, (chunk, row)) in rows.enumerate() {
        let failure = match reads_back(chunk, row) {
            Ok(true) => continue,
            Ok(false) => format!("it reads back as another value; {HELP}"),
            Err(error) => format!("it cannot be read back ({error}); {HELP}"),
        };
        return Err((Some(at), failure.into()));
    }
    Ok(())
}

impl<S: Stored<Saved: Savable>> Codec for DirectCodec<S> {
    fn encode(
        &self,
        chunks: &[&dyn AnyColumn],
        out: &mut Vec<u8>,
        nesting: u32,
        number: &mut dyn FnMut(Entity) -> u32,
    ) -> Result<Encoding, RowError> {
        if let Some((raw, plain)) = self.raw.as_ref().zip(S::plain()) {
            for chunk in chunks {
                out.extend_from_slice((plain.bytes)(chunk.rows()));
            }
            return Ok(raw.clone());
        }
        let mut at = 0;
        let encoding = values::encode(out, nesting, |encoder| {
            // The encoder runs this again if it finds that a place has several shapes.
            at = 0;
            for chunk in chunks {
                for value in chunk.rows::<S>().iter() {
                    // serde shows a handle only as its bits, so the encoder is first told which are handles, and their
                    // numbers.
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
    ) -> Result<Box<dyn AnyColumn>, RowError> {
        self.read(saved, load).map(Rows::boxed)
    }

    fn verify(
        &self,
        chunks: &[&dyn AnyColumn],
        mut written: values::Decoder<'_>,
    ) -> Result<(), RowError> {
        verify_rows(chunks, &mut |chunk, row| {
            let read = written.row::<S::Saved>()?;
            let is_equal = |mode| {
                chunk.rows::<S>()[row].with_saved(|saved| hash_serialized(saved, mode))
                    == hash_serialized(&read, mode)
            };
            // A foreign set can pass for a list, and comes back in another order.
            Ok([ComparisonMode::Checksum, ComparisonMode::WithoutOrder]
                .into_iter()
                .any(is_equal))
        })
    }

    fn hash(&self, column: &dyn AnyColumn, row: usize) -> Option<u64> {
        Some(
            column.rows::<S>()[row]
                .with_saved(|saved| hash_serialized(saved, ComparisonMode::Checksum)),
        )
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
        column: &mut dyn AnyColumn,
        saved: values::StoredRows<'_>,
        rows: Range<usize>,
    ) {
        // The bytes need not be aligned, so they pass through a buffer that stays in the cache.
        const BUFFER: usize = 16 << 10;
        let plain = S::plain().expect("only a plain type is raw");
        let size = size_of::<S>();
        let step = BUFFER.div_ceil(size.max(1));
        for start in rows.clone().step_by(step) {
            let len = step.min(rows.end - start);
            column
                .rows_mut()
                .extend(&plain.read(&saved.bytes[start * size..][..len * size], len));
        }
    }
}
