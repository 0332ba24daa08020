//! A change costs its own size, however large the value around it is.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, VecDeque};
use std::fmt::Debug;

use hecs::Component;
use hecs_rewind::{Capacity, Registry, Rewind, Rule, Timeline};
use serde::{Deserialize, Serialize};

use crate::common::*;

const FRAMES: usize = 50;
const LEN: usize = 5000;

pub fn game_of<T: Component + Rewind>() -> Game {
    Game::with(builder().component_with("value", Rule::<T>::unsaved()))
}

fn bytes_of_value(game: &Game) -> usize {
    let usage = game.timeline.usage();
    usage
        .components
        .iter()
        .find(|(name, _)| name == "value")
        .unwrap()
        .1
}

/// The bytes that a frame adds, given the change of each. It also checks that every frame comes back.
#[track_caller]
pub fn cost<T: Component + Rewind>(value: T, change: impl Fn(&mut T, usize)) -> usize {
    let mut game = game_of::<T>();
    let entity = game.world.spawn((value,));
    let (mut known, mut sizes) = (Vec::new(), Vec::new());
    for frame in 0..=FRAMES {
        change(&mut game.world.get::<&mut T>(entity).unwrap(), frame);
        known.push((game.record(), game.get::<T>(entity).unwrap()));
        sizes.push(bytes_of_value(&game));
    }
    for (frame, expected) in known.iter().rev().chain(&known) {
        game.seek(*frame);
        assert!(
            game.get::<T>(entity).unwrap().same(expected),
            "frame {frame}"
        );
    }
    // The median leaves out the one frame in which a list of the snapshot grows.
    let mut steps: Vec<usize> = sizes
        .windows(2)
        .map(|pair| pair[1].saturating_sub(pair[0]))
        .collect();
    steps.sort_unstable();
    steps[FRAMES * 3 / 4]
}

#[derive(Clone, Debug, PartialEq, Rewind)]
enum Cell {
    Wall,
    Floor { wear: u32, is_lit: bool },
}

fn cell(number: usize) -> Cell {
    Cell::Floor {
        wear: number as u32,
        is_lit: false,
    }
}

fn cells<C: FromIterator<Cell>>() -> C {
    (0..LEN).map(cell).collect()
}

#[test]
fn a_number_costs_a_word_at_any_depth() {
    type Pair = (Vec<Cell>, f32);
    #[derive(Clone, Rewind)]
    enum Outer {
        Deep(Option<Box<[Pair; 2]>>),
        Other,
    }
    let value = Outer::Deep(Some(Box::new([(cells(), 0.0), (cells(), 0.0)])));
    let bytes = cost(value, |outer, _| {
        if let Outer::Deep(Some(pairs)) = outer {
            pairs[1].1 += 1.0;
        }
    });
    assert!(bytes <= 12, "{bytes}");
}

#[test]
fn lists_go_by_element() {
    let far_apart = |frame: usize| [frame * 7, LEN / 2 + frame, LEN - 200 - frame];
    let costs = [
        (
            "grid",
            cost(cells::<Vec<_>>(), |grid, frame| {
                far_apart(frame)
                    .into_iter()
                    .for_each(|at| grid[at] = Cell::Wall)
            }),
        ),
        (
            "array",
            cost([Some(0_u8); LEN], |array, frame| array[frame * 9] = None),
        ),
        ("stack", cost(cells::<Vec<_>>(), |stack, _| _ = stack.pop())),
        (
            "front",
            cost(cells::<Vec<_>>(), |list, frame| {
                list.insert(0, cell(LEN + frame))
            }),
        ),
        (
            "retain",
            cost(cells::<Vec<_>>(), |list, frame| {
                far_apart(frame)
                    .into_iter()
                    .for_each(|at| _ = list.remove(at))
            }),
        ),
        (
            "log",
            cost(vec!["a line".to_owned(); LEN], |log, frame| {
                log.push(format!("turn {frame}"))
            }),
        ),
        (
            "plain",
            cost(vec![0_u32; LEN], |grid, frame| {
                far_apart(frame).into_iter().for_each(|at| grid[at] += 1)
            }),
        ),
        (
            "text",
            cost("é".repeat(LEN), |text, frame| text.insert(frame * 50, 'è')),
        ),
        (
            "heap",
            cost(BinaryHeap::from_iter(0..LEN as u32), |heap, _| {
                _ = heap.pop()
            }),
        ),
        (
            "queue",
            cost(cells::<VecDeque<_>>(), |queue, frame| {
                queue.pop_front();
                queue.push_back(cell(LEN + frame));
            }),
        ),
        (
            "plain queue",
            cost(VecDeque::from_iter(0..LEN as u32), |queue, frame| {
                queue.pop_back();
                queue.push_front((LEN + frame) as u32);
            }),
        ),
    ];
    assert!(
        costs.iter().all(|(_, bytes)| (1..160).contains(bytes)),
        "{costs:?}"
    );
}

#[test]
fn maps_and_sets_go_by_key() {
    let entries = || (0..LEN).map(|key| (key.to_string(), cell(key)));
    let costs = [
        cost(BTreeMap::from_iter(entries()), |map, frame| {
            _ = map.insert(frame.to_string(), Cell::Wall)
        }),
        cost(BTreeMap::from_iter(entries()), |map, frame| {
            _ = map.insert(format!("new {frame}"), Cell::Wall)
        }),
        cost(BTreeSet::from_iter(0..LEN), |set, frame| {
            _ = set.remove(&frame) && set.insert(LEN + frame)
        }),
        cost(HashMap::<_, _>::from_iter(entries()), |map, frame| {
            *map.get_mut(&frame.to_string()).unwrap() = Cell::Wall
        }),
    ];
    // A map that grows is counted with its share of a node.
    assert!(
        costs.iter().all(|bytes| (1..160).contains(bytes)),
        "{costs:?}"
    );
}

