//! Spans of a world's life that no seek may leave.

use std::sync::{Arc, Weak};

/// The time from one change that cannot be rewound, such as entering a level, to the next. It ends when this and its
/// clones are dropped.
#[derive(Clone, Default)]
pub(crate) struct Era(Arc<()>);

/// Names an [`Era`] without keeping it going. A world's root holds one. A timeline keeps a copy, and so can tell that
/// the era has ended even if the world was cleared since.
#[derive(Clone)]
pub(crate) struct EraMark(Weak<()>);

impl Era {
    pub fn mark(&self) -> EraMark {
        EraMark(Arc::downgrade(&self.0))
    }
}

impl EraMark {
    pub fn has_ended(&self) -> bool {
        self.0.strong_count() == 0
    }
}

/// A mark keeps its era's address from being used again.
impl PartialEq for EraMark {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}
