//! Dungeon: a roguelike whose whole level is one component.

use hecs::{Entity, World};
use hecs_rewind::{Capacity, Registry, Rewind, Timeline};
use serde::{Deserialize, Serialize};

use crate::allocations::held;
use crate::cases::{Case, timed};

const CELLS: usize = 80 * 43;
const TURNS: usize = 300;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, Rewind)]
enum Tile {
    Wall,
    Floor,
    Water { depth: u8 },
}

#[derive(Clone, PartialEq, Serialize, Deserialize, Rewind)]
struct Level {
    tiles: Vec<Tile>,
    revealed: Vec<bool>,
    occupants: Vec<Vec<Entity>>,
    log: Vec<String>,
}

impl Level {
    fn play_turn(&mut self, turn: usize, monsters: &[Entity], random: &mut fastrand::Rng) {
        for _ in 0..20 {
            let cell = random.usize(..CELLS);
            self.tiles[cell] = match self.tiles[cell] {
                Tile::Wall => Tile::Floor,
                Tile::Floor => Tile::Water {
                    depth: random.u8(1..4),
                },
                Tile::Water { .. } => Tile::Wall,
            };
            self.revealed[cell] ^= true;
            if self.occupants[cell].pop().is_none() {
                self.occupants[cell].push(monsters[random.usize(..monsters.len())]);
            }
        }
        let damage = random.u32(1..20);
        self.log
            .push(format!("Turn {turn}: the goblin hits you for {damage}."));
    }
}

/// `seek` to a random turn, and all the memory that the timeline holds after the last.
pub(crate) fn seek() -> Case {
    let registry = Registry::builder()
        .component::<Level>("level")
        .build()
        .expect("it has one name");
    let (mut world, mut random) = (World::new(), fastrand::Rng::with_seed(6));
    let monsters: Vec<Entity> = (0..30).map(|_| world.spawn(())).collect();
    let level = world.spawn((Level {
        tiles: (0..CELLS)
            .map(|_| [Tile::Wall, Tile::Floor][random.usize(..2)])
            .collect(),
        revealed: vec![false; CELLS],
        occupants: vec![Vec::new(); CELLS],
        log: Vec::new(),
    },));
    let mut timeline = Timeline::new(&registry, Capacity::frames(TURNS + 1));
    let (mut known, mut bytes) = (Vec::new(), 0);
    for turn in 0..=TURNS {
        let before = held();
        let frame = timeline.record(&mut world);
        bytes += held() - before;
        let level = world
            .query_one_mut::<&mut Level>(level)
            .expect("it is alive");
        known.push((frame, level.clone()));
        level.play_turn(turn, &monsters, &mut random);
    }
    Case::new(move || {
        let (frame, expected) = &known[random.usize(..known.len())];
        let (sought, time) = timed(|| timeline.seek(&mut world, *frame).is_ok());
        let is_restored = world
            .get::<&Level>(level)
            .is_ok_and(|level| *level == *expected);
        assert!(sought && is_restored, "frame {frame} was not restored");
        (time, bytes.max(0) as usize)
    })
}
