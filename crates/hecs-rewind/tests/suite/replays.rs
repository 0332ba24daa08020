use std::process::Command;

use hecs::{Entity, World};
use hecs_rewind::updates::{Item, Versions};
use hecs_rewind::{
    AlwaysSaved, Archive, BoxError, Capacity, Context, Error, FormatError, Limits, Node, Provider,
    Registry, Replay, Report, Rewind, Rule, Timeless, Timeline,
};
use hecs_rewind_format::container::Container;
use serde::{Deserialize, Serialize};

use crate::common::*;

/// The state of the game's random generator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, Rewind)]
struct Seed(u64);

/// A game with a resource, whose every frame follows from the one before.
pub struct Skirmish {
    pub game: Game,
    seed: Seed,
}

/// All that must be equal in a frame and its replay.
#[derive(Debug, PartialEq)]
pub struct State {
    entities: Vec<String>,
    free: Vec<Entity>,
    seed: Seed,
}

impl Skirmish {
    fn empty() -> Self {
        Self {
            game: Game::with(builder().ignore::<Sprite>().resource::<Seed>("seed")),
            seed: Seed(1),
        }
    }

    pub fn level() -> Self {
        let mut it = Self::empty();
        (0..4).for_each(|_| _ = it.game.instantiate(None, "cart", ()));
        it.game.mark_placed();
        it
    }

    fn step(&mut self) {
        let (game, mut random) = (&mut self.game, fastrand::Rng::with_seed(self.seed.0));
        let root = game.scene.root(&game.world);
        let all: Vec<Entity> = game
            .world
            .query_mut::<Entity>()
            .into_iter()
            .filter(|it| Some(*it) != root)
            .collect();
        let (one, other) = (
            all[random.usize(..all.len())],
            all[random.usize(..all.len())],
        );
        match random.u8(..8) {
            0 => _ = game.world.spawn((at(random.f32()), Target(Some(one)))),
            1 => _ = game.instantiate(None, "goblin", random.u32(..1000)),
            2 => {
                _ = game.spawn(
                    None,
                    "Chest",
                    (Bag(vec!["gold".repeat(random.usize(..9))]),),
                )
            }
            3 | 4 if all.len() > 4 => game.scene.despawn(&mut game.world, &[one]).unwrap(),
            5 => game.set(one, Target(Some(other))),
            6 => game.set(one, Burning),
            _ => _ = game.world.remove_one::<Burning>(one),
        }
        game.world
            .query_mut::<&mut Position>()
            .into_iter()
            .for_each(|position| position.y += random.f32());
        self.seed.0 = random.u64(..);
    }

    fn record(&mut self) -> u64 {
        self.game
            .timeline
            .record_with(&mut self.game.world, &Context::new().with(&self.seed))
            .unwrap();
        self.game.timeline.checksum().unwrap()
    }

    pub fn state(&self) -> State {
        State {
            entities: dump(&self.game.world),
            free: self.game.world.freelist().collect(),
            seed: self.seed,
        }
    }

    /// Each frame's checksum and state.
    fn play(&mut self, frames: usize) -> Vec<(u64, State)> {
        let frames = (0..frames).map(|_| {
            self.step();
            (self.record(), self.state())
        });
        frames.collect()
    }

    pub fn show(&mut self, replay: &mut Replay, frame: usize) -> Result<Report, Error> {
        replay.show(
            &mut self.game.world,
            frame,
            &Context::new().with_mut(&mut self.seed),
        )
    }

    fn seek(&mut self, number: usize) {
        let frame = self.game.timeline.frame(number as u64).unwrap();
        self.game
            .timeline
            .seek_with(
                &mut self.game.world,
                frame,
                &Context::new().with_mut(&mut self.seed),
            )
            .unwrap();
    }
}

pub fn replay_of(game: &Game) -> Vec<u8> {
    game.timeline
        .save_replay(game.timeline.kept().unwrap(), &Context::new())
        .unwrap()
        .to_bytes()
        .unwrap()
}

pub fn open(game: &Game, bytes: &[u8]) -> Result<Replay, Error> {
    Replay::open(&game.registry, &Archive::open(bytes)?)
}

pub fn show(game: &mut Game, replay: &mut Replay, frame: usize) -> Report {
    replay
        .show(&mut game.world, frame, &Context::new())
        .unwrap()
}

