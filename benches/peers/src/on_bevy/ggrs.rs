//! bevy_ggrs: its snapshot schedules, run as a session would run them, with no network and no checksums.

#[path = "crowd.rs"]
mod crowd;
#[path = "town.rs"]
mod town;

use std::marker::PhantomData;

use bevy_ggrs::{
    ConfirmedFrameCount, LoadWorld, Rollback, RollbackApp, RollbackFrameCount, SaveWorld,
    SnapshotPlugin,
};
use bevy19 as bevy;
use bevy19::app::App;

use hecs_rewind_benches::each_town_component;

pub use self::crowd::Mirror as Crowd;
pub use self::town::Mirror as Town;
use crate::measure::{BACK, Rewinder, SHORT_RING};
use crate::stage::Stage;

/// A workload in a bevy app, with its components registered for rollback.
pub trait Mirrored: Stage {
    /// `app` has the plugin.
    fn within(app: App, entities: usize) -> Self;

    /// The app.
    fn app(&mut self) -> &mut App;
}

impl Mirrored for Crowd {
    fn within(mut app: App, entities: usize) -> Self {
        app.rollback_component_with_copy::<crowd::Transform>()
            .rollback_component_with_copy::<crowd::Velocity>()
            .rollback_component_with_copy::<crowd::Health>()
            .rollback_component_with_clone::<crowd::Inventory>();
        Self::new(app, entities, Rollback)
    }

    fn app(&mut self) -> &mut App {
        &mut self.app
    }
}

impl Mirrored for Town {
    fn within(mut app: App, entities: usize) -> Self {
        macro_rules! register {
            ($($ty:ident)*) => { $(app.rollback_component_with_clone::<town::$ty>();)* };
        }
        each_town_component!(register);
        app.rollback_component_with_copy::<town::Id>();
        Self::new(app, entities, |world, id| world.spawn((id, Rollback)).id())
    }

    fn app(&mut self) -> &mut App {
        &mut self.app
    }
}

/// The number of the present frame. The snapshots are resources of the bevy world.
pub struct Frames<M>(i32, PhantomData<M>);

impl<M: Mirrored> Rewinder for Frames<M> {
    type Stage = M;

    fn new(entities: usize) -> (Self, M) {
        let mut app = App::new();
        app.add_plugins(SnapshotPlugin);
        (Self(0, PhantomData), M::within(app, entities))
    }

    fn capacity(&self) -> Option<usize> {
        Some(SHORT_RING)
    }

    fn record(&mut self, mirror: &mut M) {
        self.0 += 1;
        let world = mirror.app().world_mut();
        world.insert_resource(RollbackFrameCount(self.0));
        // Snapshots from before the confirmed frame are dropped.
        world.insert_resource(ConfirmedFrameCount(self.0 - BACK as i32));
        world.run_schedule(SaveWorld);
    }

    fn back(&mut self, mirror: &mut M) {
        self.0 -= BACK as i32;
        let world = mirror.app().world_mut();
        world.insert_resource(RollbackFrameCount(self.0));
        world.run_schedule(LoadWorld);
    }
}
