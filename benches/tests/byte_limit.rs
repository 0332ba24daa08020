//! The byte limit is true: the allocator never sees more than 1.2 times as much. This lives here for its allocator.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, LinkedList, VecDeque};
use std::sync::Arc;

use hecs::{Component, World};
use hecs_rewind::{Capacity, Registry, Rewind, Rule, Timeline};
use hecs_rewind_benches::allocations::{Counting, held};
use hecs_rewind_benches::town::Town;
use hecs_rewind_benches::workload::Workload;
use serde::{Deserialize, Serialize};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const LIMIT: usize = 1 << 20;

/// A timeline, and what the allocator has given it.
struct Watched {
    timeline: Timeline,
    bytes: isize,
    most: isize,
}

impl Watched {
    fn new(registry: &Registry, limit: usize) -> Self {
        hecs_rewind_benches::measuring::use_one_thread();
        Self {
            timeline: Timeline::new(registry, Capacity::bytes(limit)),
            bytes: 0,
            most: 0,
        }
    }

    fn record(&mut self, world: &mut World) {
        let before = held();
        self.timeline.record(world);
        self.bytes += held() - before;
        self.most = self.most.max(self.bytes);
    }

    fn kept_frames(&self) -> u64 {
        let kept = self.timeline.kept().unwrap();
        kept.end().number() - kept.start().number() + 1
    }

    /// The most that it held after a record, or holds now, as a multiple of the limit.
    fn times(self, limit: usize) -> f64 {
        // Memory that the world allocated and then let go of shows only here.
        let before = held();
        drop(self.timeline);
        self.most.max(before - held()) as f64 / limit as f64
    }
}

/// Plays forty entities, of which four get a new value in each frame, until the timeline is full.
fn times_the_limit<T: Component>(rule: Rule<T>, value: impl Fn(u32) -> T) -> f64 {
    let registry = Registry::builder()
        .component_with("value", rule)
        .build()
        .unwrap();
    let (mut world, mut watched) = (World::new(), Watched::new(&registry, LIMIT));
    let mut entities: VecDeque<_> = (0..40)
        .map(|number| world.spawn((value(number),)))
        .collect();
    let mut numbers = (40_u32..).map(|number| number.wrapping_mul(2_654_435_761) >> 1);
    for _ in 0..1200 {
        for (&entity, number) in entities.iter().take(3).zip(&mut numbers) {
            world.insert_one(entity, value(number)).unwrap();
        }
        entities.rotate_left(3);
        world.despawn(entities.pop_front().unwrap()).unwrap();
        entities.push_back(world.spawn((value(numbers.next().unwrap()),)));
        watched.record(&mut world);
    }
    assert!(watched.kept_frames() > 1);
    watched.times(LIMIT)
}

fn native<T: Component + Rewind>(value: impl Fn(u32) -> T) -> f64 {
    times_the_limit(Rule::unsaved(), value)
}

#[track_caller]
fn assert_all_hold(results: &[f64]) {
    // The lower bound shows that the limit was reached, and that no size is counted far too high.
    assert!(
        results.iter().all(|times| (0.4..=1.2).contains(times)),
        "{results:.2?}"
    );
}

#[test]
fn it_holds_for_the_standard_collections() {
    assert_all_hold(&[
        native(|n| BTreeMap::from([(n.to_string(), [n; 8])])),
        native(|n| BTreeSet::from_iter(n..n + 70)),
        native(|n| HashMap::from([(n, [n; 8])])),
        native(|n| HashSet::<u8>::from_iter((0..29).map(|at| (n + at) as u8))),
        native(|n| LinkedList::from_iter((n..n + 100).map(|it| it as u8))),
        native(|n| Vec::from_iter((n..n + 20).map(|it| (it.to_string(), None::<[u8; 50]>)))),
        native(|n| Arc::<[u32]>::from([n; 200])),
        native(|n| Arc::new(vec![n; 200])),
        native(|n| HashMap::from([(n, Arc::<[u32]>::from([n; 500]))])),
        native(|n| Arc::<str>::from(format!("{n:500}"))),
    ]);
}

#[derive(Clone, Serialize, Deserialize)]
#[expect(
    clippy::large_enum_variant,
    reason = "an empty slot shows nothing of its size"
)]
enum Slot {
    Empty,
    Full([u64; 30]),
}