pub fn recorded(frames: usize) -> (Vec<(u64, State)>, Vec<u8>) {
    let mut original = Skirmish::level();
    (original.play(frames), replay_of(&original.game))
}

#[test]
fn every_frame_is_shown_exactly_in_any_order_with_a_level_or_without() {
    let (frames, bytes) = recorded(300);
    assert!(
        Container::open(&bytes, &Limits::default())
            .unwrap()
            .section("replay/1")
            .is_some()
    );
    for mut viewer in [Skirmish::level(), Skirmish::empty()] {
        let mut replay = open(&viewer.game, &bytes).unwrap();
        assert_eq!(replay.frames(), 300);
        let mut random = fastrand::Rng::with_seed(1);
        for frame in (0..300)
            .chain((200..300).rev())
            .chain((0..100).map(|_| random.usize(..300)))
        {
            let report = viewer.show(&mut replay, frame).unwrap();
            assert!(
                report.exact && report.lost.is_empty(),
                "frame {frame}: {report}"
            );
            assert_eq!(viewer.state(), frames[frame].1, "frame {frame}");
        }
    }
}

#[test]
fn a_bug_report_can_be_sought_in_and_played_on_from() {
    let (frames, bytes) = recorded(120);
    let mut viewer = Skirmish::level();
    let mut replay = open(&viewer.game, &bytes).unwrap();
    for (frame, (checksum, _)) in frames.iter().enumerate() {
        viewer.show(&mut replay, frame).unwrap();
        assert_eq!(viewer.record(), *checksum, "frame {frame}");
    }
    for frame in [90, 3, 119, 0, 40] {
        viewer.seek(frame);
        assert_eq!(viewer.state(), frames[frame].1, "frame {frame}");
    }
    assert_eq!(viewer.play(79), frames[41..]);
}

#[test]
fn another_process_gets_the_same_checksums() {
    const FILE: &str = "HECS_REWIND_REPLAY";
    if let Some(file) = std::env::var_os(FILE) {
        let mut viewer = Skirmish::level();
        let mut replay = open(&viewer.game, &std::fs::read(file).unwrap()).unwrap();
        for frame in (0..replay.frames()).rev() {
            viewer.show(&mut replay, frame).unwrap();
            println!("\nchecksum {}", viewer.record());
        }
        return;
    }
    let (mut original, folder) = (Skirmish::level(), tempfile::tempdir().unwrap());
    let frames = original.play(80);
    let mut save = original
        .game
        .timeline
        .save_replay(original.game.timeline.kept().unwrap(), &Context::new())
        .unwrap();
    save.compress(|_| true);
    std::fs::write(folder.path().join("report"), save.to_bytes().unwrap()).unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap());
    child
        .args(["replays::another_process", "--nocapture"])
        .env(FILE, folder.path().join("report"));
    let text = String::from_utf8(child.output().unwrap().stdout).unwrap();
    let checksums: Vec<u64> = text
        .lines()
        .filter_map(|line| line.strip_prefix("checksum ")?.parse().ok())
        .collect();
    assert_eq!(
        checksums,
        frames.iter().rev().map(|frame| frame.0).collect::<Vec<_>>(),
        "{text}"
    );
}

#[test]
fn saving_a_stretch_changes_nothing_and_the_file_loads_as_its_last_frame() {
    let mut original = Skirmish::level();
    let frames = original.play(40);
    original.seek(15);
    let timeline = &original.game.timeline;
    let (before, stretch) = (
        timeline.current(),
        timeline.frame(10).unwrap()..=timeline.frame(29).unwrap(),
    );
    let bytes = timeline
        .save_replay(stretch, &Context::new())
        .unwrap()
        .to_bytes()
        .unwrap();
    assert_eq!(
        (timeline.current(), timeline.checksum()),
        (before, Some(frames[15].0))
    );
    original.seek(39);
    assert_eq!(original.state(), frames[39].1);

    let mut viewer = Skirmish::level();
    let mut replay = open(&viewer.game, &bytes).unwrap();
    viewer.show(&mut replay, 0).unwrap();
    assert_eq!((replay.frames(), &viewer.state()), (20, &frames[10].1));

    let Skirmish { game, seed } = &mut viewer;
    let archive = Archive::open(&bytes).unwrap();
    let report = game
        .timeline
        .load_with(&mut game.world, &archive, &Context::new().with_mut(seed))
        .unwrap();
    let later = game.timeline.save().unwrap().to_bytes().unwrap();
    assert!(report.unknown.is_empty());
    assert!(matches!(
        open(game, &later),
        Err(Error::Format(FormatError::NoReplay))
    ));
    assert_eq!(viewer.state(), frames[29].1);
}

