//! The `clone` baseline of the `ratios` benchmark, which owns its world and checks its own copy.

use hecs_rewind_benches::allocations::held;
use hecs_rewind_benches::baseline;

use crate::measure::{Rewinding, median};
use crate::stage::Original;

/// The length of the baseline's ring.
const WORLDS: usize = 60;

fn with_bytes<T>(make: impl FnOnce() -> T) -> (T, usize) {
    let before = held();
    let made = make();
    (made, (held() - before) as usize)
}

/// Times one frame. The baseline has no restore, which would be the same work: copy one world and drop another.
pub fn rewinding<W: Original>(entities: usize) -> Rewinding {
    let (_, own_bytes) = with_bytes(|| W::build(entities));
    let (mut case, bytes) = with_bytes(|| baseline::clone(W::build(entities), 0));
    // Its first few hundred frames are slowed by the allocator asking the system for fresh pages.
    (0..10 * WORLDS).for_each(|_| _ = case.sample());
    let frame = median(|| case.sample().0);
    Rewinding {
        frame,
        back: None,
        rollback: None,
        frame_bytes: (bytes - own_bytes) / WORLDS,
        kept: WORLDS,
    }
}