#[test]
fn it_holds_for_values_that_serialize_little_of_their_memory() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Foreign<T>(u32, T);
    #[derive(Clone, Rewind)]
    struct Holder(Foreign<Vec<Slot>>);
    assert_all_hold(&[
        native(|n| Holder(Foreign(n, vec![Slot::Empty; 20]))),
        times_the_limit(Rule::serde(), |n| {
            Foreign(n, vec![Box::new(Slot::Empty); 20])
        }),
        times_the_limit(Rule::serde(), |n| Foreign(n, vec![None::<[u64; 30]>; 20])),
        times_the_limit(Rule::serde(), |n| Foreign(n, vec![Vec::<u8>::new(); 100])),
        times_the_limit(Rule::serde(), |n| {
            Foreign(n, BTreeMap::from([(n, Slot::Empty)]))
        }),
        times_the_limit(Rule::serde(), |n| {
            Foreign(n, HashMap::from([(n, Slot::Empty)]))
        }),
        times_the_limit(Rule::serde(), |n| {
            Foreign(n, vec![Box::new([None::<u128>; 20]); 3])
        }),
    ]);
}

#[test]
fn it_holds_once_the_game_gives_a_size_that_cannot_be_seen() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Cached(u32, #[serde(skip)] Vec<u8>);
    #[derive(Clone, Rewind)]
    struct Holder(#[rewind(size = cache_bytes)] Cached);
    fn cache_bytes(cached: &Cached) -> usize {
        cached.1.capacity()
    }
    let cached = |n| Cached(n, vec![0; 2000]);
    assert!(
        times_the_limit(Rule::serde(), cached) > 3.0,
        "without a size it is passed"
    );
    assert_all_hold(&[
        times_the_limit(Rule::serde_sized(cache_bytes), cached),
        times_the_limit(Rule::cloned_sized(cache_bytes), cached),
        native(|n| Holder(cached(n))),
    ]);
}

#[test]
fn it_holds_for_a_town() {
    const LIMIT: usize = 3 << 20;
    let mut town = Town::new(200);
    let mut watched = Watched::new(town.registry(), LIMIT);
    for _ in 0..3000 {
        town.step();
        watched.record(town.world());
    }
    assert!(watched.timeline.usage().packed_frames > 0);
    assert_all_hold(&[watched.times(LIMIT)]);
}

#[test]
fn working_buffers_shrink_after_a_large_level() {
    let kept_after = |first_level: u32| {
        let registry = Registry::builder()
            .component::<u32>("x")
            .component_with("deaths", Rule::<u8>::new().without_rewind())
            .build()
            .unwrap();
        let (mut world, mut watched) = (World::new(), Watched::new(&registry, LIMIT));
        watched.record(&mut world);
        world
            .spawn_batch((0..first_level).map(|x| (x, 0_u8)))
            .count();
        watched.record(&mut world);
        watched.timeline.clear_world(&mut world);
        world.spawn_batch((0..100_u32).map(|x| (x,))).count();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            world
                .query_mut::<&mut u32>()
                .into_iter()
                .for_each(|x| *x = random.u32(..));
            watched.record(&mut world);
        }
        watched.kept_frames()
    };
    let (small, large) = (kept_after(100), kept_after(150_000));
    assert!(small > 500 && large > small * 3 / 4, "{small} and {large}");
}

#[test]
fn it_holds_while_travellers_join_and_die() {
    use hecs_rewind::campaign::{Campaign, Traveller};
    let registry = Registry::builder()
        .component::<u32>("health")
        .build()
        .unwrap();
    let (scene, mut world) = (hecs_rewind::Scene::new(&registry), World::new());
    Campaign::new(&registry)
        .enter(
            &mut world,
            "Field",
            &hecs_rewind::Context::new(),
            |_| Ok(()),
        )
        .unwrap();
    let (mut watched, mut army) = (Watched::new(&registry, LIMIT), VecDeque::new());
    for _ in 0..600 {
        army.push_back(
            scene
                .spawn(&mut world, None, "Soldier", (Traveller, 1_u32))
                .unwrap(),
        );
        if army.len() > 20 {
            scene
                .despawn(&mut world, &[army.pop_front().unwrap()])
                .unwrap();
        }
        watched.record(&mut world);
    }
    assert!(
        (50..600).contains(&watched.kept_frames()),
        "{}",
        watched.kept_frames()
    );
    assert!(watched.times(LIMIT) <= 1.2);
}
