//! Play that goes on long enough for its frames to be packed, checked against a hash of each.

use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use hecs::{Entity, World};
use hecs_rewind::{Capacity, Frame, Timeline};
use hecs_rewind_delta::Kernel;

use super::sheet::Sheet;
use super::{Edit, apply, describe, model_game};
use crate::common::*;

/// The kinds of [`Edit`] that move entities between archetypes, and one that spawns as it despawns.
const MOVES: [u8; 8] = [12, 13, 14, 14, 15, 16, 17, 17];

pub fn state(game: &Game) -> u64 {
    let mut hasher = DefaultHasher::new();
    describe(&game.scene, &game.world).hash(&mut hasher);
    for sheet in &mut game.world.query::<&Sheet>() {
        format!("{:?}", sheet.order()).hash(&mut hasher);
    }
    hasher.finish()
}

/// `crowd` more entities share one archetype. From 256 on, its plain columns are patched and not moved.
pub fn populate(world: &mut World, crowd: usize, random: &mut Rng) {
    for x in 0..crowd + 12 {
        world.spawn((at(x as f32), Health(0)));
    }
    for _ in 0..3 {
        world.spawn((at(0.0), Sheet::random(random)));
    }
}

pub fn play(game: &mut Game, random: &mut Rng) {
    let Game { scene, world, .. } = game;
    for (position, sheet) in world.query_mut::<(&mut Position, Option<&mut Sheet>)>() {
        if position.x < 8.0 {
            position.y += 0.25;
        }
        if let Some(sheet) = sheet {
            sheet.tick();
            (0..random.u8(..3)).for_each(|_| sheet.change(random));
        }
    }
    if random.u8(..4) == 0 {
        apply(
            scene,
            world,
            Edit(
                MOVES[random.usize(..MOVES.len())],
                random.u8(..),
                random.u8(..),
            ),
        );
    }
    if random.u8(..40) == 0 {
        let sheets: Vec<Entity> = world
            .query_mut::<Entity>()
            .with::<&Sheet>()
            .into_iter()
            .collect();
        let chosen = sheets.get(random.usize(..4)).copied();
        match chosen {
            Some(entity) if random.bool() => _ = world.remove_one::<Sheet>(entity),
            Some(entity) => world.despawn(entity).unwrap(),
            None => _ = world.spawn((at(0.0), Sheet::random(random))),
        }
    }
}

/// Whether a kept frame is certainly packed. Packed frames lie together, and loose ones before and after them.
fn is_packed(timeline: &Timeline, number: u64) -> bool {
    let (kept, packed) = (timeline.kept().unwrap(), timeline.usage().packed_frames);
    kept.end().number() - packed < number && number < kept.start().number() + packed
}

/// Returns how many of its seeks ended in a packed frame.
fn play_and_seek(
    kernel: Kernel,
    capacity: Capacity,
    crowd: usize,
    frames: usize,
    seed: u64,
) -> usize {
    let (mut game, mut random) = (model_game(), Rng::with_seed(seed));
    game.timeline = Timeline::new(&game.registry, capacity);
    game.timeline.use_kernel(kernel);
    populate(&mut game.world, crowd, &mut random);
    // Some of the frames, with their state and checksum.
    let mut known: Vec<(Frame, u64, Option<u64>)> = Vec::new();
    let mut packed_seeks = 0;
    for step in 1..=frames {
        play(&mut game, &mut random);
        let frame = game.record();
        if step % 7 != 0 {
            continue;
        }
        known.retain(|(old, ..)| game.timeline.frame(old.number()) == Some(*old));
        known.push((frame, state(&game), game.timeline.checksum()));
        if step % 105 != 0 {
            continue;
        }
        // Play mostly goes on from the newest frame, but now and then from the middle of the history.
        let goes_on_from = if step == 17 * 105 {
            known.len() / 2
        } else {
            known.len() - 1
        };
        let anywhere = [(); 6].map(|()| random.usize(..known.len()));
        for (frame, expected, checksum) in anywhere
            .into_iter()
            .chain([0, goes_on_from])
            .map(|at| known[at])
        {
            packed_seeks += usize::from(is_packed(&game.timeline, frame.number()));
            let sheets = game.timeline.values_at::<Sheet>(frame).unwrap();
            game.seek(frame);
            assert_eq!(
                (state(&game), game.timeline.checksum()),
                (expected, checksum),
                "{frame} of seed {seed}"
            );
            assert_eq!(sheets.len(), game.count::<Sheet>());
            for (entity, sheet) in sheets {
                assert_eq!(
                    format!("{:?}", Some(sheet)),
                    format!("{:?}", game.get::<Sheet>(entity))
                );
            }
        }
    }
    packed_seeks
}

#[test]
fn nested_types_come_back_exactly_through_packed_frames_on_every_kernel() {
    // Only a crowd has columns that are long enough for a kernel.
    let crowds = Kernel::available().map(|kernel| (kernel, Capacity::frames(2000), 300));
    let few = (Kernel::best(), Capacity::bytes(1_200_000), 0);
    for (seed, (kernel, capacity, crowd)) in (0..).zip([few].into_iter().chain(crowds)) {
        let packed_seeks = play_and_seek(kernel, capacity, crowd, 2310, 10 * seed + crowd as u64);
        assert!(
            packed_seeks >= 4,
            "{packed_seeks} with {capacity:?} on {}",
            kernel.name()
        );
    }
}
