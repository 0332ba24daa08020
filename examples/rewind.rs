//! A ball falls and breaks. Time goes back, and this time it is caught.

use bytemuck::{Pod, Zeroable};
use hecs::World;
use hecs_rewind::{Capacity, Registry, Rewind, Timeline};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Pod, Zeroable, Serialize, Deserialize, Rewind)]
#[repr(C)]
struct Ball {
    height: f32,
    speed: f32,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let registry = Registry::builder().component::<Ball>("ball").build()?;
    let mut timeline = Timeline::new(&registry, Capacity::frames(600));
    let mut world = World::new();
    let ball = world.spawn((Ball {
        height: 10.0,
        speed: 0.0,
    },));

    while let Ok(Ball { height, speed }) = world.query_one_mut::<&mut Ball>(ball) {
        *speed -= 9.81 / 60.0;
        *height += *speed / 60.0;
        if *height < 0.0 {
            world.despawn(ball)?;
        }
        timeline.record(&mut world);
    }
    println!(
        "The ball broke in frame {}.",
        timeline.current().ok_or("no frame")?
    );

    let changes = timeline.seek_by(&mut world, -30)?;
    assert_eq!(changes.revived, [ball]);
    println!(
        "In frame {} it is whole again: {:?}",
        changes.frame,
        *world.get::<&Ball>(ball)?
    );

    world.get::<&mut Ball>(ball)?.speed = 0.0;
    let caught = timeline.record(&mut world);
    assert_eq!(timeline.kept().map(|kept| *kept.end()), Some(caught));
    println!("It is caught in frame {caught}, and the future in which it broke is gone.");
    Ok(())
}
