//! The codec for a type that is saved as another type.

use std::any::TypeId;

use hecs::Entity;
use hecs_rewind_format::index::Encoding;
use hecs_rewind_format::values;

use super::{Codec, DirectCodec, Loading, RowError};
use crate::column::{AnyColumn, Rows, Stored};
use crate::{BoxError, Context, Savable};

type Conversion<From, To> = Box<dyn Fn(From, &Context<'_>) -> Result<To, BoxError> + Send + Sync>;
type BorrowingConversion<From, To> =
    Box<dyn Fn(&From, &Context<'_>) -> Result<To, BoxError> + Send + Sync>;

/// Saves a `T` as an `S`, through the game's own functions.
pub(crate) struct ConvertedCodec<T, S> {
    pub to_saved: BorrowingConversion<T, S>,
    pub from_saved: Conversion<S, T>,
    /// Encodes and decodes the converted values.
    pub saved: DirectCodec<S>,
}

impl<T: Stored, S: Stored<Saved = S> + Savable> Codec for ConvertedCodec<T, S> {
    fn converts(&self) -> bool {
        true
    }

    fn convert(
        &self,
        chunks: &[&dyn AnyColumn],
        context: &Context<'_>,
    ) -> Result<Box<dyn AnyColumn>, RowError> {
        let rows = chunks
            .iter()
            .flat_map(|chunk| chunk.rows::<T>().iter())
            .enumerate();
        let saved = rows.map(|(row, value)| {
            (self.to_saved)(value, context).map_err(|error| (Some(row), error))
        });
        Ok(Rows::boxed(saved.collect::<Result<_, _>>()?))
    }

    fn encode(
        &self,
        chunks: &[&dyn AnyColumn],
        out: &mut Vec<u8>,
        nesting: u32,
        number: &mut dyn FnMut(Entity) -> u32,
    ) -> Result<Encoding, RowError> {
        self.saved.encode(chunks, out, nesting, number)
    }

    fn verify(
        &self,
        chunks: &[&dyn AnyColumn],
        written: values::Decoder<'_>,
    ) -> Result<(), RowError> {
        self.saved.verify(chunks, written)
    }

    fn reads(&self, id: TypeId) -> bool {
        self.saved.reads(id)
    }

    fn decode(
        &self,
        saved: values::StoredRows<'_>,
        load: &mut dyn Loading,
        context: &Context<'_>,
    ) -> Result<Box<dyn AnyColumn>, RowError> {
        // `wanted` gives each value its saved row, so that an error can name the object.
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

/// Passes on all that a load offers except its base values. Those have the live type, which is of no use for building
/// the saved one.
struct WithoutBases<'a>(&'a mut dyn Loading);

impl Loading for WithoutBases<'_> {
    fn wanted(&self) -> Vec<u32> {
        self.0.wanted()
    }

    fn base(&mut self, _: usize) -> Option<Box<dyn AnyColumn>> {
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
