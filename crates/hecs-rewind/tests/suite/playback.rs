use hecs::Entity;
use hecs_rewind::{End, Error, Playback};

use crate::common::*;

/// A runner at x = 10 × the frame's number, for 300 frames, while others come and go around it.
fn race() -> (Game, Entity) {
    let mut game = Game::new();
    let mut other = game.world.spawn((at(-1.0),));
    let runner = game.world.spawn(());
    for number in 0..300_u16 {
        game.world
            .insert(
                runner,
                (at(10.0 * f32::from(number)), Bag(vec![number.to_string()])),
            )
            .unwrap();
        match number % 7 {
            0 => game.set(runner, Burning),
            3 => _ = game.world.remove_one::<Burning>(runner),
            _ => {
                game.world.despawn(other).unwrap();
                other = game.world.spawn((at(-1.0), Bag(vec![])));
            }
        }
        game.record();
    }
    (game, runner)
}

#[test]
fn any_speed_works_and_what_is_drawn_is_never_recorded() {
    let (mut game, runner) = race();
    let mut playback = Playback::new();
    let mut go = |game: &mut Game, speed: f64, times| {
        let ends: Vec<_> = (0..times)
            .map(|_| {
                playback
                    .advance(&mut game.timeline, &mut game.world, speed)
                    .unwrap()
                    .stopped_at
            })
            .collect();
        let drawn = playback
            .interpolate(&game.timeline, |a: &Position, b, t| a.x + (b.x - a.x) * t)
            .unwrap();
        assert!(
            drawn
                .iter()
                .all(|&(entity, x)| entity == runner || x == -1.0)
        );
        (
            drawn.iter().find(|it| it.0 == runner).unwrap().1,
            game.get::<Position>(runner).unwrap().x,
            ends[times - 1],
        )
    };
    assert_eq!(go(&mut game, -0.25, 3), (2982.5, 2980.0, None));
    assert_eq!(go(&mut game, -7.5, 2), (2832.5, 2830.0, None));
    assert_eq!(go(&mut game, f64::NAN, 1), (2832.5, 2830.0, None));
    assert_eq!(
        go(&mut game, f64::NEG_INFINITY, 1),
        (0.0, 0.0, Some(End::Oldest))
    );
    assert_eq!(go(&mut game, 0.1, 10), (10.0, 10.0, None));
    assert_eq!(go(&mut game, 298.5, 1), (2990.0, 2990.0, Some(End::Newest)));
    assert_eq!(go(&mut game, -1.5, 1), (2975.0, 2970.0, None));
    let resumed = game.record();
    assert_eq!(
        game.timeline.value_at(runner, resumed).unwrap(),
        Some(at(2970.0))
    );
    assert_eq!(playback.fraction(&game.timeline), 0.0);
}

#[test]
fn past_and_future_values_are_read_without_seeking() {
    let (mut game, runner) = race();
    for by in [0, -200] {
        game.timeline.seek_by(&mut game.world, by).unwrap();
        let (timeline, before) = (&game.timeline, dump(&game.world));
        for number in [0, 17, 150, 299] {
            let frame = timeline.frame(number).unwrap();
            assert_eq!(
                timeline.value_at(runner, frame).unwrap(),
                Some(Bag(vec![number.to_string()]))
            );
            assert!(
                timeline
                    .values_at(frame)
                    .unwrap()
                    .contains(&(runner, at(10.0 * number as f32)))
            );
        }
        let trail = timeline
            .trail::<Position>(runner, timeline.kept().unwrap())
            .unwrap();
        assert!(
            trail
                .iter()
                .map(|(frame, at)| (frame.number(), at.x))
                .eq((0..300).map(|number| (number, 10.0 * number as f32)))
        );
        assert!(
            timeline
                .trail::<Burning>(runner, timeline.kept().unwrap())
                .unwrap()
                .iter()
                .map(|it| it.0.number())
                .eq((0..300).filter(|it| it % 7 < 3))
        );
        assert_eq!(dump(&game.world), before);
    }
    let error = game
        .timeline
        .value_at::<Sprite>(runner, game.timeline.current().unwrap());
    assert!(matches!(error, Err(Error::NotRegistered { .. })));
}

#[test]
fn a_trail_stops_at_a_clear() {
    let mut game = Game::new();
    game.world.spawn((at(1.0),));
    game.record();
    game.timeline.clear_world(&mut game.world);
    let new = game.world.spawn((at(2.0),));
    let frame = game.record();
    assert_eq!(
        game.timeline
            .trail(new, game.timeline.kept().unwrap())
            .unwrap(),
        [(frame, at(2.0))]
    );
}

#[test]
fn an_entity_that_has_turned_timeless_is_not_drawn_moving_back() {
    let (mut game, runner) = race();
    game.set(runner, hecs_rewind::Timeless);
    let mut playback = Playback::new();
    playback
        .advance(&mut game.timeline, &mut game.world, -1.5)
        .unwrap();
    let drawn = playback
        .interpolate(&game.timeline, |from: &Position, _, _| from.x)
        .unwrap();
    assert!(drawn.iter().map(|it| it.1).eq([-1.0]));
}
