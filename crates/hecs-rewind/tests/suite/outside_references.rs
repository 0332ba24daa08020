//! A reference that does not rewind is dead while its target is gone, lives when that returns, and never means another.

use hecs::Entity;
use hecs_rewind::{Archive, Context, Frame, Rewind, Rule, Timeless};
use serde::{Deserialize, Serialize};

use crate::common::{Bag, Burning, Game, Health, Target, builder};

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Order(Entity);

/// A game with a timeless camera, and a hero whose orders do not rewind.
struct Watched {
    game: Game,
    camera: Entity,
    hero: Entity,
}

impl Watched {
    fn new() -> Self {
        let mut game =
            Game::with(builder().component_with("order", Rule::<Order>::new().without_rewind()));
        let camera = game.world.spawn((Timeless, Target(None)));
        let hero = game.spawn(None, "Hero", ());
        game.scene.mark_placed(&mut game.world, "level");
        Self { game, camera, hero }
    }

    fn follow(&mut self, target: Entity) {
        self.game.world.get::<&mut Target>(self.camera).unwrap().0 = Some(target);
    }

    /// The health of the camera's target, if that is alive.
    fn followed(&self) -> Option<u32> {
        let target = self.game.world.get::<&Target>(self.camera).unwrap().0?;
        self.game.world.contains(target).then(|| {
            self.game
                .world
                .get::<&Health>(target)
                .map_or(u32::MAX, |it| it.0)
        })
    }

    fn summon(&mut self, name: &str, health: u32) -> Entity {
        self.game.spawn(None, name, (Health(health),))
    }
}

#[test]
fn a_seek_to_before_a_birth_and_back() {
    let mut it = Watched::new();
    let start = it.game.record();
    let wolf = it.summon("Wolf", 1);
    it.follow(wolf);
    it.game.world.insert_one(it.hero, Order(wolf)).unwrap();
    it.game
        .scene
        .set_parent(&mut it.game.world, it.camera, Some(wolf))
        .unwrap();
    let summoned = it.game.record();
    let links = |it: &Watched| {
        let (world, order) = (
            &it.game.world,
            it.game.world.get::<&Order>(it.hero).unwrap().0,
        );
        (
            it.followed(),
            world.contains(order),
            it.game.scene.parent(world, it.camera),
        )
    };
    for _ in 0..2 {
        assert_eq!(it.game.seek(start).orphaned, [it.camera]);
        assert_eq!(links(&it), (None, false, None));
        it.game.seek(summoned);
        assert_eq!(links(&it), (Some(1), true, Some(wolf)));
        assert_eq!(it.game.scene.children(&it.game.world, wolf), [it.camera]);
    }
    it.game.seek(start);
    assert_eq!(it.summon("Wolf", 2), wolf);
    let again = it.game.record();
    for frame in [again, start, again] {
        it.game.seek(frame);
        assert_eq!(links(&it), (None, false, None));
    }
}

/// Against a model in which each entity has a number that no other ever gets.
#[test]
fn random_play_never_gives_a_stranger_or_keeps_a_returned_target_dead() {
    for seed in 0..150 {
        let (mut dice, mut it) = (fastrand::Rng::with_seed(seed), Watched::new());
        let (mut frames, mut saves): (Vec<Frame>, Vec<Vec<u8>>) =
            (vec![it.game.record()], Vec::new());
        let (mut wanted, uses_loads) = (None, seed % 2 == 0);
        for serial in 0..60 {
            let live: Vec<(Entity, u32)> = it
                .game
                .world
                .query_mut::<(Entity, &Health)>()
                .into_iter()
                .map(|(e, it)| (e, it.0))
                .collect();
            match (dice.u8(..10), dice.choice(live)) {
                (0..3, _) if uses_loads => _ = it.summon(&format!("Wolf {serial}"), serial),
                (0..3, _) => _ = it.game.world.spawn((Health(serial),)),
                (3, Some((entity, _))) => it.game.world.despawn(entity).unwrap(),
                (4, Some((entity, serial))) => {
                    it.follow(entity);
                    wanted = Some(serial);
                    // Who a target is can be noted only while it lives.
                    frames.extend(uses_loads.then(|| it.game.record()));
                }
                (5 | 6, _) => {
                    frames.retain(|&frame| it.game.timeline.frame(frame.number()) == Some(frame));
                    it.game.seek(*dice.choice(&frames).unwrap());
                }
                (7, _) if uses_loads && dice.bool() && !saves.is_empty() => {
                    it.game.load(dice.choice(&saves).unwrap());
                    frames.extend(it.game.timeline.current());
                }
                (7, _) => {
                    saves.push(it.game.save());
                    frames.extend(it.game.timeline.current());
                }
                _ => frames.push(it.game.record()),
            }
            let is_alive = |serial: &u32| {
                it.game
                    .world
                    .query::<&Health>()
                    .iter()
                    .any(|it| it.0 == *serial)
            };
            assert_eq!(
                it.followed(),
                wanted.filter(is_alive),
                "seed {seed}, step {serial}"
            );
        }
    }
}

