//! Rewinding past a load, with the frames that a save holds.

use hecs::World;
use hecs_rewind::campaign::{Campaign, Traveller, Whereabouts};
use hecs_rewind::updates::{Item, Versions};
use hecs_rewind::{Archive, BoxError, Context, Limits, Registry, Rule, Scene};

use crate::common::*;

fn level(mut game: Game, wall: f32) -> Game {
    game.spawn(None, "Hero", (Health(0), Sprite("hero")));
    game.spawn(None, "Wall", (at(wall), Sprite("wall")));
    game.mark_placed();
    game
}

/// The hero's health counts the frames. An arrow is spawned in each, and lives for three.
fn played(mut game: Game, frames: u32) -> (Game, Vec<Vec<String>>) {
    let (mut states, mut arrows) = (Vec::new(), Vec::new());
    for frame in 0..frames {
        game.set(game.find("/0.Hero").unwrap(), Health(frame));
        arrows.insert(0, game.world.spawn((at(frame as f32), Burning)));
        arrows
            .drain(arrows.len().min(3)..)
            .for_each(|it| game.world.despawn(it).unwrap());
        game.record();
        states.push(dump(&game.world));
    }
    (game, states)
}

fn history_of(game: &Game) -> Vec<u8> {
    game.timeline
        .save_history(&Context::new())
        .unwrap()
        .to_bytes()
        .unwrap()
}

#[test]
fn each_frame_comes_back_exactly_though_the_game_has_played_on_before_the_save_is_encoded() {
    let (game, states) = played(level(Game::new(), 5.0), 20);
    let save = game.timeline.save_history(&Context::new()).unwrap();
    let (used, _) = played(game, 700);
    let bytes = std::thread::spawn(move || save.to_bytes().unwrap())
        .join()
        .unwrap();
    for mut game in [level(Game::new(), 5.0), used] {
        let report = game.load(&bytes);
        assert!(
            report.exact
                && report.restored_frames == 19
                && report.respawned.len() == 3
                && report.lost.is_empty(),
            "{report}"
        );
        for state in states.iter().rev() {
            assert_eq!(&dump(&game.world), state);
            game.timeline.seek_by(&mut game.world, -1).unwrap();
        }
    }
}

#[test]
fn a_patch_reaches_the_past_too() {
    let bytes = history_of(&played(level(Game::new(), 5.0), 20).0);
    let doubled = Versions::<u32>::first().then(|old| Health(2 * old));
    let mut game = level(
        Game::with(builder().versions(Item::Component("health"), doubled)),
        8.0,
    );
    let torch = game.spawn(None, "Torch", (Sprite("torch"),));
    game.mark_placed();
    assert_eq!(game.load(&bytes).restored_frames, 19);
    for frame in (1..19).rev() {
        game.timeline.seek_by(&mut game.world, -1).unwrap();
        assert_eq!(
            (game.of("/0.Hero"), game.of("/0.Wall")),
            (Some(Health(2 * frame)), Some(at(8.0)))
        );
        assert_eq!(
            (game.get(torch), game.count::<Burning>()),
            (Some(Sprite("torch")), 3.min(frame as usize + 1))
        );
    }
}

#[test]
fn frames_that_no_longer_fit_are_dropped_and_the_save_still_loads() {
    let mut game = Game::with(Registry::builder().component::<i32>("depth"));
    let diver = game.world.spawn(());
    for depth in [1, -2, 3, 4, 5] {
        game.set(diver, depth);
        game.record();
    }
    let mut patched = Game::with(Registry::builder().component::<u8>("depth"));
    let report = patched.load(&history_of(&game));
    assert_eq!(
        (report.restored_frames, patched.get(diver)),
        (2, Some(5_u8))
    );
    assert!(
        report.to_string().contains("2 frames were dropped")
            && report.lost_history.unwrap().contains("depth")
    );

    game.set(diver, -1);
    game.record();
    let kept = patched.timeline.kept();
    assert!(
        patched.try_load(&history_of(&game)).is_err()
            && patched.timeline.kept() == kept
            && patched.get(diver) == Some(5_u8)
    );
}

#[test]
fn history_gives_way_to_the_limits() {
    let (game, _) = played(level(Game::new(), 5.0), 600);
    let (mut save, mut limits) = (
        game.timeline.save_history(&Context::new()).unwrap(),
        Limits::default(),
    );
    limits.unpacked_bytes = 60_000;
    save.limits = limits;
    let report = level(Game::new(), 5.0).load(&save.to_bytes().unwrap());
    assert!(report.restored_frames < 599 && report.lost_history.unwrap().contains("limits"));
}

