//! The `clone` baseline of the `ratios` benchmark, which owns its Crowd and checks its own copy.

use hecs_rewind_benches::allocations::held;
use hecs_rewind_benches::baseline;

use crate::measure::{Rewinding, median};
use crate::stage::crowd;

/// The length of the baseline's ring.
const WORLDS: usize = 60;

fn with_bytes<T>(make: impl FnOnce() -> T) -> (T, usize) {
    let before = held();
    let made = make();
    (made, (held() - before) as usize)
}

/// Times one frame. The baseline has no restore, which would be the same work: copy one world and drop another.
pub fn rewinding(entities: usize) -> Rewinding {
    let (_, crowd_bytes) = with_bytes(|| crowd(entities));
    let (mut case, bytes) = with_bytes(|| baseline::clone(crowd(entities), 0));
    // Its first few hundred frames are slowed by the allocator asking the system for fresh pages.
    (0..10 * WORLDS).for_each(|_| _ = case.sample());
    let frame = median(|| case.sample().0);
    Rewinding {
        frame,
        back: None,
        frame_bytes: (bytes - crowd_bytes) / WORLDS,
        kept: WORLDS,
    }
}
