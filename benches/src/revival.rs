//! Seeks that bring entities back.

use hecs::{Entity, World};
use hecs_rewind::{Capacity, Node, Registry, Rewind, Scene, Timeline};
use serde::{Deserialize, Serialize};

use crate::cases::{Case, timed};

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Place {
    x: f32,
    y: f32,
    is_hidden: bool,
}

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Coin(Option<u32>);

/// Never registered.
struct Sprite;

/// Where a revived coin gets its sprite.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sprites {
    None,
    Supplied,
    FromPrefab,
}

fn coin(number: u32) -> (Place, Coin) {
    (
        Place {
            x: number as f32,
            y: 0.0,
            is_hidden: false,
        },
        Coin(Some(number)),
    )
}

fn state(world: &mut World) -> Vec<(Entity, Option<u32>, bool)> {
    let coins = world.query_mut::<(Entity, &Coin, hecs::Satisfies<&Sprite>)>();
    coins
        .into_iter()
        .map(|(entity, coin, has_sprite)| (entity, coin.0, has_sprite))
        .collect()
}

/// `seek` one frame back, in which `taken` of the coins were despawned and one other moved.
pub(crate) fn coins(count: u32, taken: usize, sprites: Sprites) -> Case {
    let builder = Registry::builder()
        .component::<Place>("place")
        .component::<Coin>("coin");
    let builder = match sprites {
        Sprites::None => builder,
        Sprites::Supplied => builder.supply(|_, (): &()| Some(Sprite)),
        Sprites::FromPrefab => builder
            .ignore::<Sprite>()
            .prefab("coin", |&number: &u32, _| {
                let (place, coin) = coin(number);
                Ok(Node::new("Coin", (place, coin, Sprite)))
            }),
    };
    let registry = builder.build().expect("the names differ");
    let (scene, mut world) = (Scene::new(&registry), World::new());
    let spawn = |number| match (sprites, coin(number)) {
        (Sprites::None, coin) => world.spawn(coin),
        (Sprites::Supplied, (place, coin)) => world.spawn((place, coin, Sprite)),
        (Sprites::FromPrefab, _) => scene
            .instantiate(&mut world, None, "coin", number)
            .expect("it is registered"),
    };
    let mut coins: Vec<Entity> = (0..count).map(spawn).collect();
    let mut timeline = Timeline::new(&registry, Capacity::frames(2));
    let (frame, expected) = (timeline.record(&mut world), state(&mut world));
    let mut random = fastrand::Rng::with_seed(4);
    Case::new(move || {
        for at in 0..=taken {
            let other = random.usize(at..coins.len());
            coins.swap(at, other);
        }
        coins[..taken]
            .iter()
            .for_each(|&coin| world.despawn(coin).expect("it is alive"));
        world
            .get::<&mut Place>(coins[taken])
            .expect("it is alive")
            .y += 1.0;
        timeline.record(&mut world);
        let (changes, time) = timed(|| timeline.seek(&mut world, frame));
        assert_eq!(changes.expect("the frame is kept").revived.len(), taken);
        assert!(state(&mut world) == expected);
        (time, 0)
    })
}
