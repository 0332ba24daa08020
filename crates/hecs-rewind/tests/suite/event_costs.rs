//! Many events cost neither history nor comparisons.

use std::cell::Cell;

use hecs_rewind::events::Emitted;
use hecs_rewind::{Capacity, Timeline};

use crate::common::*;

thread_local!(static COMPARISONS: Cell<usize> = const { Cell::new(0) });

#[derive(Eq)]
struct Spark(usize);

impl PartialEq for Spark {
    fn eq(&self, other: &Self) -> bool {
        COMPARISONS.set(COMPARISONS.get() + 1);
        self.0 == other.0
    }
}

impl std::hash::Hash for Spark {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

const SPARKS: usize = 2000;

/// Emits `0..SPARKS`, rewinds, and emits `again`. Gives the numbers of repeats, cancelled events and comparisons.
fn replay(
    emit: fn(&mut Timeline, Spark) -> Emitted,
    again: impl Iterator<Item = usize>,
) -> [usize; 3] {
    let mut game = Game::new();
    let start = game.record();
    COMPARISONS.set(0);
    (0..SPARKS).for_each(|spark| assert_eq!(emit(&mut game.timeline, Spark(spark)), Emitted::New));
    game.record();
    game.seek(start);
    let repeats = again
        .filter(|&spark| emit(&mut game.timeline, Spark(spark)) == Emitted::Repeat)
        .count();
    game.record();
    [
        repeats,
        game.timeline.take_cancelled().iter().count(),
        COMPARISONS.get(),
    ]
}

#[test]
fn a_repeat_is_found_in_a_few_comparisons() {
    let half = SPARKS / 2;
    let orders: [Vec<usize>; 4] = [
        (0..SPARKS).collect(),
        (0..SPARKS).rev().collect(),
        (half..SPARKS).collect(),
        (0..SPARKS).step_by(2).collect(),
    ];
    for order in orders {
        let [repeats, cancelled, comparisons] = replay(Timeline::emit, order.iter().copied());
        assert_eq!((repeats, cancelled), (order.len(), SPARKS - order.len()));
        assert!(comparisons <= 2 * SPARKS, "{comparisons}");
    }
}

#[test]
fn hashed_events_need_no_search_in_any_order() {
    let scattered = (0..2 * SPARKS).map(|at| at * 1009 % (2 * SPARKS));
    assert_eq!(
        replay(Timeline::emit_hashed, scattered),
        [SPARKS, 0, SPARKS]
    );
}

#[test]
fn events_that_wait_to_be_taken_push_no_history_out() {
    const LIMIT: usize = 200_000;
    let kept_frames = |takes: bool| {
        let mut game = Game::new();
        game.timeline = Timeline::new(&game.registry, Capacity::bytes(LIMIT));
        for _ in 0..1000 {
            game.timeline.emit([0_u8; 1000]);
            game.record();
            if takes {
                game.timeline.take_confirmed();
            }
        }
        let waiting = game.timeline.usage().waiting_events;
        assert!(game.timeline.bytes() - waiting <= LIMIT && takes == (waiting == 0));
        1000 - game.timeline.kept().unwrap().start().number()
    };
    assert_eq!(kept_frames(false), kept_frames(true));
    assert!(kept_frames(true) > 150);
}
