//! Random play, checked against a model that keeps a copy of every frame and against a world that never rewound.

mod long_play;
mod sheet;
mod threads;
mod time_travel;

use hecs::{ColumnBatchType, CommandBuffer, Entity, World};
use hecs_rewind::{Capacity, Error, Frame, Scene, Timeless, Timeline};
use hecs_rewind_delta::Kernel;
use proptest::collection::vec;
use proptest::prelude::*;

use self::sheet::Sheet;
use crate::common::*;

/// One change to a world: which kind, and two numbers that pick entities and values.
#[derive(Clone, Copy, Debug)]
struct Edit(u8, u8, u8);

#[derive(Clone, serde::Serialize, serde::Deserialize, hecs_rewind::Rewind)]
struct Serial(u64);

const EDITS: u8 = 25;

fn model_builder() -> hecs_rewind::RegistryBuilder {
    builder()
        .component::<Serial>("serial")
        .component::<Sheet>("sheet")
}

fn model_game() -> Game {
    Game::with(model_builder())
}

fn kernels() -> impl Strategy<Value = Kernel> {
    proptest::sample::select(Kernel::available().collect::<Vec<_>>())
}

#[derive(Clone, Debug)]
enum Step {
    Edit(Edit),
    Record,
    Seek(u8),
    SaveAndLoad,
    /// A change that the timeline cannot see whole.
    Unseen(u8, u8),
}

fn steps(unseen: u32) -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        40 => (0..EDITS, any::<u8>(), any::<u8>()).prop_map(|(kind, a, b)| Step::Edit(Edit(kind, a, b))),
        16 => Just(Step::Record),
        8 => any::<u8>().prop_map(Step::Seek),
        1 => Just(Step::SaveAndLoad),
        unseen => (0..5u8, any::<u8>()).prop_map(|(kind, which)| Step::Unseen(kind, which)),
    ];
    vec(step, 0..200)
}

/// Picks by query order, so that any difference in order makes two worlds drift apart.
fn pick(world: &World, which: u8) -> Option<Entity> {
    let all: Vec<Entity> = world.iter().map(|entity| entity.entity()).collect();
    all.get(usize::from(which) % all.len().max(1)).copied()
}

fn apply(scene: &Scene, world: &mut World, Edit(kind, a, b): Edit) -> Vec<Entity> {
    let (value, few) = (u32::from(b), u32::from(b % 5));
    let bag = || Bag(vec![value.to_string(); few as usize]);
    let mut made = Vec::new();
    match (kind, pick(world, a)) {
        (0, _) => made.push(world.spawn((at(b.into()), Health(value)))),
        (1, target) => made.push(world.spawn((Target(target), bag()))),
        (2, _) => made.extend(world.spawn_batch((0..few).map(|x| (at(x as f32),)))),
        (3, _) => {
            let mut types = ColumnBatchType::new();
            types.add::<Health>();
            let batch = types.into_batch(few);
            (0..few).for_each(|x| batch.writer().unwrap().push(Health(x)).unwrap());
            made.extend(world.spawn_column_batch(batch.build().unwrap()));
        }
        (4, _) => made.extend(world.reserve_entities(few)),
        (5, _) => {
            let mut commands = CommandBuffer::new();
            made.push(world.reserve_entity());
            commands.insert(made[0], (Burning, Health(value)));
            commands.spawn((bag(),));
            commands.run_on(world);
        }
        (6, _) if b < 40 => world.clear(),
        (6, _) if b < 80 => world.reserve::<(Burning, Bag, Position)>(few),
        (7, _) => {
            // An id further on, which leaves a gap of free ones.
            let id = world.len() + world.freelist().len() as u32 + few;
            made.push(Entity::from_bits(1 << 32 | u64::from(id)).unwrap());
            world.spawn_at(made[0], (Health(value), Burning));
        }
        (8, parent) => {
            let parent = parent
                .filter(|&parent| b % 2 == 0 && world.satisfies::<&hecs_rewind::Name>(parent));
            made.push(
                scene
                    .spawn(
                        world,
                        parent,
                        ["A", "B"][usize::from(b % 3 == 0)],
                        (Health(value),),
                    )
                    .unwrap(),
            );
        }
        (9 | 10, Some(entity)) => world.despawn(entity).unwrap(),
        (11, Some(entity)) => drop(world.take(entity)),
        (12, Some(entity)) => world.insert_one(entity, Burning).unwrap(),
        (13, Some(entity)) => world.insert(entity, (bag(), at(b.into()))).unwrap(),
        (14, Some(entity)) => _ = world.remove_one::<Burning>(entity),
        (15, Some(entity)) => _ = world.remove::<(Position, Health)>(entity),
        (16, Some(entity)) => _ = world.exchange_one::<Health, _>(entity, Target(pick(world, b))),
        (17, Some(entity)) => {
            world.despawn(entity).unwrap();
            made.push(world.spawn((at(b.into()), Health(value))));
        }
        (18, Some(entity)) => scene.despawn(world, &[entity]).unwrap(),
        (19, Some(entity)) => {
            _ = scene.set_parent(world, entity, pick(world, b).filter(|_| b % 4 != 0))
        }
        (20, Some(entity)) => {
            let sheet = Sheet::random(&mut fastrand::Rng::with_seed(value.into()));
            world.insert_one(entity, sheet).unwrap();
        }
        (21 | 22, _) => {
            let mut random = fastrand::Rng::with_seed(value.into());
            for sheet in world.query_mut::<&mut Sheet>() {
                (0..=few).for_each(|_| sheet.change(&mut random));
            }
        }
        _ => {
            let mut order = value;
            for (position, health, bag) in
                world.query_mut::<(Option<&mut Position>, Option<&mut Health>, Option<&mut Bag>)>()
            {
                order = order.wrapping_mul(31).wrapping_add(7);
                match (order % 4, position, health, bag) {
                    (0, Some(position), ..) => position.y = -position.y + (order % 2) as f32,
                    (1, _, Some(health), _) => health.0 = order,
                    (2, .., Some(bag)) => bag.0.push(order.to_string()),
                    _ => {}
                }
            }
        }
    }
    world.flush();
    made
}

