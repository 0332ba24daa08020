//! A save belongs to the level that it was made in.

use hecs_rewind::{Archive, Context, Error, Replay, Timeless};

use crate::common::*;

/// Unnamed objects of one kind have the same paths in every map.
fn build(game: &mut Game, map: &str, health: u32) {
    game.world.clear();
    (0..3).for_each(|at| _ = game.world.spawn((Health(health + at),)));
    game.scene.mark_placed(&mut game.world, map);
}

fn map(name: &str, health: u32) -> Game {
    let mut game = Game::new();
    build(&mut game, name, health);
    game
}

fn level_of(bytes: &[u8]) -> Option<String> {
    Archive::open(bytes)
        .unwrap()
        .header()
        .level()
        .map(str::to_owned)
}

#[test]
fn a_save_of_another_level_is_refused_until_that_level_is_built() {
    let (mut cave, mut game) = (map("cave", 20), map("forest", 10));
    let (bytes, before) = (cave.save(), dump(&game.world));
    assert_eq!(
        game.try_load(&bytes).unwrap_err().to_string(),
        "the save was made in level `cave`, but the world holds level `forest`; clear the world, build that level, and load again"
    );
    let dry_run = game.registry.dry_run(
        &game.world,
        &Archive::open(&bytes).unwrap(),
        &Context::new(),
    );
    assert!(matches!(dry_run, Err(Error::OtherLevel { .. })) && dump(&game.world) == before);

    build(&mut game, &level_of(&bytes).unwrap(), 20);
    assert_eq!(
        (game.load(&bytes).matched.len(), dump(&game.world)),
        (3, dump(&cave.world))
    );
}

#[test]
fn a_save_with_no_level_is_not_merged_into_one() {
    let mut unmarked = Game::new();
    unmarked.world.spawn((Health(1),));
    let (bytes, mut game) = (unmarked.save(), map("forest", 10));
    assert!(matches!(
        game.try_load(&bytes),
        Err(Error::OtherLevel { saved: None, .. })
    ));
    game.world.clear();
    game.load(&bytes);
    assert_eq!(dump(&game.world), dump(&unmarked.world));
}

#[test]
fn a_world_with_no_level_takes_any_save_and_passes_its_level_on() {
    let mut game = Game::new();
    for (name, health) in [("cave", 20), ("forest", 10)] {
        let mut original = map(name, health);
        game.load(&original.save());
        assert_eq!(
            (level_of(&game.save()).as_deref(), dump(&game.world)),
            (Some(name), dump(&original.world))
        );
    }
}

#[test]
fn the_level_rewinds_and_each_frame_of_a_replay_has_its_own() {
    let mut game = map("forest", 10);
    let in_forest = game.record();
    build(&mut game, "cave", 20);
    game.record();
    let bytes = game
        .timeline
        .save_replay(game.timeline.kept().unwrap(), &Context::new())
        .unwrap()
        .to_bytes()
        .unwrap();
    game.seek(in_forest);
    assert_eq!(game.timeline.save().unwrap().header.level(), Some("forest"));

    let mut replay = Replay::open(&game.registry, &Archive::open(&bytes).unwrap()).unwrap();
    assert!(replay.show(&mut game.world, 0, &Context::new()).is_ok());
    let refusal = replay.show(&mut game.world, 1, &Context::new());
    assert!(
        matches!(refusal, Err(Error::OtherLevel { saved: Some(saved), .. }) if saved == "cave")
    );
}

#[test]
fn a_header_from_another_save_does_not_change_what_a_save_holds() {
    let mut forest = map("forest", 10);
    let of_the_cave = Archive::open(&map("cave", 20).save()).unwrap().header();
    for header in [
        of_the_cave,
        forest
            .registry
            .save_providers(&Context::new())
            .unwrap()
            .header,
    ] {
        let mut save = forest.registry.save(&mut forest.world).unwrap();
        save.header = header;
        save.header.game_version = "2".into();
        let bytes = save.to_bytes().unwrap();
        assert_eq!(Archive::open(&bytes).unwrap().header().game_version, "2");
        assert_eq!(level_of(&bytes).as_deref(), Some("forest"));
        assert_eq!(map("forest", 10).load(&bytes).matched.len(), 3);
    }
}

#[test]
fn a_root_that_the_game_marks_as_timeless_keeps_its_level() {
    let marked = || {
        let mut game = map("cave", 20);
        game.set(game.scene.root(&game.world).unwrap(), Timeless);
        game
    };
    let (bytes, mut game) = (marked().save(), marked());
    assert_eq!(level_of(&bytes).as_deref(), Some("cave"));
    assert_eq!((game.load(&bytes).matched.len(), game.world.len()), (3, 4));
}
