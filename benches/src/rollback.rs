//! Rollback on Town: eight frames back, and the same eight again.

use std::collections::VecDeque;

use hecs_rewind_delta::Kernel;

use crate::cases::{Case, Played};
use crate::town::Town;

const FRAMES: usize = 8;

/// `seek` eight frames back. The replay must end in the world that the first play did, and play then goes one frame on.
pub(crate) fn town(town: Town) -> Case {
    let mut played = Played::new(town, Kernel::best(), usize::MAX);
    // The last frames, each with the state of the dice that it had.
    let mut window = VecDeque::new();
    let play_on = |played: &mut Played<Town>| {
        played.play();
        let (frame, fingerprint) = played.remember();
        (frame.number(), fingerprint, played.workload.random.clone())
    };
    (0..FRAMES).for_each(|_| window.push_back(play_on(&mut played)));
    Case::new(move || {
        window.push_back(play_on(&mut played));
        let (number, fingerprint, dice) = window.pop_front().expect("the window is full");
        let frame = played.timeline.frame(number).expect("it is kept");
        let time = played.seek((frame, fingerprint));
        played.workload.random = dice;
        (0..FRAMES).for_each(|_| _ = played.play());
        assert_eq!(
            played.remember().1,
            window[FRAMES - 1].1,
            "the replay differs"
        );
        (time, 0)
    })
}
