//! Saving a run while other levels are away.

use hecs::World;
use hecs_rewind::campaign::Campaign;
use hecs_rewind::{Archive, Context, Registry, Scene};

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
