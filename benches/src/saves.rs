//! The timed calls that save and load. Each checks what the library gave it, outside the timing.

use hecs_rewind::{Archive, Capacity, Scene, Timeline};
use hecs_rewind_delta::Kernel;

use crate::cases::{Case, Played, timed};
use crate::crowd::{Crowd, Transform, Variant, fingerprint};
use crate::town::Town;
use crate::workload::Workload;

/// A named crowd in which all have moved since it was placed, its timeline, and its save.
///
/// If it is `busy`, objects have just gone, so that the save can share no column with the timeline.
fn saved(entities: usize, busy: bool) -> (Crowd, Timeline, Vec<u8>) {
    let mut crowd = Crowd::new(entities, 100, Variant::Named);
    let mut timeline = Timeline::new(&crowd.registry, Capacity::frames(2));
    crowd.step();
    timeline.record(&mut crowd.world);
    if busy {
        // One of each archetype that has many.
        [2, 5, 10]
            .into_iter()
            .for_each(|at| crowd.world.despawn(crowd.members[at]).expect("it is alive"));
        timeline.record(&mut crowd.world);
    }
    let bytes = timeline
        .save()
        .and_then(|save| save.to_bytes())
        .expect("the crowd can be saved");
    (crowd, timeline, bytes)
}

/// The game thread's share of a save, or with `encode` all of it.
pub fn save(entities: usize, encode: bool, busy: bool) -> Case {
    let (crowd, timeline, expected) = saved(entities, busy);
    let mut loaded = hecs::World::new();
    crowd
        .registry
        .load(&mut loaded, &Archive::open(&expected).expect("it is whole"))
        .expect("it fits");
    assert_eq!(fingerprint(&loaded), fingerprint(&crowd.world));
    Case::new(move || {
        let (save, stall) = timed(|| timeline.save().expect("a frame was recorded"));
        let (bytes, rest) = timed(move || save.to_bytes().expect("the crowd can be saved"));
        assert!(bytes == expected);
        if encode {
            (stall + rest, bytes.len())
        } else {
            (stall, 0)
        }
    })
}

/// Checking a save and loading it into the built level.
pub fn load(entities: usize) -> Case {
    let (played, _, bytes) = saved(entities, false);
    let expected = fingerprint(&played.world);
    Case::new(move || {
        let mut level = Crowd::new(entities, 100, Variant::Named);
        let mut timeline = Timeline::new(&level.registry, Capacity::frames(2));
        let (report, time) = timed(|| timeline.load(&mut level.world, &Archive::open(&bytes)?));
        assert_eq!(
            (
                report.expect("it fits").matched.len(),
                fingerprint(&level.world)
            ),
            (entities, expected)
        );
        (time, bytes.len())
    })
}

/// Opening a save, finding one path and reading its transform in place.
pub fn peek(entities: usize) -> Case {
    let (crowd, _, bytes) = saved(entities, false);
    let mut random = fastrand::Rng::with_seed(3);
    Case::new(move || {
        let entity = crowd.members[random.usize(..entities)];
        let path = Scene::new(&crowd.registry)
            .path(&crowd.world, entity)
            .expect("it is placed");
        let (transform, time) = timed(|| {
            let archive = Archive::open(&bytes).ok()?;
            archive
                .find(&path)?
                .get::<Transform>("transform")
                .ok()?
                .copied()
        });
        assert_eq!(
            transform.as_ref(),
            crowd.world.get::<&Transform>(entity).ok().as_deref()
        );
        (time, bytes.len())
    })
}

/// Plays one more frame of a Town and saves it into memory.
fn play_and_save(played: &mut Played<Town>) -> (Vec<u8>, std::time::Duration) {
    played.play();
    let (bytes, time) = timed(|| played.timeline.save()?.to_bytes());
    (bytes.expect("the town can be saved"), time)
}

/// Checks a Town's save and loads it into an empty world, which must then equal the town.
fn load_and_compare(town: &Town, bytes: &[u8]) -> std::time::Duration {
    let mut world = hecs::World::new();
    let mut timeline = Timeline::new(town.registry(), Capacity::frames(2));
    let (report, time) = timed(|| timeline.load(&mut world, &Archive::open(bytes)?));
    report.expect("it fits");
    assert!(town.is_same_as(&world), "the loaded town differs");
    time
}

/// The whole save of a Town in play, into memory.
pub(crate) fn save_town(entities: usize) -> Case {
    let mut played = Played::new(Town::new(entities), Kernel::best(), usize::MAX);
    let (first, _) = play_and_save(&mut played);
    load_and_compare(&played.workload, &first);
    Case::new(move || {
        let (bytes, time) = play_and_save(&mut played);
        Archive::open(&bytes).expect("it is whole");
        (time, bytes.len())
    })
}

/// Checking such a save and loading it into an empty world.
pub(crate) fn load_town(entities: usize) -> Case {
    let mut played = Played::new(Town::new(entities), Kernel::best(), usize::MAX);
    Case::new(move || {
        let (bytes, _) = play_and_save(&mut played);
        (load_and_compare(&played.workload, &bytes), bytes.len())
    })
}
