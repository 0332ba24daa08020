//! The objects that can be spawned in play, and so must be able to come back.

use glam::Vec2;
use hecs_rewind::{AlwaysSaved, Node, RegistryBuilder, Rewind, Timeless};
use serde::{Deserialize, Serialize};

use crate::{Arrow, Chest, Coin, Crate, Enemy, Health, Hero, Item, Lever, Look, Position};

#[derive(Clone, Serialize, Deserialize, Rewind)]
pub(crate) struct Fighter {
    pub name: String,
    pub at: Vec2,
    pub health: u32,
}

pub(crate) fn register(builder: RegistryBuilder) -> RegistryBuilder {
    let fighter = |it: &Fighter, look: fn(u32) -> Look| {
        Node::new(
            &it.name,
            (Position(it.at), Health(it.health), look(it.health)),
        )
    };
    builder
        .prefab("hero", move |(it, player): &(Fighter, u32), _| {
            Ok(fighter(it, Look::Hero).with((Hero {
                player: *player,
                reload: 0,
            },)))
        })
        .prefab("enemy", move |it: &Fighter, _| {
            Ok(fighter(it, Look::Enemy).with((Enemy {
                target: None,
                rest: 0,
            },)))
        })
        .prefab("crate", |&at: &Position, _| {
            Ok(Node::new("Crate", (at, Health(15), Crate, Look::Crate)))
        })
        .prefab("chest", |(at, item): &(Position, String), _| {
            Ok(Node::new("Chest", (*at, Chest, Look::Chest))
                .child(Node::new(item, (Item, Look::Item))))
        })
        .prefab("coin", |&(at, coin): &(Position, Coin), _| {
            Ok(Node::new("Coin", (at, coin, Look::Coin)))
        })
        .prefab("arrow", |&(at, arrow): &(Position, Arrow), _| {
            Ok(Node::new("Arrow", (at, arrow, Look::Arrow)))
        })
        .prefab("lever", |&at: &Position, _| {
            Ok(Node::new(
                "Lever",
                (
                    at,
                    Lever { is_pulled: false },
                    Look::Lever,
                    Timeless,
                    AlwaysSaved,
                ),
            ))
        })
}
