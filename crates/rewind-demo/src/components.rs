//! The game's components, resources and events.

use bytemuck::{Pod, Zeroable};
use glam::Vec2;
use hecs::Entity;
use hecs_rewind::Rewind;
use serde::{Deserialize, Serialize};

/// Where something is, in metres.
#[derive(Clone, Copy, Debug, Pod, Zeroable, Serialize, Deserialize, Rewind)]
#[repr(C)]
pub struct Position(pub Vec2);

/// What is left before something dies or breaks.
#[derive(Clone, Copy, Debug, Pod, Zeroable, Serialize, Deserialize, Rewind)]
#[repr(C)]
pub struct Health(pub u32);

/// A member of the squad.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, Rewind)]
pub struct Hero {
    /// Which of a frame's inputs steers it.
    pub player: u32,
    /// Frames until it can shoot again.
    pub reload: u32,
}

/// Chases and strikes heroes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, Rewind)]
pub struct Enemy {
    /// The hero that it has seen, or that was nearest when it was hit.
    pub target: Option<Entity>,
    /// Frames until it can strike again.
    pub rest: u32,
}

/// Flies until it hits something or leaves the room.
#[derive(Clone, Copy, Debug, Pod, Zeroable, Serialize, Deserialize, Rewind)]
#[repr(C)]
pub struct Arrow {
    /// Metres per frame.
    pub velocity: Vec2,
    /// The health that it takes.
    pub damage: u32,
}

/// Drops a coin when it breaks.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, Rewind)]
pub struct Crate;

/// Gives its children to the first hero who comes near.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, Rewind)]
pub struct Chest;

/// Makes the arrows of the hero who holds it stronger.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, Rewind)]
pub struct Item;

/// Lies on the floor, and is worth this much.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, Rewind)]
pub struct Coin(pub u32);

/// Unbars the exit, and kills every hero. It is timeless, so a rewind undoes only the second.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, Rewind)]
pub struct Lever {
    /// Whether that has happened.
    pub is_pulled: bool,
}

/// One body of a stress test. It drifts, and bounces off the walls.
#[derive(Clone, Copy, Debug, Pod, Zeroable, Serialize, Deserialize, Rewind)]
#[repr(C)]
pub struct Mote {
    /// In metres.
    pub at: Vec2,
    /// Metres per frame.
    pub velocity: Vec2,
}

/// How an object is shown. It is neither recorded nor saved: its prefab brings it back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Look {
    /// A disc.
    Coin,
    /// A square.
    Crate,
    /// A box with a lid.
    Chest,
    /// A diamond beside its holder.
    Item,
    /// A stick in a ring.
    Lever,
    /// A line.
    Arrow,
    /// A spiked shape, with its full health.
    Enemy(u32),
    /// A circle, with its full health.
    Hero(u32),
}

/// Something that happened to a hero in one frame. It is an event of the timeline.
#[derive(Clone, Debug, PartialEq)]
pub enum Mark {
    /// One was struck.
    Hit,
    /// The hero of this name died there.
    Death(String, Vec2),
}

/// The game's random generator, which lives outside the world.
#[derive(Clone, Debug, Serialize, Deserialize, Rewind)]
pub struct Dice(pub u64);

impl Dice {
    /// A number from 1 to `sides`.
    pub fn roll(&mut self, sides: u32) -> u32 {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (self.0 >> 33) as u32 % sides + 1
    }
}

/// The squad's gold, which lives outside the world.
#[derive(Clone, Debug, Serialize, Deserialize, Rewind)]
pub struct Purse(pub u32);
