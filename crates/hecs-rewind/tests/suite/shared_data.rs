//! Data in an `Arc` that is saved once and shared again.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use hecs::Entity;
use hecs_rewind::assets::SavedOnce;
use hecs_rewind::{Archive, Rewind, Timeless};
use serde::{Deserialize, Serialize};

use crate::common::{Game, builder};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
enum Clip {
    Still,
    Keys(Vec<f32>),
    Blend(#[serde(with = "SavedOnce")] Vec<Arc<Clip>>),
    Aimed(Entity),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
struct Animated {
    #[serde(with = "SavedOnce")]
    clip: Arc<Clip>,
    at: u32,
}

/// [`Animated`] without the attribute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
struct Copied {
    clip: Arc<Clip>,
    at: u32,
}

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Library(#[serde(with = "SavedOnce")] BTreeMap<u8, Option<Arc<Clip>>>);

fn keys(first: f32) -> Arc<Clip> {
    Arc::new(Clip::Keys(
        (0..2_000).map(|key| first + key as f32).collect(),
    ))
}

fn game() -> Game {
    Game::with(
        builder()
            .component::<Animated>("animated")
            .component::<Library>("library"),
    )
}

fn crowd(clips: &[Arc<Clip>], len: u32) -> Game {
    let mut game = game();
    for (at, clip) in (0..len).zip(clips.iter().cycle()) {
        game.world.spawn((Animated {
            clip: clip.clone(),
            at,
        },));
    }
    game
}

fn loaded(mut game: Game, bytes: &[u8]) -> Game {
    game.load(bytes);
    game
}

fn animated(game: &Game) -> Vec<Animated> {
    game.world.query::<&Animated>().iter().cloned().collect()
}

fn copies(game: &Game) -> usize {
    animated(game)
        .iter()
        .map(|it| Arc::as_ptr(&it.clip))
        .collect::<HashSet<_>>()
        .len()
}

#[test]
fn each_clip_is_saved_once_and_shared_again_across_components_and_levels_of_nesting() {
    let (walk, run) = (keys(0.0), keys(0.5));
    let blend = Arc::new(Clip::Blend(vec![walk.clone(), walk.clone()]));
    let mut first = crowd(&[walk.clone(), run, Arc::new(Clip::Still), blend], 100);
    let library = first
        .world
        .spawn((Library([(0, None), (1, Some(walk))].into()),));
    let bytes = first.save();
    // The walk is there for each of the three fields that hold it.
    assert!(bytes.len() < 5 * 8_000, "{}", bytes.len());

    let mut later = loaded(game(), &bytes);
    assert_eq!((animated(&later), copies(&later)), (animated(&first), 4));
    let all = animated(&later);
    let Clip::Blend(parts) = &*all[3].clip else {
        panic!("the fourth is the blend")
    };
    let in_library = later.world.get::<&Library>(library).unwrap().0[&1]
        .clone()
        .unwrap();
    assert!(
        [&parts[0], &parts[1], &in_library]
            .iter()
            .all(|it| Arc::ptr_eq(it, &all[0].clip))
    );
    assert_eq!(later.save(), bytes);
}

#[test]
fn the_attribute_can_be_added_or_removed_and_changes_no_checksum() {
    let mut first = crowd(&[keys(0.0)], 20);
    let shared = first.save();
    let mut without = loaded(
        Game::with(builder().component::<Copied>("animated")),
        &shared,
    );
    assert!(
        without
            .world
            .query_mut::<&Copied>()
            .into_iter()
            .all(|it| it.clip == keys(0.0))
    );
    assert_eq!(without.timeline.checksum(), first.timeline.checksum());

    let copied = without.save();
    assert!(copied.len() > 20 * 8_000);
    assert_eq!(copies(&loaded(game(), &copied)), 1);
}

#[test]
fn it_is_shared_again_within_a_tagged_enum() {
    #[derive(Clone, Serialize, Deserialize, Rewind)]
    #[serde(tag = "kind")]
    enum Tagged {
        Playing {
            #[serde(with = "SavedOnce")]
            clip: Arc<Clip>,
        },
    }

    let (mut game, clip) = (
        Game::with(builder().component::<Tagged>("tagged")),
        keys(0.0),
    );
    (0..5).for_each(|_| _ = game.world.spawn((Tagged::Playing { clip: clip.clone() },)));
    let bytes = game.save();
    game.load(&bytes);
    let copies: HashSet<_> = game
        .world
        .query_mut::<&Tagged>()
        .into_iter()
        .map(|Tagged::Playing { clip }| Arc::as_ptr(clip))
        .collect();
    assert_eq!(copies.len(), 1);
}

#[test]
fn travellers_go_on_sharing_it() {
    use hecs_rewind::campaign::{Campaign, Traveller};

    let (mut game, context, clip) = (game(), hecs_rewind::Context::new(), keys(0.0));
    let (mut run, scene) = (Campaign::new(&game.registry), game.scene.clone());
    let party = |world: &mut hecs::World| {
        (0..3).try_for_each(|at| {
            scene
                .spawn(
                    world,
                    None,
                    "Hero",
                    (
                        Traveller,
                        Animated {
                            clip: clip.clone(),
                            at,
                        },
                    ),
                )
                .map(drop)
        })?;
        Ok(())
    };
    run.enter(&mut game.world, "A", &context, party).unwrap();
    run.travel(&mut game.world, "B", &context, |_| Ok(()))
        .unwrap();
    assert_eq!((animated(&game).len(), copies(&game)), (3, 1));
}

#[test]
fn tools_read_it_and_a_build_without_the_type_carries_it() {
    let mut first = crowd(&[Arc::new(Clip::Keys(vec![1.5]))], 3);
    let mut without = loaded(Game::new(), &first.save());
    let oldest = without.world.iter().map(|it| it.entity()).min().unwrap();
    without.world.despawn(oldest).unwrap();
    let carried = without.save();

    let archive = Archive::open(&carried).unwrap();
    let column = archive
        .columns()
        .find(|it| it.subject().name == "animated")
        .unwrap();
    assert!(column.values().all(|it| {
        it.unwrap()
            .1
            .to_string()
            .starts_with("{clip: Keys([1.5]), at: ")
    }));
    let later = loaded(game(), &carried);
    assert_eq!((animated(&later).len(), copies(&later)), (2, 1));
}

#[test]
fn content_that_refers_to_an_entity_is_linked() {
    let mut first = game();
    let hero = first.spawn(None, "Hero", ());
    let clip = Arc::new(Clip::Aimed(hero));
    (0..2).for_each(|at| {
        _ = first.world.spawn((Animated {
            clip: clip.clone(),
            at,
        },))
    });
    let mut later = game();
    (0..4).for_each(|_| _ = later.world.spawn((Timeless,)));
    later.load(&first.save());
    let moved = later
        .scene
        .find(&later.world, &"/0.Hero".parse().unwrap())
        .unwrap();
    assert!(
        moved != hero
            && animated(&later)
                .iter()
                .all(|it| *it.clip == Clip::Aimed(moved))
    );
}

#[test]
fn a_small_file_cannot_make_a_reader_copy_without_end() {
    #[derive(Clone, Serialize, Deserialize, Rewind)]
    struct Text(#[serde(with = "SavedOnce")] Vec<Arc<str>>);

    /// Reads the text, and holds on to none of it.
    #[derive(Clone, Serialize, Rewind)]
    struct Dropped;

    impl<'de> Deserialize<'de> for Dropped {
        fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
            <&str>::deserialize(from).map(|_| Self)
        }
    }

    let mut first = Game::with(builder().component::<Text>("text").verify_saves(false));
    first
        .world
        .spawn((Text(vec!["x".repeat(1 << 20).into(); 300]),));
    let bytes = first.save();
    assert!(bytes.len() < 2 << 20);
    first.load(&bytes);
    let error = Game::with(builder().component::<Vec<Dropped>>("text"))
        .try_load(&bytes)
        .unwrap_err();
    assert!(error.to_string().contains("more than 256 MiB"), "{error}");
}
