//! Old frames are packed without loss, and a byte limit covers all that a timeline holds.

use hecs::Entity;
use hecs_rewind::{Capacity, Frame, Timeline};
use hecs_rewind_delta::Kernel;

use crate::common::*;

fn game(capacity: Capacity, moving: usize, still: usize) -> Game {
    let mut game = Game::new();
    game.timeline = Timeline::new(&game.registry, capacity);
    (0..moving).for_each(|x| _ = game.world.spawn((at(x as f32), Burning)));
    (0..still).for_each(|x| _ = game.world.spawn((at(x as f32), Health(1))));
    game
}

fn drift(game: &mut Game) {
    for position in game.world.query_mut::<&mut Position>().with::<&Burning>() {
        (position.x, position.y) = (position.x + 0.1, position.y - 0.003 * position.x);
    }
}

/// Motion, and now and then a pause, a change of structure or of a value that is not plain, or a huge change.
fn play(game: &mut Game, random: &mut fastrand::Rng) {
    let all: Vec<Entity> = game.world.iter().map(|it| it.entity()).collect();
    let any = all[random.usize(..all.len())];
    match random.u32(..400) {
        0..40 => return,
        40..50 if all.len() > 20 => game.world.despawn(any).unwrap(),
        50..60 => _ = game.world.spawn((at(random.f32()), Burning)),
        60..70 => game.set(any, Bag(vec![random.u8(..).to_string()])),
        70..80 => game.set(
            any,
            Position {
                x: f32::from_bits(random.u32(..)),
                y: f32::NAN,
            },
        ),
        80..85 => _ = game.world.remove_one::<Burning>(any),
        85..90 => game.set(any, Burning),
        90 => {
            let crowd: Vec<_> = game
                .world
                .spawn_batch((0..300).map(|x| (at(x as f32),)))
                .collect();
            crowd
                .into_iter()
                .for_each(|it| game.world.despawn(it).unwrap());
        }
        _ => {}
    }
    drift(game);
}

type Row = (Entity, [u32; 2], Option<Bag>, bool);

fn state(game: &Game) -> (Vec<Row>, Vec<Entity>) {
    let mut query = game
        .world
        .query::<(Entity, &Position, Option<&Bag>, Option<&Burning>)>();
    let rows = query
        .iter()
        .map(|(it, at, bag, fire)| (it, bytemuck::cast(*at), bag.cloned(), fire.is_some()));
    (rows.collect(), game.world.freelist().collect())
}

#[test]
fn seeks_and_new_futures_are_exact_through_packed_frames_on_every_kernel() {
    let limits = [
        (1300, usize::MAX),
        (usize::MAX, 150_000),
        (400, 90_000),
        (usize::MAX, 70_000),
    ];
    let runs = Kernel::available().flat_map(|kernel| limits.map(|limit| (kernel, limit)));
    for (seed, (kernel, (frames, bytes))) in runs.enumerate() {
        let mut game = game(Capacity::frames(frames).and_bytes(bytes), 30, 5);
        game.timeline.use_kernel(kernel);
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let (mut known, mut packed_seeks): (Vec<(Frame, _, _)>, _) = (Vec::new(), 0);
        for step in 1..=2500 {
            play(&mut game, &mut random);
            let frame = game.record();
            known.truncate(frame.number() as usize);
            assert!(game.timeline.bytes() <= bytes);
            known.push((
                frame,
                state(&game),
                (step % 10 == 0).then(|| game.timeline.checksum()),
            ));
            let oldest = game.timeline.kept().unwrap().start().number() as usize;
            assert!(known.len() - oldest <= frames);
            if step % 100 != 0 {
                continue;
            }
            packed_seeks += usize::from(game.timeline.usage().packed_frames > 0);
            let anywhere = random.usize(oldest..known.len());
            let next = if step % 1100 == 0 {
                anywhere
            } else {
                known.len() - 1
            };
            for number in [
                oldest,
                anywhere,
                anywhere.max(oldest + 1) - 1,
                random.usize(oldest..known.len()),
                next,
            ] {
                let (frame, expected, checksum) = &known[number];
                game.seek(*frame);
                assert_eq!(&state(&game), expected, "frame {number} of run {seed}");
                assert!(checksum.is_none_or(|checksum| checksum == game.timeline.checksum()));
            }
        }
        assert!(packed_seeks > 5, "run {seed} hardly packed");
    }
}

