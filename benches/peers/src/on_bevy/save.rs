//! bevy_save: checkpoints, and saves in its default format, MessagePack.

#[path = "crowd.rs"]
mod crowd;
#[path = "town.rs"]
mod town;

use std::marker::PhantomData;

use bevy_save::prelude::*;
use bevy16 as bevy;
use bevy16::prelude::{App, Or, With, World};
use hecs_rewind_benches::each_town_component;

pub use self::crowd::Mirror as Crowd;
pub use self::town::Mirror as Town;
use crate::measure::{BACK, Rewinder, Saver};
use crate::stage::Stage;

/// Captures the entities and no resources, and applies a snapshot in place of the workload that is there.
struct WholeWorld;

impl Pipeline for WholeWorld {
    type Backend = DefaultBackend;
    type Format = DefaultFormat;
    type Key<'a> = &'a str;

    fn key(&self) -> Self::Key<'_> {
        "world"
    }

    fn capture(&self, builder: BuilderRef) -> Snapshot {
        builder.extract_all_entities().build()
    }

    fn apply(&self, world: &mut World, snapshot: &Snapshot) -> Result<(), Error> {
        snapshot
            .applier(world)
            .despawn::<Or<(With<crowd::Transform>, With<town::Id>)>>()
            .apply()
    }
}

/// A workload in a bevy app, with its components registered for reflection.
pub trait Mirrored: Stage {
    /// `app` has the plugins.
    fn within(app: App, entities: usize) -> Self;

    /// The app.
    fn app(&mut self) -> &mut App;
}

impl Mirrored for Crowd {
    fn within(mut app: App, entities: usize) -> Self {
        app.register_type::<crowd::Transform>()
            .register_type::<crowd::Velocity>()
            .register_type::<crowd::Health>()
            .register_type::<crowd::Inventory>();
        Self::new(app, entities, ())
    }

    fn app(&mut self) -> &mut App {
        &mut self.app
    }
}

impl Mirrored for Town {
    fn within(mut app: App, entities: usize) -> Self {
        macro_rules! register {
            ($($ty:ident)*) => { $(app.register_type::<town::$ty>();)* };
        }
        each_town_component!(register);
        app.register_type::<town::Id>();
        Self::new(app, entities, |world, id| world.spawn(id).id())
    }

    fn app(&mut self) -> &mut App {
        &mut self.app
    }
}

fn mirror<M: Mirrored>(entities: usize) -> M {
    let mut app = App::new();
    app.add_plugins(SavePlugins).init_pipeline::<WholeWorld>();
    M::within(app, entities)
}

/// Checkpoints, which are a resource of the bevy world. bevy_save has no way to drop the oldest.
pub struct Frames<M>(PhantomData<M>);

impl<M: Mirrored> Rewinder for Frames<M> {
    type Stage = M;

    fn new(entities: usize) -> (Self, M) {
        (Self(PhantomData), mirror(entities))
    }

    fn capacity(&self) -> Option<usize> {
        None
    }

    fn record(&mut self, mirror: &mut M) {
        mirror.app().world_mut().checkpoint(&WholeWorld);
    }

    fn back(&mut self, mirror: &mut M) {
        mirror
            .app()
            .world_mut()
            .rollback(&WholeWorld, BACK as isize)
            .expect("every type is registered");
    }
}

/// The steps of `World::save` and `World::load`, without the file.
pub struct Saves<M>(PhantomData<M>);

impl<M: Mirrored> Saver for Saves<M> {
    type Stage = M;

    fn stage(entities: usize) -> M {
        mirror(entities)
    }

    fn empty() -> M {
        mirror(0)
    }

    fn save(mirror: &mut M) -> Vec<u8> {
        let (world, mut bytes) = (mirror.app().world_mut(), Vec::new());
        let capture = world.capture(&WholeWorld);
        DefaultFormat::serialize(&mut bytes, &capture.value(world))
            .expect("every type is registered");
        bytes
    }

    fn load(mirror: &mut M, bytes: &[u8]) {
        let world = mirror.app().world_mut();
        let snapshot =
            DefaultFormat::deserialize(bytes, Snapshot::seed(world)).expect("it is whole");
        world
            .apply(&WholeWorld, snapshot.into())
            .expect("every type is registered");
    }
}
