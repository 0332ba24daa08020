//! The stored number for a reference's path, and back.

use std::collections::HashMap;

use hecs_rewind_format::Path;
use hecs_rewind_format::index::Kind;
use hecs_rewind_format::repair::Document;

use crate::save::{Part, Save};

/// Translates between paths and the stored numbers of references in one part. A part numbers its own objects first, and
/// then its *outsiders*: the other targets that its values refer to.
pub struct References<'a> {
    save: &'a Save<'a>,
    part: Part<'a>,
    /// The number of each outsider, by its path. `None` is a reference to nothing.
    outsiders: HashMap<Option<Path>, u32>,
    /// The outsiders that edits have brought in, which the part does not list yet.
    added: Vec<Option<Path>>,
}

impl<'a> References<'a> {
    pub fn new(save: &'a Save<'a>, part: Part<'a>) -> Self {
        let index = part.archive.index();
        let numbers =
            (index.ids.len()..index.ids.len() + index.outsiders.len()).map(|number| number as u32);
        let with_paths =
            numbers.filter_map(|number| Some((Some(part.archive.target_path(number)?), number)));
        Self {
            save,
            part,
            outsiders: with_paths.collect(),
            added: Vec::new(),
        }
    }

    /// The path of a stored number's target, if it has one.
    pub fn path(&self, number: u32) -> Option<Path> {
        self.part.archive.target_path(number)
    }

    /// Whether the part has this number, with this path.
    pub fn is_number_of(&self, number: u32, path: &Option<Path>) -> bool {
        self.part.archive.index().target(number).is_some() && self.path(number) == *path
    }

    /// The number that the part has for a path.
    pub fn known(&self, path: &Option<Path>) -> Option<u32> {
        let object = path.as_ref().and_then(|path| self.part.archive.find(path));
        object.or_else(|| self.outsiders.get(path).copied())
    }

    /// The number for a path. A reference to nothing, or to an object of another part, becomes a new outsider if need
    /// be.
    pub fn number(&mut self, path: Option<Path>) -> Result<u32, String> {
        if let Some(number) = self.known(&path) {
            return Ok(number);
        }
        if let Some(path) = &path {
            // An unnamed object's path holds only within its own part.
            let has_object = |part: Part<'_>| {
                part.archive.find(path).is_some_and(|object| {
                    part.archive.index().kinds[object as usize] != Kind::Anonymous
                })
            };
            if !self.save.parts().any(has_object) {
                return Err(format!("there is no object {path} to refer to"));
            }
        }
        let index = self.part.archive.index();
        // `finish` appends the new outsiders in this order.
        let number = (index.ids.len() + index.outsiders.len() + self.added.len()) as u32;
        self.outsiders.insert(path.clone(), number);
        self.added.push(path);
        Ok(number)
    }

    /// Adds the new outsiders to the part's copy.
    pub fn finish(self, part: &mut Document) {
        part.add_outsiders(&self.added);
    }
}