#[test]
fn frames_that_are_not_kept_or_not_in_the_replay_are_refused() {
    let mut game = Game::new();
    game.timeline = Timeline::new(&game.registry, Capacity::frames(3));
    let frames = [(); 5].map(|()| game.record());
    let error = |game: &Game, first, last| {
        game.timeline
            .save_replay(first..=last, &Context::new())
            .unwrap_err()
    };
    assert!(
        matches!(error(&game, frames[1], frames[4]), Error::FrameNotKept { frame, .. } if frame == frames[1])
    );
    assert!(
        error(&game, frames[4], frames[3])
            .to_string()
            .contains("its first frame, 4, is after its last, 3")
    );
    game.seek(frames[3]);
    game.record();
    assert!(
        error(&game, frames[2], frames[4])
            .to_string()
            .contains("dropped future")
    );

    let mut replay = open(&game, &replay_of(&game)).unwrap();
    let message = replay
        .show(&mut game.world, 3, &Context::new())
        .unwrap_err()
        .to_string();
    assert_eq!(
        message,
        "the replay has no frame 3: it has 3, numbered from 0"
    );
    game.timeline.reset();
    assert!(matches!(
        error(&game, frames[3], frames[3]),
        Error::NothingRecorded
    ));
}

#[test]
fn an_object_keeps_its_sprite_from_frame_to_frame_and_no_other_inherits_it() {
    let mut original = Game::new();
    let (arrow, chest) = (
        original.world.spawn((at(0.0),)),
        original.spawn(None, "Chest", (Health(1),)),
    );
    original.record();
    original.set(arrow, at(1.0));
    original.record();
    original.world.despawn(arrow).unwrap();
    let bolt = original.world.spawn((at(2.0),));
    original.record();
    original.timeline.clear_world(&mut original.world);
    let strangers = [(); 3].map(|()| original.world.spawn((at(3.0),)));
    original.record();
    assert!(bolt.id() == arrow.id() && strangers.contains(&chest));

    let mut viewer = Game::new();
    let mut replay = open(&viewer, &replay_of(&original)).unwrap();
    assert_eq!(viewer.world.spawn((Sprite("menu"),)), arrow);
    show(&mut viewer, &mut replay, 0);
    assert_eq!(viewer.count::<Sprite>(), 0);
    viewer.set(arrow, Sprite("arrow"));
    viewer.set(chest, Sprite("chest"));
    let report = show(&mut viewer, &mut replay, 1);
    assert_eq!(
        (
            report.matched.len(),
            report.respawned.len(),
            report.removed.len()
        ),
        (2, 0, 0)
    );
    assert_eq!(
        (viewer.get(arrow), viewer.get(arrow)),
        (Some(Sprite("arrow")), Some(at(1.0)))
    );
    show(&mut viewer, &mut replay, 2);
    assert_eq!(
        (viewer.get::<Sprite>(bolt), viewer.get(chest)),
        (None, Some(Sprite("chest")))
    );
    show(&mut viewer, &mut replay, 3);
    assert_eq!(
        (viewer.count::<Sprite>(), viewer.get(chest)),
        (0, Some(at(3.0)))
    );
}

#[test]
fn a_viewers_camera_stays_and_references_follow_the_object_that_made_way() {
    let mut original = Game::new();
    let prey = original.world.spawn((Health(1),));
    for x in 0..3 {
        original.world.spawn((at(x as f32), Target(Some(prey))));
        original.record();
    }
    let mut viewer = Game::new();
    let camera = viewer.world.spawn((Timeless, Sprite("camera")));
    let mut replay = open(&viewer, &replay_of(&original)).unwrap();
    let report = show(&mut viewer, &mut replay, 0);
    let [(saved, moved)] = report.moved[..] else {
        panic!("{report}")
    };
    assert!(saved == prey && !report.exact);
    viewer.set(moved, Sprite("prey"));
    for frame in [1, 2, 0] {
        show(&mut viewer, &mut replay, frame);
        let targets: Vec<Target> = viewer
            .world
            .query_mut::<&Target>()
            .into_iter()
            .copied()
            .collect();
        assert_eq!(targets, vec![Target(Some(moved)); frame + 1]);
        assert_eq!(
            (viewer.get(moved), viewer.get(camera)),
            (Some(Sprite("prey")), Some(Sprite("camera")))
        );
    }
}

