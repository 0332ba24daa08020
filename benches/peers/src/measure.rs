//! Times and checks every peer in the same way.

use std::any::type_name;
use std::time::{Duration, Instant};

use hecs_rewind_benches::allocations::held;

use crate::stage::Stage;

/// How many frames a restore goes back.
pub const BACK: usize = 8;

/// The shortest ring that reaches [`BACK`], which is the kindest to the caches of a peer that copies everything.
pub const SHORT_RING: usize = BACK + 1;

const FEWEST_SAMPLES: usize = 5;
const MOST_SAMPLES: usize = 600;
const TIME_FOR_A_FIGURE: Duration = Duration::from_millis(2500);

/// A way to keep frames and go back to one.
pub trait Rewinder: Sized {
    /// What it works on.
    type Stage: Stage;

    /// Whether it leaves out the components that own allocations.
    const PLAIN_ONLY: bool = false;

    /// A world of this size, and an empty history for it.
    fn new(entities: usize) -> (Self, Self::Stage);

    /// How many frames it keeps, or `None` if it never drops one.
    fn capacity(&self) -> Option<usize>;

    /// Keeps the present as the next frame.
    fn record(&mut self, stage: &mut Self::Stage);

    /// Restores the frame that is [`BACK`] before the last one recorded.
    fn back(&mut self, stage: &mut Self::Stage);
}

/// A way to turn a world into bytes and back.
pub trait Saver {
    /// What it works on.
    type Stage: Stage;

    /// A world of this size.
    fn stage(entities: usize) -> Self::Stage;

    /// A world with no entities, ready for a load.
    fn empty() -> Self::Stage;

    /// The whole save, uncompressed.
    fn save(stage: &mut Self::Stage) -> Vec<u8>;

    /// Fills an empty world.
    fn load(stage: &mut Self::Stage, bytes: &[u8]);
}

/// What keeping frames costs.
pub struct Rewinding {
    /// The median time to record a frame and drop the oldest.
    pub frame: Duration,
    /// The median time to go [`BACK`].
    pub back: Option<Duration>,
    /// The median time of a whole rollback: going back, and recording as many frames again.
    pub rollback: Option<Duration>,
    /// All that the history holds, divided by `kept`.
    pub frame_bytes: usize,
    /// The frames in the history.
    pub kept: usize,
}

/// What a save costs.
pub struct Saving {
    /// The median time from world to bytes.
    pub save: Duration,
    /// The median time from bytes to world.
    pub load: Duration,
    /// The size of the save.
    pub bytes: usize,
}

fn timed<R>(call: impl FnOnce() -> R) -> (R, Duration) {
    let start = Instant::now();
    let result = std::hint::black_box(call());
    (result, start.elapsed())
}

/// The median of as many samples as there is time for.
pub fn median(mut sample: impl FnMut() -> Duration) -> Duration {
    let (start, mut times) = (Instant::now(), Vec::with_capacity(MOST_SAMPLES));
    while times.len() < FEWEST_SAMPLES
        || times.len() < MOST_SAMPLES && start.elapsed() < TIME_FOR_A_FIGURE
    {
        times.push(sample());
    }
    times.sort_unstable();
    times[times.len() / 2]
}

struct Played<R: Rewinder> {
    peer: R,
    stage: R::Stage,
    recorded: usize,
    history_bytes: isize,
}

impl<R: Rewinder> Played<R> {
    fn play(&mut self) -> Duration {
        self.stage.step();
        let before = held();
        let ((), time) = timed(|| self.peer.record(&mut self.stage));
        self.history_bytes += held() - before;
        self.recorded += 1;
        time
    }

    /// Plays on from a frame, lets `meddle` at the last frame before it is recorded, and times the way back.
    fn round_trip(&mut self, meddle: impl FnOnce(&mut R::Stage)) -> Duration {
        self.play();
        let expected = self.stage.fingerprint();
        (1..BACK).for_each(|_| _ = self.play());
        self.stage.step();
        meddle(&mut self.stage);
        self.peer.record(&mut self.stage);
        let ((), time) = timed(|| self.peer.back(&mut self.stage));
        assert_eq!(
            self.stage.fingerprint(),
            expected,
            "{} did not restore the frame",
            type_name::<R>()
        );
        time
    }
}

/// Times recording with the ring full and evicting, and then going back.
///
/// # Panics
/// If any restore gives another world than the one recorded.
pub fn rewinding<R: Rewinder>(entities: usize) -> Rewinding {
    let (peer, stage) = R::new(entities);
    let capacity = peer.capacity();
    let mut played = Played {
        peer,
        stage,
        recorded: 0,
        history_bytes: 0,
    };
    (0..2 * capacity.unwrap_or(1)).for_each(|_| _ = played.play());
    let frame = median(|| played.play());
    let kept = capacity.unwrap_or(played.recorded);
    let frame_bytes = played.history_bytes.max(0) as usize / kept;
    let back = median(|| played.round_trip(|_| {}));
    let rollback = median(|| played.round_trip(|_| {}) + (0..BACK).map(|_| played.play()).sum());
    // Some components never change in play, so a peer that left them out would have passed so far.
    played.round_trip(|stage| stage.disturb(R::PLAIN_ONLY));
    Rewinding {
        frame,
        back: Some(back),
        rollback: Some(rollback),
        frame_bytes,
        kept,
    }
}

/// Times saving into memory, and loading into an empty world.
///
/// # Panics
/// If any load gives another world than the one saved.
pub fn saving<S: Saver>(entities: usize) -> Saving {
    let mut stage = S::stage(entities);
    let mut bytes = Vec::new();
    let save = median(|| {
        stage.step();
        let time;
        (bytes, time) = timed(|| S::save(&mut stage));
        time
    });
    let expected = stage.fingerprint();
    let load = median(|| {
        let mut loaded = S::empty();
        let ((), time) = timed(|| S::load(&mut loaded, &bytes));
        assert_eq!(
            loaded.fingerprint(),
            expected,
            "{} did not load what it saved",
            type_name::<S>()
        );
        time
    });
    Saving {
        save,
        load,
        bytes: bytes.len(),
    }
}
