//! The frame in which a field changes, or an object comes or goes.

use hecs_rewind_format::FormatError;
use hecs_rewind_format::review::{Direction, FrameFile, Subject, find_change};
use hecs_rewind_format::values::Value;

use crate::worker::{Job, OpenFiles};

#[derive(Clone, PartialEq)]
pub struct Search {
    pub from: usize,
    pub subject: Subject,
    pub goal: Goal,
}

#[derive(Clone, PartialEq)]
pub enum Goal {
    /// Of one field, or with none, of any.
    Change(Option<String>, Direction),
    Birth,
    Death,
}

impl Search {
    /// The nearest frame in that direction in which the object comes, or in which it goes.
    fn arrival(
        &self,
        film: &mut FrameFile,
        comes: bool,
        direction: Direction,
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<Option<usize>, FormatError> {
        // Going back, the current frame counts too.
        let (mut subject, mut from) = (
            self.subject.clone(),
            self.from + usize::from(direction == Direction::Earlier),
        );
        while let Some(at) = find_change(
            film,
            (from, direction),
            |frame| Ok(frame.has(&mut subject).then_some(Value::Unit)),
            is_wanted,
        )? {
            if film.frame(at)?.has(&mut subject) == comes {
                return Ok(Some(at));
            }
            from = at;
        }
        Ok(None)
    }
}

impl Job for Search {
    type Answer = Option<usize>;

    fn run(
        &self,
        OpenFiles { shown, .. }: &mut OpenFiles,
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<Option<usize>, FormatError> {
        let mut subject = self.subject.clone();
        match &self.goal {
            Goal::Change(Some(field), direction) => find_change(
                shown,
                (self.from, *direction),
                |frame| frame.field(&mut subject, field),
                is_wanted,
            ),
            Goal::Change(None, direction) => find_change(
                shown,
                (self.from, *direction),
                |frame| frame.whole(&mut subject),
                is_wanted,
            ),
            Goal::Birth | Goal::Death => {
                let (comes, is_alive) = (
                    self.goal == Goal::Birth,
                    shown.frame(self.from)?.has(&mut subject),
                );
                match (is_alive, comes) {
                    (true, true) => self.arrival(shown, comes, Direction::Earlier, is_wanted),
                    (true, false) => self.arrival(shown, comes, Direction::Later, is_wanted),
                    (false, _) => {
                        match self.arrival(shown, comes, Direction::Earlier, is_wanted)? {
                            None => self.arrival(shown, comes, Direction::Later, is_wanted),
                            found => Ok(found),
                        }
                    }
                }
            }
        }
    }

    fn outdates(&self, earlier: &Self) -> bool {
        self != earlier
    }
}
