//! The frame in which a field changes, or an object comes or goes.

use hecs_rewind_format::FormatError;
use hecs_rewind_format::review::{Direction, FrameFile, Subject, find_change};
use hecs_rewind_format::values::Value;

use crate::worker::{Job, OpenFiles};

/// Finds the position of the nearest frame that meets a goal, if there is one.
#[derive(Clone, PartialEq)]
pub struct Search {
    /// The position to start from.
    pub from: usize,
    pub subject: Subject,
    pub goal: Goal,
}

/// What a search looks for.
#[derive(Clone, PartialEq)]
pub enum Goal {
    /// A change of this field, or with none, of any of the subject's values.
    Change(Option<String>, Direction),
    Birth,
    Death,
}

impl Search {
    /// The nearest frame in a direction in which the object comes, if the goal is its birth, or else in which it goes.
    fn find_birth_or_death(
        &self,
        file: &mut FrameFile,
        direction: Direction,
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<Option<usize>, FormatError> {
        let mut subject = self.subject.clone();
        // Going back, the current frame counts too.
        let mut from = self.from + usize::from(direction == Direction::Earlier);
        // This finds births and deaths alike, so it goes on past those of the other kind.
        while let Some(at) = find_change(
            file,
            (from, direction),
            |frame| Ok(frame.has(&mut subject).then_some(Value::Unit)),
            is_wanted,
        )? {
            let is_birth = file.frame(at)?.has(&mut subject);
            if is_birth == (self.goal == Goal::Birth) {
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
                let is_alive = shown.frame(self.from)?.has(&mut subject);
                if is_alive {
                    let direction = match self.goal {
                        Goal::Birth => Direction::Earlier,
                        _ => Direction::Later,
                    };
                    return self.find_birth_or_death(shown, direction, is_wanted);
                }
                // An object that is not in this frame may have lived before it, or be yet to come.
                match self.find_birth_or_death(shown, Direction::Earlier, is_wanted)? {
                    None => self.find_birth_or_death(shown, Direction::Later, is_wanted),
                    found => Ok(found),
                }
            }
        }
    }

    fn outdates(&self, earlier: &Self) -> bool {
        // The answer moves the cursor, so one to any other search must never be taken.
        self != earlier
    }
}
