use std::sync::LazyLock;

use hecs::Entity;
use hecs_rewind::{Archive, Error, Frame, Playback, Replay, Save, Timeless};

use super::fuse::{at_every_call, turn};
use super::game::{Game, Handle, Link, Note, OLD_REGISTRY, REGISTRY, State, context};

/// From an older build, and unlike any frame of [`Played`].
pub static SAVE: LazyLock<(Vec<u8>, State)> = LazyLock::new(|| {
    let mut game = Game::new(&OLD_REGISTRY);
    game.play(9);
    game.die();
    (
        OLD_REGISTRY
            .save_with(&mut game.world, context!(game))
            .unwrap()
            .to_bytes()
            .unwrap(),
        game.state(),
    )
});

/// A game with a full history, and a copy of each frame.
struct Played {
    game: Game,
    frames: Vec<(Frame, State, Vec<Entity>, u64)>,
}

impl Played {
    fn new() -> Self {
        let mut played = Self {
            game: Game::new(&REGISTRY),
            frames: Vec::new(),
        };
        for step in 1..=4 {
            played.game.play(step);
            played.record().unwrap();
        }
        played
    }

    fn at(frame: usize) -> Self {
        let mut played = Self::new();
        played.seek(frame);
        played
    }

    fn record(&mut self) -> Result<(), Error> {
        let frame = self.game.record()?;
        self.frames.push((
            frame,
            self.game.state(),
            self.game.handles(),
            self.game.timeline.checksum().unwrap(),
        ));
        Ok(())
    }

    fn seek(&mut self, frame: usize) {
        self.game.seek(self.frames[frame].0).unwrap();
    }

    /// Gives how many frames could be sought.
    fn check_frames(&mut self) -> usize {
        let sought = self
            .frames
            .iter()
            .filter(
                |(frame, state, handles, checksum)| match self.game.seek(*frame) {
                    Ok(_) => {
                        assert_eq!((&self.game.state(), &self.game.handles()), (state, handles));
                        assert_eq!(self.game.timeline.checksum(), Some(*checksum));
                        self.game.assert_sound_world();
                        true
                    }
                    Err(
                        Error::NothingRecorded | Error::FrameNotKept { .. } | Error::Interrupted,
                    ) => false,
                    Err(error) => panic!("{error}"),
                },
            );
        sought.count()
    }
}

fn state_in(save: Save) -> State {
    let mut game = Game::new(&REGISTRY);
    game.load(&save.to_bytes().unwrap());
    game.state()
}

/// Each panic is followed by one of these, so that none can hide what another would meet.
#[derive(PartialEq)]
enum Next {
    Record,
    Seek,
    Load,
}

/// `keeps_history` lists the sites at which a panic must cost no frame.
fn survives(
    sites: &str,
    keeps_history: &str,
    fresh: impl Fn() -> Played,
    operation: impl Fn(&mut Played),
) {
    let _turn = turn();
    let mut played = fresh();
    let before = played.game.state();
    operation(&mut played);
    let whole = [before, played.game.state()];
    at_every_call(sites, fresh, operation, |mut played, length, site| {
        let keeps_history = keeps_history.split(' ').any(|it| it == site);
        let next = [Next::Record, Next::Seek, Next::Load]
            .into_iter()
            .nth(length % 3)
            .unwrap();
        let game = &mut played.game;
        game.assert_sound_world();
        match REGISTRY.save_with(&mut game.world, context!(game)) {
            Ok(_) => assert!(whole.contains(&game.state()), "{:#?}", game.state()),
            Err(error) => assert!(matches!(error, Error::Interrupted), "{error}"),
        }
        if next == Next::Load {
            // The provider is asked as it is now, and the rest comes from the frame.
            let frame = played
                .frames
                .iter()
                .find(|it| Some(it.0) == game.timeline.current());
            match game.timeline.save_with(context!(game)) {
                Ok(save) => assert_eq!(state_in(save), *frame.map_or(&whole[1], |it| &it.1)),
                Err(error) => assert!(
                    matches!(error, Error::NothingRecorded | Error::Interrupted),
                    "{error}"
                ),
            }
        }
        if next == Next::Record {
            match played.record() {
                Ok(()) => assert!(whole.contains(&played.game.state())),
                Err(error) => assert!(matches!(error, Error::Interrupted), "{error}"),
            }
        }
        if next != Next::Load || keeps_history {
            let sought = played.check_frames();
            assert!(!keeps_history || sought == 4 || next == Next::Record && sought > 0);
        }

        let game = &mut played.game;
        let handles = |game: &Game| game.world.query::<&Handle>().iter().count();
        if site == "drop" && handles(game) == 0 {
            game.build_level();
        }
        game.load(&SAVE.0);
        assert_eq!((&game.state(), handles(game)), (&SAVE.1, 2));
        let loaded = game.timeline.current().unwrap();
        game.play(10);
        game.record().unwrap();
        game.seek(loaded).unwrap();
        assert_eq!(game.state(), SAVE.1);
        game.assert_sound_world();
    });
}

const RESTORING: &str = "clone drop same capture prefab before_remove after_revive after_restore";
const CALLBACKS: &str = "prefab before_remove after_revive after_restore create capture";

