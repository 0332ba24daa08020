//! Saving with history, and reading the past.

use hecs_rewind::{Archive, Capacity, Context, Timeline};
use hecs_rewind_delta::Kernel;

use crate::cases::{Case, Played, timed};
use crate::crowd::{Crowd, Transform, Variant};
use crate::town::Town;
use crate::workload::Workload;

/// How many frames the saves with history hold.
const FRAMES: usize = 60;

fn town() -> Played<Town> {
    Played::new(Town::new(5000), Kernel::best(), usize::MAX)
}

/// The game thread's share of saving a Town, with all its 600 frames or without.
pub fn stall(has_history: bool) -> Case {
    let mut played = town();
    Case::new(move || {
        played.play();
        let (timeline, context) = (&played.timeline, &Context::new());
        let (save, time) = timed(|| {
            if has_history {
                timeline.save_history(context)
            } else {
                timeline.save()
            }
        });
        save.expect("the town can be saved");
        (time, 0)
    })
}

/// Encoding a Town's save, or loading it, with a second of history or without.
pub fn file(has_history: bool, is_loaded: bool) -> Case {
    let played = town();
    Case::new(move || {
        let save = if has_history {
            played.timeline.save_recent_history(FRAMES, &Context::new())
        } else {
            played.timeline.save()
        };
        let (bytes, encoding) = timed(|| save?.to_bytes());
        let (bytes, mut world) = (bytes.expect("the town can be saved"), hecs::World::new());
        let mut timeline = Timeline::new(played.workload.registry(), Capacity::frames(600));
        let (report, loading) = timed(|| timeline.load(&mut world, &Archive::open(&bytes)?));
        assert_eq!(
            report.expect("it fits").restored_frames,
            if has_history { FRAMES } else { 0 }
        );
        assert!(played.workload.is_same_as(&world));
        (if is_loaded { loading } else { encoding }, bytes.len())
    })
}

/// One entity's transform eight frames ago, in a Crowd of which so many percent move.
pub fn look(entities: usize, percent_moving: usize) -> Case {
    let mut played = Played::new(
        Crowd::new(entities, percent_moving, Variant::Plain),
        Kernel::best(),
        usize::MAX,
    );
    let entity = played.workload.members[entities / 2];
    Case::new(move || {
        let (then, expected) = (
            played.timeline.current().expect("it has played"),
            *played
                .workload
                .world
                .get::<&Transform>(entity)
                .expect("it has one"),
        );
        (0..8).for_each(|_| _ = played.play());
        let (found, time) = timed(|| played.timeline.value_at::<Transform>(entity, then));
        assert_eq!(found.expect("it is kept"), Some(expected));
        (time, 0)
    })
}
