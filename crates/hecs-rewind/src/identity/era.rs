//! Lets a timeline see that a campaign has entered or left a level, which no seek may undo.

use std::sync::{Arc, Weak};

/// The time from one step that cannot be rewound, such as entering a level, to the next. The campaign holds the current
/// one, and ends it by dropping it and its clones.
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

/// Compares addresses. A `Weak` keeps its allocation, so no later era can get the address of one that is still marked.
impl PartialEq for EraMark {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}
