//! What a game supplies for state that the library cannot copy: sprites, and foreign resources.

use fastrand::Rng;
use hecs_rewind::{Archive, Context, Error, RegistryBuilder, Rule};

use crate::common::*;

struct Skins(&'static str);

fn skinned(builder: RegistryBuilder) -> RegistryBuilder {
    builder.supply(|entity, skins: &Skins| entity.has::<Health>().then_some(Sprite(skins.0)))
}

#[test]
fn a_sprite_is_supplied_only_where_it_is_missing_and_before_other_hooks() {
    let checked = builder().after_revive(|world, it, _| {
        assert!(world.satisfies::<&Sprite>(it) || !world.satisfies::<&Health>(it))
    });
    let mut game = Game::with(skinned(checked));
    let [survivor, victim] =
        ["survivor", "victim"].map(|name| game.world.spawn((Health(1), Sprite(name))));
    let (goblin, rock) = (
        game.instantiate(None, "goblin", 3_u32),
        game.world.spawn((at(0.0),)),
    );
    let (bytes, frame, context) = (
        game.save(),
        game.record(),
        Context::new().with(&Skins("supplied")),
    );
    let sprites = |game: &Game| {
        [survivor, victim, goblin, rock].map(|it| game.get::<Sprite>(it).map(|it| it.0))
    };
    assert!(game.registry.undeclared(&game.world).is_empty());

    game.scene
        .despawn(&mut game.world, &[victim, goblin, rock])
        .unwrap();
    assert!(
        game.timeline
            .seek_with(&mut game.world, frame, &context)
            .unwrap()
            .lost
            .is_empty()
    );
    assert_eq!(
        sprites(&game),
        [Some("survivor"), Some("supplied"), Some("goblin"), None]
    );

    let report = game
        .timeline
        .load_with(&mut game.world, &Archive::open(&bytes).unwrap(), &context)
        .unwrap();
    assert!(report.exact && report.lost.is_empty());
    assert_eq!(
        sprites(&game),
        [Some("supplied"), Some("supplied"), Some("goblin"), None]
    );
}

#[test]
fn missing_assets_fail_a_seek_or_load_before_anything_changes() {
    let mut game = Game::with(skinned(builder()));
    let victim = game.world.spawn((Health(1), Sprite("victim")));
    let (bytes, frame) = (game.save(), game.record());
    game.world.despawn(victim).unwrap();
    assert!(
        game.timeline
            .seek(&mut game.world, frame)
            .unwrap_err()
            .to_string()
            .contains("Skins`")
    );
    assert!(
        matches!(game.try_load(&bytes), Err(Error::MissingContext { .. })) && game.world.is_empty()
    );
}

#[test]
fn a_registered_type_can_be_supplied_with_nothing_lent_and_the_root_gets_none() {
    let unsaved = builder().component_with("sprite", Rule::<Sprite>::cloned());
    let mut game = Game::with(unsaved.supply(|_, (): &()| Some(Sprite("any"))));
    game.spawn(None, "Rock", (Sprite("rock"),));
    let bytes = game.save();
    game.world.clear();
    game.load(&bytes);
    assert_eq!(
        (game.of("/0.Rock"), game.count::<Sprite>()),
        (Some(Sprite("any")), 1)
    );
}

#[test]
fn a_foreign_generator_rewinds_and_saves_through_its_seed_or_is_reported_as_unsaved() {
    for (rule, is_saved) in [
        (Rule::via(Rng::get_seed, Rng::with_seed), true),
        (Rule::cloned(), false),
    ] {
        let (mut game, mut dice) = (
            Game::with(builder().resource_with("dice", rule)),
            Rng::with_seed(7),
        );
        let context = Context::new().with_mut(&mut dice);
        let roll = || context.get_mut::<Rng>().unwrap().u64(..);
        let frame = game
            .timeline
            .record_with(&mut game.world, &context)
            .unwrap();
        let (first, bytes) = (roll(), game.timeline.save().unwrap().to_bytes().unwrap());
        game.timeline
            .seek_with(&mut game.world, frame, &context)
            .unwrap();
        assert_eq!(roll(), first);
        let report = game
            .timeline
            .load_with(&mut game.world, &Archive::open(&bytes).unwrap(), &context)
            .unwrap();
        assert_eq!(
            (roll() == first, report.missing.is_empty()),
            (is_saved, is_saved)
        );
    }
}

#[test]
#[should_panic = "`u32` is lent twice"]
fn two_values_of_one_type_cannot_be_lent() {
    let (score, mut lives) = (0_u32, 3_u32);
    _ = Context::new().with(&score).with_mut(&mut lives);
}

#[test]
fn a_forgotten_type_is_reported_with_its_remedy() {
    let mut game = Game::new();
    game.world.spawn((Health(1), Sprite("forgotten")));
    let remedy = "`component`, `supply` or `ignore`";
    let expected = format!(r#"entity 0v1 has ["health"] and 1 more, which need {remedy}"#);
    assert_eq!(
        game.registry.undeclared(&game.world)[0].to_string(),
        expected
    );
    let bytes = game.save();
    assert!(
        game.load(&bytes)
            .to_string()
            .contains(&format!("/0#: 1 of a type that needs {remedy}"))
    );
}

#[test]
fn a_supplied_entity_comes_back_whole_into_its_row_and_no_other_entity_moves_in_memory() {
    #[derive(Debug, PartialEq)]
    struct Skin(hecs::Entity, u32, u8);
    let builder = builder()
        .resource::<u8>("season")
        .supply(|entity, season: &u8| {
            Some(Skin(entity.entity(), entity.get::<&Health>()?.0, *season))
        });
    let (mut game, mut season) = (Game::with(builder), 1_u8);
    let context = Context::new().with_mut(&mut season);
    let dressed = |health| (Health(health), Skin(hecs::Entity::DANGLING, 0, 0));
    let coins = [1, 2, 3].map(|health| game.world.spawn(dressed(health)));
    let goblin = game.instantiate(None, "goblin", 4_u32);
    game.world.insert(goblin, dressed(40)).unwrap();
    let frame = game
        .timeline
        .record_with(&mut game.world, &context)
        .unwrap();
    let layout = |world: &hecs::World| {
        let address = std::ptr::from_ref(&*world.get::<&Health>(coins[0]).unwrap());
        (dump(world), world.archetypes().len(), address)
    };
    let before = layout(&game.world);

    game.scene
        .despawn(&mut game.world, &[coins[1], goblin])
        .unwrap();
    *context.get_mut::<u8>().unwrap() = 2;
    game.timeline
        .seek_with(&mut game.world, frame, &context)
        .unwrap();
    assert_eq!(layout(&game.world), before);
    for (entity, health) in [(coins[1], 2), (goblin, 40)] {
        assert_eq!(
            *game.world.get::<&Skin>(entity).unwrap(),
            Skin(entity, health, 1)
        );
    }
}
