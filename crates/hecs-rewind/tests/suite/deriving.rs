use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use hecs::{Entity, World};
use hecs_rewind::{Archive, Registry, Rewind, Timeless};
use serde::{Deserialize, Serialize};

use crate::common::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
enum Order<T> {
    Idle,
    Follow(Entity, T),
    Patrol {
        route: Vec<T>,
        then: Option<Box<Order<T>>>,
    },
}

/// As if from another crate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct OnlySerde {
    owner: Entity,
    others: HashMap<Entity, Vec<Entity>>,
}

type Waypoints = Vec<(glam::Vec2, Entity)>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
struct Nest {
    #[expect(clippy::type_complexity, reason = "that is what is tested")]
    deep: Option<Vec<[(u8, Box<Entity>); 1]>>,
    keys: HashMap<Entity, BTreeSet<Entity>>,
    sorted: BTreeMap<(Entity, u8), HashSet<Entity>>,
    queue: VecDeque<Result<Entity, Arc<Entity>>>,
    beside_foreign: HashMap<Entity, (glam::Vec3, Option<Entity>)>,
    aliased: Waypoints,
    hidden: OnlySerde,
    order: Order<Entity>,
}

const IN_NEST: usize = 16;

fn nest(e: &[Entity]) -> Nest {
    Nest {
        deep: Some(vec![[(1, Box::new(e[0]))]]),
        keys: [(e[1], [e[2]].into())].into(),
        sorted: [((e[3], 0), [e[4]].into())].into(),
        queue: [Ok(e[5]), Err(e[6].into())].into(),
        beside_foreign: [(e[7], (glam::Vec3::X, Some(e[8])))].into(),
        aliased: vec![(glam::Vec2::Y, e[9])],
        hidden: OnlySerde {
            owner: e[10],
            others: [(e[11], vec![e[12]])].into(),
        },
        order: Order::Patrol {
            route: vec![e[13]],
            then: Some(Box::new(Order::Follow(e[14], e[15]))),
        },
    }
}

#[test]
fn every_entity_is_found_and_mapped_however_it_is_nested() {
    let entities: Vec<Entity> = World::new().spawn_batch([(); 2 * IN_NEST]).collect();
    let mut value = nest(&entities);
    let mut found = Vec::new();
    value.visit_entities(&mut |entity| found.push(entity));
    assert_eq!(found, entities[..IN_NEST]);
    value.map_entities(&mut |entity| entities[entity.id() as usize + IN_NEST]);
    assert_eq!(value, nest(&entities[IN_NEST..]));
}

#[test]
fn nested_entities_are_linked_by_a_load() {
    let builder = || Registry::builder().component::<Nest>("nest");
    let mut game = Game::with(builder());
    let targets: Vec<Entity> = (0..IN_NEST)
        .map(|_| game.spawn(None, "Target", ()))
        .collect();
    game.spawn(None, "Nest", (nest(&targets),));
    let mut later = Game::with(builder());
    later.world.spawn_batch([(Timeless,); 30]);
    later.load(&game.save());
    let now: Vec<Entity> = (0..IN_NEST)
        .map(|number| later.find(&format!("/{number}.Target")).unwrap())
        .collect();
    assert!(now.iter().all(|entity| !targets.contains(entity)));
    assert_eq!(later.of("/0.Nest"), Some(nest(&now)));
}

#[test]
fn a_number_that_looks_like_a_handle_is_left_alone() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
    struct Both(Entity, u64);
    let builder = || Registry::builder().component::<Both>("both");
    let mut game = Game::with(builder());
    let entity = game.spawn(None, "It", ());
    game.set(entity, Both(entity, entity.to_bits().get()));
    let mut later = Game::with(builder());
    later.world.spawn_batch([(Timeless,); 3]);
    later.load(&game.save());
    assert_eq!(
        later.of("/0.It"),
        Some(Both(later.find("/0.It").unwrap(), entity.to_bits().get()))
    );
}

#[test]
fn floats_are_compared_by_their_bits() {
    #[derive(Clone, Rewind)]
    struct Floats(
        f32,
        Vec<f64>,
        Option<glam::Vec2>,
        glam_old::Vec2,
        Order<f32>,
    );
    let with = |x: [f32; 5]| {
        let order = Order::Patrol {
            route: vec![x[4]],
            then: None,
        };
        Floats(
            x[0],
            vec![x[1].into()],
            Some(glam::Vec2::splat(x[2])),
            glam_old::Vec2::splat(x[3]),
            order,
        )
    };
    assert!(with([f32::NAN; 5]).same(&with([f32::NAN; 5])));
    for field in 0..5 {
        assert!(
            !with([0.0; 5]).same(&with(std::array::from_fn(|at| if at == field {
                -0.0
            } else {
                0.0
            })))
        );
    }
    assert!(
        Order::<u8>::Idle.same(&Order::Idle)
            && !Order::Idle.same(&Order::Follow(Entity::DANGLING, 0))
    );
}

