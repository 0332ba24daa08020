//! A small game that runs the same on every platform.

#[cfg(target_arch = "wasm32")]
mod page;
#[cfg(target_arch = "wasm32")]
mod vectors;

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};
use hecs_rewind::hecs::{Entity, World};
use hecs_rewind::{Capacity, Error, Node, Registry, Rewind, Scene, Timeline};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Pod, Zeroable, Serialize, Deserialize, Rewind)]
#[repr(C)]
struct Body {
    at: f32,
    speed: f32,
}

/// Has another size in a browser.
#[derive(Clone, Copy, Pod, Zeroable, Serialize, Deserialize, Rewind)]
#[repr(C)]
struct Age(usize);

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Ledger(BTreeMap<String, Option<Entity>>);

pub struct Game {
    scene: Scene,
    pub world: World,
    pub timeline: Timeline,
}

impl Game {
    pub fn new() -> Result<Self, Error> {
        let registry = Registry::builder()
            .component::<Body>("body")
            .component::<Age>("age")
            .component::<Ledger>("ledger")
            .prefab("spark", |&speed: &f32, _| {
                Ok(Node::new("Spark", (Body { at: 0.0, speed }, Age(0))))
            })
            .build()
            .expect("the names are distinct");
        let (scene, mut world) = (Scene::new(&registry), World::new());
        scene.spawn(&mut world, None, "Forge", (Ledger(BTreeMap::new()),))?;
        scene.mark_placed(&mut world, "yard");
        Ok(Self {
            scene,
            world,
            timeline: Timeline::new(&registry, Capacity::frames(200)),
        })
    }

    pub fn play(&mut self, frames: u8, wind: f32) -> Result<(), Error> {
        for frame in 0..frames {
            let spark =
                self.scene
                    .instantiate(&mut self.world, None, "spark", f32::from(frame) / 7.0)?;
            for ledger in self.world.query_mut::<&mut Ledger>() {
                ledger
                    .0
                    .insert(format!("spark {}", frame % 20), Some(spark));
            }
            let mut old = Vec::new();
            for (entity, body, age) in self.world.query_mut::<(Entity, &mut Body, &mut Age)>() {
                (body.at, body.speed, age.0) =
                    (body.at + body.speed, body.speed * 0.97 + wind, age.0 + 1);
                old.extend((age.0 > 40).then_some(entity));
            }
            self.scene.despawn(&mut self.world, &old)?;
            self.timeline.record(&mut self.world);
        }
        Ok(())
    }

    /// Plays, rewinds, and plays differently.
    pub fn first_visit() -> Result<Self, Error> {
        let mut game = Self::new()?;
        game.play(120, 0.1)?;
        game.timeline.seek_by(&mut game.world, -50)?;
        game.play(30, -0.3)?;
        Ok(game)
    }

    /// The checksum and a hash of the save's bytes, now and after playing on.
    pub fn fingerprint(mut self) -> Result<String, Error> {
        let now = self.describe()?;
        self.play(50, 0.2)?;
        Ok(format!("{now}, then {}", self.describe()?))
    }

    fn describe(&self) -> Result<String, Error> {
        let save = xxhash_rust::xxh3::xxh3_64(&self.timeline.save()?.to_bytes()?);
        Ok(format!(
            "checksum {:x?}, save {save:x}",
            self.timeline.checksum()
        ))
    }
}