#[test]
fn what_has_no_history_is_shown_with_its_last_value_where_it_fits() {
    let rules = || builder().component_with("visits", Rule::<u8>::new().without_rewind());
    let mut original = Game::with(rules());
    let [doomed, piece, door] =
        [1, 2, 3].map(|health| original.world.spawn((Health(health), 0_u8)));
    original.world.spawn((Timeless, Health(4)));
    original.record();
    original.world.despawn(doomed).unwrap();
    let trophy = original.world.spawn((Timeless, AlwaysSaved, Health(5)));
    original
        .world
        .insert(piece, (Timeless, AlwaysSaved, Health(6)))
        .unwrap();
    original.set(door, 7_u8);
    original.record();
    assert_eq!(trophy.id(), doomed.id());

    let mut viewer = Game::with(rules());
    let mut replay = open(&viewer, &replay_of(&original)).unwrap();
    for (frame, expected, timeless) in [(0, [1, 2, 3], 0), (1, [3, 5, 6], 2), (0, [1, 2, 3], 0)] {
        show(&mut viewer, &mut replay, frame);
        let mut healths: Vec<u32> = viewer
            .world
            .query_mut::<&Health>()
            .into_iter()
            .map(|it| it.0)
            .collect();
        healths.sort_unstable();
        assert_eq!(
            (&healths[..], viewer.count::<Timeless>(), viewer.get(door)),
            (&expected[..], timeless, Some(7_u8))
        );
    }
}

#[test]
fn state_that_rewinds_but_is_not_saved_changes_the_checksum() {
    let rules = || builder().component_with("cache", Rule::<u8>::unsaved());
    let (mut original, mut viewer) = (Game::with(rules()), Game::with(rules()));
    let hero = original.world.spawn((Health(1), 1_u8));
    original.record();
    let mut replay = open(&viewer, &replay_of(&original)).unwrap();
    assert_eq!(
        show(&mut viewer, &mut replay, 0).lost[0].components,
        ["cache"]
    );
    viewer.record();
    assert_eq!(viewer.get(hero), Some(Health(1)));
    assert_ne!(viewer.timeline.checksum(), original.timeline.checksum());
}

#[test]
fn a_reference_to_a_timeless_entity_is_dead_and_keeps_its_handle_unless_the_viewer_uses_that() {
    let mut original = Game::new();
    let camera = original.world.spawn((Timeless,));
    let hero = original.world.spawn((Target(Some(camera)),));
    original.record();
    for has_camera in [false, true] {
        let mut viewer = Game::new();
        viewer
            .world
            .spawn_batch(has_camera.then_some((Timeless,)))
            .for_each(drop);
        let mut replay = open(&viewer, &replay_of(&original)).unwrap();
        assert_eq!(show(&mut viewer, &mut replay, 0).unresolved.len(), 1);
        viewer.record();
        assert!(
            !viewer
                .world
                .contains(viewer.get::<Target>(hero).unwrap().0.unwrap())
        );
        assert_eq!(
            viewer.timeline.checksum() == original.timeline.checksum(),
            !has_camera
        );
    }
}

#[test]
fn providers_are_in_the_save_and_left_alone_by_playback() {
    struct Volume(u8);

    impl Provider for Volume {
        type Data = u8;

        fn save(&self) -> Result<u8, BoxError> {
            Ok(self.0)
        }

        fn load(&mut self, data: u8) {
            self.0 = data;
        }
    }

    let mut game = Game::with(builder().provider::<Volume>("volume"));
    let frame = game.record();
    let save = game
        .timeline
        .save_replay(frame..=frame, &Context::new().with(&Volume(3)))
        .unwrap();
    let (bytes, mut volume) = (save.to_bytes().unwrap(), Volume(9));
    let mut replay = open(&game, &bytes).unwrap();
    assert!(show(&mut game, &mut replay, 0).missing.is_empty());
    replay
        .show(&mut game.world, 0, &Context::new().with_mut(&mut volume))
        .unwrap();
    assert_eq!(volume.0, 9);
    game.registry
        .load_providers(
            &Archive::open(&bytes).unwrap(),
            &Context::new().with_mut(&mut volume),
        )
        .unwrap();
    assert_eq!(volume.0, 3);
}

