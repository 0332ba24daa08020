//! bevy_ggrs: its snapshot schedules, run as a session would run them, with no network and no checksums.

#[path = "mirror.rs"]
mod mirror;

use bevy_ggrs::{
    ConfirmedFrameCount, LoadWorld, Rollback, RollbackApp, RollbackFrameCount, SaveWorld,
    SnapshotPlugin,
};
use bevy19 as bevy;
use bevy19::app::App;

use self::mirror::{Health, Inventory, Mirror, Transform, Velocity};
use crate::measure::{BACK, Rewinder, SHORT_RING};

/// The number of the present frame. The snapshots are resources of the bevy world.
pub struct Frames(i32);

impl Rewinder for Frames {
    type Stage = Mirror;

    fn new(entities: usize) -> (Self, Mirror) {
        let mut app = App::new();
        app.add_plugins(SnapshotPlugin)
            .rollback_component_with_copy::<Transform>()
            .rollback_component_with_copy::<Velocity>()
            .rollback_component_with_copy::<Health>()
            .rollback_component_with_clone::<Inventory>();
        (Self(0), Mirror::new(app, entities, Rollback))
    }

    fn capacity(&self) -> Option<usize> {
        Some(SHORT_RING)
    }

    fn record(&mut self, mirror: &mut Mirror) {
        self.0 += 1;
        let world = mirror.app.world_mut();
        world.insert_resource(RollbackFrameCount(self.0));
        // Snapshots from before the confirmed frame are dropped.
        world.insert_resource(ConfirmedFrameCount(self.0 - BACK as i32));
        world.run_schedule(SaveWorld);
    }

    fn back(&mut self, mirror: &mut Mirror) {
        self.0 -= BACK as i32;
        let world = mirror.app.world_mut();
        world.insert_resource(RollbackFrameCount(self.0));
        world.run_schedule(LoadWorld);
    }
}
