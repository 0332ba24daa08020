//! A game whose own library is called `core`. That name holds for a whole crate, so this is a program of its own.

extern crate hecs as core;

use hecs_rewind::{Capacity, Registry, Rewind, Timeline};

#[derive(Clone, Default)]
struct Texture;

#[derive(Clone, Rewind)]
enum Look {
    Hidden,
    Shown(u32, #[rewind(keep)] Texture),
}

#[derive(Clone, serde::Serialize, serde::Deserialize, Rewind)]
struct Health(u32);

#[test]
fn the_derive_does_not_go_by_the_name_core() {
    let registry = Registry::builder()
        .component::<Health>("health")
        .component::<Look>("look")
        .build()
        .unwrap();
    let (mut world, mut timeline) = (
        core::World::new(),
        Timeline::new(&registry, Capacity::frames(2)),
    );
    let hero = world.spawn((Health(3), Look::Shown(1, Texture)));
    let frame = timeline.record(&mut world);
    world.insert(hero, (Health(0), Look::Hidden)).unwrap();
    timeline.seek(&mut world, frame).unwrap();
    assert_eq!(world.get::<&Health>(hero).unwrap().0, 3);
}