#[test]
fn a_later_build_plays_it_with_migrations_and_new_components() {
    let mut original = Game::new();
    let goblin = original.instantiate(None, "goblin", 9_u32);
    for health in [9, 8, 7] {
        original.set(goblin, Health(health));
        original.record();
    }
    let later = Registry::builder()
        .component::<f32>("life")
        .component::<Burning>("new in this build")
        .rename(Item::Component("health"), "life")
        .versions(
            Item::Component("life"),
            Versions::<Health>::first().then(|old| old.0 as f32 / 10.0),
        )
        .prefab("goblin", |_: &u32, _| Ok(Node::new("Goblin", (Burning,))));
    let mut viewer = Game::with(later);
    let mut replay = open(&viewer, &replay_of(&original)).unwrap();
    for (frame, life) in [0.9_f32, 0.8, 0.7].into_iter().enumerate() {
        assert_eq!(show(&mut viewer, &mut replay, frame).migrated.len(), 1);
        assert_eq!(
            (viewer.get(goblin), viewer.get(goblin)),
            (Some(life), Some(Burning))
        );
    }
}

#[test]
fn still_objects_cost_the_viewers_timeline_nothing() {
    let mut original = Game::new();
    for round in 0..100 {
        original.instantiate(None, "cart", ());
        if round == 50 {
            original.mark_placed();
        }
    }
    (0..50).for_each(|_| _ = original.record());
    let mut viewer = Game::new();
    let mut replay = open(&viewer, &replay_of(&original)).unwrap();
    let sizes = (0..50).map(|frame| {
        show(&mut viewer, &mut replay, frame);
        viewer.record();
        viewer.timeline.bytes()
    });
    let sizes: Vec<usize> = sizes.collect();
    assert!(sizes[49] < sizes[1] + 48 * 300, "{sizes:?}");
}

/// The sizes of a replay of 600 frames, plain and compressed, and of one save. 50 of 1,000 entities move.
fn sizes(has_churn: bool) -> [usize; 3] {
    let mut game = Game::with(
        builder()
            .component::<[f32; 10]>("transform")
            .component::<[f32; 3]>("velocity"),
    );
    let mut random = fastrand::Rng::with_seed(1);
    let spawn = |world: &mut World, random: &mut fastrand::Rng| {
        let transform = [(); 10].map(|()| random.f32() * 100.0);
        world.spawn((
            transform,
            [(); 3].map(|()| random.f32() * 10.0 - 5.0),
            Health(random.u32(..100)),
        ))
    };
    let mut all: Vec<Entity> = (0..1000)
        .map(|_| spawn(&mut game.world, &mut random))
        .collect();
    all.iter()
        .step_by(10)
        .for_each(|&entity| game.set(entity, Bag(vec!["rope".into(), "lamp".into()])));
    for _ in 0..600 {
        for &entity in all.iter().skip(1).step_by(20) {
            let (transform, velocity) = game
                .world
                .query_one_mut::<(&mut [f32; 10], &[f32; 3])>(entity)
                .unwrap();
            (0..3).for_each(|axis| transform[axis] += velocity[axis] / 60.0);
        }
        if has_churn {
            let at = random.usize(..1000);
            game.world.despawn(all[at]).unwrap();
            all[at] = spawn(&mut game.world, &mut random);
        }
        game.record();
    }
    let mut save = game
        .timeline
        .save_replay(game.timeline.kept().unwrap(), &Context::new())
        .unwrap();
    let plain = save.to_bytes().unwrap();
    save.compress(|_| true);
    [
        plain.len(),
        save.to_bytes().unwrap().len(),
        game.timeline.save().unwrap().to_bytes().unwrap().len(),
    ]
}

#[test]
fn the_file_is_far_smaller_than_a_save_for_each_frame() {
    for (has_churn, least_ratio) in [(false, 55), (true, 45)] {
        let [plain, compressed, save] = sizes(has_churn);
        println!("churn {has_churn}: {plain} bytes, {compressed} compressed, {save} for one save");
        assert!(plain * least_ratio < 600 * save && compressed < plain);
    }
}
