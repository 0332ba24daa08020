use hecs_rewind::events::{Emitted, Events};
use hecs_rewind::{Capacity, Timeline};
use proptest::prelude::*;

use crate::common::*;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Sound(u32);

fn sounds(events: &Events) -> Vec<(u64, u32)> {
    events
        .of::<Sound>()
        .map(|(number, sound)| (number, sound.0))
        .collect()
}

/// Plays up to the frame `until`. Returns whether the sound of frame 50 was new, and what was cancelled.
fn play(game: &mut Game, until: u64, has_sound: bool) -> (Option<Emitted>, Vec<(u64, u32)>) {
    let (mut emitted, mut cancelled) = (None, Vec::new());
    for number in game
        .timeline
        .current()
        .map_or(0, |frame| frame.number() + 1)..=until
    {
        if number == 50 && has_sound {
            emitted = Some(game.timeline.emit(Sound(1)));
        }
        game.record();
        cancelled.extend(sounds(&game.timeline.take_cancelled()));
    }
    (emitted, cancelled)
}

#[test]
fn a_sound_is_undone_once_and_its_replay_is_known_for_a_repeat() {
    let mut game = Game::new();
    let back = |game: &mut Game, frames: i64| {
        sounds(
            &game
                .timeline
                .seek_by(&mut game.world, -frames)
                .unwrap()
                .undone,
        )
    };
    assert_eq!(play(&mut game, 60, true), (Some(Emitted::New), vec![]));
    assert_eq!(
        [back(&mut game, 10), back(&mut game, 5), back(&mut game, 5)],
        [vec![], vec![(50, 1)], vec![]]
    );
    play(&mut game, 45, true);
    assert_eq!(back(&mut game, 5), []);
    assert_eq!(play(&mut game, 60, true), (Some(Emitted::Repeat), vec![]));
    assert_eq!(back(&mut game, 20), [(50, 1)]);
    assert_eq!(play(&mut game, 60, false), (None, vec![(50, 1)]));
}

#[test]
fn a_seek_yields_events_in_its_own_direction_across_types() {
    let mut game = Game::new();
    let start = game.record();
    game.timeline.emit(Sound(1));
    game.timeline.emit("shake");
    game.record();
    game.timeline.emit(Sound(2));
    let end = game.record();
    game.timeline.emit(Sound(3));
    let back = game.seek(start);
    assert_eq!(
        (sounds(&back.undone), sounds(&back.redone)),
        (vec![(3, 3), (2, 2), (1, 1)], vec![])
    );
    let forward = game.seek(end);
    assert_eq!(
        forward
            .redone
            .iter()
            .map(|(_, event)| event.is::<Sound>())
            .collect::<Vec<_>>(),
        [true, false, true]
    );
    assert_eq!(
        (sounds(&forward.redone), sounds(&forward.undone)),
        (vec![(1, 1), (2, 2)], vec![])
    );
}

#[test]
fn an_event_is_confirmed_when_it_leaves_the_ring_or_a_load_ends_the_history() {
    let mut game = Game::new();
    game.timeline = Timeline::new(&game.registry, Capacity::frames(3));
    let bytes = game.save();
    let confirmed: Vec<_> = (1..=4)
        .map(|sound| {
            game.timeline.emit(Sound(sound));
            game.record();
            sounds(&game.timeline.take_confirmed())
        })
        .collect();
    assert_eq!(confirmed, [vec![], vec![], vec![(1, 1)], vec![(2, 2)]]);
    game.timeline.seek_by(&mut game.world, -1).unwrap();
    game.load(&bytes);
    game.record();
    assert_eq!(
        (
            sounds(&game.timeline.take_confirmed()),
            sounds(&game.timeline.take_cancelled())
        ),
        (vec![(3, 3)], vec![(4, 4)])
    );
    game.timeline.emit(Sound(5));
    (0..700).for_each(|_| _ = game.record());
    assert_eq!(
        sounds(&game.timeline.take_confirmed()),
        [],
        "news that nobody takes is forgotten"
    );
}

proptest! {
    #![proptest_config(proptest_config(300))]

    #[test]
    fn each_new_event_ends_once_and_the_confirmed_are_those_never_left_undone(steps in proptest::collection::vec(0..12_i64, 0..150)) {
        let mut game = Game::new();
        game.timeline = Timeline::new(&game.registry, Capacity::frames(6));
        game.record();
        let (mut new, mut standing, mut confirmed, mut cancelled) = (0, 0, 0, 0);
        for step in steps.into_iter().map(Some).chain([None]) {
            match step {
                Some(sound @ 0..4) => {
                    new += usize::from(game.timeline.emit(Sound(sound as u32 % 2)) == Emitted::New);
                    standing += 1;
                    continue;
                }
                Some(4..8) => _ = game.record(),
                Some(by) => {
                    let changes = game.timeline.seek_by(&mut game.world, (by - 10) * 2).unwrap();
                    standing = standing + sounds(&changes.redone).len() - sounds(&changes.undone).len();
                    continue;
                }
                None => game.timeline.reset(),
            }
            confirmed += sounds(&game.timeline.take_confirmed()).len();
            cancelled += sounds(&game.timeline.take_cancelled()).len();
        }
        prop_assert_eq!((confirmed, confirmed + cancelled), (standing, new));
    }
}

#[test]
fn the_events_of_the_kept_frames_are_listed_until_their_future_is_dropped() {
    let mut game = Game::new();
    play(&mut game, 60, true);
    game.timeline.seek_by(&mut game.world, -20).unwrap();
    assert_eq!(sounds(&game.timeline.events()), [(50, 1)]);
    game.record();
    assert_eq!(sounds(&game.timeline.events()), []);
}
