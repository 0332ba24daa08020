//! A run's manifest and the saves within it: resumed, travelled through and saved again.

use std::sync::LazyLock;

use hecs_rewind::campaign::{Campaign, Whereabouts};
use hecs_rewind::{Archive, Context};

use super::{attempt, in_all_circumstances, open};
use crate::game::{Build, Game, finish};
use crate::tally::reached;

/// Within a level, and between levels.
static SEEDS: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
    let (mut game, mut campaign) = (
        Game::new(Build::First),
        Campaign::new(Build::First.registry()),
    );
    assert!(enter(&mut game, &mut campaign, "Room"));
    game.play();
    game.lend(|world, context| campaign.leave(world, "Room", context))
        .unwrap();
    assert!(enter(&mut game, &mut campaign, "Cave"));
    if let Whereabouts::Present(last) = campaign
        .roster(&game.world)
        .unwrap()
        .last()
        .unwrap()
        .whereabouts
    {
        campaign.bury(&mut game.world, last).unwrap();
    }
    let within = finish(
        game.lend(|world, context| campaign.save(world, context))
            .unwrap(),
    );
    game.lend(|world, context| campaign.leave(world, "Cave", context))
        .unwrap();
    campaign.reset("Cave").unwrap();
    [
        within,
        finish(
            game.lend(|world, context| campaign.save(world, context))
                .unwrap(),
        ),
    ]
});

pub fn seeds() -> Vec<Vec<u8>> {
    in_all_circumstances(SEEDS.clone())
}

fn enter(game: &mut Game, campaign: &mut Campaign, level: &str) -> bool {
    let build = game.build;
    attempt(game, |game| {
        game.lend(|world, context| {
            campaign.enter(world, level, context, |it| build.level(it, None))
        })
    })
    .is_some()
}

pub fn check(input: &[u8]) {
    let Some((archive, mut game)) = open(input) else {
        return;
    };
    let registry = game.build.registry();
    if game.build == Build::Bare {
        crate::tool::run(input, &SEEDS[0]);
    }
    let resumed = attempt(&mut game, |game| {
        game.lend(|world, context| Campaign::load(registry, world, &archive, context))
    });
    let Some((mut campaign, _)) = resumed else {
        return;
    };
    reached("resumed");
    for member in campaign.roster(&game.world).unwrap() {
        _ = campaign.inspect(&game.world, &member.path, &Context::new(), |_| ());
        _ = campaign.edit(&member.path, &Context::new(), |_, _| ());
    }
    // In this order the world is arranged as the save says.
    for level in campaign
        .levels_to_resume()
        .iter()
        .take(3)
        .cloned()
        .collect::<Vec<_>>()
    {
        enter(&mut game, &mut campaign, &level);
    }
    let away = campaign
        .levels()
        .filter(|it| !campaign.loaded().iter().any(|loaded| loaded == it));
    let levels: Vec<String> = away.take(3).map(str::to_owned).collect();
    if levels
        .iter()
        .filter(|level| !enter(&mut game, &mut campaign, level))
        .count()
        == 0
    {
        reached("all levels entered");
    }
    for level in campaign.loaded().to_vec() {
        game.lend(|world, context| campaign.leave(world, &level, context))
            .unwrap();
    }
    let again = game
        .lend(|world, context| campaign.save(world, context))
        .unwrap()
        .to_bytes()
        .unwrap();
    Campaign::open(registry, &Archive::open(&again).unwrap()).unwrap();
}
