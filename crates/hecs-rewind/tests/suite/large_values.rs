//! A large list of plain data inside a component is stored as a difference.

use std::collections::BTreeMap;

use hecs_rewind::Rewind;
use serde::{Deserialize, Serialize};

use crate::common::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
enum Layer {
    Tiles(Vec<u32>),
    Heights(Box<[u16]>),
    Empty,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
struct Map {
    name: String,
    layer: Layer,
    rows: Vec<Vec<u8>>,
    chunks: BTreeMap<u8, (u8, Chunk)>,
}

type Chunk = Option<Box<[Vec<Position>; 1]>>;

fn map(cells: usize) -> Map {
    let chunks = BTreeMap::from([(0, (0, Some(Box::new([vec![at(0.0); cells / 2]]))))]);
    Map {
        name: String::new(),
        layer: Layer::Tiles(vec![1; cells]),
        rows: vec![vec![2; cells]; 4],
        chunks,
    }
}

fn edit(map: &mut Map, kind: u8, number: usize) {
    let row = &mut map.rows[number % 4];
    match (kind, &mut map.layer) {
        (0, Layer::Tiles(cells)) => cells
            .iter_mut()
            .skip(number)
            .take(1)
            .for_each(|cell| *cell += 1),
        (0, Layer::Heights(cells)) => cells
            .iter_mut()
            .skip(number)
            .take(1)
            .for_each(|cell| *cell += 1),
        (1, _) => row
            .iter_mut()
            .skip(number)
            .take(1)
            .for_each(|cell| *cell ^= 0x81),
        (2, _) => map
            .chunks
            .values_mut()
            .flat_map(|it| &mut it.1)
            .for_each(|it| it[0][number % 100].x += 1.0),
        (3, _) => map.name = number.to_string(),
        (4, _) => row.push(number as u8 % 2),
        (5, _) => _ = row.pop(),
        (6, _) => map.layer = Layer::Heights(vec![1; 2 * number].into()),
        (7, _) => map.layer = Layer::Tiles(vec![1; number]),
        (8, _) => map.layer = Layer::Empty,
        (9, _) => row.resize(number, 3),
        _ => {
            _ = map
                .chunks
                .insert(number as u8 % 3, (1, Some(Box::new([vec![at(1.0); 100]]))))
        }
    }
}

#[test]
fn small_edits_to_large_lists_cost_little() {
    for kind in 0..6 {
        let mut game = Game::with(builder().component::<Map>("map"));
        let entity = game.world.spawn((map(20_000),));
        game.record();
        let before = game.timeline.bytes();
        for number in 0..50 {
            edit(
                &mut game.world.get::<&mut Map>(entity).unwrap(),
                kind,
                number,
            );
            game.record();
        }
        assert!(game.timeline.bytes() - before < 50 * 2000, "edit {kind}");
    }
}

#[test]
fn any_edits_to_large_lists_rewind_both_ways() {
    let mut game = Game::with(builder().component::<Map>("map"));
    let (entity, mut random) = (game.world.spawn((map(1000),)), fastrand::Rng::with_seed(1));
    let mut known = Vec::new();
    for _ in 0..500 {
        for _ in 0..random.usize(..3) {
            edit(
                &mut game.world.get::<&mut Map>(entity).unwrap(),
                random.u8(..11),
                random.usize(..1200),
            );
        }
        known.push((game.record(), game.get::<Map>(entity)));
    }
    let jumps: Vec<_> = (0..100).map(|_| &known[random.usize(..500)]).collect();
    for (frame, expected) in known.iter().rev().chain(&known).chain(jumps) {
        game.seek(*frame);
        assert!(game.get::<Map>(entity) == *expected, "frame {frame}");
    }
}

#[test]
fn a_kept_field_beside_a_large_list_comes_back_as_it_was_at_the_last_change() {
    #[derive(Clone, Rewind)]
    struct Tiles {
        cells: Vec<u32>,
        #[rewind(keep)]
        texture: u8,
    }

    let mut game = Game::with(builder().component::<Tiles>("tiles"));
    let entity = game.world.spawn((Tiles {
        cells: vec![0; 1000],
        texture: 1,
    },));
    game.record();
    game.set(
        entity,
        Tiles {
            cells: vec![1; 1000],
            texture: 2,
        },
    );
    let frame = game.record();
    game.world.despawn(entity).unwrap();
    game.seek(frame);
    assert_eq!(game.get::<Tiles>(entity).unwrap().texture, 2);
}
