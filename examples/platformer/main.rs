//! Rewind and quick save, added to a real-time game that has animated sprites, an engine's types and a random generator.
//!
//! This file is all the code that it took, and ends with the test that shows it to work.

mod components;
mod engine;
mod game;

use fastrand::Rng;
use hecs::World;
use hecs_rewind::quick::{Controls, Rewinder};
use hecs_rewind::slots::Files;
use hecs_rewind::{Context, Registry, RegistryError, Rule};

use crate::components::{Body, Kind, Score, Sprite};
use crate::engine::{Texture, Textures};
use crate::game::Game;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

const TEXTURES: [(&str, char); 4] = [
    ("hero.png", '@'),
    ("hero_jump.png", '^'),
    ("coin.png", 'o'),
    ("slime.png", 's'),
];

fn registry() -> Result<Registry, RegistryError> {
    Registry::builder()
        .component::<Body>("body")
        .component::<Kind>("kind")
        .component::<Sprite>("sprite")
        .asset(
            |texture: &Texture, all: &Textures| all.file(*texture).map(str::to_owned),
            |file, all| all.find(file),
        )
        .resource::<Score>("score")
        .resource_with("dice", Rule::via(Rng::get_seed, Rng::with_seed))
        .build()
}

fn lend(game: &mut Game) -> (&mut World, Context<'_>) {
    let context = Context::new()
        .with_mut(&mut game.dice)
        .with_mut(&mut game.score)
        .with(&game.textures);
    (&mut game.world, context)
}

#[derive(Clone, Copy, PartialEq)]
enum Key {
    Run,
    Jump,
    Rewind,
    Save,
    Load,
}

struct App {
    game: Game,
    rewinder: Rewinder,
}

impl App {
    fn new(textures: Textures, saves: Files) -> Outcome<Self> {
        Ok(Self {
            game: Game::new(textures),
            rewinder: Rewinder::new(&registry()?, saves),
        })
    }

    fn frame(&mut self, key: Key) -> Outcome<()> {
        self.game.update(key == Key::Jump);
        let controls = Controls {
            rewind: key == Key::Rewind,
            save: key == Key::Save,
            load: key == Key::Load,
        };
        let (world, context) = lend(&mut self.game);
        // This prints nothing, unless a save or load has failed.
        eprint!("{}", self.rewinder.end_frame(world, &context, controls)?);
        Ok(())
    }

    /// Presses the keys in turn, and draws the last frame.
    fn play(&mut self, title: &str, keys: &[Key]) -> Outcome<String> {
        keys.iter().try_for_each(|&key| self.frame(key))?;
        let picture = self.game.draw();
        println!("{picture}  {title}");
        Ok(picture)
    }
}

fn main() -> Outcome<()> {
    let folder = tempfile::tempdir()?;
    let onward = [&[Key::Run; 6][..], &[Key::Jump], &[Key::Run; 13]].concat();

    let mut app = App::new(Textures::load(&TEXTURES), Files::new(folder.path()))?;
    let early = app.play(
        "run, jump, and save",
        &[&[Key::Run; 7][..], &[Key::Jump, Key::Save]].concat(),
    )?;
    let late = app.play("run on", &onward)?;
    assert_eq!(app.play("rewind", &[Key::Rewind; 20])?, early);
    assert_eq!(app.play("run on, and meet the same slimes", &onward)?, late);

    // The next time that the game starts, its textures have other handles.
    let mut reordered = TEXTURES;
    reordered.reverse();
    let mut app = App::new(Textures::load(&reordered), Files::new(folder.path()))?;
    assert_eq!(app.play("load in a new game", &[Key::Load])?, early);
    assert_eq!(app.play("run on", &onward)?, late);
    Ok(())
}

#[test]
fn the_game_rewinds_saves_and_loads() -> Outcome<()> {
    let set_up = || Game::new(Textures::load(&TEXTURES));
    let step = |game: &mut Game, frame| game.update(frame % 7 == 0);
    Ok(hecs_rewind::check::Check::new(&registry()?, 60).run(set_up, lend, step)?)
}