#[test]
fn a_seek_across_a_clear_gives_no_handle_to_another() {
    let mut game = Game::new();
    let old = game.world.spawn((Health(1),));
    let before = game.record();
    game.timeline.clear_world(&mut game.world);
    let new = game.world.spawn((Health(2),));
    let camera = game.world.spawn((Timeless, Target(Some(new))));
    let after = game.record();
    assert_eq!(old, new);
    for (frame, is_alive) in [(before, false), (after, true)] {
        assert_eq!(game.seek(frame).moved, []);
        assert_eq!(
            game.world
                .contains(game.world.get::<&Target>(camera).unwrap().0.unwrap()),
            is_alive
        );
    }
}

#[test]
fn a_load_from_another_game_follows_paths_and_not_handles() {
    let mut other = Watched::new();
    let healer = other.summon("Healer", 7);
    let without_wolf = other.game.save();
    other.summon("Wolf", 8);
    let with_wolf = other.game.save();

    let mut it = Watched::new();
    let wolf = it.summon("Wolf", 1);
    assert_eq!(wolf, healer);
    it.follow(wolf);
    it.game
        .scene
        .set_parent(&mut it.game.world, it.camera, Some(wolf))
        .unwrap();
    it.game.record();
    it.game.world.despawn(wolf).unwrap();
    for (bytes, followed) in [
        (&without_wolf, None),
        (&with_wolf, Some(8)),
        (&without_wolf, None),
        (&with_wolf, Some(8)),
    ] {
        it.game.load(bytes);
        assert_eq!(it.followed(), followed);
        let parent = it.game.scene.parent(&it.game.world, it.camera);
        assert_eq!(
            parent.map(|parent| it.game.world.get::<&Health>(parent).unwrap().0),
            followed
        );
    }
}

#[test]
fn a_game_with_no_timeline_gets_its_dead_target_back() {
    let mut it = Watched::new();
    let wolf = it.summon("Wolf", 1);
    it.follow(wolf);
    let bytes = it
        .game
        .registry
        .save(&mut it.game.world)
        .unwrap()
        .to_bytes()
        .unwrap();
    it.game.world.despawn(wolf).unwrap();
    it.game
        .registry
        .load(&mut it.game.world, &Archive::open(&bytes).unwrap())
        .unwrap();
    assert_eq!(it.followed(), Some(1));
}

#[test]
fn an_unnamed_target_goes_by_its_handle_if_it_is_alike_and_the_report_says_so() {
    let mut first = Watched::new();
    let saved = first.game.world.spawn((Health(7), Burning));
    let bytes = first.game.save();
    first.follow(saved);
    first
        .game
        .world
        .exchange::<(Burning,), _>(saved, (Bag(vec![]), crate::common::at(1.0)))
        .unwrap();
    assert_eq!(
        (first.game.load(&bytes).assumed, first.followed()),
        (vec![saved], Some(7))
    );

    let mut it = Watched::new();
    let unlike = it.game.world.spawn((Bag(vec![]),));
    it.follow(unlike);
    assert_eq!(
        (unlike, it.game.load(&bytes).assumed, it.followed()),
        (saved, vec![], None)
    );
}

#[test]
fn a_parent_that_the_game_has_replaced_does_not_come_back() {
    let mut it = Watched::new();
    let start = it.game.record();
    let wolf = it.summon("Wolf", 1);
    it.game
        .scene
        .set_parent(&mut it.game.world, it.camera, Some(wolf))
        .unwrap();
    let summoned = it.game.record();
    it.game.seek(start);
    it.game
        .scene
        .set_parent(&mut it.game.world, it.camera, None)
        .unwrap();
    it.game.seek(summoned);
    assert_eq!(it.game.scene.parent(&it.game.world, it.camera), None);
}

#[test]
fn a_resource_is_redirected_if_it_is_lent_mutably_and_is_reported_if_not() {
    for is_lent in [true, false] {
        let mut game = Game::with(
            builder().resource_with("selection", Rule::<Target>::new().without_rewind()),
        );
        let mut selection = Target(None);
        let start = game
            .timeline
            .record_with(&mut game.world, &Context::new().with(&selection))
            .unwrap();
        selection.0 = Some(game.world.spawn((Health(1),)));
        game.timeline
            .record_with(&mut game.world, &Context::new().with(&selection))
            .unwrap();
        let context = if is_lent {
            Context::new().with_mut(&mut selection)
        } else {
            Context::new()
        };
        let stale = game
            .timeline
            .seek_with(&mut game.world, start, &context)
            .unwrap()
            .stale;
        assert_eq!(stale.iter().any(|it| it.name == "selection"), !is_lent);
        assert_eq!(selection.0 == Some(game.world.spawn(())), !is_lent);
    }
}
