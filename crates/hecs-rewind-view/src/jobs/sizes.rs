//! What each type takes in a frame.

use hecs_rewind_format::FormatError;
use hecs_rewind_format::review::Cost;

use super::index::FrameKey;
use crate::worker::{Job, OpenFiles};

/// Sums the bytes of each type's values in one frame.
#[derive(Clone, PartialEq)]
pub struct Measure(pub FrameKey);

impl Job for Measure {
    type Answer = Vec<Cost>;

    fn run(&self, files: &mut OpenFiles, _: &dyn Fn() -> bool) -> Result<Vec<Cost>, FormatError> {
        Ok(files.shown.frame(self.0.at)?.costs())
    }
}
