//! A small squad game, apart from its window, written the way that a game would use `hecs-rewind`.

pub mod bots;
mod components;
mod game;
mod journey;
mod level;
mod level_file;
mod powers;
mod prefabs;
mod rules;

pub use components::{
    Arrow, Chest, Coin, Crate, Dice, Enemy, Health, Hero, Item, Lever, Look, Mark, Mote, Position,
    Purse,
};
pub use game::{Game, registry};
pub use journey::{Door, Journey, Summary};
pub use level::Level;
pub use level_file::LevelError;
pub use powers::Ghosts;
pub use rules::Input;
