//! What a seek keeps in loose order, and how a game finds out that it needs more.

use hecs::{Entity, World};
use hecs_rewind::{Context, Error, desync};

use crate::common::*;

#[test]
fn a_seek_leaves_archetypes_and_ids_and_spawning_gives_the_same_handles_again() {
    let mut game = Game::with(builder().loose_order());
    let [first, _] = [1, 2].map(|health| game.world.spawn((Health(health),)));
    game.world.despawn(first).unwrap();
    let (before, frame, checksum) = (dump(&game.world), game.record(), game.timeline.checksum());
    let spawn = |world: &mut World| [(); 4].map(|()| world.spawn((at(0.0), Burning)));
    let spawned = spawn(&mut game.world);
    game.world.despawn(spawned[2]).unwrap();
    game.record();
    let archetypes = game.world.archetypes().len();

    game.seek(frame);
    assert_eq!(
        (dump(&game.world), game.world.archetypes().len()),
        (before, archetypes)
    );
    game.record();
    assert_eq!(game.timeline.checksum(), checksum);
    assert_eq!(spawn(&mut game.world), spawned);
}

/// Checks a game in exact order, where it must pass, and returns what the check says in loose order.
fn check(step: fn(&mut World, u64)) -> Result<(), Error> {
    let [exact, loose] = [builder(), builder().loose_order()].map(|builder| {
        let mut world = World::new();
        world.spawn((Health(1),));
        world.spawn((Health(2), Burning));
        let registry = builder.build().unwrap();
        desync::check(
            &registry,
            &mut world,
            &Context::new(),
            20,
            4,
            |world, _, frame| step(world, frame),
        )
    });
    exact.unwrap();
    loose
}

#[test]
fn the_check_shows_a_game_that_depends_on_query_order() {
    let result = check(|world, _| {
        for (turn, health) in (0..).zip(world.query_mut::<&mut Health>()) {
            health.0 += turn;
        }
    });
    assert!(result.unwrap_err().to_string().contains("`health` differs"));
}

#[test]
fn the_check_shows_a_game_that_depends_on_the_order_of_reserved_handles() {
    let result = check(|world, _| {
        let reserved: Vec<Entity> = world.reserve_entities(3).collect();
        for (health, entity) in (0..).zip(reserved) {
            world.insert_one(entity, Health(health)).unwrap();
        }
    });
    assert!(matches!(result, Err(Error::Desync { .. })));
}

#[test]
fn the_check_passes_a_game_that_depends_on_neither() {
    let result = check(|world, frame| {
        world
            .query_mut::<&mut Health>()
            .into_iter()
            .for_each(|health| health.0 += 1);
        let new = world.spawn((at(frame as f32),));
        world.spawn((Target(Some(new)),));
        if frame % 3 == 0 {
            world.despawn(new).unwrap();
        }
    });
    result.unwrap();
}
