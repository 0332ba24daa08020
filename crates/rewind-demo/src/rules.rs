//! One frame of play. It knows nothing of rewinding or saving.

use glam::Vec2;
use hecs::{Component, Entity, World};
use hecs_rewind::Error;
use serde::{Deserialize, Serialize};

use crate::{
    Arrow, Chest, Coin, Crate, Enemy, Game, Health, Hero, Item, Lever, Mark, Mote, Position,
};

const HERO_SPEED: f32 = 0.07;
const ENEMY_SPEED: f32 = 0.03;
const ARROW_SPEED: f32 = 0.25;
const SIGHT: f32 = 9.0;
const REACH: f32 = 0.6;

/// How near an enemy comes to strike, and to other enemies.
pub(crate) const ARM: f32 = 1.3;

/// What one player does in one frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    /// The direction to walk in.
    pub walk: [i8; 2],
    /// Whether to shoot at the nearest enemy or crate.
    pub shoot: bool,
}

/// The nearest entity that `Q` matches, and where it is.
pub(crate) fn nearest<Q: hecs::Query>(world: &World, from: Vec2) -> Option<(Entity, Vec2)> {
    let mut query = world.query::<(Entity, &Position)>().with::<Q>();
    query
        .iter()
        .map(|(entity, at)| (entity, at.0))
        .min_by(|a, b| from.distance(a.1).total_cmp(&from.distance(b.1)))
}

type Breakable<'a> = hecs::Or<&'a Enemy, &'a Crate>;

fn touching<Q: hecs::Query>(world: &World, from: Vec2) -> Option<Entity> {
    nearest::<Q>(world, from)
        .filter(|(_, at)| from.distance(*at) < REACH)
        .map(|(entity, _)| entity)
}

fn all<T: Component + Copy>(world: &mut World) -> Vec<(Entity, Vec2, T)> {
    world
        .query_mut::<(Entity, &Position, &T)>()
        .into_iter()
        .map(|(entity, at, it)| (entity, at.0, *it))
        .collect()
}

impl Game {
    /// Plays one frame, with an input for each player. It does not record.
    ///
    /// # Errors
    /// Only if a prefab is missing from the registry.
    pub fn advance(&mut self, inputs: &[Input]) -> Result<Vec<Mark>, Error> {
        let mut marks = Vec::new();
        self.move_heroes(inputs)?;
        self.move_enemies(&mut marks);
        self.move_arrows();
        self.move_motes();
        self.remove_the_dead(&mut marks)?;
        Ok(marks)
    }

    /// Whether every lever has been pulled.
    pub fn is_exit_open(&self) -> bool {
        self.world
            .query::<&Lever>()
            .iter()
            .all(|lever| lever.is_pulled)
    }

    fn set<T: Component>(&mut self, entity: Entity, at: Vec2, state: T) {
        if let Ok((position, old)) = self.world.query_one_mut::<(&mut Position, &mut T)>(entity) {
            (position.0, *old) = (at, state);
        }
    }

    fn hurt(&mut self, entity: Entity, damage: u32) {
        if let Ok(health) = self.world.query_one_mut::<&mut Health>(entity) {
            health.0 = health.0.saturating_sub(damage);
        }
    }

    fn move_heroes(&mut self, inputs: &[Input]) -> Result<(), Error> {
        for (entity, at, mut hero) in all::<Hero>(&mut self.world) {
            let input = inputs
                .get(hero.player as usize)
                .copied()
                .unwrap_or_default();
            let step = Vec2::from(input.walk.map(f32::from)).normalize_or_zero() * HERO_SPEED;
            let at = (at + step).clamp(Vec2::ZERO, self.level.size());
            hero.reload = hero.reload.saturating_sub(1);
            if let Some((_, aim)) = nearest::<Breakable<'_>>(&self.world, at)
                .filter(|_| input.shoot && hero.reload == 0)
            {
                let held = self.scene.children(&self.world, entity);
                let items = held
                    .into_iter()
                    .filter(|&it| self.world.satisfies::<&Item>(it))
                    .count() as u32;
                let velocity = (aim - at).normalize_or(Vec2::X) * ARROW_SPEED;
                let arrow = Arrow {
                    velocity,
                    damage: 4 + self.dice.roll(4) + 5 * items,
                };
                self.scene
                    .instantiate(&mut self.world, None, "arrow", (Position(at), arrow))?;
                hero.reload = 20;
            }
            self.set(entity, at, hero);
            self.pick_up(entity, at)?;
        }
        Ok(())
    }