#[test]
fn heap_bytes_are_counted() {
    #[derive(Clone, Rewind)]
    struct Heavy(
        String,
        Vec<Vec<u32>>,
        Option<Box<u64>>,
        Arc<[u8]>,
        Vec<glam::Vec3>,
    );
    let heavy = Heavy(
        "four".into(),
        vec![vec![0; 10]],
        Some(Box::new(1)),
        [0; 99].into(),
        vec![glam::Vec3::X; 2],
    );
    assert_eq!(heavy.heap_bytes(), 4 + size_of::<Vec<u32>>() + 40 + 8 + 24);
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable, Serialize, Deserialize, Rewind)]
#[repr(transparent)]
#[rewind(plain)]
struct Marked<T>(T);

#[test]
fn pod_types_take_the_plain_path() {
    #[derive(Clone, Copy, Pod, Zeroable, Rewind)]
    #[repr(transparent)]
    struct Unmarked<T>(T);
    assert!(Position::plain().is_some() && Marked::<glam::Vec3>::plain().is_some());
    assert!(Health::plain().is_none() && Unmarked::<u32>::plain().is_none());
}

#[test]
fn unusual_generics_are_accepted() {
    struct NotRewind;
    #[derive(Clone, Rewind)]
    enum Never {}
    #[derive(Clone, Rewind)]
    struct Cell(u8);
    #[derive(Rewind)]
    struct Odd<I: Iterator<Item: Clone>, M, S: Clone, const N: usize> {
        r#type: [I::Item; N],
        marker: PhantomData<M>,
        #[rewind(serde)]
        foreign: S,
        grid: Arc<Vec<Cell>>,
        never: Option<Never>,
    }
    impl<I: Iterator<Item: Clone>, M, S: Clone, const N: usize> Clone for Odd<I, M, S, N> {
        fn clone(&self) -> Self {
            Self {
                r#type: self.r#type.clone(),
                foreign: self.foreign.clone(),
                grid: self.grid.clone(),
                never: None,
                ..*self
            }
        }
    }
    let odd = Odd::<std::ops::Range<u8>, NotRewind, _, 1> {
        r#type: [1],
        marker: PhantomData,
        foreign: glam::Vec2::X,
        grid: vec![Cell(1)].into(),
        never: None,
    };
    assert!(
        odd.same(&odd.clone())
            && !odd.same(&Odd {
                foreign: glam::Vec2::Y,
                ..odd.clone()
            })
    );
}

#[test]
fn only_types_whose_serde_fields_cover_their_bytes_are_stored_raw() {
    #[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable, Serialize, Deserialize, Rewind)]
    #[repr(C)]
    struct Skipping(u32, #[serde(skip)] u32);
    #[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable, Serialize, Deserialize, Rewind)]
    #[repr(C)]
    struct Index(usize);

    fn is_raw<
        T: Pod + Rewind<Saved: hecs_rewind::Savable> + Serialize + PartialEq + Send + Sync,
    >(
        value: T,
    ) -> bool {
        let mut game = Game::with(Registry::builder().component::<T>("it"));
        let entity = game.world.spawn((value,));
        let bytes = game.save();
        game.world.clear();
        game.load(&bytes);
        assert!(game.get(entity) == Some(value));
        Archive::open(&bytes)
            .unwrap()
            .objects()
            .next()
            .unwrap()
            .get::<T>("it")
            .is_ok()
    }
    assert!(
        is_raw(at(1.0)) && is_raw(Marked(glam::Vec3::X)) && is_raw(Marked(glam::Quat::IDENTITY))
    );
    assert!(!is_raw(Skipping(1, 0)) && !is_raw(Index(5)) && !is_raw(Marked(glam::Vec3A::Y)));
}

#[test]
fn a_change_to_any_byte_of_a_short_string_or_list_is_seen() {
    for len in 0..40 {
        let (text, list) = ("a".repeat(len), vec![0_u8; len]);
        assert!(
            text.same(&text.clone())
                && list.same(&list.clone())
                && !text.same(&"a".repeat(len + 1))
        );
        for at in 0..len {
            let (mut other_text, mut other_list) = (text.clone(), list.clone());
            other_text.replace_range(at..=at, "b");
            other_list[at] = 1;
            assert!(
                !text.same(&other_text) && !list.same(&other_list),
                "byte {at} of {len}"
            );
        }
    }
}
