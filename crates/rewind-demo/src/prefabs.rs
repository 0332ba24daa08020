use glam::Vec2;
use hecs_rewind::{Node, RegistryBuilder, Rewind};
use serde::{Deserialize, Serialize};

use crate::{Arrow, Chest, Coin, Crate, Enemy, Health, Hero, Item, Look, Position};

#[derive(Clone, Serialize, Deserialize, Rewind)]
pub(crate) struct Fighter {
    pub name: String,
    pub at: Vec2,
    pub health: u32,
}

pub(crate) fn register(builder: RegistryBuilder) -> RegistryBuilder {
    let fighter = |it: &Fighter, look| Node::new(&it.name, (Position(it.at), Health(it.health), Look(look)));
    builder
        .prefab("hero", move |(it, player): &(Fighter, u32), _| {
            Ok(fighter(it, '@').with((Hero { player: *player, reload: 0 },)))
        })
        .prefab("enemy", move |it: &Fighter, _| Ok(fighter(it, 'g').with((Enemy { target: None, rest: 0 },))))
        .prefab("crate", |&at: &Position, _| Ok(Node::new("Crate", (at, Health(15), Crate, Look('#')))))
        .prefab("chest", |(at, item): &(Position, String), _| {
            Ok(Node::new("Chest", (*at, Chest, Look('='))).child(Node::new(item, (Item, Look('/')))))
        })
        .prefab("coin", |&(at, coin): &(Position, Coin), _| Ok(Node::new("Coin", (at, coin, Look('$')))))
        .prefab("arrow", |&(at, arrow): &(Position, Arrow), _| Ok(Node::new("Arrow", (at, arrow, Look('-')))))
}
