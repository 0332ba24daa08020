//! Reads some rows of one saved column, and links their references.

use hecs::Entity;
use hecs_rewind_format::Path;

use super::Decoder;
use super::component_values::Batch;
use crate::column::AnyColumn;
use crate::registry::{Codec, Loading};
use crate::save::Blank;
use crate::save::columns::SavedColumn;
use crate::save::load::bind::{Links, ReferenceSource};
use crate::snapshot::restore::Lost;
use crate::{Error, Report};

/// Says which rows of a saved column to decode, and how. Its functions take a row's owner.
pub(super) struct RowRequest<'a, 'links> {
    pub links: &'a mut Links<'links>,
    pub column: &'a SavedColumn<'a>,
    /// The rows to decode, ascending.
    pub wanted: Vec<u32>,
    /// Gives the owner's path and entity, for the report.
    pub holder: &'a dyn Fn(u32) -> (Option<Path>, Option<Entity>),
    /// Gives a value of one row to take kept fields from, if the owner has one.
    pub base: &'a dyn Fn(u32) -> Option<Box<dyn AnyColumn>>,
}

/// Answers a codec's questions about the rows, and collects what it has to report.
struct RowDecoding<'a, 'links> {
    request: RowRequest<'a, 'links>,
    /// The rows that could not be built for want of a kept field, ascending.
    lost: Vec<u32>,
    blank: Vec<Blank>,
    /// The stored fields that the type has no place for.
    ignored: Vec<String>,
}

impl RowRequest<'_, '_> {
    /// Decodes the wanted rows. One that cannot be built is reported as lost, and is not in the batch.
    pub fn decode(
        self,
        decoder: Decoder<'_, '_>,
        codec: &dyn Codec,
        report: &mut Report,
    ) -> Result<Batch, Error> {
        let column = self.column;
        let mut decoding = RowDecoding {
            request: self,
            lost: Vec::new(),
            blank: Vec::new(),
            ignored: Vec::new(),
        };
        let values = codec
            .decode(column.stored(), &mut decoding, decoder.context)
            .map_err(|error| decoder.load.saved.input.decode_error(column, error))?;
        let RowDecoding {
            mut request,
            lost,
            blank,
            ignored,
        } = decoding;
        report.blank.extend(blank);
        report.ignored_fields.extend(
            ignored
                .into_iter()
                .map(|field| (column.subject(None), field)),
        );
        for &row in &lost {
            // Only a component can be listed as lost, since the other values have no entity.
            if let (path, Some(entity)) = (request.holder)(column.owners.of(row as usize)) {
                report.lost.push(Lost {
                    entity,
                    path,
                    components: vec![column.name.clone()],
                    undeclared: 0,
                });
            }
        }
        request
            .wanted
            .retain(|row| lost.binary_search(row).is_err());
        Ok(Batch {
            objects: request
                .wanted
                .into_iter()
                .map(|row| column.owners.of(row as usize))
                .collect(),
            values,
        })
    }
}

impl Loading for RowDecoding<'_, '_> {
    fn wanted(&self) -> Vec<u32> {
        self.request.wanted.clone()
    }

    fn base(&mut self, row: usize) -> Option<Box<dyn AnyColumn>> {
        (self.request.base)(self.request.column.owners.of(row))
    }

    fn link(&mut self, row: usize, saved: Entity) -> Entity {
        let RowRequest {
            links,
            column,
            holder,
            ..
        } = &mut self.request;
        links.link(ReferenceSource::Save, saved, &|| {
            let (path, entity) = holder(column.owners.of(row));
            (column.subject(path), entity)
        })
    }

    fn lose(&mut self, row: usize) {
        self.lost.push(row as u32);
    }

    fn leave_blank(&mut self, row: usize, field: &'static str) {
        let RowRequest { column, holder, .. } = self.request;
        let (path, entity) = holder(column.owners.of(row));
        self.blank.push(Blank {
            holder: column.subject(path),
            entity,
            field,
        });
    }

    fn ignore(&mut self, field: &str) {
        self.ignored.push(field.to_owned());
    }
}
