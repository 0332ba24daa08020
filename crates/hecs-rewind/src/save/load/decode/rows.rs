//! Reads some rows of one saved column, and links their references.

use hecs::Entity;
use hecs_rewind_format::Path;

use super::Decoder;
use super::pieces::Batch;
use crate::column::Column;
use crate::registry::{Codec, Loading};
use crate::save::Blank;
use crate::save::columns::SavedColumn;
use crate::save::load::bind::{Links, Source};
use crate::snapshot::restore::Lost;
use crate::{Error, Report};

/// The decoding of one saved column. The functions take a row's owner.
pub(super) struct Rows<'a, 'links> {
    pub links: &'a mut Links<'links>,
    pub column: &'a SavedColumn<'a>,
    /// The rows to decode, ascending.
    pub wanted: Vec<u32>,
    pub holder: &'a dyn Fn(u32) -> (Option<Path>, Option<Entity>),
    pub base: &'a dyn Fn(u32) -> Option<Box<dyn Column>>,
}

struct Decoding<'a, 'links> {
    rows: Rows<'a, 'links>,
    lost: Vec<u32>,
    blank: Vec<Blank>,
    ignored: Vec<String>,
}

impl Rows<'_, '_> {
    /// The batch lists the owners of the rows that were built.
    pub fn decode(
        self,
        decoder: Decoder<'_, '_>,
        codec: &dyn Codec,
        report: &mut Report,
    ) -> Result<Batch, Error> {
        let column = self.column;
        let mut decoding = Decoding {
            rows: self,
            lost: Vec::new(),
            blank: Vec::new(),
            ignored: Vec::new(),
        };
        let values = codec
            .decode(column.stored(), &mut decoding, decoder.context)
            .map_err(|error| decoder.load.saved.input.decode_error(column, error))?;
        let Decoding {
            mut rows,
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
        for (path, entity) in lost
            .iter()
            .map(|&row| (rows.holder)(column.owners.of(row as usize)))
        {
            report.lost.extend(entity.map(|entity| Lost {
                entity,
                path,
                components: vec![column.name.clone()],
                undeclared: 0,
            }));
        }
        rows.wanted.retain(|row| lost.binary_search(row).is_err());
        Ok(Batch {
            objects: rows
                .wanted
                .into_iter()
                .map(|row| column.owners.of(row as usize))
                .collect(),
            values,
        })
    }
}

impl Loading for Decoding<'_, '_> {
    fn wanted(&self) -> Vec<u32> {
        self.rows.wanted.clone()
    }

    fn base(&mut self, row: usize) -> Option<Box<dyn Column>> {
        (self.rows.base)(self.rows.column.owners.of(row))
    }

    fn link(&mut self, row: usize, saved: Entity) -> Entity {
        let Rows {
            links,
            column,
            holder,
            ..
        } = &mut self.rows;
        links.link(Source::Save, saved, &|| {
            let (path, entity) = holder(column.owners.of(row));
            (column.subject(path), entity)
        })
    }

    fn lose(&mut self, row: usize) {
        self.lost.push(row as u32);
    }

    fn leave_blank(&mut self, row: usize, field: &'static str) {
        let Rows { column, holder, .. } = self.rows;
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
