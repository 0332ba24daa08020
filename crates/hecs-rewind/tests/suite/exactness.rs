//! After a seek, play goes on as if the abandoned future had never been. `model` checks the same at random.

use hecs::{ChangeTracker, Entity, World};
use hecs_rewind::Timeless;

use crate::common::*;

#[test]
fn the_same_handles_are_given_out_after_a_rewind() {
    let ways: [fn(&mut World) -> Vec<Entity>; 3] = [
        |world| (0..100).map(|_| world.spawn((Health(1),))).collect(),
        |world| world.spawn_batch([(Health(1),); 100]).collect(),
        |world| world.reserve_entities(100).collect(),
    ];
    for (spawn, survivors) in ways.into_iter().flat_map(|spawn| [(spawn, 0), (spawn, 10)]) {
        let mut game = Game::new();
        let first: Vec<Entity> = game.world.spawn_batch([(Health(0),); 30]).collect();
        first[survivors..]
            .iter()
            .for_each(|&entity| game.world.despawn(entity).unwrap());
        let frame = game.record();
        let batch = spawn(&mut game.world);
        game.record();
        game.seek(frame);
        assert_eq!(spawn(&mut game.world), batch);
    }
}

/// Plays a future in which `Burning` comes before `Bag`, rewinds, and plays one in which it comes after. Returns
/// whether that matches a world which only saw the second. `prepare` and `extra` add unregistered components.
fn order_is_exact(
    builder: impl Fn() -> hecs_rewind::RegistryBuilder,
    prepare: fn(&mut Game),
    replay: fn(&mut Game),
) -> bool {
    let [rewound, straight] = [true, false].map(|rewinds| {
        let mut game = Game::with(builder());
        game.world.spawn((Health(0),));
        prepare(&mut game);
        let frame = game.record();
        if rewinds {
            game.world.spawn((Health(1), Burning));
            game.world.spawn((Health(2), Bag(vec![])));
            game.record();
            game.seek(frame);
        }
        game.world.spawn((Health(3), Bag(vec![])));
        game.world.spawn((Health(4), Burning));
        replay(&mut game);
        dump(&game.world)
    });
    rewound == straight
}

#[test]
fn archetypes_of_an_abandoned_future_leave_no_trace_in_query_order() {
    assert!(order_is_exact(builder, |_| (), |_| ()));
    assert!(order_is_exact(
        builder,
        |game| _ = game.world.spawn((Health(9), Sprite("stays"))),
        |_| ()
    ));
}

#[test]
fn an_empty_archetype_keeps_its_place_unless_its_type_was_never_declared_or_recorded() {
    fn flicker(game: &mut Game, is_recorded: bool) {
        let entity = game.world.spawn((Sprite("brief"),));
        if is_recorded {
            game.record();
        }
        game.world.despawn(entity).unwrap();
    }
    let again = |game: &mut Game| _ = game.world.spawn((Sprite("again"),));
    assert!(order_is_exact(builder, |game| flicker(game, true), again));
    assert!(order_is_exact(
        || builder().ignore::<Sprite>(),
        |game| flicker(game, false),
        again
    ));
    assert!(!order_is_exact(builder, |game| flicker(game, false), again));
}

#[test]
fn an_unregistered_component_that_came_since_keeps_its_entity_out_of_its_old_row() {
    let mut game = Game::new();
    let [a, b, c] = [1, 2, 3].map(|health| game.world.spawn((Health(health),)));
    let frame = game.record();
    game.world.insert(a, (Sprite("late"), Health(9))).unwrap();
    game.seek(frame);
    assert_eq!(
        game.world
            .iter()
            .map(|entity| entity.entity())
            .collect::<Vec<_>>(),
        [c, b, a]
    );
    assert_eq!(
        (game.get(a), game.get(a)),
        (Some(Health(1)), Some(Sprite("late")))
    );
}

#[test]
fn a_timeless_entity_spawned_since_withholds_its_id_from_the_replay() {
    let mut game = Game::new();
    game.world.spawn((Timeless,));
    let frame = game.record();
    let first = game.world.spawn(());
    game.seek(frame);
    assert_eq!(game.world.spawn(()), first);

    game.seek(frame);
    assert_eq!(game.world.spawn((Timeless,)), first);
    game.seek(frame);
    assert_eq!(game.world.spawn(()).id(), first.id() + 1);
}

