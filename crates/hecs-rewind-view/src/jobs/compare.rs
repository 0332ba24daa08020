//! Where the two files first differ.

use hecs_rewind_format::FormatError;
use hecs_rewind_format::review::{FirstDifference, first_difference};

use super::index::FrameKey;
use crate::worker::{Job, OpenFiles};

/// How many differing fields are listed.
pub const MOST_DIFFERENCES: usize = 10_000;

/// Finds the first frame in which the files differ. The job does not read the key, which is that of the last frame. It
/// only makes the job a new one when the file grows or is replaced.
#[derive(Clone, PartialEq)]
pub struct Compare(pub Option<FrameKey>);

impl Job for Compare {
    type Answer = FirstDifference;

    fn run(
        &self,
        OpenFiles { shown, other }: &mut OpenFiles,
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<FirstDifference, FormatError> {
        first_difference(
            [
                shown,
                other.as_mut().expect("only a panel with two files asks"),
            ],
            MOST_DIFFERENCES,
            is_wanted,
        )
    }
}