#[test]
fn in_a_record() {
    let sites = "clone heap_bytes capture";
    let about_to_record = |mut played: Played| {
        played.game.play(5);
        played
    };
    for fresh in [
        Played::new,
        || Played::at(1),
        || Played {
            game: Game::new(&REGISTRY),
            frames: Vec::new(),
        },
    ] {
        survives(
            sites,
            "",
            || about_to_record(fresh()),
            |it| _ = it.game.record().unwrap(),
        );
    }
}

#[test]
fn in_a_seek_back() {
    survives(RESTORING, CALLBACKS, Played::new, |played| played.seek(0));
}

#[test]
fn in_playing_forward_over_a_timeless_entity_and_a_newcomer() {
    let fresh = || {
        let mut played = Played::at(0);
        let world = &mut played.game.world;
        let coin = world
            .query_mut::<Entity>()
            .with::<&f32>()
            .into_iter()
            .next()
            .unwrap();
        world.despawn(coin).unwrap();
        world.spawn((Timeless, Note(0), Link(coin)));
        world.spawn((Note(0),));
        played
    };
    survives("map", CALLBACKS, fresh, |Played { game, .. }| {
        Playback::new()
            .advance_with(&mut game.timeline, &mut game.world, 1.5, context!(game))
            .unwrap();
    });
}

#[test]
fn a_reference_follows_a_timeless_entity_that_moved_before_the_panic() {
    let _turn = turn();
    let fresh = || {
        let mut game = Game::new(&REGISTRY);
        let [holder, victim] = [1, 2].map(|at| game.world.spawn((Note(at),)));
        let before = game.record().unwrap();
        game.world.despawn(victim).unwrap();
        let camera = game.world.spawn((Timeless, Note(7)));
        game.world.insert_one(holder, Link(camera)).unwrap();
        let after = game.record().unwrap();
        (game, holder, [before, after])
    };
    let operation = |(game, _, [before, _]): &mut (Game, Entity, [Frame; 2])| {
        assert_eq!(game.seek(*before).unwrap().moved.len(), 1)
    };
    at_every_call(
        "after_revive after_restore",
        fresh,
        operation,
        |(mut game, holder, frames), length, site| {
            if frames[length % 2..]
                .iter()
                .try_for_each(|frame| game.seek(*frame).map(drop))
                .is_err()
            {
                return assert!(!CALLBACKS.contains(site));
            }
            let camera = game.world.get::<&Link>(holder).unwrap().0;
            assert_eq!(game.world.get::<&Note>(camera).unwrap().0, 7);
        },
    );
}

#[test]
fn in_a_load() {
    let sites = format!("{RESTORING} deserialize convert migrate provider");
    survives(
        &sites,
        "deserialize convert migrate prefab",
        Played::new,
        |played| played.game.load(&SAVE.0),
    );
}

#[test]
fn in_reading_and_saving() {
    let sites = "clone drop serialize convert provider digest";
    survives(
        sites,
        sites,
        || Played::at(2),
        |Played { game, frames }| {
            game.timeline.values_at::<Note>(frames[1].0).unwrap();
            game.timeline
                .save_replay(frames[2].0..=frames[2].0, context!(game))
                .unwrap();
            game.timeline.checksum();
        },
    );
}

#[test]
fn in_showing_a_replay() {
    let _turn = turn();
    let Played { mut game, frames } = Played::new();
    let save = game
        .timeline
        .save_replay(game.timeline.kept().unwrap(), context!(game))
        .unwrap();
    let bytes = save.to_bytes().unwrap();
    let archive = Archive::open(&bytes).unwrap();
    let show = |(game, replay): &mut (Game, Replay), frame| {
        _ = replay.show(&mut game.world, frame, context!(game)).unwrap()
    };
    let fresh = || {
        let mut viewer = (
            Game::new(&REGISTRY),
            Replay::open(&REGISTRY, &archive).unwrap(),
        );
        show(&mut viewer, 0);
        viewer
    };
    at_every_call(
        "deserialize after_revive",
        fresh,
        |viewer| show(viewer, 3),
        |mut viewer, length, _| {
            viewer.0.assert_sound_world();
            if viewer.0.scene.root(&viewer.0.world).is_none() {
                viewer.0.build_level();
            }
            show(&mut viewer, length % 4);
            assert_eq!(viewer.0.state(), frames[length % 4].1);
        },
    );
}

#[test]
fn a_lost_history_confirms_what_happened_and_cancels_the_rest() {
    let _turn = turn();
    let fresh = || {
        let mut game = Game::new(&REGISTRY);
        let frames = [1, 2, 3].map(|step| {
            game.timeline.emit(Note(step));
            game.play(step);
            game.record().unwrap()
        });
        game.seek(frames[0]).unwrap();
        game
    };
    let operation = |game: &mut Game| {
        game.timeline.emit(Note(4));
        game.record().unwrap();
    };
    at_every_call("eq drop same", fresh, operation, |mut game, _, site| {
        game.record().unwrap();
        game.timeline.reset();
        let numbers = |events: hecs_rewind::events::Events| {
            events.of::<Note>().map(|it| it.1.0).collect::<Vec<_>>()
        };
        assert_eq!(
            numbers(game.timeline.take_confirmed()),
            if site == "eq" { &[1][..] } else { &[1, 4] }
        );
        assert_eq!(numbers(game.timeline.take_cancelled()), [2, 3]);
    });
}
