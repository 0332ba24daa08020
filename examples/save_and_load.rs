//! A level is played, saved, built afresh and loaded. The game has no timeline.

use hecs::{Entity, World};
use hecs_rewind::{Archive, Context, Error, Node, Registry, Rewind, Scene};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Health(u32);

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Target(Entity);

/// Never saved. The level or a prefab supplies it.
struct Sprite(u32);

struct Assets {
    wolf: u32,
}

fn build_level(scene: &Scene) -> Result<(World, [Entity; 3]), Error> {
    let mut world = World::new();
    let yard = scene.spawn(&mut world, None, "Yard", ())?;
    let mut add_crate = || scene.spawn(&mut world, Some(yard), "Crate", (Health(10), Sprite(1)));
    let crates = [add_crate()?, add_crate()?, add_crate()?];
    scene.mark_placed(&mut world, "yard");
    Ok((world, crates))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let registry = Registry::builder()
        .component::<Health>("health")
        .component::<Target>("target")
        .ignore::<Sprite>()
        .prefab("wolf", |health: &u32, context| {
            Ok(Node::new(
                "Wolf",
                (Health(*health), Sprite(context.get::<Assets>()?.wolf)),
            ))
        })
        .build()?;
    let (scene, assets) = (Scene::new(&registry), Assets { wolf: 7 });
    let context = Context::new().with(&assets);

    let (mut world, crates) = build_level(&scene)?;
    world.despawn(crates[1])?;
    let wolf = scene.instantiate_with(&mut world, None, "wolf", 30_u32, &context)?;
    world.insert_one(wolf, Target(crates[2]))?;
    let bytes = registry.save(&mut world)?.to_bytes()?;

    let (mut world, crates) = build_level(&scene)?;
    let report = registry.load_with(&mut world, &Archive::open(&bytes)?, &context)?;
    println!("{report}");

    let wolf = scene
        .find(&world, &"/0.Wolf".parse()?)
        .ok_or("the wolf is missing")?;
    assert_eq!(
        (world.get::<&Target>(wolf)?.0, world.get::<&Sprite>(wolf)?.0),
        (crates[2], 7)
    );
    assert!(!world.contains(crates[1]));
    Ok(())
}
