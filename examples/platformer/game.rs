//! The rules, which need nothing of the library but a marker for the audio store.

use std::sync::Arc;

use fastrand::Rng;
use glam::{Vec2, vec2};
use hecs::{Entity, World};
use hecs_rewind::Timeless;

use crate::components::{Animation, Body, Clip, Kind, Score, Sprite};
use crate::engine::{AudioStore, Rect, Textures};

pub struct Game {
    pub world: World,
    pub textures: Textures,
    pub dice: Rng,
    pub score: Score,
    bob: Arc<Clip>,
}

impl Game {
    pub fn new(textures: Textures) -> Self {
        let offsets = (0..240)
            .map(|frame| vec2(0.0, (frame % 8) as f32 / 16.0))
            .collect();
        let mut game = Self {
            world: World::new(),
            textures,
            dice: Rng::with_seed(7),
            score: Score(0),
            bob: Arc::new(Clip { offsets }),
        };
        // Without the marker, a load would despawn it with all else that is in play.
        game.world.spawn((AudioStore::default(), Timeless));
        game.spawn(Kind::Hero, 0.0);
        (1..8).for_each(|at| game.spawn(Kind::Coin, 5.0 * at as f32));
        game
    }

    fn spawn(&mut self, kind: Kind, x: f32) {
        let sheets: &[_] = match kind {
            Kind::Hero => &[("idle", "hero.png"), ("jump", "hero_jump.png")],
            Kind::Coin => &[("idle", "coin.png")],
            Kind::Slime => &[("idle", "slime.png")],
        };
        let animations = sheets.iter().map(|&(name, file)| {
            let sheet = self.textures.find(file).expect("the game ships with it");
            (
                name.to_owned(),
                Animation {
                    sheet,
                    clip: self.bob.clone(),
                },
            )
        });
        let sprite = Sprite {
            animations: animations.collect(),
            playing: "idle".into(),
            frame: 0,
        };
        let reach = Rect {
            x: -0.5,
            y: -0.5,
            w: 1.0,
            h: 1.0,
        };
        self.world.spawn((
            kind,
            Body {
                at: vec2(x, 0.0),
                speed: Vec2::ZERO,
                reach,
            },
            sprite,
        ));
    }

    pub fn update(&mut self, jumps: bool) {
        let hero = self.move_hero(jumps);
        self.collect(&hero);
        if self.dice.u8(..4) == 0 {
            let ahead = f32::from(self.dice.u8(2..12));
            self.spawn(Kind::Slime, hero.at.x + ahead);
        }
        for sprite in self.world.query_mut::<&mut Sprite>() {
            sprite.frame =
                (sprite.frame + 1) % sprite.animations[&sprite.playing].clip.offsets.len();
        }
    }

    fn move_hero(&mut self, jumps: bool) -> Body {
        let mut all = self
            .world
            .query_mut::<(&Kind, &mut Body, &mut Sprite)>()
            .into_iter();
        let (_, body, sprite) = all
            .find(|(kind, ..)| **kind == Kind::Hero)
            .expect("the hero never dies");
        let rise = if jumps && body.at.y == 0.0 {
            2.0
        } else {
            body.speed.y - 1.0
        };
        body.speed = vec2(1.0, rise);
        body.at = (body.at + body.speed).max(Vec2::ZERO);
        sprite.playing = if body.at.y > 0.0 { "jump" } else { "idle" }.into();
        body.clone()
    }

    fn collect(&mut self, hero: &Body) {
        let all = self.world.query_mut::<(Entity, &Kind, &Body)>().into_iter();
        let met = all
            .filter(|(_, kind, body)| **kind != Kind::Hero && hero.reach.covers(hero.at, body.at));
        for entity in met.map(|(entity, ..)| entity).collect::<Vec<_>>() {
            self.world.despawn(entity).expect("it was just found");
            self.score.0 += 10;
            let audio = self.world.query_mut::<&mut AudioStore>().into_iter().next();
            audio
                .expect("there is always one")
                .played
                .push("pickup.ogg");
        }
    }

    pub fn draw(&self) -> String {
        let mut row = ['.'; 48];
        for (body, sprite) in &mut self.world.query::<(&Body, &Sprite)>() {
            row[body.at.x as usize] = self
                .textures
                .picture(sprite.animations[&sprite.playing].sheet);
        }
        format!("{} {:>3}", String::from_iter(row), self.score.0)
    }
}
