//! Players for the tour, the tests and the heroes who are not led. They decide from the world alone, so equal games get equal inputs.

use glam::Vec2;

use crate::rules::{ARM, nearest};
use crate::{Chest, Coin, Enemy, Game, Hero, Input, Lever, Position};

fn toward(from: Vec2, to: Vec2) -> [i8; 2] {
    ((to - from).normalize_or_zero() * 100.0)
        .to_array()
        .map(|axis| axis as i8)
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

/// The hero of the player `leader` does as `input` says. The others stay near it, and shoot when it does.
pub fn following(game: &Game, leader: u32, input: Input) -> Vec<Input> {
    let led = game
        .world
        .query::<(&Hero, &Position)>()
        .iter()
        .find(|it| it.0.player == leader)
        .map(|it| it.1.0);
    each_hero(game, |player, at| {
        let walk = led
            .filter(|led| at.distance(*led) > 1.8)
            .map_or([0, 0], |led| toward(at, led));
        if player == leader {
            input
        } else {
            Input { walk, ..input }
        }
    })
}

/// The first hero walks to a lever.
pub fn curious(game: &Game) -> Vec<Input> {
    each_hero(game, |player, at| {
        let lever = nearest::<&Lever>(&game.world, at).filter(|_| player == 0);
        Input {
            walk: lever.map_or([0, 0], |(_, lever)| toward(at, lever)),
            shoot: true,
        }
    })
}

/// The first hero walks up to an enemy and does not fight.
pub fn reckless(game: &Game) -> Vec<Input> {
    each_hero(game, |player, at| {
        let enemy = nearest::<&Enemy>(&game.world, at)
            .filter(|(_, enemy)| player == 0 && at.distance(*enemy) >= ARM);
        Input {
            walk: enemy.map_or([0, 0], |(_, enemy)| toward(at, enemy)),
            shoot: false,
        }
    })
}

/// Everyone shoots and keeps their distance. The first hero gathers coins, and the others go for chests.
pub fn careful(game: &Game) -> Vec<Input> {
    each_hero(game, |player, at| {
        let threat =
            nearest::<&Enemy>(&game.world, at).filter(|(_, enemy)| at.distance(*enemy) < 4.0);
        let goal = if player == 0 {
            nearest::<&Coin>(&game.world, at)
        } else {
            nearest::<&Chest>(&game.world, at)
        };
        let walk = match (threat, goal.filter(|(_, goal)| at.distance(*goal) > 0.3)) {
            (Some((_, enemy)), _) => toward(enemy, at),
            (None, Some((_, goal))) => toward(at, goal),
            (None, None) => [0, 0],
        };
        Input { walk, shoot: true }
    })
}
