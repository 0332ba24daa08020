//! The timed calls. Each case checks what the library gave it, outside the timing.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use hecs_rewind::{Capacity, Frame, Timeline};
use hecs_rewind_delta::Kernel;

use crate::allocations::held;
use crate::crowd::Crowd;
use crate::town::Town;
use crate::workload::Workload;

/// A prepared workload.
pub struct Case(Box<dyn FnMut() -> (Duration, usize) + Send>);

impl Case {
    pub(crate) fn new(sample: impl FnMut() -> (Duration, usize) + Send + 'static) -> Self {
        Self(Box::new(sample))
    }

    /// The same case, in a rayon pool of its own.
    pub(crate) fn on_threads(mut self, threads: usize) -> Self {
        let pool = rayon_core::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build();
        let pool = pool.expect("threads can be started");
        Self::new(move || pool.install(|| self.sample()))
    }

    /// Runs the call once. Gives its time, and the bytes of a frame or a file where the case has such.
    pub fn sample(&mut self) -> (Duration, usize) {
        (self.0)()
    }
}

pub(crate) fn timed<R>(call: impl FnOnce() -> R) -> (R, Duration) {
    let start = Instant::now();
    let result = std::hint::black_box(call());
    (result, start.elapsed())
}

/// How many frames a ring holds.
const RING: usize = 600;

/// How many frames a case plays before it is timed, for a ring of this many.
pub(crate) const fn warm_up(ring: usize) -> usize {
    ring + ring / 4
}

/// What a Town has played before it is timed.
pub const TOWN_WARM_UP: usize = warm_up(RING);

/// A workload whose ring is full and evicting.
pub(crate) struct Played<W> {
    pub workload: W,
    pub timeline: Timeline,
    /// The fingerprints of some of the kept frames.
    known: VecDeque<(Frame, u64)>,
    /// What the timeline has allocated since its first frame.
    history_bytes: isize,
}

impl<W: Workload> Played<W> {
    pub fn new(mut workload: W, kernel: Kernel, check_every: usize) -> Self {
        let frames = if workload.world().len() >= 1_000_000 {
            60
        } else {
            RING
        };
        Self::within(
            Capacity::frames(frames),
            frames,
            workload,
            kernel,
            check_every,
        )
    }

    /// `frames` is about how many the capacity holds.
    fn within(
        capacity: Capacity,
        frames: usize,
        mut workload: W,
        kernel: Kernel,
        check_every: usize,
    ) -> Self {
        let mut timeline = Timeline::new(workload.registry(), capacity);
        timeline.use_kernel(kernel);
        timeline.record(workload.world());
        let mut played = Self {
            workload,
            timeline,
            known: VecDeque::new(),
            history_bytes: 0,
        };
        for frame in 0..warm_up(frames) {
            played.play();
            if frame % check_every == 0 {
                played.remember();
            }
        }
        played
    }

    pub fn play(&mut self) -> Duration {
        self.workload.step();
        let before = held();
        let (_, time) = timed(|| self.timeline.record(self.workload.world()));
        self.history_bytes += held() - before;
        time
    }

    pub fn remember(&mut self) -> (Frame, u64) {
        let kept = self.timeline.kept().expect("a frame was recorded");
        self.known
            .retain(|(frame, _)| frame >= kept.start() && frame.number() < kept.end().number());
        self.known
            .push_back((*kept.end(), self.workload.fingerprint()));
        self.known[self.known.len() - 1]
    }

    pub fn seek(&mut self, (frame, expected): (Frame, u64)) -> Duration {
        let (changes, time) = timed(|| self.timeline.seek(self.workload.world(), frame));
        changes.expect("the frame is kept");
        assert_eq!(
            self.workload.fingerprint(),
            expected,
            "frame {frame} was not restored"
        );
        time
    }
}

/// `record`, and the mean size of a kept frame, keyframes included.
pub fn record(workload: impl Workload, kernel: Kernel) -> Case {
    recording(Played::new(workload, kernel, 25))
}

/// `record` under a byte limit that 600 loose frames would overflow, so that every call packs as well.
pub fn record_packing(crowd: Crowd) -> Case {
    let capacity = Capacity::bytes(1000 * crowd.members.len());
    let played = Played::within(capacity, 700, crowd, Kernel::best(), 25);
    assert!(played.timeline.usage().packed_frames > 100 && played.timeline.frame(0).is_none());
    recording(played)
}

fn recording(mut played: Played<impl Workload>) -> Case {
    let mut samples = 0_usize;
    Case::new(move || {
        let time = played.play();
        if samples.is_multiple_of(140) {
            let newest = played.remember();
            played.seek(played.known[0]);
            played.seek(newest);
        }
        samples += 1;
        let kept = played.timeline.kept().expect("a frame was recorded");
        (
            time,
            played.history_bytes.max(0) as usize
                / (1 + kept.end().number() - kept.start().number()) as usize,
        )
    })
}

/// `seek` a few frames back, as rollback does.
pub fn back(workload: impl Workload, frames: usize) -> Case {
    let mut played = Played::new(workload, Kernel::best(), usize::MAX);
    Case::new(move || {
        played.play();
        let target = played.remember();
        (0..frames).for_each(|_| _ = played.play());
        let time = played.seek(target);
        played.workload.recount();
        (time, 0)
    })
}

/// `seek` to a random frame of the ring.
pub fn seek(crowd: Crowd) -> Case {
    let mut played = Played::new(crowd, Kernel::best(), 1);
    let mut random = fastrand::Rng::with_seed(2);
    Case::new(move || {
        (
            played.seek(played.known[random.usize(..played.known.len())]),
            0,
        )
    })
}

/// `seek` to a random frame of twenty minutes of Town, and all the memory that the timeline then holds.
pub(crate) fn town_length(entities: usize) -> Case {
    const FRAMES: usize = 72_000;
    let (workload, mut random) = (Town::new(entities), fastrand::Rng::with_seed(7));
    let timeline = Timeline::new(workload.registry(), Capacity::bytes(40_000_000));
    let mut played = Played {
        workload,
        timeline,
        known: VecDeque::new(),
        history_bytes: 0,
    };
    for number in 0..FRAMES {
        played.play();
        if number == 0 || random.u32(..200) == 0 {
            played.remember();
        }
    }
    let kept = played.timeline.kept().expect("a frame was recorded");
    assert_eq!(kept.start().number(), 0, "the twenty minutes do not fit");
    Case::new(move || {
        let time = played.seek(played.known[random.usize(..played.known.len())]);
        (time, played.history_bytes.max(0) as usize)
    })
}

/// `checksum` of a frame that has just been recorded.
pub fn checksum(crowd: Crowd) -> Case {
    let mut played = Played::new(crowd, Kernel::best(), usize::MAX);
    let mut last = None;
    Case::new(move || {
        played.play();
        let (checksum, time) = timed(|| played.timeline.checksum());
        let mut afresh = Timeline::new(&played.workload.registry, Capacity::frames(1));
        afresh.record(&mut played.workload.world);
        assert!(
            checksum == afresh.checksum() && std::mem::replace(&mut last, checksum) != checksum
        );
        (time, 0)
    })
}
