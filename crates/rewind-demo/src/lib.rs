//! A small squad game with no graphics, written the way that a game would use `hecs-rewind`.

pub mod bots;
mod components;
mod game;
mod journey;
mod level;
mod prefabs;
mod rules;

pub use components::{Arrow, Chest, Coin, Crate, Dice, Enemy, Health, Hero, Item, Look, Position, Purse};
pub use game::{Game, registry};
pub use journey::Journey;
pub use level::{Level, LevelError};
pub use rules::Input;
