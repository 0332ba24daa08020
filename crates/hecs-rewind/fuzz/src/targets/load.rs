//! The index and the load: into each build and world, then a rewind, and a save that must load again.

use hecs_rewind::{Archive, Capacity, Timeless, Timeline};

use super::{attempt, in_all_circumstances, open};
use crate::game::{Build, Game, finish};
use crate::tally::reached;

pub fn seeds() -> Vec<Vec<u8>> {
    let played = |mut game: Game| {
        game.play();
        game
    };
    let first = finish(played(Game::in_a_room(Build::First)).save());
    // This one has carried data, displaced paths and reflected updates.
    let mut patched = Game::in_a_room(Build::Patched);
    let archive = Archive::open(&first).unwrap();
    patched
        .lend(|world, context| {
            Build::Patched
                .registry()
                .load_with(world, &archive, context)
        })
        .unwrap();
    let providers = played(Game::new(Build::First))
        .lend(|_, context| Build::First.registry().save_providers(context));
    // It has no placed object, but passes for a save of the level.
    let mut unplaced = Game::new(Build::First);
    unplaced.scene.mark_placed(&mut unplaced.world, "Room");
    let unplaced = played(unplaced).save();
    let others = [patched.save(), unplaced, providers.unwrap()];
    in_all_circumstances(others.map(finish).into_iter().chain([first.clone()]))
}

pub fn check(input: &[u8]) {
    let Some((archive, mut game)) = open(input) else {
        return;
    };
    let registry = game.build.registry();
    if !archive.header().has_world() {
        attempt(&mut game, |game| {
            game.lend(|_, context| registry.load_providers(&archive, context))
        });
    }
    let mut timeline = Timeline::new(registry, Capacity::frames(4));
    let foreseen = game.lend(|world, context| registry.dry_run(world, &archive, context));
    let report = attempt(&mut game, |game| {
        game.lend(|world, context| timeline.load_with(world, &archive, context))
    });
    assert_eq!(foreseen.is_ok(), report.is_some());
    let Some(report) = report else { return };
    reached("loaded");
    drop(report.to_string());

    let (loaded, checksum) = (timeline.current().unwrap(), timeline.checksum());
    let within_time = |game: &Game| {
        game.world
            .query::<()>()
            .without::<&Timeless>()
            .iter()
            .count()
    };
    let count = within_time(&game);
    must_load_again(
        &game
            .lend(|_, context| timeline.save_with(context))
            .unwrap()
            .to_bytes()
            .unwrap(),
        game.build,
    );
    game.play();
    game.lend(|world, context| timeline.record_with(world, context))
        .unwrap();
    game.lend(|world, context| timeline.seek_with(world, loaded, context))
        .unwrap();
    assert_eq!((timeline.checksum(), within_time(&game)), (checksum, count));
    Archive::open(&game.save().to_bytes().unwrap()).unwrap();
}

pub fn must_load_again(save: &[u8], build: Build) {
    let archive = Archive::open(save).unwrap();
    // A prefab that a live object spared the first load may refuse its parameters now.
    match Game::new(build)
        .lend(|world, context| build.registry().load_with(world, &archive, context))
    {
        Ok(_) | Err(hecs_rewind::Error::Prefab { .. }) => {}
        Err(error) => panic!("{error}"),
    }
}
