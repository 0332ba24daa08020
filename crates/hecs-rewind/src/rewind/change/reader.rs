//! Reads a frame's script, for the types' `apply_change`.

use hecs_rewind_delta::{Script, ScriptReader};

use super::clones::FieldClone;
use super::{Clones, ValueReader};

/// Which way through time a change is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Back,
    Forward,
}

/// Applies what a [`ChangeWriter`](super::ChangeWriter) took, in one direction.
pub struct ChangeReader<'a> {
    pub(crate) script: ScriptReader<'a>,
    /// The clones of the current section, and of the later ones.
    clones: &'a [FieldClone],
    /// The key of the current section.
    section: Option<u64>,
    pub(crate) direction: Direction,
    /// Set by each change that can alter how much memory a value owns.
    pub(crate) has_resized: bool,
}

impl<'a> ChangeReader<'a> {
    pub(crate) fn new(script: &'a Script, clones: &'a Clones, direction: Direction) -> Self {
        Self {
            script: script.reader(),
            clones: clones.all(),
            section: None,
            direction,
            has_resized: false,
        }
    }

    /// Passes over what is left of the current section, and gives the key of the next.
    pub(crate) fn next_section(&mut self) -> Option<u64> {
        // Each section numbers its clones from 0, so those of the last one are cut off.
        let passed = self
            .clones
            .iter()
            .take_while(|clone| Some(clone.section) == self.section);
        self.clones = &self.clones[passed.count()..];
        self.section = self.script.next_section();
        self.section
    }

    /// The data of a place that is the same in both directions. It may be empty.
    pub(crate) fn data(&mut self) -> ValueReader<'a> {
        ValueReader {
            rest: self.script.data().unwrap_or_default(),
            clones: self.clones,
        }
    }

    /// Visits a place for data that has two sides. If there is any, gives the side that leads in this reader's
    /// direction.
    #[inline]
    pub fn side(&mut self) -> Option<ValueReader<'a>> {
        let data = self.script.data()?;
        Some(self.side_of(data))
    }

    /// Splits what `ChangeWriter::sides` wrote.
    fn side_of(&mut self, data: &'a [u8]) -> ValueReader<'a> {
        self.has_resized = true;
        let mut input = ValueReader {
            rest: data,
            clones: self.clones,
        };
        let back_len = input.count();
        input.rest = match self.direction {
            Direction::Back => &input.rest[..back_len],
            Direction::Forward => &input.rest[back_len..],
        };
        input
    }

    /// Applies the change of a value that has no byte form. Returns whether there was one.
    pub fn clones<T: Clone + 'static>(&mut self, value: &mut T) -> bool {
        let Some(mut side) = self.side() else {
            return false;
        };
        *value = side.cloned();
        true
    }
}
