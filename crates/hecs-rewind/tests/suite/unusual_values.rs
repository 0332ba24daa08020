//! Values that are more than their fields: they have kept fields, or their own `Clone`, `Drop` or hasher.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use hecs_rewind::Rewind;

use crate::change_sizes::{cost, game_of};
use crate::common::*;

#[test]
fn equal_elements_keep_their_own_kept_fields() {
    #[derive(Clone, Debug)]
    struct Texture(u8);
    #[derive(Clone, Debug, Rewind)]
    struct Layer(bool, #[rewind(keep)] Texture);
    type Layers = Vec<Vec<Layer>>;
    let textures = |game: &Game, entity| {
        Vec::from_iter(
            game.get::<Layers>(entity)
                .unwrap()
                .iter()
                .map(|it| it[0].1.0),
        )
    };
    let mut game = game_of::<Layers>();
    let entity = game.world.spawn((Layers::from_iter(
        (0..3).map(|it| vec![Layer(true, Texture(it))]),
    ),));
    let before = game.record();
    game.world.get::<&mut Layers>(entity).unwrap().remove(0);
    let after = game.record();
    game.seek(before);
    assert_eq!(textures(&game, entity), [0, 1, 2]);
    game.seek(after);
    assert_eq!(textures(&game, entity), [1, 2]);
}

#[test]
fn a_type_that_counts_its_copies_is_only_ever_cloned() {
    static USERS: [AtomicIsize; 2] = [const { AtomicIsize::new(0) }; 2];
    #[derive(Rewind)]
    struct Handle(usize);
    impl Handle {
        fn to(slot: usize) -> Self {
            USERS[slot].fetch_add(1, Relaxed);
            Self(slot)
        }
    }
    impl Clone for Handle {
        fn clone(&self) -> Self {
            Self::to(self.0)
        }
    }
    impl Drop for Handle {
        fn drop(&mut self) {
            USERS[self.0].fetch_sub(1, Relaxed);
        }
    }
    let mut game = game_of::<Handle>();
    let entity = game.world.spawn((Handle::to(0),));
    let first = game.record();
    game.set(entity, Handle::to(1));
    game.record();
    game.world.despawn(entity).unwrap();
    game.record();
    assert!(
        USERS.iter().all(|users| users.load(Relaxed) > 0),
        "the history holds both"
    );
    game.seek(first);
    drop(game);
    assert_eq!(USERS.each_ref().map(|users| users.load(Relaxed)), [0, 0]);
}

#[test]
fn kept_fields_of_still_elements_stay_fresh_and_cost_nothing() {
    #[derive(Clone)]
    struct Texture(u8);
    #[derive(Clone, Rewind)]
    struct Layer(#[rewind(keep)] Texture);
    #[derive(Clone, Rewind)]
    struct Animation(u32, Vec<Layer>, BTreeMap<u8, Layer>);
    let animation = |timer, texture| {
        let layers = vec![Layer(Texture(texture)); 100];
        Animation(timer, layers.clone(), (0..).zip(layers).collect())
    };
    assert!(cost(animation(0, 0), |animation, _| animation.0 += 1) <= 12);

    let mut game = game_of::<Animation>();
    let entity = game.world.spawn(());
    let frames = [(0, 0), (1, 7), (2, 7)].map(|(timer, texture)| {
        game.set(entity, animation(timer, texture));
        game.record()
    });
    game.seek(frames[1]);
    let Animation(timer, list, map) = game.get(entity).unwrap();
    assert_eq!((timer, list[0].0.0, map[&0].0.0), (1, 7, 7));
}

#[test]
fn a_clone_that_leaves_out_a_cache_does_not_upset_the_history() {
    #[derive(Debug, Rewind)]
    struct Route {
        goal: u32,
        cache: Vec<u32>,
    }
    impl Clone for Route {
        fn clone(&self) -> Self {
            Self {
                goal: self.goal,
                cache: Vec::new(),
            }
        }
    }
    type Routes = (
        Route,
        Option<Route>,
        Vec<Route>,
        BTreeMap<u32, Route>,
        HashMap<u32, Route>,
    );
    let route = |goal: u32| Route {
        goal,
        cache: (goal..goal + goal % 4).collect(),
    };
    let mut game = game_of::<Routes>();
    let mut known = Vec::new();
    let mut entity = game.world.spawn(());
    for goal in 0..300 {
        if goal % 40 == 39 {
            game.world.despawn(entity).unwrap();
            entity = game.world.spawn(());
        }
        let key = goal / 3;
        let list = (0..goal % 3).map(|_| route(goal)).collect();
        let mut hashed = game
            .world
            .remove_one::<Routes>(entity)
            .map(|old| old.4)
            .unwrap_or_default();
        hashed.retain(|old, _| *old == key);
        hashed.insert(key, route(goal));
        game.set::<Routes>(
            entity,
            (
                route(goal),
                (goal % 5 > 0).then(|| route(goal)),
                list,
                [(key, route(goal))].into(),
                hashed,
            ),
        );
        known.push((game.record(), entity, goal));
    }
    // The history is many times the world's size, so these start from keyframes too.
    for at in (0..300)
        .rev()
        .chain(0..300)
        .chain((0..300).map(|at| at * 77 % 300))
    {
        let (frame, entity, goal) = known[at];
        game.seek(frame);
        let routes = game.world.get::<&Routes>(entity).unwrap();
        assert_eq!(
            (
                routes.0.goal,
                routes.3[&(goal / 3)].goal,
                routes.4[&(goal / 3)].goal
            ),
            (goal, goal, goal)
        );
        // A value reaches the world through the game's own clone, or else whole.
        assert!(
            routes.0.cache.is_empty() || routes.0.cache == route(goal).cache,
            "{:?}",
            routes.0
        );
    }
}

#[test]
fn a_hasher_is_given_nothing_but_keys() {
    #[derive(Default)]
    struct IdHasher(u64);
    impl Hasher for IdHasher {
        fn write(&mut self, _: &[u8]) {
            unreachable!("it only takes ids");
        }

        fn write_u16(&mut self, id: u16) {
            self.0 = id.into();
        }

        fn finish(&self) -> u64 {
            self.0
        }
    }
    type ById = HashMap<u16, u32, BuildHasherDefault<IdHasher>>;
    let maps = (ById::default(), ById::from_iter([(1, 0)]));
    assert!(cost(maps, |maps, _| *maps.1.get_mut(&1).unwrap() += 1) < 60);
}
