//! Writes the JSON, one object at a time.

use std::cell::RefCell;

use hecs_rewind_format::index::Role;
use serde::ser::{Error, SerializeMap, SerializeSeq};
use serde::{Serialize, Serializer};

use super::{VERSION, columns, objects};
use crate::failure::{Failure, Result};
use crate::json::Base64;
use crate::repair::rewrite;
use crate::save::{ColumnReader, Part, Save};
use crate::typed::{self, Json, References};
use crate::verify;

/// The document. Its values are decoded while it is serialized.
pub struct Export<'a> {
    save: &'a Save<'a>,
    /// The save, with a hash in place of each value.
    structure: Vec<u8>,
}

/// Reads all values first, so that a damaged save gives no half document.
pub fn export<'a>(save: &'a Save<'a>) -> Result<Export<'a>> {
    verify::values(save)?;
    let structure = rewrite(save, |part, document| {
        for mut reader in part.columns() {
            let entry = reader.column.entry;
            let mut hashes = Vec::new();
            for _ in 0..entry.rows.to_native() {
                hashes.extend(reader.tree()?.hash().to_le_bytes());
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

/// Serializes the list of parts.
struct Parts<'a>(&'a Save<'a>);

impl Serialize for Parts<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0.parts().map(|part| PartValues {
            part,
            references: References::new(self.0, part),
            readers: RefCell::new(part.columns().collect()),
        }))
    }
}

/// Serializes all values of one part.
struct PartValues<'a> {
    part: Part<'a>,
    references: References<'a>,
    /// Reading moves a reader, and `serialize` has only `&self`.
    readers: RefCell<Vec<ColumnReader<'a>>>,
}

impl PartValues<'_> {
    /// The next row of a column.
    fn next(&self, column: usize) -> Result<Json> {
        let reader = &mut self.readers.borrow_mut()[column];
        Ok(typed::exact(
            reader.column.encoding.shapes().places(),
            &self.references,
            &reader.tree()?,
        ))
    }

    /// The resources, providers or prefabs as one object. A prefab has a list, with the parameters of each instance.
    fn of_role(&self, role: Role) -> Result<Json> {
        let value = |column: usize| match role {
            Role::Prefab => (0..self.part.archive.index().columns[column].rows.to_native())
                .map(|_| self.next(column))
                .collect::<Result<_>>()
                .map(Json::List),
            _ => self.next(column),
        };
        columns(self.part, role)
            .map(|(at, name)| Ok((name.to_owned(), value(at)?)))
            .collect::<Result<_>>()
            .map(Json::Object)
    }
}

impl Serialize for PartValues<'_> {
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

/// Serializes the list of a part's objects.
struct Objects<'v, 'a>(&'v PartValues<'a>);

impl Serialize for Objects<'_, '_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let values = self.0;
        let mut list = out.serialize_seq(None)?;
        let columns = &values.part.archive.index().columns;
        for (path, locations) in objects(values.part) {
            // A column's rows are in the order of their objects, so each reader stands at the right one.
            let components = locations
                .into_iter()
                .map(|at| Ok((columns[at.column].name.to_string(), values.next(at.column)?)));
            let components = components
                .collect::<Result<_>>()
                .map_err(S::Error::custom)?;
            list.serialize_element(&Json::object([
                ("path", Json::Text(path.to_string())),
                ("components", Json::Object(components)),
            ]))?;
        }
        list.end()
    }
}
