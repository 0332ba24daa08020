//! A replay's groups and patches, and the frames within them, shown in one world in any order.

use std::sync::LazyLock;

use hecs_rewind::{Capacity, Replay, Timeline};

use super::load::must_load_again;
use super::{attempt, in_all_circumstances, open};
use crate::game::{Build, Game, Health, finish};
use crate::tally::reached;

static SEED: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let (mut game, mut timeline) = (
        Game::in_a_room(Build::First),
        Timeline::new(Build::First.registry(), Capacity::frames(4)),
    );
    let mut record = |game: &mut Game| {
        game.lend(|world, context| timeline.record_with(world, context))
            .unwrap()
    };
    let first = record(&mut game);
    game.play();
    record(&mut game);
    game.world
        .query_mut::<&mut Health>()
        .into_iter()
        .for_each(|health| health.0 += 1);
    let last = record(&mut game);
    finish(
        game.lend(|_, context| timeline.save_replay(first..=last, context))
            .unwrap(),
    )
});

pub fn seeds() -> Vec<Vec<u8>> {
    in_all_circumstances([SEED.clone()])
}

pub fn check(input: &[u8]) {
    let Some((archive, mut game)) = open(input) else {
        return;
    };
    if game.build == Build::Bare {
        crate::tool::run(input, &SEED);
    }
    let Ok(mut replay) = Replay::open(game.build.registry(), &archive) else {
        return;
    };
    reached("patches accepted");
    let frames = (0..replay.frames()).take(4).chain([0]);
    let shown = frames.map(|at| {
        attempt(&mut game, |game| {
            game.lend(|world, context| replay.show(world, at, context))
        })
    });
    if shown.filter(Option::is_none).count() == 0 {
        reached("all frames shown");
    }
    must_load_again(&game.save().to_bytes().unwrap(), game.build);
}