#[test]
fn the_past_is_read_through_packed_frames() {
    let mut game = game(Capacity::frames(2000), 20, 0);
    let runner = game.world.spawn((at(0.0), Burning));
    let mut expected = Vec::new();
    for frame in 0..1500 {
        drift(&mut game);
        game.set(runner, Health(frame / 7));
        expected.push((game.record(), game.get::<Position>(runner).unwrap()));
    }
    assert!(game.timeline.usage().packed_frames > 500);
    let kept = game.timeline.kept().unwrap();
    assert_eq!(
        game.timeline.trail::<Position>(runner, kept).unwrap(),
        expected
    );
    assert_eq!(
        game.timeline
            .value_at::<Health>(runner, expected[300].0)
            .unwrap(),
        Some(Health(42))
    );
    assert_eq!(
        game.timeline
            .diff(expected[300].0, expected[301].0)
            .unwrap()
            .len(),
        2 * 21 + 1
    );
}

#[test]
fn packing_makes_a_byte_limit_last_several_times_longer() {
    let mut game = game(Capacity::bytes(1 << 20), 200, 0);
    for _ in 0..2500 {
        drift(&mut game);
        game.record();
    }
    // Loose, the changed words alone would fill the limit in 656 frames.
    assert_eq!(game.timeline.kept().unwrap().start().number(), 0);
}

#[test]
fn a_short_history_with_no_byte_limit_is_left_loose() {
    let mut game = game(Capacity::frames(1000), 20, 0);
    for _ in 0..1200 {
        drift(&mut game);
        game.record();
    }
    assert_eq!(game.timeline.usage().packed_frames, 0);
}

#[test]
fn still_frames_and_still_objects_cost_nothing_per_frame() {
    let growth = |moving, still| {
        let mut game = game(Capacity::frames(1200), moving, still);
        let sizes = (0..1100).map(|_| {
            drift(&mut game);
            game.record();
            game.timeline.bytes()
        });
        let sizes: Vec<usize> = sizes.collect();
        // The first keyframe copies the still objects once.
        sizes[1099] - sizes[500]
    };
    assert_eq!(growth(0, 1000), 0);
    assert!(growth(50, 3000) <= growth(50, 0));
}

#[test]
fn usage_adds_up_and_names_the_heaviest_component_first() {
    let mut game = game(Capacity::frames(2000), 20, 20);
    let writer = game.world.spawn(());
    for heavy in ["position", "bag"] {
        for frame in 0..1000 {
            drift(&mut game);
            game.set(
                writer,
                Bag(vec![if heavy == "bag" {
                    format!("{frame:04}").repeat(75)
                } else {
                    String::new()
                }]),
            );
            game.record();
        }
        let usage = game.timeline.usage();
        assert_eq!(usage.components[0].0, heavy);
        let components: usize = usage.components.iter().map(|(_, bytes)| bytes).sum();
        assert_eq!(
            components + usage.entities + usage.other,
            game.timeline.bytes()
        );
        // Most of the rest is the room to pack and unpack a stretch.
        assert!(
            usage.packed_frames > 0 && 2 * components > usage.other,
            "{usage:?}"
        );
    }
}

#[test]
fn a_full_history_of_values_that_are_not_plain_is_evicted_a_little_at_a_time() {
    let mut game = game(Capacity::bytes(1 << 20), 1, 300);
    let mut random = fastrand::Rng::with_seed(1);
    let lengths = (0..2000).map(|_| {
        drift(&mut game);
        game.world
            .query_mut::<&mut Health>()
            .into_iter()
            .for_each(|health| health.0 = random.u32(..));
        game.record().number() - game.timeline.kept().unwrap().start().number()
    });
    let lengths: Vec<u64> = lengths.skip(1200).collect();
    assert!(
        5 * lengths.iter().min().unwrap() > 4 * lengths.iter().max().unwrap(),
        "{lengths:?}"
    );
}

#[test]
fn events_that_wait_to_be_taken_are_counted() {
    let mut game = game(Capacity::frames(2), 0, 0);
    for _ in 0..100 {
        game.timeline.emit([0_u8; 1000]);
        game.record();
    }
    let before = game.timeline.bytes();
    assert_eq!(game.timeline.take_confirmed().iter().count(), 99);
    assert!(before - game.timeline.bytes() > 99_000);
}
