//! Who lives in Town.

use fastrand::Rng;
use hecs::{Component, EntityBuilder};
use hecs_rewind::hints::Tracked;

use super::components::*;
use super::{Style, Town};

const WIDTH: f32 = 1000.0;

pub(super) fn place(random: &mut Rng) -> Point {
    Point {
        x: random.f32() * WIDTH,
        y: random.f32() * WIDTH,
    }
}

/// A velocity in any direction.
pub(super) fn heading(random: &mut Rng, speed: f32) -> Point {
    let (y, x) = (random.f32() * std::f32::consts::TAU).sin_cos();
    Point {
        x: x * speed,
        y: y * speed,
    }
}

pub(super) fn item(random: &mut Rng) -> Item {
    Item {
        kind: random.u16(..300),
        count: random.u8(1..20),
        wear: random.bool().then(|| random.f32()),
        is_equipped: random.u8(..4) == 0,
    }
}

pub(super) fn waypoint(random: &mut Rng) -> Waypoint {
    Waypoint {
        place: place(random),
        pauses: random.bool(),
    }
}

pub(super) fn opinion(random: &mut Rng) -> Opinion {
    Opinion {
        trust: random.i16(-100..=100),
        has_met: random.bool(),
    }
}

fn health(random: &mut Rng) -> Health {
    Health {
        current: random.u32(1..=100),
        most: 100,
        shield: None,
    }
}

fn one_in(random: &mut Rng, count: u32) -> bool {
    random.u32(..count) == 0
}

/// What everything has, and what anything may have.
fn add_object(builder: &mut EntityBuilder, random: &mut Rng) {
    builder.add(Transform {
        position: place(random),
        angle: random.f32(),
        scale: 1.0,
        is_flipped: random.bool(),
    });
    builder.add(Look {
        sprite: random.u16(..500),
        tint: [255; 4],
        layer: [Layer::Ground, Layer::Objects, Layer::Roofs][random.usize(..3)].clone(),
        is_visible: true,
    });
    if one_in(random, 2) {
        let shape = match random.bool() {
            true => Shape::Circle(random.f32()),
            false => Shape::Rectangle(Point { x: 1.0, y: 2.0 }),
        };
        builder.add(Collider {
            shape,
            is_solid: true,
        });
    }
    if one_in(random, 5) {
        builder.add(Light {
            colour: [1.0, 0.9, 0.7],
            radius: 2.0 + random.f32() * 8.0,
            flicker: random.bool().then_some(0.2),
        });
    }
    if one_in(random, 4) {
        builder.add(Loot {
            table: random.u16(..40),
            gold: random.u32(..100),
            is_taken: false,
        });
    }
    if one_in(random, 8) {
        builder.add(Door {
            is_open: false,
            key: random.bool().then(|| random.u16(..10)),
        });
    }
    if one_in(random, 4) {
        builder.add(health(random));
    }
}

fn add_collection(builder: &mut EntityBuilder, style: Style, collection: impl Component) {
    match style {
        Style::Tracked => builder.add(Tracked::new(collection)),
        _ => builder.add(collection),
    };
}

fn add_character(builder: &mut EntityBuilder, style: Style, random: &mut Rng) {
    let mind = match one_in(random, 4) {
        true => Mind::Idle,
        false => Mind::Wander {
            patience: random.u16(..600),
        },
    };
    builder.add_bundle((
        mind,
        health(random),
        Velocity {
            linear: heading(random, 3.0),
            is_grounded: true,
        },
        Animation {
            clip: Clip::Walk,
            timer: random.f32() * 0.5,
            length: 0.5 + random.f32(),
            is_looping: true,
        },
        [Team::Villagers, Team::Guards, Team::Bandits][random.usize(..3)].clone(),
        Name(
            (0..random.usize(5..16))
                .map(|_| random.lowercase())
                .collect(),
        ),
    ));
    if one_in(random, 2) {
        add_collection(
            builder,
            style,
            Bag {
                items: (0..12).map(|_| item(random)).collect(),
            },
        );
    }
    if one_in(random, 2) {
        add_collection(
            builder,
            style,
            Route {
                waypoints: (0..20).map(|_| waypoint(random)).collect(),
            },
        );
    }
    if one_in(random, 3) {
        add_collection(
            builder,
            style,
            Memory {
                opinions: (0..24).map(|key| (key, opinion(random))).collect(),
            },
        );
    }
}

impl Town {
    pub(super) fn populate(&mut self, entities: usize) {
        let mut builder = EntityBuilder::new();
        for number in 0..entities {
            let is_character = number % 5 == 0;
            add_object(&mut builder, &mut self.random);
            if is_character {
                add_character(&mut builder, self.style, &mut self.random);
            }
            let entity = self.spawn(&mut builder);
            self.characters.extend(is_character.then_some(entity));
        }
        let cells = (0..4 * entities).map(|_| Cell {
            ground: self.random.u8(..8),
            is_blocked: one_in(&mut self.random, 5),
            is_seen: false,
        });
        add_collection(
            &mut builder,
            self.style,
            Map {
                cells: cells.collect(),
            },
        );
        self.spawn(&mut builder);
    }
}
