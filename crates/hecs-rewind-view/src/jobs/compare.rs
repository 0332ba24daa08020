//! Where the two files first differ.

use hecs_rewind_format::FormatError;
use hecs_rewind_format::review::{FirstDifference, first_difference};

use super::index::Place;
use crate::worker::{Job, OpenFiles};

pub const MOST_DIFFERENCES: usize = 10_000;

/// It is asked again when the last frame is another.
#[derive(Clone, PartialEq)]
pub struct Compare(pub Option<Place>);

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
