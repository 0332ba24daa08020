//! Writes the JSON, one object at a time.

use std::cell::RefCell;

use hecs_rewind_format::index::Role;
use serde::ser::{Error, SerializeMap, SerializeSeq};
use serde::{Serialize, Serializer};

use super::{VERSION, columns, objects};
use crate::json::Base64;
use crate::repair::rewrite;
use crate::save::{Done, Failure, Part, Rows, Save};
use crate::typed::{self, Json, References};
use crate::verify;

pub struct Export<'a> {
    save: &'a Save<'a>,
    structure: Vec<u8>,
}

/// Reads all values first, so that a damaged save gives no half document.
pub fn export<'a>(save: &'a Save<'a>) -> Done<Export<'a>> {
    verify::values(save)?;
    let structure = rewrite(save, |part, document| {
        for mut rows in part.columns() {
            let (entry, mut hashes) = (rows.column.entry, Vec::new());
            for _ in 0..entry.rows.to_native() {
                hashes.extend(rows.tree()?.hash().to_le_bytes());
            }
            document.set_section(&entry.role.to_native().section(&entry.name), hashes);
        }
        Ok(())
    })?;
    Ok(Export {
        save,
        structure: structure
            .to_bytes()
            .map_err(|error| Failure::new(save.name, error))?,
    })
}

impl Serialize for Export<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut map = out.serialize_map(None)?;
        map.serialize_entry("lossless", &VERSION)?;
        map.serialize_entry("parts", &Parts(self.save))?;
        map.serialize_entry("structure", &Base64(&self.structure))?;
        map.end()
    }
}

struct Parts<'a>(&'a Save<'a>);

impl Serialize for Parts<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0.parts().map(|part| Values {
            part,
            references: References::new(self.0, part),
            columns: RefCell::new(part.columns().collect()),
        }))
    }
}

/// All values of one part.
struct Values<'a> {
    part: Part<'a>,
    references: References<'a>,
    columns: RefCell<Vec<Rows<'a>>>,
}

impl Values<'_> {
    /// The next row of a column.
    fn next(&self, column: usize) -> Done<Json> {
        let rows = &mut self.columns.borrow_mut()[column];
        Ok(typed::exact(
            rows.column.encoding.shapes().places(),
            &self.references,
            &rows.tree()?,
        ))
    }

    fn of_role(&self, role: Role) -> Done<Json> {
        let value = |column: usize| match role {
            Role::Prefab => (0..self.part.archive.index().columns[column].rows.to_native())
                .map(|_| self.next(column))
                .collect::<Done<_>>()
                .map(Json::List),
            _ => self.next(column),
        };
        columns(self.part, role)
            .map(|(at, name)| Ok((name.to_owned(), value(at)?)))
            .collect::<Done<_>>()
            .map(Json::Object)
    }
}

impl Serialize for Values<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut map = out.serialize_map(None)?;
        map.serialize_entry("part", &self.part.title)?;
        for (key, role) in [
            ("resources", Role::Resource),
            ("providers", Role::Provider),
            ("prefabs", Role::Prefab),
        ] {
            map.serialize_entry(key, &self.of_role(role).map_err(S::Error::custom)?)?;
        }
        map.serialize_entry("objects", &Objects(self))?;
        map.end()
    }
}

struct Objects<'v, 'a>(&'v Values<'a>);

impl Serialize for Objects<'_, '_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let (values, mut list) = (self.0, out.serialize_seq(None)?);
        let columns = &values.part.archive.index().columns;
        for (path, cells) in objects(values.part) {
            let components = cells
                .into_iter()
                .map(|(column, _)| Ok((columns[column].name.to_string(), values.next(column)?)));
            let components = components.collect::<Done<_>>().map_err(S::Error::custom)?;
            list.serialize_element(&Json::object([
                ("path", Json::Text(path.to_string())),
                ("components", Json::Object(components)),
            ]))?;
        }
        list.end()
    }
}
