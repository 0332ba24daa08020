//! The `export` command: a whole save as one JSON document, written an object at a time.
//!
//! It uses `save`, `object`, `info`, `verify` and `json`, and does no I/O. The export that can be imported again is in
//! `repair::lossless`.

use std::collections::BTreeMap;

use hecs_rewind_format::index::Role;
use hecs_rewind_format::values::Value;
use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};

use crate::failure::Result;
use crate::info::{self, Info};
use crate::json::{self, Base64};
use crate::save::Save;
use crate::verify;

/// The document. Its objects are decoded while it is serialized.
#[derive(Serialize)]
pub struct Export<'a> {
    info: Info<'a>,
    thumbnail: Base64<'a>,
    #[serde(serialize_with = "json::named")]
    resources: Vec<(&'a str, Value)>,
    #[serde(serialize_with = "json::named")]
    providers: Vec<(&'a str, Value)>,
    #[serde(serialize_with = "objects")]
    objects: &'a Save<'a>,
    /// Those that hold no objects or values.
    sections: BTreeMap<&'a str, Base64<'a>>,
}

fn objects<S: Serializer>(save: &Save<'_>, out: S) -> Result<S::Ok, S::Error> {
    let mut list = out.serialize_seq(None)?;
    for object in save.objects() {
        list.serialize_element(&object.map_err(S::Error::custom)?)?;
    }
    list.end()
}

/// Checks all values first, so that a damaged save gives no half document.
pub fn of<'a>(save: &'a Save<'a>) -> Result<Export<'a>> {
    verify::values(save)?;
    Ok(Export {
        info: info::of(save)?,
        thumbnail: Base64(&save.top.metadata.thumbnail),
        resources: save.top_part().globals(Role::Resource)?,
        providers: save.top_part().globals(Role::Provider)?,
        objects: save,
        sections: save
            .opaque_sections()
            .map(|(name, bytes)| (name, Base64(bytes)))
            .collect(),
    })
}
