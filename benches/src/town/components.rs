//! Town's component types, written as a game would write them. None is `Pod`.

use std::collections::{BTreeMap, VecDeque};

use hecs::Entity;
use hecs_rewind::Rewind;
use hecs_rewind::hints::Tracked;
use serde::{Deserialize, Serialize};

/// Gives each type the derives that a game would.
macro_rules! state {
    ($($item:item)*) => {
        $(#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)] $item)*
    };
}

state! {
    #[derive(Copy)]
    pub struct Point { pub x: f32, pub y: f32 }
    pub struct Transform { pub position: Point, pub angle: f32, pub scale: f32, pub is_flipped: bool }

    pub enum Layer { Ground, Objects, Roofs }
    pub struct Look { pub sprite: u16, pub tint: [u8; 4], pub layer: Layer, pub is_visible: bool }

    pub enum Shape { Circle(f32), Rectangle(Point) }
    pub struct Collider { pub shape: Shape, pub is_solid: bool }
    pub struct Light { pub colour: [f32; 3], pub radius: f32, pub flicker: Option<f32> }
    pub struct Loot { pub table: u16, pub gold: u32, pub is_taken: bool }
    pub struct Door { pub is_open: bool, pub key: Option<u16> }
    pub struct Health { pub current: u32, pub most: u32, pub shield: Option<u16> }
    pub struct Velocity { pub linear: Point, pub is_grounded: bool }

    pub enum Clip { Stand, Walk, Run }
    pub struct Animation { pub clip: Clip, pub timer: f32, pub length: f32, pub is_looping: bool }

    pub enum Team { Villagers, Guards, Bandits }
    pub struct Name(pub String);
    pub enum Mind { Idle, Wander { patience: u16 }, Chase(Entity), Flee { from: Entity, fear: f32 } }

    pub struct Item { pub kind: u16, pub count: u8, pub wear: Option<f32>, pub is_equipped: bool }
    pub struct Bag { pub items: Vec<Item> }

    pub struct Waypoint { pub place: Point, pub pauses: bool }
    pub struct Route { pub waypoints: VecDeque<Waypoint> }

    pub struct Opinion { pub trust: i16, pub has_met: bool }
    pub struct Memory { pub opinions: BTreeMap<u32, Opinion> }

    pub struct Owner(pub Option<Entity>);
    pub struct Lifetime { pub frames_left: u32, pub pierces: bool }

    pub struct Cell { pub ground: u8, pub is_blocked: bool, pub is_seen: bool }
    pub struct Map { pub cells: Vec<Cell> }

    pub struct Burning;
    pub struct Poisoned;
    pub struct Stunned;
    pub struct Alert;
}

/// Never registered.
#[derive(Clone, Debug, PartialEq)]
pub struct Sprite(pub u64);

/// Calls a macro with the list of Town's components.
#[macro_export]
macro_rules! each_town_component {
    ($call:ident) => {
        $call! {
            Transform Look Collider Light Loot Door Health Velocity Animation Team Name Mind Bag
            Route Memory Owner Lifetime Map Burning Poisoned Stunned Alert
        }
    };
}

pub(super) type TrackedBag = Tracked<Bag>;
pub(super) type TrackedRoute = Tracked<Route>;
pub(super) type TrackedMemory = Tracked<Memory>;
pub(super) type TrackedMap = Tracked<Map>;

/// Calls a macro with the components that a tracked Town has in place of its lists and maps.
macro_rules! each_tracked {
    ($call:ident) => {
        $call!(TrackedBag TrackedRoute TrackedMemory TrackedMap)
    };
}
pub(super) use each_tracked;
