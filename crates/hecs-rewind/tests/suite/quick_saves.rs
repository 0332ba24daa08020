//! `Rewinder`, in a game whose update runs in every frame.

use std::sync::atomic::Ordering;

use fastrand::Rng;
use hecs::{Entity, World};
use hecs_rewind::quick::{Controls, Outcome, Rewinder};
use hecs_rewind::slots::{Files, Memory, SlotError, Slots, Storage};
use hecs_rewind::{Context, End, Error, Rule};

use crate::common::{Burning, Health, Sprite, builder};
use crate::slots::Watched;

const NOTHING: Controls = Controls {
    rewind: false,
    save: false,
    load: false,
};
const REWIND: Controls = Controls {
    rewind: true,
    ..NOTHING
};
const SAVE: Controls = Controls {
    save: true,
    ..NOTHING
};
const LOAD: Controls = Controls {
    load: true,
    ..NOTHING
};

struct Arena {
    world: World,
    dice: Rng,
    rewinder: Rewinder,
}

impl Arena {
    fn new(storage: impl Storage + Send + 'static) -> Self {
        let registry = builder()
            .resource_with("dice", Rule::via(Rng::get_seed, Rng::with_seed))
            .supply(|entity, _: &Rng| entity.has::<Health>().then_some(Sprite("slime")))
            .build()
            .unwrap();
        Self {
            world: World::new(),
            dice: Rng::with_seed(7),
            rewinder: Rewinder::new(&registry, storage),
        }
    }

    /// One slime is born, all are hurt, and some die.
    fn frame(&mut self, controls: Controls) -> Outcome {
        self.world
            .spawn((Health(self.dice.u32(2..6)), Sprite("slime")));
        let mut dead = Vec::new();
        for (slime, health) in self.world.query_mut::<(Entity, &mut Health)>() {
            health.0 -= 1;
            dead.extend((health.0 == 0).then_some(slime));
        }
        for slime in dead {
            self.world.despawn(slime).unwrap();
        }
        let context = Context::new().with_mut(&mut self.dice);
        self.rewinder
            .end_frame(&mut self.world, &context, controls)
            .unwrap()
    }

    /// The dice and the slimes that can be drawn, after each of so many frames.
    fn play(&mut self, frames: usize, controls: Controls) -> Vec<(u64, Vec<(Entity, u32)>)> {
        let mut states = Vec::new();
        for _ in 0..frames {
            assert_eq!(self.frame(controls).to_string(), "");
            let slimes = self
                .world
                .query_mut::<(Entity, &Health)>()
                .with::<&Sprite>();
            let slimes = slimes.into_iter().map(|(slime, health)| (slime, health.0));
            states.push((self.dice.get_seed(), slimes.collect()));
        }
        states
    }
}

#[test]
fn a_rewind_undoes_its_own_update_and_stands_still_at_the_oldest_frame() {
    let mut arena = Arena::new(Memory::new());
    let played = arena.play(20, NOTHING);
    assert!(arena.play(19, REWIND).iter().eq(played[..19].iter().rev()));
    let changes = arena.frame(REWIND).rewound.unwrap();
    assert_eq!(changes.stopped_at, Some(End::Oldest));
    assert_eq!(arena.play(19, NOTHING), played[1..]);
}

#[test]
fn a_rewind_before_any_frame_records_the_first() {
    let mut arena = Arena::new(Memory::new());
    assert!(arena.frame(REWIND).rewound.is_none());
    assert!(arena.rewinder.timeline.current().is_some());
}

#[test]
fn a_save_made_while_rewinding_plays_on_in_another_game() {
    let storage = Memory::new();
    let mut arena = Arena::new(storage.clone());
    let played = arena.play(20, NOTHING);
    let outcome = arena.frame(Controls {
        save: true,
        ..REWIND
    });
    assert!(matches!(outcome.saved, Some(Ok(()))) && !arena.rewinder.is_busy());

    let mut later = Arena::new(storage);
    assert_eq!(later.play(1, LOAD), played[18..19]);
    assert_eq!(later.play(1, NOTHING), played[19..]);
}

#[test]
fn a_failed_load_does_not_hide_the_rewind_before_it() {
    let mut arena = Arena::new(Memory::new());
    arena.play(3, NOTHING);
    let outcome = arena.frame(Controls {
        load: true,
        ..REWIND
    });
    assert!(outcome.rewound.is_some());
    assert!(matches!(
        outcome.loaded,
        Some(Err(SlotError::NoSuchSlot(_)))
    ));
}

#[test]
fn a_failed_save_stops_the_load_and_costs_no_frame_and_no_earlier_save() {
    let played = Arena::new(Memory::new()).play(3, NOTHING);
    let storage = Watched::default();
    let mut arena = Arena::new(storage.clone());
    arena.play(1, SAVE);

    storage.is_full.store(true, Ordering::Relaxed);
    let outcome = arena.frame(Controls { save: true, ..LOAD });
    assert!(outcome.loaded.is_none());
    assert!(
        outcome
            .to_string()
            .starts_with("could not save: the storage is full")
    );
    assert_eq!(arena.play(1, NOTHING), played[2..]);
    assert_eq!(arena.play(1, REWIND), played[1..2]);
    assert_eq!(arena.play(1, LOAD), played[..1]);
}

#[test]
fn a_damaged_quick_save_gives_the_one_before_and_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let mut arena = Arena::new(Files::new(folder.path()));
    arena.play(2, SAVE);
    let slots = Slots::new(Files::new(folder.path())).list_now().unwrap();
    std::fs::write(folder.path().join(&slots[0].file), "scribble").unwrap();

    let outcome = arena.frame(LOAD);
    assert!(outcome.is_previous && matches!(outcome.loaded, Some(Ok(_))));
    assert!(outcome.to_string().contains("damaged"));
}

#[test]
fn an_entity_that_comes_back_without_its_sprite_is_reported() {
    for controls in [REWIND, LOAD] {
        let mut arena = Arena::new(Memory::new());
        let unsupplied = arena.world.spawn((Sprite("hero"), Burning));
        arena.play(1, SAVE);
        arena.world.despawn(unsupplied).unwrap();
        let message = arena.frame(controls).to_string();
        assert!(
            message.starts_with("1 of the entities came back without"),
            "{message}"
        );
    }
}

#[test]
fn a_resource_that_is_not_lent_is_an_error() {
    let Arena {
        mut world,
        mut rewinder,
        ..
    } = Arena::new(Memory::new());
    let result = rewinder.end_frame(&mut world, &Context::new(), NOTHING);
    assert!(matches!(result, Err(Error::MissingContext { .. })));
}
