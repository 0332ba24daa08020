//! The stored number for a reference's path, and back.

use std::collections::HashMap;

use hecs_rewind_format::Path;
use hecs_rewind_format::index::Kind;
use hecs_rewind_format::repair::Document;

use crate::save::{Part, Save};

/// The targets that values of one part can have.
pub struct References<'a> {
    save: &'a Save<'a>,
    part: Part<'a>,
    /// Targets that are not among the part's objects.
    outsiders: HashMap<Option<Path>, u32>,
    /// Those that the part does not list yet.
    new: Vec<Option<Path>>,
}

impl<'a> References<'a> {
    pub fn new(save: &'a Save<'a>, part: Part<'a>) -> Self {
        let index = part.archive.index();
        let numbers =
            (index.ids.len()..index.ids.len() + index.outsiders.len()).map(|it| it as u32);
        let with_paths =
            numbers.filter_map(|number| Some((Some(part.archive.target_path(number)?), number)));
        Self {
            save,
            part,
            outsiders: with_paths.collect(),
            new: Vec::new(),
        }
    }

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

    /// The same, or a new number for nothing or for an object of another part.
    pub fn number(&mut self, path: Option<Path>) -> Result<u32, String> {
        if let Some(number) = self.known(&path) {
            return Ok(number);
        }
        if let Some(path) = &path {
            // An unnamed object's path holds only within its own part.
            let has = |part: Part<'_>| {
                part.archive
                    .find(path)
                    .is_some_and(|it| part.archive.index().kinds[it as usize] != Kind::Anonymous)
            };
            if !self.save.parts().any(has) {
                return Err(format!("there is no object {path} to refer to"));
            }
        }
        let index = self.part.archive.index();
        let number = (index.ids.len() + index.outsiders.len() + self.new.len()) as u32;
        self.outsiders.insert(path.clone(), number);
        self.new.push(path);
        Ok(number)
    }

    /// Adds the new targets to the part.
    pub fn finish(self, part: &mut Document) {
        part.add_outsiders(&self.new);
    }
}