#[test]
fn a_sprite_comes_back_through_a_prefab_or_a_hook_or_is_reported() {
    let dress = |world: &mut World, entity, _: &hecs_rewind::Context<'_>| {
        if world.satisfies::<&Burning>(entity) {
            world.insert_one(entity, Sprite("flame")).unwrap();
        }
    };
    let mut game = Game::with(builder().after_revive(dress));
    let goblins = [1_u32, 2].map(|health| game.instantiate(None, "goblin", health));
    let flames =
        [1, 2, 3].map(|health| game.world.spawn((Health(health), Burning, Sprite("flame"))));
    let (before, frame) = (dump(&game.world), game.record());
    [goblins[0], flames[0]]
        .into_iter()
        .for_each(|entity| game.world.despawn(entity).unwrap());
    assert_eq!(game.seek(frame).lost, []);
    assert_eq!(
        (game.get(goblins[0]), game.get(flames[0])),
        (Some(Sprite("goblin")), Some(Sprite("flame")))
    );
    assert_eq!(dump(&game.world), before);

    let rock = game.world.spawn((Health(1), Sprite("rock")));
    let frame = game.record();
    game.world.despawn(rock).unwrap();
    let lost = game.seek(frame).lost;
    assert_eq!(
        (lost.len(), lost[0].entity, lost[0].undeclared),
        (1, rock, 1)
    );
}

#[test]
fn undeclared_components_are_listed_until_ignored_or_waived() {
    let track = |world: &mut World| {
        let entity = world.spawn((Health(1),));
        ChangeTracker::<Health>::new().track(world);
        entity
    };
    let mut world = World::new();
    let (tracked, drawn) = (track(&mut world), world.spawn((Sprite("a"), Burning)));
    world.spawn((Sprite("menu"), Timeless));
    let listed = |builder: hecs_rewind::RegistryBuilder| {
        builder
            .build()
            .unwrap()
            .undeclared(&world)
            .into_iter()
            .map(|it| (it.entity, it.declared))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        listed(builder()),
        [
            (tracked, vec!["health".to_owned()]),
            (drawn, vec!["burning".to_owned()])
        ]
    );
    assert_eq!(listed(builder().ignore::<Sprite>()).len(), 1);
    assert_eq!(
        listed(builder().ignore::<Sprite>().waive(|world| _ = track(world))),
        []
    );
}

#[test]
fn a_change_tracker_sees_what_a_seek_did() {
    let mut game = Game::new();
    let mut tracker = ChangeTracker::<Health>::new();
    let entity = game.world.spawn((Health(1),));
    let frame = game.record();
    game.set(entity, Health(2));
    drop(tracker.track(&mut game.world));
    game.seek(frame);
    let mut changes = tracker.track(&mut game.world);
    assert_eq!(
        changes
            .changed()
            .map(|(_, old, new)| (old, *new))
            .collect::<Vec<_>>(),
        [(Health(2), Health(1))]
    );
}

#[test]
fn a_hash_set_keeps_its_order_through_a_seek_but_not_through_a_load() {
    type Set =
        std::collections::HashSet<u32, std::hash::BuildHasherDefault<std::hash::DefaultHasher>>;
    let edit = |game: &mut Game, change: fn(&mut Set)| {
        game.world
            .query_mut::<&mut Set>()
            .into_iter()
            .for_each(change);
        game.world
            .query_mut::<&Set>()
            .into_iter()
            .flatten()
            .copied()
            .collect::<Vec<u32>>()
    };
    let mut game = Game::with(builder().component::<Set>("set"));
    game.world.spawn((Set::default(),));
    let frame = game.record();
    let straight = edit(&mut game, |set| set.extend(0..6));
    edit(&mut game, |set| set.extend(0..500));
    let shrunk = edit(&mut game, |set| set.retain(|it| *it < 12));
    let bytes = game.save();
    edit(&mut game, Set::clear);
    game.seek(frame);
    assert_eq!(edit(&mut game, |set| set.extend(0..6)), straight);
    game.load(&bytes);
    assert_ne!(edit(&mut game, |_| ()), shrunk);
}

#[test]
fn what_a_hook_spawns_takes_a_handle_from_the_replay() {
    let mut game = Game::with(builder().after_revive(|world, _, _| _ = world.spawn((Timeless,))));
    let victim = game.world.spawn(());
    let frame = game.record();
    let next = game.world.spawn(());
    game.world.despawn(victim).unwrap();
    game.seek(frame);
    assert!(game.world.satisfies::<&Timeless>(next));
}