#[test]
fn a_conversion_that_needs_the_context_gets_it_for_every_frame() {
    struct Scale(u32);
    let rule = Rule::<Health>::converted(
        |it, context| Ok(it.0 * context.get::<Scale>()?.0),
        |it: u32, context| Ok(Health(it / context.get::<Scale>()?.0)),
    );
    let (mut game, context) = (
        Game::with(Registry::builder().component_with("health", rule)),
        Context::new().with(&Scale(10)),
    );
    let hero = game.world.spawn(());
    for health in 0..5 {
        game.set(hero, Health(health));
        game.record();
    }
    let bytes = game
        .timeline
        .save_history(&context)
        .unwrap()
        .to_bytes()
        .unwrap();
    game.timeline
        .load_with(&mut game.world, &Archive::open(&bytes).unwrap(), &context)
        .unwrap();
    game.timeline.seek_by(&mut game.world, -3).unwrap();
    assert_eq!(game.get(hero), Some(Health(1)));
}

fn build(scene: &Scene, world: &mut World, name: &str, wall: f32) -> Result<(), BoxError> {
    scene.spawn(world, None, "Wall", (at(wall), Sprite("wall")))?;
    scene.spawn(world, None, "Coin", (Health(1),))?;
    if name == "Inn" {
        scene.spawn(world, None, "Ayla", (Traveller, Health(0)))?;
        scene.spawn(world, None, "Bram", (Traveller, Health(5)))?;
    }
    Ok(())
}

#[test]
fn a_run_rewinds_past_its_resumption_and_goes_on_from_there() {
    let (mut game, context) = (Game::new(), Context::new());
    let (mut campaign, scene) = (Campaign::new(&game.registry), game.scene.clone());
    for name in ["Inn", "Cave"] {
        campaign
            .travel(&mut game.world, name, &context, |world| {
                build(&scene, world, name, 5.0)
            })
            .unwrap();
    }
    let mut checksums = Vec::new();
    for frame in 0..6 {
        game.set(game.find("/0.Inn/0.Ayla").unwrap(), Health(frame));
        game.world.spawn((Burning,));
        if frame == 3 {
            let doomed = ["/0.Inn/0.Bram", "/0.Cave/0.Coin"].map(|it| game.find(it).unwrap());
            scene.despawn(&mut game.world, &doomed).unwrap();
        }
        game.record();
        checksums.push((game.timeline.checksum(), dump(&game.world)));
    }
    let bytes = campaign
        .save_history(&mut game.world, &mut game.timeline, 99, &context)
        .unwrap()
        .to_bytes()
        .unwrap();
    let resume = |wall: f32| {
        let mut game = Game::new();
        let (archive, scene) = (Archive::open(&bytes).unwrap(), game.scene.clone());
        let resumed = Campaign::resume_history(
            &mut game.timeline,
            &mut game.world,
            &archive,
            &context,
            |name, world| build(&scene, world, name, wall),
        );
        (game, resumed.unwrap())
    };

    let (mut game, (mut campaign, resumed)) = resume(5.0);
    assert_eq!(
        (resumed.report.restored_frames, resumed.report.lost_history),
        (5, None)
    );
    for expected in checksums[1..].iter().rev() {
        assert_eq!(&(game.timeline.checksum(), dump(&game.world)), expected);
        game.timeline.seek_by(&mut game.world, -1).unwrap();
    }
    let scene = game.scene.clone();
    for name in ["Inn", "Cave"] {
        campaign
            .travel(&mut game.world, name, &context, |world| {
                build(&scene, world, name, 5.0)
            })
            .unwrap();
    }
    let roster = campaign.roster(&game.world).unwrap();
    assert!(
        roster.len() == 2
            && roster
                .iter()
                .all(|it| matches!(it.whereabouts, Whereabouts::Present(_)))
    );
    assert_eq!(
        (
            game.of("/0.Cave/0.Coin"),
            game.of("/0.Inn/0.Ayla"),
            game.count::<Burning>()
        ),
        (Some(Health(1)), Some(Health(0)), 1)
    );

    let (game, (_, resumed)) = resume(8.0);
    assert!(
        resumed.report.restored_frames == 0
            && resumed.report.lost_history.is_some()
            && game.of("/0.Cave/0.Wall") == Some(at(8.0))
    );
}

#[test]
fn the_present_is_just_what_a_load_without_history_gives() {
    let mut game = level(Game::new(), 5.0);
    let (hero, alive) = (game.find("/0.Hero").unwrap(), game.record());
    game.world.despawn(hero).unwrap();
    let wolf = game.world.spawn((Health(3),));
    game.record();
    game.timeline
        .recall(&mut game.world, &[hero], alive)
        .unwrap();
    game.record();
    let results = [game.save(), history_of(&game)].map(|bytes| {
        let mut game = level(Game::new(), 5.0);
        let report = game.load(&bytes);
        (
            dump(&game.world),
            game.get::<Sprite>(hero),
            report.matched,
            report.moved,
        )
    });
    assert!(
        results[0] == results[1] && results[0].1.is_some(),
        "{results:#?}"
    );

    let camera = game
        .world
        .spawn((hecs_rewind::Timeless, Target(Some(wolf))));
    game.record();
    let bytes = history_of(&game);
    assert_eq!(game.load(&bytes).restored_frames, 4);
    assert_eq!(
        game.get::<Health>(game.get::<Target>(camera).unwrap().0.unwrap()),
        Some(Health(3))
    );
}
