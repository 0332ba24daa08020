//! `Rewinder`, in a game whose update runs in every frame.

use std::sync::atomic::Ordering;

use fastrand::Rng;
use hecs::{Entity, World};
use hecs_rewind::quick::{Controls, Outcome, Rewinder};
use hecs_rewind::slots::{Files, Memory, SlotError, Slots, Storage};
use hecs_rewind::{Context, End, Error, Rule};

use crate::common::{Health, Sprite, builder};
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
    fn frame(&mut self, controls: Controls) -> Result<Outcome, SlotError> {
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
        self.rewinder.end_frame(&mut self.world, &context, controls)
    }

    /// The dice and the slimes that can be drawn, after each of so many frames.
    fn play(&mut self, frames: usize, controls: Controls) -> Vec<(u64, Vec<(Entity, u32)>)> {
        let mut states = Vec::new();
        for _ in 0..frames {
            self.frame(controls).unwrap();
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
    let changes = arena.frame(REWIND).unwrap().rewound.unwrap();
    assert_eq!(changes.stopped_at, Some(End::Oldest));
    assert_eq!(arena.play(19, NOTHING), played[1..]);
}

#[test]
fn a_rewind_before_any_frame_records_the_first() {
    let mut arena = Arena::new(Memory::new());
    assert!(arena.frame(REWIND).unwrap().rewound.is_none());
    assert!(arena.rewinder.timeline.current().is_some());
}

#[test]
fn a_save_made_while_rewinding_plays_on_in_another_game() {
    let storage = Memory::new();
    let mut arena = Arena::new(storage.clone());
    let played = arena.play(20, NOTHING);
    assert!(
        arena
            .frame(Controls {
                save: true,
                ..REWIND
            })
            .unwrap()
            .has_saved
    );

    let mut later = Arena::new(storage);
    assert_eq!(later.play(1, LOAD), played[18..19]);
    assert_eq!(later.play(1, NOTHING), played[19..]);
}

#[test]
fn a_failed_save_or_load_costs_no_frame_and_no_earlier_save() {
    let played = Arena::new(Memory::new()).play(4, NOTHING);
    let storage = Watched::default();
    let mut arena = Arena::new(storage.clone());
    assert!(matches!(arena.frame(LOAD), Err(SlotError::NoSuchSlot(_))));
    arena.frame(SAVE).unwrap();

    storage.is_full.store(true, Ordering::Relaxed);
    let both = Controls { save: true, ..LOAD };
    assert!(matches!(arena.frame(both), Err(SlotError::Full(_))));
    assert_eq!(arena.play(1, NOTHING), played[3..]);
    assert_eq!(arena.play(1, REWIND), played[2..3]);
    assert_eq!(arena.play(1, LOAD), played[1..2]);
}

#[test]
fn a_damaged_quick_save_gives_the_one_before_and_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let mut arena = Arena::new(Files::new(folder.path()));
    arena.play(2, SAVE);
    assert!(!arena.frame(LOAD).unwrap().is_previous);

    let slots = Slots::new(Files::new(folder.path())).list_now().unwrap();
    std::fs::write(folder.path().join(&slots[0].file), "scribble").unwrap();
    let outcome = arena.frame(LOAD).unwrap();
    assert!(outcome.is_previous && outcome.loaded.is_some());
}

#[test]
fn a_resource_that_is_not_lent_is_named() {
    let Arena {
        mut world,
        mut rewinder,
        ..
    } = Arena::new(Memory::new());
    let error = rewinder
        .end_frame(&mut world, &Context::new(), NOTHING)
        .unwrap_err();
    assert!(matches!(
        error,
        SlotError::Save(Error::MissingContext { .. })
    ));
    assert!(error.to_string().contains("Rng"), "{error}");
}
