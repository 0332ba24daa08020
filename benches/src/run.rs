//! Runs of many levels: saving one, and travelling through one.

use hecs::World;
use hecs_rewind::campaign::{Campaign, Traveller};
use hecs_rewind::{Archive, BoxError, Context, Node, Registry, Scene};

use crate::cases::{Case, timed};

/// One level is loaded, and `away` more of the same size have been played and left.
pub(crate) fn save(objects: usize, away: usize) -> Case {
    let registry = Registry::builder()
        .component::<[f32; 3]>("position")
        .build()
        .unwrap();
    let (scene, mut world, mut campaign) = (
        Scene::new(&registry),
        World::new(),
        Campaign::new(&registry),
    );
    for level in 0..=away {
        let (name, context) = (format!("level {level}"), Context::new());
        let build = |world: &mut World| {
            Ok((0..objects).try_for_each(|at| {
                scene
                    .spawn(world, None, "Prop", ([at as f32; 3],))
                    .map(drop)
            })?)
        };
        campaign.enter(&mut world, &name, &context, build).unwrap();
        world
            .query_mut::<&mut [f32; 3]>()
            .into_iter()
            .for_each(|position| position[1] += 1.0);
        if level < away {
            campaign.leave(&mut world, &name, &context).unwrap();
        }
    }
    let bytes = campaign
        .save(&mut world, &Context::new())
        .unwrap()
        .to_bytes()
        .unwrap();
    assert_eq!(
        Campaign::open(&registry, &Archive::open(&bytes).unwrap())
            .unwrap()
            .levels()
            .count(),
        away + 1
    );
    Case::new(move || {
        (
            timed(|| campaign.save(&mut world, &Context::new()).unwrap()).1,
            bytes.len(),
        )
    })
}

/// How many objects each level of a journey has.
pub(crate) const PROPS: usize = 200;

/// A journey from one level to another, in a run that has been to all of them. The bytes are those of the run's save.
pub(crate) fn travel(levels: usize, travellers: usize) -> Case {
    let registry = Registry::builder()
        .component::<[f32; 3]>("position")
        .prefab("soldier", |(): &(), _| {
            Ok(Node::new("Soldier", ([0.0_f32; 3], Traveller)))
        })
        .build()
        .unwrap();
    let (scene, mut world) = (Scene::new(&registry), World::new());
    let mut campaign = Campaign::new(&registry);
    let go = |campaign: &mut Campaign, world: &mut World, scene: &Scene, level: usize| {
        let build = |world: &mut World| -> Result<(), BoxError> {
            for at in 0..PROPS {
                scene.spawn(world, None, "Prop", ([at as f32; 3],))?;
            }
            Ok(())
        };
        let name = format!("level {level}");
        let (arrival, time) = timed(|| campaign.travel(world, &name, &Context::new(), build));
        let positions = world.query_mut::<&mut [f32; 3]>().into_iter();
        positions.for_each(|position| position[1] += 1.0);
        (arrival.expect("the level builds").travellers.len(), time)
    };
    for level in 0..levels {
        go(&mut campaign, &mut world, &scene, level);
    }
    for _ in 0..travellers {
        scene.instantiate(&mut world, None, "soldier", ()).unwrap();
    }
    let save = campaign.save(&mut world, &Context::new()).unwrap();
    let bytes = save.to_bytes().unwrap().len();
    let mut next = (0..levels).cycle();
    Case::new(move || {
        let level = next.next().expect("it never ends");
        let (arrived, time) = go(&mut campaign, &mut world, &scene, level);
        assert_eq!(arrived, travellers);
        (time, bytes)
    })
}
