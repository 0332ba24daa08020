//! What each type takes in a frame.

use hecs_rewind_format::FormatError;
use hecs_rewind_format::review::Cost;

use super::index::Place;
use crate::worker::{Job, OpenFiles};

#[derive(Clone, PartialEq)]
pub struct Measure(pub Place);

impl Job for Measure {
    type Answer = Vec<Cost>;

    fn run(&self, films: &mut OpenFiles, _: &dyn Fn() -> bool) -> Result<Vec<Cost>, FormatError> {
        Ok(films.shown.frame(self.0.at)?.costs())
    }
}
