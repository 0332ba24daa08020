//! Where the library cannot know what a game means: the default, how it shows, and the one line that changes it.

use hecs::World;
use hecs_rewind::campaign::Campaign;
use hecs_rewind::{Archive, Context, Registry, RegistryBuilder, RegistryError, Report, Scene};

use crate::common::*;

fn names(subjects: &[hecs_rewind::Subject]) -> Vec<&str> {
    subjects.iter().map(|it| it.name.as_str()).collect()
}

fn mine(registry: RegistryBuilder, loot: u32) -> Game {
    let mut game = Game::with(registry);
    game.spawn(None, "Chest", (Health(loot), at(loot as f32)));
    game.mark_placed();
    game
}

#[test]
fn loot_that_a_level_rolls_again_is_reported_as_patched() {
    let mut game = mine(builder(), 2);
    let report = game.load(&mine(builder(), 1).save());
    assert_eq!(game.of("/0.Chest"), Some(Health(2)));
    assert_eq!(names(&report.patched), ["position", "health"]);
    assert!(report.to_string().contains("untouched, and as built today"));
}

#[test]
fn a_component_that_is_kept_as_saved_ignores_the_level_and_the_others_follow_it() {
    let registry = || builder().keep_saved("health");
    let mut game = mine(registry(), 2);
    let report = game.load(&mine(registry(), 1).save());
    assert_eq!(game.of("/0.Chest"), Some(Health(1)));
    assert_eq!(game.of("/0.Chest"), Some(at(2.0)));
    assert_eq!(names(&report.patched), ["position"]);
}

#[test]
fn loot_that_is_kept_as_saved_is_the_same_on_each_visit() {
    let mut game = Game::with(builder().keep_saved("health"));
    let mut campaign = Campaign::new(&game.registry);
    for roll in 1..4 {
        let Game { scene, world, .. } = &mut game;
        let build = |world: &mut World| {
            scene.spawn(world, None, "Chest", (Health(roll),))?;
            Ok(())
        };
        campaign
            .enter(world, "Mine", &Context::new(), build)
            .unwrap();
        assert_eq!(game.of("/0.Mine/0.Chest"), Some(Health(1)));
        campaign
            .leave(&mut game.world, "Mine", &Context::new())
            .unwrap();
    }
}

/// A save with three walls: one as built, one that the player has hit, and one with a torch that the player put up.
fn load_without_walls(registry: RegistryBuilder) -> (Game, Report) {
    let mut old = Game::new();
    old.spawn(None, "Pillar", (Health(1),));
    let walls = [(); 3].map(|()| old.spawn(None, "Wall", (Health(5), Sprite("wall"))));
    old.mark_placed();
    old.set(walls[1], Health(4));
    old.spawn(Some(walls[2]), "Torch", ());

    let mut game = Game::with(registry);
    game.spawn(None, "Pillar", (Health(1),));
    game.mark_placed();
    let report = game.load(&old.save());
    (game, report)
}

#[test]
fn an_object_that_a_patch_removed_comes_back_and_is_reported() {
    let (_, report) = load_without_walls(builder());
    assert_eq!(paths(&report.unplaced), ["/0.Wall", "/1.Wall", "/2.Wall"]);
    assert!(report.to_string().contains("no longer in the level"));
}

#[test]
fn removed_objects_can_be_retired_unless_the_player_has_touched_them() {
    let (game, report) = load_without_walls(builder().retire_removed_objects());
    assert_eq!(report.retired, [path("/0.Wall")]);
    assert_eq!(paths(&report.unplaced), ["/1.Wall", "/2.Wall"]);
    assert_eq!(game.find("/0.Wall"), None);
    assert!(game.find("/2.Wall/0.Torch").is_some());
}

/// Loads a save from before there was a bounty, into a game in which it stands at 900.
fn bounty_after_load(registry: RegistryBuilder) -> (u32, Report) {
    let old = Registry::builder().build().unwrap();
    let bytes = old.save(&mut World::new()).unwrap().to_bytes().unwrap();
    let (registry, mut bounty) = (registry.build().unwrap(), 900_u32);
    let (archive, context) = (
        Archive::open(&bytes).unwrap(),
        Context::new().with_mut(&mut bounty),
    );
    let report = registry
        .load_with(&mut World::new(), &archive, &context)
        .unwrap();
    drop(context);
    (bounty, report)
}

#[test]
fn a_resource_that_a_save_lacks_keeps_its_value_or_takes_its_default() {
    let registry = || Registry::builder().resource::<u32>("bounty");
    let (kept, report) = bounty_after_load(registry());
    assert_eq!((kept, names(&report.missing)), (900, vec!["bounty"]));
    let (reset, report) = bounty_after_load(registry().resource_default(|| 5_u32));
    assert_eq!((reset, names(&report.missing)), (5, vec!["bounty"]));
}

/// The save of a shop that customers with names of their own have passed through. The first is still there.
fn shop(registry: RegistryBuilder, customers: u32) -> Vec<u8> {
    let registry = registry.build().unwrap();
    let (scene, mut world) = (Scene::new(&registry), World::new());
    for number in 0..customers {
        let name = format!("Customer {number}");
        let customer = scene.spawn(&mut world, None, &name, ()).unwrap();
        if number > 0 {
            scene.despawn(&mut world, &[customer]).unwrap();
        }
    }
    registry.save(&mut world).unwrap().to_bytes().unwrap()
}

fn unused_names(bytes: &[u8]) -> usize {
    Archive::open(bytes)
        .unwrap()
        .statistics()
        .unwrap()
        .unused_names
}

#[test]
fn names_that_pile_up_are_counted_and_can_be_forgotten() {
    assert_eq!(unused_names(&shop(builder(), 500)), 499);
    let forgetful = || builder().forget_unused_names();
    let (early, late) = (shop(forgetful(), 5), shop(forgetful(), 500));
    assert_eq!((unused_names(&late), late.len()), (0, early.len()));

    let mut game = Game::with(forgetful());
    game.load(&late);
    let namesake = game.spawn(None, "Customer 0", ());
    assert_eq!(game.path(namesake), "/1.Customer 0");
}

#[test]
fn a_choice_that_names_nothing_is_refused() {
    for (registry, culprit) in [
        (builder().keep_saved("helth"), "helth"),
        (builder().follow_patches("gobiln"), "gobiln"),
        (builder().resource_default(|| 1_u64), "u64"),
    ] {
        let error = registry.build().unwrap_err();
        assert!(matches!(error, RegistryError::BadUpdate { .. }));
        assert!(error.to_string().contains(culprit), "{error}");
    }
}
