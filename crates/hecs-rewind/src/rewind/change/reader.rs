use hecs_rewind_delta::{Script, ScriptReader};

use super::clones::Held;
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
    /// Those of the current section, and of the later ones.
    clones: &'a [Held],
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
        let passed = self
            .clones
            .iter()
            .take_while(|held| Some(held.section) == self.section);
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

    /// The side that leads in this direction, if the place has data.
    #[inline]
    pub fn side(&mut self) -> Option<ValueReader<'a>> {
        let data = self.script.data()?;
        Some(self.side_of(data))
    }

    fn side_of(&mut self, data: &'a [u8]) -> ValueReader<'a> {
        self.has_resized = true;
        let mut input = ValueReader {
            rest: data,
            clones: self.clones,
        };
        let middle = input.count();
        input.rest = match self.direction {
            Direction::Back => &input.rest[..middle],
            Direction::Forward => &input.rest[middle..],
        };
        input
    }

    /// Applies the change of a value that has no byte form. Returns whether there was one.
    pub fn clones<T: Clone + 'static>(&mut self, value: &mut T) -> bool {
        self.side().map(|mut side| *value = side.cloned()).is_some()
    }
}
