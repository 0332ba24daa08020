//! Saves the types that hold assets.
//!
//! Only the game's thread can ask for an asset's key. So such a column is encoded there, when the save is made, and
//! only its references are left to be numbered later.

use std::any::{Any, TypeId};
use std::sync::Arc;

use hecs::Entity;
use hecs_rewind_format::Limits;
use hecs_rewind_format::index::Encoding;
use hecs_rewind_format::values::{self, Decoder, OpaqueRow};

use super::codec::{Codec, Loading, RowError};
use super::{RegistryBuilder, StoragePolicy};
use crate::assets::Assets;
use crate::column::{AnyColumn, Rows, bits, entity};
use crate::{Context, Rewind};

impl RegistryBuilder {
    /// Says how an asset of type `A` is [saved as a key](crate::assets::SavedAsKey), such as its file's name, and found
    /// again.
    ///
    /// Both functions see the `Store` that the game lends through the [`Context`] to save and load. `()` need not be
    /// lent. A `None` fails the save or load, with nothing changed, so give a placeholder if the game should go on.
    ///
    /// [`SavedAsKey`](crate::assets::SavedAsKey) has an example.
    pub fn asset<A: Any, Store: Any>(
        mut self,
        key_of: impl Fn(&A, &Store) -> Option<String> + Send + Sync + 'static,
        find: impl Fn(&str, &Store) -> Option<A> + Send + Sync + 'static,
    ) -> Self {
        self.assets.insert(key_of, find);
        self
    }
}

impl StoragePolicy {
    /// Wraps the codec in an [`AssetCodec`], if the type has any assets and is neither archived nor converted.
    pub(super) fn lend_assets(&mut self, assets: &Arc<Assets>, verifies: bool) {
        let can_use_them = self.contents.has_assets && self.in_place.is_none();
        if let Some(inner) = self
            .codec
            .take_if(|codec| can_use_them && !codec.converts())
        {
            self.codec = Some(Box::new(AssetCodec {
                inner,
                assets: assets.clone(),
                verifies,
            }));
        }
    }
}

/// Runs a type's own codec while the assets can be reached.
struct AssetCodec {
    inner: Box<dyn Codec>,
    assets: Arc<Assets>,
    /// Whether each value is read back after it is encoded.
    verifies: bool,
}

/// One value, encoded except for its references. A save holds a column of these until it is turned into bytes.
#[derive(Clone, Rewind)]
struct EncodedRow {
    /// The same for all rows of the column.
    #[rewind(clone)]
    encoding: Arc<Encoding>,
    #[rewind(clone)]
    bytes: OpaqueRow,
    references: Vec<Entity>,
}

impl AssetCodec {
    /// Encodes a column and cuts it into rows. The assets must be lent to this thread.
    fn encode_rows(&self, chunks: &[&dyn AnyColumn]) -> Result<Vec<EncodedRow>, RowError> {
        // The save's own limit is not known yet. This one only has to stop a runaway before the stack does.
        let nesting = 4 * Limits::default().nesting;
        let mut bytes = Vec::new();
        // The save has not numbered its objects yet, so for now a reference is its position in this list.
        let mut targets = Vec::new();
        let encoding = Arc::new(
            self.inner
                .encode(chunks, &mut bytes, nesting, &mut |target| {
                    targets.push(bits(target));
                    targets.len() as u32 - 1
                })?,
        );
        let decoder = || {
            Decoder::new(&encoding, &bytes, |number| {
                targets.get(number as usize).copied()
            })
        };
        if self.verifies {
            self.inner.verify(chunks, decoder())?;
        }
        let mut decoder = decoder();
        let len = chunks.iter().map(|chunk| chunk.len()).sum();
        let rows = (0..len).map(|row| {
            let (bytes, references) = decoder
                .opaque_row()
                .map_err(|error| (Some(row), error.into()))?;
            let references = references.into_iter().map(entity).collect();
            Ok(EncodedRow {
                encoding: encoding.clone(),
                bytes,
                references,
            })
        });
        rows.collect()
    }
}

impl Codec for AssetCodec {
    fn converts(&self) -> bool {
        true
    }

    fn convert(
        &self,
        chunks: &[&dyn AnyColumn],
        context: &Context<'_>,
    ) -> Result<Box<dyn AnyColumn>, RowError> {
        self.assets
            .lend(context, || self.encode_rows(chunks))
            .map(Rows::boxed)
    }

    fn encode(
        &self,
        chunks: &[&dyn AnyColumn],
        out: &mut Vec<u8>,
        nesting: u32,
        number: &mut dyn FnMut(Entity) -> u32,
    ) -> Result<Encoding, RowError> {
        let rows = || {
            chunks
                .iter()
                .flat_map(|chunk| chunk.rows::<EncodedRow>().iter())
        };
        // Only the rows carry the encoding, so a column with none gets an empty one.
        let Some(encoding) = rows().next().map(|row| &*row.encoding) else {
            return Ok(Encoding::Shaped(values::Shapes::default()));
        };
        // The rows were encoded under a looser limit than this save's.
        if encoding.shapes().depth() > nesting {
            return Err((
                None,
                format!("a value nests more than {nesting} levels deep").into(),
            ));
        }
        // Now each reference gets the number that this save has for its target.
        for row in rows() {
            row.bytes.write(
                out,
                row.references.iter().copied().map(&mut *number),
                encoding.is_raw(),
            );
        }
        Ok(encoding.clone())
    }

    fn decode(
        &self,
        saved: values::StoredRows<'_>,
        load: &mut dyn Loading,
        context: &Context<'_>,
    ) -> Result<Box<dyn AnyColumn>, RowError> {
        self.assets
            .lend(context, || self.inner.decode(saved, load, context))
    }

    /// The values were verified in `convert`, while the assets could be found.
    fn verify(&self, _: &[&dyn AnyColumn], _: Decoder<'_>) -> Result<(), RowError> {
        Ok(())
    }

    /// A migration cannot make an asset. It ends in another type, with text in place of each asset, so any type must be
    /// accepted.
    fn reads(&self, _: TypeId) -> bool {
        true
    }
}
