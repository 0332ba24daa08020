//! The same play on any number of threads.

use fastrand::Rng;
use hecs_rewind::{Capacity, Timeline};
use hecs_rewind_delta::Threads;

use super::long_play::{play, populate, state};
use super::model_game;
use crate::common::*;

fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    let pool = rayon_core::ThreadPoolBuilder::new().num_threads(threads);
    pool.build().unwrap().install(work)
}

#[test]
fn any_number_of_threads_keeps_the_same_frames_at_the_same_size() {
    let sizes = || {
        let (mut game, mut random) = (model_game(), Rng::with_seed(3));
        game.timeline = Timeline::new(&game.registry, Capacity::bytes(900_000));
        game.timeline.use_threads(Threads::for_parts_of(64));
        populate(&mut game.world, 1200, &mut random);
        let (mut sizes, mut known) = (Vec::new(), Vec::new());
        for step in 0..400 {
            play(&mut game, &mut random);
            for position in game
                .world
                .query_mut::<&mut Position>()
                .into_iter()
                .step_by(2)
            {
                position.y += 0.5;
            }
            let frame = game.record();
            known.extend((step % 25 == 0).then(|| (frame, state(&game))));
            let oldest = game.timeline.kept().unwrap().start().number();
            sizes.push((oldest, game.timeline.bytes()));
        }
        assert!(game.timeline.usage().packed_frames > 0);
        known.retain(|(frame, _)| game.timeline.frame(frame.number()).is_some());
        assert!(known.len() > 2);
        for (frame, expected) in known {
            game.seek(frame);
            assert_eq!(state(&game), expected);
        }
        sizes
    };
    let alone = on_threads(1, sizes);
    assert!(on_threads(2, sizes) == alone && on_threads(5, sizes) == alone);
}

#[test]
fn any_number_of_threads_writes_the_same_save() {
    let mut game = Game::new();
    // With fewer, the save would not be worth sharing out.
    let objects: Vec<_> = (0..300)
        .map(|_| game.spawn(None, "Chest", (Bag(vec!["gold ".repeat(2000)]),)))
        .collect();
    game.mark_placed();
    game.set(objects[1], Target(Some(objects[2])));
    game.world.despawn(objects[2]).unwrap();
    game.record();
    let save = game.timeline.save().unwrap();
    let [alone, shared] = [1, 3].map(|threads| on_threads(threads, || save.to_bytes().unwrap()));
    assert!(alone.len() > 2 << 20 && alone == shared);
}