    fn pick_up(&mut self, hero: Entity, at: Vec2) -> Result<(), Error> {
        if let Some(chest) = touching::<&Chest>(&self.world, at) {
            for item in self.scene.children(&self.world, chest) {
                self.scene.set_parent(&mut self.world, item, Some(hero))?;
            }
        }
        if let Some(lever) = touching::<&Lever>(&self.world, at)
            && self
                .world
                .get::<&mut Lever>(lever)
                .is_ok_and(|mut it| !std::mem::replace(&mut it.is_pulled, true))
        {
            self.world
                .query_mut::<&mut Health>()
                .with::<&Hero>()
                .into_iter()
                .for_each(|health| health.0 = 0);
        }
        if let Some(coin) = touching::<&Coin>(&self.world, at) {
            self.purse.0 += self.world.get::<&Coin>(coin).map_or(0, |coin| coin.0);
            self.scene.despawn(&mut self.world, &[coin])?;
        }
        Ok(())
    }

    fn move_enemies(&mut self, marks: &mut Vec<Mark>) {
        for (entity, mut at, mut enemy) in all::<Enemy>(&mut self.world) {
            let chased = enemy
                .target
                .and_then(|hero| Some((hero, self.world.get::<&Position>(hero).ok()?.0)));
            let seen = chased.or_else(|| {
                nearest::<&Hero>(&self.world, at).filter(|(_, hero)| at.distance(*hero) < SIGHT)
            });
            (enemy.target, enemy.rest) = (seen.map(|(hero, _)| hero), enemy.rest.saturating_sub(1));
            match seen {
                Some((_, goal)) if at.distance(goal) >= ARM => {
                    let (next, mut others) = (
                        at.move_towards(goal, ENEMY_SPEED),
                        self.world.query::<(&Enemy, &Position)>(),
                    );
                    let is_in_the_way = |other: Vec2| {
                        other != at && other.distance(next) < ARM.min(other.distance(at))
                    };
                    let aside = at + (next - at).perp();
                    at = if others.iter().any(|(_, other)| is_in_the_way(other.0)) {
                        aside
                    } else {
                        next
                    };
                    at = at.clamp(Vec2::ZERO, self.level.size());
                }
                Some((hero, _)) if enemy.rest == 0 => {
                    let damage = 5 + self.dice.roll(6);
                    self.hurt(hero, damage);
                    marks.push(Mark::Hit);
                    enemy.rest = 30;
                }
                _ => {}
            }
            self.set(entity, at, enemy);
        }
    }

    fn move_arrows(&mut self) {
        for (entity, at, arrow) in all::<Arrow>(&mut self.world) {
            let at = at + arrow.velocity;
            self.set(entity, at, arrow);
            let hit = touching::<Breakable<'_>>(&self.world, at);
            if let Some(hit) = hit {
                self.hurt(hit, arrow.damage);
                let hero = nearest::<&Hero>(&self.world, at).map(|(hero, _)| hero);
                _ = self
                    .world
                    .get::<&mut Enemy>(hit)
                    .map(|mut enemy| enemy.target = hero);
            }
            if hit.is_some() || !self.level.contains(at) {
                _ = self.world.despawn(entity);
            }
        }
    }

    fn move_motes(&mut self) {
        let size = self.level.size();
        for Mote { at, velocity } in self.world.query_mut::<&mut Mote>() {
            let next = *at + *velocity;
            *velocity = Vec2::select(
                next.cmplt(Vec2::ZERO) | next.cmpgt(size),
                -*velocity,
                *velocity,
            );
            *at += *velocity;
        }
    }

    fn remove_the_dead(&mut self, marks: &mut Vec<Mark>) -> Result<(), Error> {
        for (entity, at, _) in all::<Health>(&mut self.world)
            .into_iter()
            .filter(|(.., health)| health.0 == 0)
        {
            if self.world.satisfies::<&Crate>(entity) {
                let coin = Coin(self.dice.roll(10));
                self.scene
                    .instantiate(&mut self.world, None, "coin", (Position(at), coin))?;
            }
            if self.world.satisfies::<&Hero>(entity) {
                marks.push(Mark::Death(self.name(entity), at));
            }
            self.scene.despawn(&mut self.world, &[entity])?;
        }
        Ok(())
    }
}