#[test]
fn an_archetype_that_a_timeless_entity_made_in_the_abandoned_future_keeps_its_early_place() {
    let mut game = Game::new();
    let camera = game.world.spawn((Timeless,));
    let frame = game.record();
    game.set(camera, Burning);
    game.world.remove_one::<Burning>(camera).unwrap();
    game.seek(frame);
    let later = game.world.spawn((Health(1),));
    game.set(camera, Burning);
    assert!(
        game.world
            .iter()
            .map(|entity| entity.entity())
            .eq([camera, later])
    );
}

/// Despawns and spawns all over two archetypes, so that ids pass between them, and moves every survivor.
fn churn(world: &mut World, round: usize, births: usize, with_sprites: bool) {
    let all: Vec<Entity> = world.query_mut::<Entity>().into_iter().collect();
    all.into_iter()
        .skip(round)
        .step_by(11 + round)
        .for_each(|entity| world.despawn(entity).unwrap());
    for birth in 0..births {
        let entity = world.spawn((at(birth as f32), Health(round as u32)));
        if birth % 3 == 0 {
            world
                .insert_one(entity, Bag(vec![birth.to_string()]))
                .unwrap();
        }
        if with_sprites {
            world.insert_one(entity, Sprite("any")).unwrap();
        }
    }
    world
        .query_mut::<&mut Position>()
        .into_iter()
        .for_each(|position| position.y += 1.0);
}

#[test]
fn a_crowd_that_shrinks_churns_or_grows_comes_back_row_for_row() {
    for (births, with_sprites) in [0, 200, 900]
        .into_iter()
        .flat_map(|births| [(births, false), (births, true)])
    {
        let dress = move |world: &mut World, entity, _: &hecs_rewind::Context<'_>| {
            if with_sprites {
                world.insert_one(entity, Sprite("any")).unwrap();
            }
        };
        let mut game = Game::with(builder().after_revive(dress));
        let state = |world: &World| (dump(world), world.freelist().collect::<Vec<_>>());
        let frames = [0, 1, 2, 3].map(|round| {
            churn(
                &mut game.world,
                round,
                if round == 0 { 4000 } else { births },
                with_sprites,
            );
            (game.record(), state(&game.world))
        });
        for (frame, expected) in [2, 0, 3, 1].map(|round| &frames[round]) {
            assert_eq!(game.seek(*frame).lost, []);
            assert!(
                state(&game.world) == *expected,
                "frame {frame} with {births} births"
            );
        }
    }
}

#[test]
fn a_survivor_that_changes_rows_or_worlds_keeps_what_is_not_rewound() {
    #[derive(Clone, Debug, PartialEq, hecs_rewind::Rewind)]
    struct Lamp(u32, #[rewind(keep)] u32);

    for grows in [false, true] {
        let mut game = Game::with(builder().component::<Lamp>("lamp"));
        let lamps: Vec<Entity> = (0..9)
            .map(|number| game.world.spawn((Lamp(number, 0), at(1.0))))
            .collect();
        let frame = game.record();
        (0..).zip(&lamps).for_each(|(texture, &lamp)| {
            game.world
                .insert(lamp, (Lamp(99, texture), at(2.0)))
                .unwrap()
        });
        if grows {
            game.world.spawn((Lamp(99, 99), at(2.0)));
        }
        game.world.despawn(lamps[0]).unwrap();
        game.world.insert_one(lamps[3], Burning).unwrap();
        game.world.remove_one::<Burning>(lamps[3]).unwrap();
        game.seek(frame);
        let found = game
            .world
            .query_mut::<(Entity, &Lamp, &Position)>()
            .into_iter();
        let expected = (0..)
            .zip(lamps)
            .map(|(number, lamp)| (lamp, Lamp(number, number), at(1.0)));
        assert!(
            found
                .map(|(entity, lamp, position)| (entity, lamp.clone(), *position))
                .eq(expected)
        );
    }
}

#[test]
fn a_rebuilt_world_has_the_values_of_the_old_one_and_not_their_clones() {
    let mut game = Game::new();
    let owners: Vec<_> = (0..20)
        .map(|_| game.world.spawn((Bag(vec!["rope".into()]),)))
        .collect();
    let addresses = |game: &Game| -> Vec<_> {
        owners
            .iter()
            .map(|&it| game.world.get::<&Bag>(it).unwrap().0.as_ptr())
            .collect()
    };
    let frame = game.record();
    let (before, archetypes) = (addresses(&game), game.world.archetypes().len());
    game.world.spawn((Burning,));
    game.seek(frame);
    assert_eq!(
        (addresses(&game), game.world.archetypes().len()),
        (before, archetypes)
    );
}
