//! bevy_save: checkpoints, and saves in its default format, MessagePack.

#[path = "mirror.rs"]
mod mirror;

use bevy_save::prelude::*;
use bevy16 as bevy;
use bevy16::prelude::{App, With, World};

use self::mirror::{Health, Inventory, Mirror, Transform, Velocity};
use crate::measure::{BACK, Rewinder, Saver};

/// Captures the Crowd and no resources, and applies a snapshot in place of the Crowd that is there.
struct CrowdPipeline;

impl Pipeline for CrowdPipeline {
    type Backend = DefaultBackend;
    type Format = DefaultFormat;
    type Key<'a> = &'a str;

    fn key(&self) -> Self::Key<'_> {
        "crowd"
    }

    fn capture(&self, builder: BuilderRef) -> Snapshot {
        builder.extract_all_entities().build()
    }

    fn apply(&self, world: &mut World, snapshot: &Snapshot) -> Result<(), Error> {
        snapshot.applier(world).despawn::<With<Transform>>().apply()
    }
}

fn mirror(entities: usize) -> Mirror {
    let mut app = App::new();
    app.add_plugins(SavePlugins)
        .init_pipeline::<CrowdPipeline>()
        .register_type::<Transform>()
        .register_type::<Velocity>()
        .register_type::<Health>()
        .register_type::<Inventory>();
    Mirror::new(app, entities, ())
}

/// Checkpoints, which are a resource of the bevy world. bevy_save has no way to drop the oldest.
pub struct Frames;

impl Rewinder for Frames {
    type Stage = Mirror;

    fn new(entities: usize) -> (Self, Mirror) {
        (Self, mirror(entities))
    }

    fn capacity(&self) -> Option<usize> {
        None
    }

    fn record(&mut self, mirror: &mut Mirror) {
        mirror.app.world_mut().checkpoint(&CrowdPipeline);
    }

    fn back(&mut self, mirror: &mut Mirror) {
        mirror
            .app
            .world_mut()
            .rollback(&CrowdPipeline, BACK as isize)
            .expect("every type is registered");
    }
}

/// The steps of `World::save` and `World::load`, without the file.
pub struct Saves;

impl Saver for Saves {
    type Stage = Mirror;

    fn stage(entities: usize) -> Mirror {
        mirror(entities)
    }

    fn empty() -> Mirror {
        mirror(0)
    }

    fn save(mirror: &mut Mirror) -> Vec<u8> {
        let (world, mut bytes) = (mirror.app.world_mut(), Vec::new());
        let capture = world.capture(&CrowdPipeline);
        DefaultFormat::serialize(&mut bytes, &capture.value(world))
            .expect("every type is registered");
        bytes
    }

    fn load(mirror: &mut Mirror, bytes: &[u8]) {
        let world = mirror.app.world_mut();
        let snapshot =
            DefaultFormat::deserialize(bytes, Snapshot::seed(world)).expect("it is whole");
        world
            .apply(&CrowdPipeline, snapshot.into())
            .expect("every type is registered");
    }
}
