use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::frame;

/// The time from one of a campaign's changes of level to the next. It ends when this is dropped.
///
/// A world's root holds the number of its era. A cleared world has no root, and a timeline does not know the campaign,
/// so the eras that have not ended are listed where it can ask.
pub(crate) struct Era(u64);

fn current() -> MutexGuard<'static, BTreeSet<u64>> {
    static CURRENT: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());
    CURRENT.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Era {
    pub fn begin() -> Self {
        let number = frame::unique();
        current().insert(number);
        Self(number)
    }

    pub fn number(&self) -> u64 {
        self.0
    }

    pub fn has_ended(number: u64) -> bool {
        !current().contains(&number)
    }
}

impl Drop for Era {
    fn drop(&mut self) {
        current().remove(&self.0);
    }
}