#[test]
fn a_still_field_of_any_type_is_not_stored_with_its_neighbour() {
    #[derive(Clone, Serialize, Deserialize)]
    struct OnlySerde(Vec<u8>);
    #[derive(Clone)]
    struct OnlyClone(Vec<u8>);
    #[derive(Clone, Rewind)]
    struct Animator<T: Clone> {
        timer: f32,
        #[rewind(serde)]
        foreign: T,
        names: HashMap<u32, String>,
        #[rewind(keep)]
        comparable: Vec<u8>,
        #[rewind(keep, size = |it| it.0.len())]
        opaque: OnlyClone,
    }
    let animator = Animator {
        timer: 0.0,
        foreign: OnlySerde(vec![0; LEN]),
        names: (0..100).map(|key| (key, key.to_string())).collect(),
        comparable: vec![0; LEN],
        opaque: OnlyClone(vec![0; LEN]),
    };
    assert!(cost(animator, |animator, _| animator.timer += 1.0) <= 12);
}

#[test]
fn a_field_with_no_byte_form_is_cloned_alone() {
    #[derive(Clone, Serialize, Deserialize)]
    struct OnlySerde(u32);
    #[derive(Clone, Rewind)]
    struct Level(Vec<Cell>, OnlySerde);
    assert!(cost(Level(cells(), OnlySerde(0)), |level, _| level.1.0 += 1) < 120);
}

/// The bytes that each frame adds while entities gain and lose a marker.
fn cost_of_moves<T: Component + Rewind + Debug>(value: T, count: usize) -> usize {
    let mut game = game_of::<T>();
    let entities: Vec<_> = game.world.spawn_batch(vec![(value,); count]).collect();
    // With one row there for good, the second table keeps its memory.
    game.set(entities[count - 1], Burning);
    let mut sizes = Vec::new();
    for &entity in &entities[..8] {
        game.set(entity, Burning);
        game.record();
        game.world.remove_one::<Burning>(entity).unwrap();
        game.record();
        let usage = game.timeline.usage();
        sizes.push(bytes_of_value(&game) + usage.entities);
    }
    (sizes[7] - sizes[1]) / 12
}

#[test]
fn a_move_between_archetypes_stores_no_value_again() {
    let costs = [
        cost_of_moves(cells::<Vec<_>>(), 10),
        cost_of_moves([1_u64; 200], 10),
        cost_of_moves([1_u64; 200], 400),
    ];
    assert!(
        costs.iter().all(|bytes| (1..40).contains(bytes)),
        "{costs:?}"
    );
}

#[test]
fn keyframes_share_what_stood_still() {
    let mut game = game_of::<Vec<Cell>>();
    game.world.spawn((cells::<Vec<_>>(),));
    game.world
        .spawn_batch((0..1000).map(|_| (Health(0),)))
        .count();
    game.record();
    let one_copy = bytes_of_value(&game);
    for _ in 0..300 {
        game.world
            .query_mut::<&mut Health>()
            .into_iter()
            .for_each(|health| health.0 += 1);
        game.record();
    }
    // The changes outweigh the world many times, so there are many keyframes. They hold one copy between them.
    assert!(game.timeline.bytes() > 20 * one_copy);
    assert_eq!((bytes_of_value(&game) + one_copy / 2) / one_copy, 2);
}

#[test]
fn moving_fields_pack_inside_lists_too() {
    #[derive(Clone, Rewind)]
    struct Spark(f32, bool);
    let mut game = game_of::<Vec<Spark>>();
    game.timeline = Timeline::new(&game.registry, Capacity::frames(10_000));
    let entity = game
        .world
        .spawn((Vec::from_iter((0..50).map(|x| Spark(x as f32, true))),));
    let mut sizes = Vec::new();
    for _ in 0..2 {
        for _ in 0..1024 {
            game.world
                .get::<&mut Vec<Spark>>(entity)
                .unwrap()
                .iter_mut()
                .for_each(|spark| spark.0 += 0.01);
            game.record();
        }
        sizes.push(bytes_of_value(&game));
    }
    let loose = 50 * 8 * 1024;
    assert!(sizes[1] - sizes[0] < loose / 10, "{sizes:?}");
}

#[test]
fn the_statistics_name_the_types_that_are_not_counted() {
    #[derive(Clone)]
    struct Mesh(Vec<u8>);
    #[derive(Clone, Serialize, Deserialize)]
    struct Path(Vec<u8>);
    #[derive(Clone, Rewind)]
    struct Actor(
        #[rewind(clone)] Mesh,
        Option<Path>,
        Vec<Actor>,
        #[rewind(clone)] std::time::Instant,
    );
    #[derive(Clone, Rewind)]
    struct Prop(#[rewind(clone, size = |mesh| mesh.0.len())] Mesh);
    let registry = Registry::builder()
        .component_with("actor", Rule::<Actor>::unsaved())
        .component_with("prop", Rule::<Prop>::unsaved())
        .resource_with("terrain", Rule::<Mesh>::cloned())
        .component_with("mesh", Rule::cloned_sized(|mesh: &Mesh| mesh.0.len()))
        .component_with("path", Rule::serde_sized(|path: &Path| path.0.len()));
    let usage = Game::with(registry).timeline.usage();
    let named = |name: &str, ty: &str| (name.to_owned(), ty.to_owned());
    let (mesh, path) = (std::any::type_name::<Mesh>(), std::any::type_name::<Path>());
    assert_eq!(
        usage.uncounted,
        [named("actor", mesh), named("terrain", mesh)]
    );
    assert_eq!(usage.estimated, [named("actor", path)]);
}
