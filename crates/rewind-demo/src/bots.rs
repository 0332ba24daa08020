//! Players for the tour and the tests. They decide from the world alone, so equal games get equal inputs.

use glam::Vec2;

use crate::rules::nearest;
use crate::{Chest, Coin, Enemy, Game, Hero, Input, Position};

fn toward(from: Vec2, to: Vec2) -> [i8; 2] {
    ((to - from).normalize_or_zero() * 100.0).to_array().map(|axis| axis as i8)
}

fn each_hero(game: &Game, decide: impl Fn(u32, Vec2) -> Input) -> Vec<Input> {
    let mut inputs = vec![Input::default(); game.level.players()];
    for (hero, at) in &mut game.world.query::<(&Hero, &Position)>() {
        let player = hero.player as usize;
        inputs.resize(inputs.len().max(player + 1), Input::default());
        inputs[player] = decide(hero.player, at.0);
    }
    inputs
}

/// Everyone waits.
pub fn idle(game: &Game) -> Vec<Input> {
    each_hero(game, |_, _| Input::default())
}

/// The first hero walks up to an enemy and does not fight.
pub fn reckless(game: &Game) -> Vec<Input> {
    each_hero(game, |player, at| {
        let enemy = nearest::<&Enemy>(&game.world, at).filter(|_| player == 0);
        Input { walk: enemy.map_or([0, 0], |(_, enemy)| toward(at, enemy)), shoot: false }
    })
}

/// Everyone shoots and keeps their distance. The first hero gathers coins, and the others go for chests.
pub fn careful(game: &Game) -> Vec<Input> {
    each_hero(game, |player, at| {
        let threat = nearest::<&Enemy>(&game.world, at).filter(|(_, enemy)| at.distance(*enemy) < 4.0);
        let goal = if player == 0 { nearest::<&Coin>(&game.world, at) } else { nearest::<&Chest>(&game.world, at) };
        let walk = match (threat, goal.filter(|(_, goal)| at.distance(*goal) > 0.3)) {
            (Some((_, enemy)), _) => toward(enemy, at),
            (None, Some((_, goal))) => toward(at, goal),
            (None, None) => [0, 0],
        };
        Input { walk, shoot: true }
    })
}
