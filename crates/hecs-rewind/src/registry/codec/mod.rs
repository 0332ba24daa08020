//! Turns a column into the bytes of a save, and back.
//!
//! A column comes as consecutive *chunks*, because the values of one component lie in several tables. This module uses
//! `column`, `rewind` and the format crate. It runs the game's serde code and conversions, and sees no world.

mod converted;
mod direct;

use std::any::TypeId;
use std::ops::Range;

use hecs::Entity;
use hecs_rewind_format::index::Encoding;
use hecs_rewind_format::values;

pub(super) use self::converted::ConvertedCodec;
pub(super) use self::direct::DirectCodec;
use crate::column::AnyColumn;
use crate::{BoxError, Context};

/// The row at which an error arose, if one is to blame, and the error. The caller turns the row into an object's path.
pub(crate) type RowError = (Option<usize>, BoxError);

/// Encodes and decodes the columns of one saved type. Each saved component and resource has one, as has each provider
/// and each prefab's parameters.
pub(crate) trait Codec: Send + Sync {
    /// Whether the recorded values must be [converted](Self::convert) before they are encoded.
    fn converts(&self) -> bool {
        false
    }

    /// The values to encode, for the consecutive chunks of one column. This runs on the game's thread.
    fn convert(
        &self,
        _pieces: &[&dyn AnyColumn],
        _context: &Context<'_>,
    ) -> Result<Box<dyn AnyColumn>, RowError> {
        unreachable!("the caller asked `converts`")
    }

    /// Writes the consecutive chunks of one column. `number` gives the stored number of a reference.
    fn encode(
        &self,
        chunks: &[&dyn AnyColumn],
        out: &mut Vec<u8>,
        nesting: u32,
        number: &mut dyn FnMut(Entity) -> u32,
    ) -> Result<Encoding, RowError>;

    /// Reads the rows that `load` wants, in order. A row that cannot be built is [reported](Loading::lose) and left
    /// out.
    fn decode(
        &self,
        saved: values::StoredRows<'_>,
        load: &mut dyn Loading,
        context: &Context<'_>,
    ) -> Result<Box<dyn AnyColumn>, RowError>;

    /// Checks that what [`encode`](Self::encode) wrote reads back as values that serialize the same.
    fn verify(
        &self,
        chunks: &[&dyn AnyColumn],
        written: values::Decoder<'_>,
    ) -> Result<(), RowError>;

    /// A hash of what a save would hold of a recorded value. A type that is converted has none.
    fn hash(&self, _column: &dyn AnyColumn, _row: usize) -> Option<u64> {
        None
    }

    /// Whether it can decode values that were written as this type. A chain of versions must end in such a type.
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
        _column: &mut dyn AnyColumn,
        _saved: values::StoredRows<'_>,
        _rows: Range<usize>,
    ) {
        unreachable!("the caller asked `is_array`")
    }
}

/// The load's side of decoding one column: which rows it wants, what their references mean, and what to report.
pub(crate) trait Loading {
    /// The rows to decode, in ascending order.
    fn wanted(&self) -> Vec<u32>;
    /// The value that a row takes its kept fields from, as a column of one row.
    fn base(&mut self, row: usize) -> Option<Box<dyn AnyColumn>>;
    /// The live handle for a saved one.
    fn link(&mut self, row: usize, saved: Entity) -> Entity;
    /// Reports that a row is left out, because a kept field had no value.
    fn lose(&mut self, row: usize);
    /// Reports that a kept field had no value but its default.
    fn leave_blank(&mut self, row: usize, field: &'static str);
    /// Reports a stored field that the type has no place for.
    fn ignore(&mut self, field: &str);
}
