//! Rewind and quick save in a real-time game that has a random generator, and sprites that cannot be saved.

use fastrand::Rng;
use hecs::{Entity, World};
use hecs_rewind::slots::{Files, Slots};
use hecs_rewind::{Capacity, Context, Registry, Rewind, Rule, Timeline};
use serde::{Deserialize, Serialize};

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Body {
    x: f32,
    y: f32,
    rise: f32,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, Rewind)]
enum Kind {
    Hero,
    Coin,
    Slime,
}

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Score(u32);

/// Stands for a handle to a texture.
struct Sprite(char);

struct Textures([char; 3]);

impl Textures {
    fn sprite(&self, kind: Kind) -> Sprite {
        Sprite(self.0[kind as usize])
    }
}

#[derive(Clone, Copy)]
enum Key {
    Run,
    Jump,
    Rewind,
    Save,
    Load,
}

struct Game {
    world: World,
    textures: Textures,
    dice: Rng,
    score: Score,
    timeline: Timeline,
    slots: Slots,
}

impl Game {
    fn new(saves: Files) -> Outcome<Self> {
        let registry = Registry::builder()
            .component::<Body>("body")
            .component::<Kind>("kind")
            .supply(|entity, textures: &Textures| Some(textures.sprite(*entity.get::<&Kind>()?)))
            .resource::<Score>("score")
            .resource_with("dice", Rule::via(Rng::get_seed, Rng::with_seed))
            .build()?;
        let (timeline, slots) = (
            Timeline::new(&registry, Capacity::frames(600)),
            Slots::new(saves),
        );
        let (world, textures) = (World::new(), Textures(['@', 'o', 's']));
        let mut game = Self {
            world,
            textures,
            dice: Rng::with_seed(7),
            score: Score(0),
            timeline,
            slots,
        };
        game.spawn(Kind::Hero, 0.0);
        (1..8).for_each(|at| game.spawn(Kind::Coin, 5.0 * at as f32));
        Ok(game)
    }

    fn frame(&mut self, key: Key) -> Outcome<()> {
        if let Key::Run | Key::Jump = key {
            self.update(key)?;
        }
        let Self {
            world,
            textures,
            dice,
            score,
            timeline,
            slots,
        } = self;
        let context = Context::new().with_mut(dice).with_mut(score).with(textures);
        match key {
            Key::Run | Key::Jump => _ = timeline.record_with(world, &context)?,
            Key::Rewind => _ = timeline.seek_by_with(world, -1, &context)?,
            Key::Save => slots.save_now("quick", timeline.save()?)?,
            Key::Load => {
                _ = timeline.load_with(world, &slots.load_now("quick")?.archive, &context)?
            }
        }
        Ok(())
    }

    fn spawn(&mut self, kind: Kind, x: f32) {
        self.world.spawn((
            kind,
            Body {
                x,
                y: 0.0,
                rise: 0.0,
            },
            self.textures.sprite(kind),
        ));
    }

    fn update(&mut self, key: Key) -> Outcome<()> {
        let mut bodies = self.world.query_mut::<(&Kind, &mut Body)>().into_iter();
        let (_, hero) = bodies
            .find(|(kind, _)| **kind == Kind::Hero)
            .ok_or("there is no hero")?;
        hero.rise = if matches!(key, Key::Jump) && hero.y == 0.0 {
            2.0
        } else {
            hero.rise - 1.0
        };
        (hero.x, hero.y) = (hero.x + 1.0, (hero.y + hero.rise).max(0.0));
        let Body { x, y, .. } = *hero;

        let all = self.world.query_mut::<(Entity, &Kind, &Body)>().into_iter();
        let met = all.filter(|(_, kind, body)| **kind != Kind::Hero && (body.x, body.y) == (x, y));
        for entity in met.map(|(entity, ..)| entity).collect::<Vec<_>>() {
            self.world.despawn(entity)?;
            self.score.0 += 10;
        }
        if self.dice.u8(..4) == 0 {
            let ahead = f32::from(self.dice.u8(2..12));
            self.spawn(Kind::Slime, x + ahead);
        }
        Ok(())
    }

    /// Presses the keys in turn, and draws the last frame.
    fn play(&mut self, title: &str, keys: &[Key]) -> Outcome<String> {
        keys.iter().try_for_each(|&key| self.frame(key))?;
        let mut row = ['.'; 48];
        for (body, sprite) in self.world.query_mut::<(&Body, &Sprite)>() {
            row[body.x as usize] = sprite.0;
        }
        let picture = format!("{} {:>3}", String::from_iter(row), self.score.0);
        println!("{picture}  {title}");
        Ok(picture)
    }
}

fn main() -> Outcome<()> {
    let folder = tempfile::tempdir()?;
    let onward = [&[Key::Run; 6][..], &[Key::Jump], &[Key::Run; 13]].concat();

    let mut game = Game::new(Files::new(folder.path()))?;
    let early = game.play("run", &[Key::Run; 8])?;
    let late = game.play("run on", &onward)?;
    assert_eq!(game.play("rewind", &[Key::Rewind; 20])?, early);
    game.play("save", &[Key::Save])?;
    assert_eq!(
        game.play("run on, and meet the same slimes", &onward)?,
        late
    );

    let mut game = Game::new(Files::new(folder.path()))?;
    assert_eq!(game.play("load in a new game", &[Key::Load])?, early);
    assert_eq!(game.play("run on", &onward)?, late);
    Ok(())
}