fn describe(scene: &Scene, world: &World) -> (Vec<String>, Vec<String>, Vec<Entity>) {
    let tree = world.iter().map(|entity| {
        let (entity, path) = (entity.entity(), scene.path(world, entity.entity()));
        let sheet = world.get::<&Sheet>(entity).ok();
        format!("{path:?} {:?} {sheet:?}", scene.children(world, entity))
    });
    (dump(world), tree.collect(), world.freelist().collect())
}

fn capacities() -> impl Strategy<Value = Capacity> {
    prop_oneof![
        (1..12usize).prop_map(Capacity::frames),
        Just(Capacity::frames(600)),
        (8_000..60_000usize).prop_map(Capacity::bytes)
    ]
}

proptest! {
    #![proptest_config(proptest_config(400))]

    #[test]
    fn play_after_any_seek_equals_play_that_never_rewound(steps in steps(0), capacity in capacities(), kernel in kernels()) {
        let Game { registry, scene, mut world, .. } = model_game();
        let mut timeline = Timeline::new(&registry, capacity);
        timeline.use_kernel(kernel);
        let (mut twin, mut edits) = (World::new(), Vec::new());
        // Each frame, a copy of its state, and the edits that led to it.
        let mut frames: Vec<(Frame, _, Vec<Edit>)> = Vec::new();
        let mut dropped: Vec<Frame> = Vec::new();
        for step in steps {
            match step {
                Step::Edit(edit) => {
                    prop_assert_eq!(apply(&scene, &mut world, edit), apply(&scene, &mut twin, edit));
                    edits.push(edit);
                }
                Step::Record => {
                    let frame = timeline.record(&mut world);
                    dropped.extend(frames.drain(frame.number() as usize..).map(|(frame, ..)| frame));
                    frames.push((frame, describe(&scene, &world), edits.clone()));
                }
                Step::Seek(which) if !frames.is_empty() => {
                    let (frame, state, earlier) = &frames[frames.len() - 1 - usize::from(which) % frames.len().min(20)];
                    if frame < timeline.kept().unwrap().start() {
                        dropped.push(*frame);
                    } else {
                        timeline.seek(&mut world, *frame).unwrap();
                        prop_assert_eq!(&describe(&scene, &world), state);
                        (twin, edits) = (World::new(), earlier.clone());
                        edits.iter().for_each(|edit| drop(apply(&scene, &mut twin, *edit)));
                    }
                    if let Some(frame) = dropped.last() {
                        let refused = matches!(timeline.seek(&mut world, *frame), Err(Error::FrameNotKept { .. }));
                        prop_assert!(refused);
                    }
                }
                Step::SaveAndLoad => {
                    let bytes = registry.save(&mut world).unwrap().to_bytes().unwrap();
                    let archive = hecs_rewind::Archive::open(&bytes).unwrap();
                    let mut loaded = World::new();
                    let report = registry.load(&mut loaded, &archive).unwrap();
                    prop_assert!(report.exact);
                    // A stale handle from before a clear is the only kind that a load replaces.
                    if report.unresolved.is_empty() {
                        prop_assert_eq!(describe(&scene, &loaded), describe(&scene, &world));
                        world = loaded;
                    }
                }
                _ => {}
            }
            prop_assert_eq!(describe(&scene, &world), describe(&scene, &twin));
        }
    }

    #[test]
    fn values_are_right_among_timeless_entities_and_unregistered_components(steps in steps(14), capacity in capacities(), kernel in kernels(), is_loose: bool, supplies: bool) {
        let builder = if is_loose { model_builder().loose_order() } else { model_builder() };
        let builder = if supplies { builder.supply(|it, (): &()| it.has::<Health>().then_some(Sprite("supplied"))) } else { builder };
        let Game { registry, scene, mut world, .. } = Game::with(builder);
        let mut timeline = Timeline::new(&registry, capacity);
        timeline.use_kernel(kernel);
        let plain_values = |world: &World| {
            let mut query = world.query::<(Entity, Option<&Position>, Option<&Health>, Option<&Bag>)>().without::<&Timeless>();
            query.iter().map(|(entity, a, b, c)| (entity, format!("{a:?} {b:?} {c:?}"))).collect::<std::collections::BTreeMap<_, _>>()
        };
        let mut frames = Vec::new();
        let (mut serial, mut has_cleared, mut moved) = (0_u64, false, Vec::new());
        for step in steps {
            match step {
                Step::Edit(edit) => {
                    has_cleared |= edit.0 == 6;
                    for entity in apply(&scene, &mut world, edit) {
                        serial += 1;
                        world.insert_one(entity, Serial(serial)).unwrap();
                    }
                }
                Step::Unseen(kind, which) => match (kind, pick(&world, which).filter(|&it| Some(it) != scene.root(&world))) {
                    (0, Some(entity)) => world.insert_one(entity, Sprite("any")).unwrap(),
                    (1, Some(entity)) => _ = world.remove_one::<Sprite>(entity),
                    (2, Some(entity)) => world.insert_one(entity, Timeless).unwrap(),
                    (3, Some(entity)) => _ = world.remove_one::<Timeless>(entity),
                    _ => {
                        serial += 1;
                        world.spawn((Timeless, serial, Health(which.into())));
                    }
                },
                Step::Record => {
                    let frame = timeline.record(&mut world);
                    frames.truncate(frame.number() as usize);
                    frames.push((frame, plain_values(&world)));
                }
                Step::Seek(which) if !frames.is_empty() => {
                    let (frame, values) = &frames[frames.len() - 1 - usize::from(which) % frames.len().min(20)];
                    let timeless = |world: &World| {
                        let mut query = world.query::<(Option<&u64>, Option<&Health>)>().with::<&Timeless>();
                        let mut values: Vec<String> = query.iter().map(|values| format!("{values:?}")).collect();
                        values.sort();
                        values
                    };
                    let before = timeless(&world);
                    if let Ok(changes) = timeline.seek(&mut world, *frame) {
                        moved.extend(changes.moved.iter().map(|(old, _)| *old));
                        let now = plain_values(&world);
                        for (entity, value) in values {
                            let is_timeless = world.satisfies::<&Timeless>(*entity) || moved.contains(entity) && !world.contains(*entity);
                            prop_assert!(is_timeless || now.get(entity) == Some(value));
                        }
                        let bytes = timeline.save().unwrap().to_bytes().unwrap();
                        let mut loaded = World::new();
                        registry.load(&mut loaded, &hecs_rewind::Archive::open(&bytes).unwrap()).unwrap();
                        prop_assert_eq!(plain_values(&loaded), now);
                    }
                    prop_assert_eq!(timeless(&world), before);
                    let mut serials: Vec<u64> = world.query_mut::<&Serial>().into_iter().map(|serial| serial.0).collect();
                    serials.sort_unstable();
                    prop_assert!(has_cleared || serials.is_sorted_by(|a, b| a < b), "no entity is there twice");
                }
                Step::SaveAndLoad => {
                    let bytes = registry.save(&mut world).unwrap().to_bytes().unwrap();
                    let before = plain_values(&world);
                    timeline.load(&mut world, &hecs_rewind::Archive::open(&bytes).unwrap()).unwrap();
                    prop_assert_eq!(&plain_values(&world), &before);
                    frames = vec![(timeline.current().unwrap(), before)];
                }
                Step::Seek(_) => {}
            }
            let mut ids: Vec<u32> = world.iter().map(|it| it.entity()).chain(world.freelist()).map(Entity::id).collect();
            ids.sort_unstable();
            prop_assert!(ids.iter().copied().eq(0..ids.len() as u32), "each id is live or free, once");
        }
    }
}
